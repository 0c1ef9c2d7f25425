"""The events of games that have not ended, copied from the journal before it is trimmed."""

import json
import threading
from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import groupby, islice
from pathlib import Path

import msgspec
import structlog

from kibitzd_pipelines import events
from kibitzd_pipelines.events.findings import FINDING_TYPES
from kibitzd_pipelines.storage.database import Store, storage_errors
from kibitzd_pipelines.storage.journal import Journal, JournalCursor

log = structlog.get_logger()
FILE_NAME = "running.sqlite"
FORMAT = 1
# A game that its source abandons never ends, so only the newest are kept.
MAX_GAMES = 5000
_TYPES = (
    "game_started",
    "game_updated",
    "prediction",
    "analysis",
    "move",
    "clock_corrected",
    "correction",
    "game_ended",
    *FINDING_TYPES,
)
_SCHEMA = """
    CREATE TABLE events (seq INTEGER PRIMARY KEY, game TEXT NOT NULL, body TEXT NOT NULL);
    CREATE INDEX by_game ON events (game);
    CREATE TABLE progress (origin TEXT NOT NULL, copied INTEGER NOT NULL);
    INSERT INTO progress VALUES ('', 0)
"""


class RunningGames(Store):
    def __init__(self, folder: Path) -> None:
        super().__init__(folder / FILE_NAME, FORMAT, _SCHEMA)

    def by_game(self) -> Iterator[list[events.Event]]:
        """Each game's events. One that was reopened may have only those since it ended."""
        with storage_errors("read", self.path):
            rows = self._db.execute("SELECT game, body FROM events ORDER BY game, seq")
            for game, some in groupby(rows, lambda row: row[0]):
                try:
                    yield [events.decode(body) for _, body in some]
                except msgspec.DecodeError:
                    log.warning("a damaged game is not resumed", file=str(self.path), game=game)

    def remove(self, games: Iterable[str]) -> None:
        with storage_errors("write to", self.path):
            sql = "DELETE FROM events WHERE game IN (SELECT value FROM json_each(?))"
            self._db.execute(sql, [json.dumps(list(games))])


class RunningGamesWriter(RunningGames):
    """Follows a journal, from any thread."""

    def __init__(self, journal: Journal) -> None:
        super().__init__(journal.path.parent)
        self._journal, self._lock = journal, threading.Lock()
        with storage_errors("open", self.path), self._db:
            origin, copied = self._db.execute("SELECT origin, copied FROM progress").fetchone()
            if origin != journal.origin or copied > journal.last_seq:  # It has been replaced.
                self._db.execute("DELETE FROM events")
                copied = 0
            # Each running game, and where in the journal it began. The oldest is first.
            sql = "SELECT game, min(seq) FROM events GROUP BY game ORDER BY max(seq)"
            self._began: dict[str, int] = dict(self._db.execute(sql))
        self._copied = self._scanned = int(copied)

    def copy(self, through: int | None = None) -> None:
        """Makes sure of the events up to that one, or of all."""
        last = self._journal.last_seq
        through = last if through is None else min(through, last)
        if through > self._copied:
            self.copy_ahead(through)

    def copy_ahead(self, through: int) -> None:
        """The same, but even with nothing to copy it notes which games have begun and ended.

        Left to the first copy, that would take seconds for a full journal.
        """
        with self._lock, closing(JournalCursor(self.path.parent)) as cursor:
            through = max(self._copied, min(through, self._journal.last_seq))
            self.remove(self._scan(cursor))
            since = max(self._copied + 1, min(self._began.values(), default=through + 1))
            rows = cursor.of_games(self._began, range(since, through + 1), _TYPES)
            with storage_errors("write to", self.path), self._db:
                copies = ((row.seq, row.game, row.body) for row in rows)
                self._db.executemany("INSERT OR IGNORE INTO events VALUES (?, ?, ?)", copies)
                self._db.execute(
                    "UPDATE progress SET (origin, copied) = (?, ?)", (self._journal.origin, through)
                )
            self._copied = through

    def close(self) -> None:
        with self._lock:
            super().close()

    def _scan(self, cursor: JournalCursor) -> set[str]:
        """Learns which games are running by now, and returns those whose copies are outdated."""
        outdated = set()
        for row in cursor.milestones(after=self._scanned):
            game, self._scanned = row.game or "", row.seq
            if row.type == "correction":
                self._began.setdefault(game, row.seq)
                continue
            if self._began.pop(game, None):
                outdated.add(game)
            if (
                isinstance(event := events.decode(row.body), events.GameStarted)
                and not event.replayed
            ):
                self._began[game] = row.seq
        for game in list(islice(self._began, max(0, len(self._began) - MAX_GAMES))):
            del self._began[game]
            outdated.add(game)
        return outdated
