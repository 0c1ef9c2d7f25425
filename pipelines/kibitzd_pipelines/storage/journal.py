"""Every event, in order, in SQLite. It gets each one first; consumers are cursors into it."""

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, closing
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

import msgspec
from filelock import FileLock, Timeout

from kibitzd_models.errors import InputError
from kibitzd_models.game import player_key
from kibitzd_pipelines.events import Event, PrivateEvent, decode
from kibitzd_pipelines.storage.database import StorageError, open_database, scrub, storage_errors

FILE_NAME = "journal.sqlite"
FORMAT = 1
_MILESTONES = "type IN ('game_started', 'correction', 'game_ended')"
PRUNED_AT_ONCE = 1000  # Moves wait meanwhile.
_SCHEMA = f"""
    CREATE TABLE about (origin TEXT NOT NULL);
    CREATE TABLE events (
        seq INTEGER PRIMARY KEY AUTOINCREMENT,
        type TEXT NOT NULL,
        game TEXT,
        player TEXT,
        body TEXT NOT NULL
    );
    CREATE INDEX milestones ON events (seq) WHERE {_MILESTONES};
    INSERT INTO about VALUES (lower(hex(randomblob(8))))
"""


class JournalRow(NamedTuple):
    seq: int
    type: str
    game: str | None
    player: str | None  # the key, if the event is private
    body: str


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def lock_folder(folder: Path) -> AbstractContextManager[object]:
    """Raises `StorageError` if a daemon is using the folder."""
    try:
        return FileLock(folder / "journal.lock", 0, thread_local=False).acquire()
    except Timeout:
        raise StorageError(
            f"another kibitzd is using {folder}; stop it, or pass another --data-dir"
        ) from None


class Journal:
    """The one writer of a data folder's journal. For one thread at a time."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / FILE_NAME
        with ExitStack() as stack, storage_errors("open", self.path):
            folder.mkdir(parents=True, exist_ok=True)
            stack.enter_context(lock_folder(folder))
            self._db = stack.enter_context(closing(open_database(self.path, FORMAT, _SCHEMA)))
            (self.origin,) = self._db.execute("SELECT origin FROM about").fetchone()
            (last,) = self._db.execute("SELECT max(seq) FROM sqlite_sequence").fetchone()
            self.last_seq: int = last or 0
            self.close = stack.pop_all().close

    def append(self, events: Sequence[Event]) -> None:
        """Stamps the events and stores all of them or none."""
        at, rows = now(), []
        for seq, event in enumerate(events, self.last_seq + 1):
            event.origin, event.seq, event.at = self.origin, seq, at
            body = msgspec.json.encode(event).decode()
            player = player_key(event.player) if isinstance(event, PrivateEvent) else None
            rows.append((seq, event.type, getattr(event, "game", None), player, body))
        with storage_errors("write to", self.path), self._db:
            self._db.executemany("INSERT INTO events VALUES (?, ?, ?, ?, ?)", rows)
        self.last_seq += len(rows)

    @property
    def first_seq(self) -> int:
        (first,) = self._db.execute("SELECT min(seq) FROM events").fetchone()
        return int(first or self.last_seq + 1)

    @property
    def used_bytes(self) -> int:
        pages, free, size = (
            self._db.execute(f"PRAGMA {name}").fetchone()[0]
            for name in ("page_count", "freelist_count", "page_size")
        )
        return int((pages - free) * size)

    def prune(self, through: int) -> int:
        """Deletes some of the oldest events, none later than that, and returns the last."""
        through = min(through, self.first_seq + PRUNED_AT_ONCE - 1)
        with storage_errors("write to", self.path), self._db:
            self._db.execute("DELETE FROM events WHERE seq <= ?", [through])
        return through

    def erase(self, games: Iterable[str], player: str, revised: Iterable[Event]) -> int:
        """Rewrites some events, and deletes and counts those of the games and the player."""
        with storage_errors("write to", self.path):
            bodies = ((msgspec.json.encode(event).decode(), event.seq) for event in revised)
            self._db.executemany("UPDATE events SET body = ? WHERE seq = ?", bodies)
            sql = "DELETE FROM events WHERE player = ? OR game IN (SELECT value FROM json_each(?))"
            count = self._db.execute(sql, (player, json.dumps(list(games)))).rowcount
        scrub(self._db, self.path)
        return count


class JournalCursor:
    """Reads a journal onward from a sequence number, beside its writer or without one."""

    def __init__(self, folder: Path, after: int = 0, types: Sequence[str] = ()) -> None:
        self.after, self._path, self._types = after, folder / FILE_NAME, types
        if not self._path.is_file():
            raise InputError(
                f"there is no journal in {folder}; run `kibitzd watch` or `kibitzd replay` first, "
                "or pass the --data-dir that they used"
            )
        self._db = open_database(self._path, FORMAT, None)

    def rows(self, limit: int = 2000) -> list[JournalRow]:
        """The next events, or none if there are none yet."""
        wanted = f"AND type IN ({', '.join('?' * len(self._types))})" if self._types else ""
        rows = self._select(
            f"seq > ? {wanted} ORDER BY seq LIMIT ?", self.after, *self._types, limit
        )
        if rows:
            self.after = rows[-1].seq
        return rows

    def read(self, limit: int = 2000) -> list[str]:
        """The same, as JSON."""
        return [row.body for row in self.rows(limit)]

    def events(self) -> list[Event]:
        """The same, decoded."""
        return list(map(decode, self.read()))

    def __iter__(self) -> Iterator[Event]:
        """Every event that is there by now."""
        while events := self.events():
            yield from events

    def pick(self, seqs: Sequence[int]) -> list[JournalRow]:
        """Those that are still there. This and the next three leave the cursor where it is."""
        rows = self._select("seq IN (SELECT value FROM json_each(?))", json.dumps(list(seqs)))
        found = {row.seq: row for row in rows}
        return [found[seq] for seq in seqs if seq in found]

    def first_seq(self) -> int:
        return next((row.seq for row in self._select("1 ORDER BY seq LIMIT 1")), self.after + 1)

    def milestones(self, *, after: int = 0, count: int = -1) -> list[JournalRow]:
        """Beginnings, corrections and endings of games: all or the latest, the oldest first."""
        where = f"{_MILESTONES} AND seq > ? ORDER BY seq DESC LIMIT ?"
        return self._select(where, after, count)[::-1]

    def of_games(self, games: Iterable[str], seqs: range, types: Sequence[str]) -> list[JournalRow]:
        among = "IN (SELECT value FROM json_each(?))"
        where = f"seq >= ? AND seq < ? AND game {among} AND type {among} ORDER BY seq"
        return self._select(
            where, seqs.start, seqs.stop, json.dumps(list(games)), json.dumps(types)
        )

    def close(self) -> None:
        self._db.close()

    def _select(self, where: str, *values: object) -> list[JournalRow]:
        sql = f"SELECT seq, type, game, player, body FROM events WHERE {where}"
        with storage_errors("read", self._path):
            return list(map(JournalRow._make, self._db.execute(sql, values)))
