"""Replaces each damaged SQLite file of a data folder by one with its readable records."""

import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from kibitzd_pipelines.storage import journal
from kibitzd_pipelines.storage.damage import FORMATS, RECORD_ERRORS, Row, StoreFormat, find_damage
from kibitzd_pipelines.storage.database import DAMAGED_FOLDER, connect, storage_errors

_MAX_ROWID = 1 << 48
_LONGEST_RUN = """
    SELECT min(seq), max(seq)
    FROM (SELECT seq, seq - row_number() OVER (ORDER BY seq) AS run FROM events)
    GROUP BY run ORDER BY count(*) DESC, 1 DESC LIMIT 1
"""


class Repair(NamedTuple):
    path: Path
    fault: str
    records_kept: int
    original: Path  # where the damaged file is now


def repair(folder: Path) -> Iterator[Repair]:
    """Deletes nothing. Raises `StorageError` if a daemon is using the folder."""
    aside = folder / DAMAGED_FOLDER / datetime.now(UTC).strftime("%Y-%m-%d-%H%M%S")
    with journal.lock_folder(folder):
        for path, fault in find_damage(folder):
            with storage_errors("repair", path), tempfile.TemporaryDirectory(dir=folder) as work:
                # A file of no known format holds only what the daemon can do without.
                known, copy = FORMATS.get(path.name), Path(work, path.name)
                kept = _salvage(path, copy, known) if known else 0
                aside.mkdir(parents=True, exist_ok=True)
                for part in folder.glob(f"{path.name}*"):  # with its log
                    part.rename(aside / part.name)
                if known:
                    copy.rename(path)
            yield Repair(path, fault, kept, aside / path.name)


def _salvage(path: Path, copy: Path, known: StoreFormat) -> int:
    known.create(copy.parent).close()
    insert = f"INSERT OR IGNORE INTO {known.table} ({known.columns}) VALUES "
    with closing(connect(path, writable=False)) as old, closing(sqlite3.connect(copy)) as new, new:
        with suppress(sqlite3.DatabaseError):
            old.execute("PRAGMA writable_schema = ON")  # or a file that was cut short is refused
        for row in _readable_rows(old, known):
            with suppress(sqlite3.IntegrityError, *RECORD_ERRORS):
                known.check(row)
                new.execute(f"{insert}({', '.join('?' * len(row))})", row)
        if path.name == journal.FILE_NAME:
            _continue_journal(old, new)
        return int(new.execute(f"SELECT count(*) FROM {known.table}").fetchone()[0])


def _readable_rows(db: sqlite3.Connection, known: StoreFormat) -> Iterator[Row]:
    """After a fault it goes on a little further, and twice as far if that fails too."""
    sql = f"SELECT rowid, {known.columns} FROM {known.table} WHERE rowid > ? ORDER BY rowid"
    after, step = 0, 1
    while after < _MAX_ROWID:
        try:
            for rowid, *row in db.execute(sql, [after]):
                if rowid > after:
                    after, step = rowid, 1
                yield tuple(row)
        except (sqlite3.DatabaseError, UnicodeDecodeError):
            after, step = after + step, 2 * step
        else:
            return


def _continue_journal(old: sqlite3.Connection, new: sqlite3.Connection) -> None:
    # Readers cope with a journal that begins late or ends early, but not with a missing move.
    if run := new.execute(_LONGEST_RUN).fetchone():
        new.execute("DELETE FROM events WHERE seq NOT BETWEEN ? AND ?", run)
    # No event's number may be used twice under one origin, so it is kept only with the count.
    with suppress(sqlite3.DatabaseError, *RECORD_ERRORS):
        (origin,) = old.execute("SELECT origin FROM about").fetchone()
        (last_seq,) = old.execute("SELECT seq FROM sqlite_sequence").fetchone()
        last_seq = max(last_seq, run[1] if run else 0)
        new.execute("DELETE FROM sqlite_sequence")
        new.execute("INSERT INTO sqlite_sequence VALUES ('events', ?)", [last_seq])
        new.execute("UPDATE about SET origin = ?", [origin])
