"""Opens the SQLite files of a data folder, each of which has a numbered format."""

import os
import re
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Protocol

import msgspec
import pyzstd
from filelock import FileLock

from kibitzd_models.errors import KibitzError

DAMAGED_FOLDER = "damaged"  # where `kibitzd repair` puts the files that it replaces
_BUSY_S = 30


class StorageError(KibitzError):
    """A file in the data folder cannot be opened, read or written."""


class DamagedStore(StorageError):
    def __init__(self, path: Path, cause: object) -> None:
        super().__init__(
            f"{path} is damaged ({cause}); restore it from a backup, or stop the daemon and run "
            "`kibitzd repair` on its data folder to keep what can still be read"
        )
        self.path = path


@contextmanager
def storage_errors(action: str, path: Path) -> Iterator[None]:
    try:
        yield
    except (msgspec.DecodeError, pyzstd.ZstdError) as error:
        raise DamagedStore(path, error) from error
    except (OSError, sqlite3.Error) as error:
        if _code(error) in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
            raise DamagedStore(path, error) from error
        full = re.search("full|space|quota|too large|I/O", str(error))
        fix = "check --data-dir, and that it can be written to"
        if full:
            fix = "free some space on its disk; what was stored is intact"
        raise StorageError(f"cannot {action} {path}: {error}; {fix}") from error


def _code(error: Exception) -> int:
    """SQLite's primary result code, or 0."""
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


def scrub(db: sqlite3.Connection, path: Path) -> None:
    """Commits, and leaves nothing of deleted rows in the file or its log."""
    with storage_errors("rewrite", path):
        db.commit()
        db.execute("VACUUM")
        (busy, *_) = db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
    if busy:
        raise StorageError(
            f"another program is reading {path}, so deleted rows are still in it; "
            "close that program and try again"
        )


class Store:
    """One such file, in which nothing that is written counts until `commit`."""

    def __init__(self, path: Path, version: int, schema: str) -> None:
        self.path, self._db = path, open_database(path, version, schema)

    def commit(self) -> None:
        with storage_errors("write to", self.path):
            self._db.commit()

    def scrub(self) -> None:
        scrub(self._db, self.path)

    def close(self) -> None:
        self._db.close()


def open_database(path: Path, version: int, schema: str | None) -> sqlite3.Connection:
    """For one thread at a time. With no `schema` it is read-only."""
    with storage_errors("open", path):
        if schema:
            path.parent.mkdir(parents=True, exist_ok=True)
        db = connect(path, writable=bool(schema))
        try:
            (found,) = db.execute("PRAGMA user_version").fetchone()
            if found > version:
                raise StorageError(f"{path} was written by a newer kibitzd; upgrade to open it")
            if schema and not found:
                _create(db, path, version, schema)
            # A killed process loses nothing; a power cut may lose the last moments.
            db.execute("PRAGMA synchronous = NORMAL")
        except BaseException:
            db.close()
            raise
    return db


def connect(path: Path, *, writable: bool) -> sqlite3.Connection:
    """In a folder that cannot be written to, such as a backup's, it can still be read."""

    def open_with(options: str) -> sqlite3.Connection:
        address = f"{path.resolve().as_uri()}?{options}"
        return sqlite3.connect(address, _BUSY_S, uri=True, check_same_thread=False)

    # SQLite would create files there to share the log. Both are there while a daemon is writing.
    log, index = (path.with_name(path.name + suffix) for suffix in ("-wal", "-shm"))
    if os.access(path.parent, os.W_OK) or not path.exists() or (log.exists() and index.exists()):
        return open_with("mode=rwc" if writable else "mode=ro")
    if not log.exists():
        return open_with("mode=ro&immutable=1")
    db = open_with(f"mode=ro&vfs={'win32' if os.name == 'nt' else 'unix'}-none")
    db.execute("PRAGMA locking_mode = EXCLUSIVE")  # keeps the log's index in memory
    return db


def _create(db: sqlite3.Connection, path: Path, version: int, schema: str) -> None:
    with FileLock(path.with_name("creation.lock")):  # Another thread or process may be at it too.
        if not db.execute("PRAGMA user_version").fetchone()[0]:
            db.execute("PRAGMA journal_mode = WAL")
            db.executescript(f"BEGIN; {schema}; PRAGMA user_version = {version}; COMMIT")


class Table(Protocol):
    def get(self, key: str, /) -> bytes | None: ...

    def __setitem__(self, key: str, value: bytes, /) -> None: ...

    def __delitem__(self, key: str, /) -> None: ...
