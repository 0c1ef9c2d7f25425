"""Opens the SQLite files of a data folder, each of which has a numbered format."""

import re
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Protocol

from filelock import FileLock

from kibitzd_models.errors import KibitzError

_BUSY_S = 30


class StorageError(KibitzError):
    """A file in the data folder cannot be opened, read or written."""


@contextmanager
def storage_errors(action: str, path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, sqlite3.Error) as error:
        full = re.search("full|space|quota|too large|I/O", str(error))
        fix = (
            "free some space on its disk; what was stored is intact" if full else "check --data-dir"
        )
        raise StorageError(f"cannot {action} {path}: {error}; {fix}") from error


def scrub(db: sqlite3.Connection, path: Path) -> None:
    """Commits, and leaves nothing of deleted rows in the file or its log."""
    with storage_errors("rewrite", path):
        db.commit()
        db.execute("VACUUM")
        db.execute("PRAGMA wal_checkpoint(TRUNCATE)")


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
        address = f"{path.resolve().as_uri()}?mode={'rwc' if schema else 'ro'}"
        db = sqlite3.connect(address, _BUSY_S, uri=True, check_same_thread=False)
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


def _create(db: sqlite3.Connection, path: Path, version: int, schema: str) -> None:
    with FileLock(path.with_name("creation.lock")):  # Another thread or process may be at it too.
        if not db.execute("PRAGMA user_version").fetchone()[0]:
            db.execute("PRAGMA journal_mode = WAL")
            db.executescript(f"BEGIN; {schema}; PRAGMA user_version = {version}; COMMIT")


class Table(Protocol):
    def get(self, key: str, /) -> bytes | None: ...

    def __setitem__(self, key: str, value: bytes, /) -> None: ...

    def __delitem__(self, key: str, /) -> None: ...
