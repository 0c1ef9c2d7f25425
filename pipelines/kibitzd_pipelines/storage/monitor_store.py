"""The monitors' tables, in SQLite."""

import sqlite3
from collections.abc import Iterator
from pathlib import Path

from kibitzd_pipelines.storage.database import Store

FILE_NAME = "casebook.sqlite"
FORMAT = 1
_SCHEMA = """
    CREATE TABLE entries (
        shelf TEXT NOT NULL,
        key TEXT NOT NULL,
        value BLOB NOT NULL,
        PRIMARY KEY (shelf, key)
    )
"""
_LAST_CHARACTER = "\U0010ffff"


class SqliteTable:
    """One of the monitors' tables. They all share the SQL table `entries`."""

    def __init__(self, db: sqlite3.Connection, name: str) -> None:
        self._db, self._name = db, name

    def get(self, key: str, /) -> bytes | None:
        sql = "SELECT value FROM entries WHERE shelf = ? AND key = ?"
        row = self._db.execute(sql, (self._name, key)).fetchone()
        return row[0] if row else None

    def __setitem__(self, key: str, value: bytes, /) -> None:
        self._db.execute(
            "INSERT OR REPLACE INTO entries VALUES (?, ?, ?)", (self._name, key, value)
        )

    def __delitem__(self, key: str, /) -> None:
        self._db.execute("DELETE FROM entries WHERE shelf = ? AND key = ?", (self._name, key))

    def items(self, prefix: str = "") -> Iterator[tuple[str, bytes]]:
        """In the order of their keys."""
        sql = "SELECT key, value FROM entries WHERE shelf = ? AND key BETWEEN ? AND ? ORDER BY key"
        yield from self._db.execute(sql, (self._name, prefix, prefix + _LAST_CHARACTER))

    def latest(self, count: int, since: str = "") -> list[bytes]:
        """The values of the last keys."""
        sql = "SELECT value FROM entries WHERE shelf = ? AND key >= ? ORDER BY key DESC LIMIT ?"
        return [value for (value,) in self._db.execute(sql, (self._name, since, count))]

    def keys(self) -> list[str]:
        sql = "SELECT key FROM entries WHERE shelf = ? ORDER BY key"
        return [key for (key,) in self._db.execute(sql, [self._name])]


class MonitorStore(Store):
    def __init__(self, folder: Path) -> None:
        super().__init__(folder / FILE_NAME, FORMAT, _SCHEMA)
        self.player_histories, self.evidence, self.alerts, self.scores, self.offsets = (
            SqliteTable(self._db, name)
            for name in ("dossiers", "evidence", "alerts", "scores", "places")
        )
