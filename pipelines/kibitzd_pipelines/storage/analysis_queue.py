"""Games that await Stockfish's examination. It is on disk, so what is shed is only put off."""

from itertools import islice
from pathlib import Path
from typing import NamedTuple

import msgspec

from kibitzd_models.game import Game
from kibitzd_models.game.stored_game import StoredGame
from kibitzd_pipelines.storage.database import Store

FILE_NAME = "docket.sqlite"
FORMAT = 1
MAX_GAMES = 100_000
_SCHEMA = """
    CREATE TABLE games (
        number INTEGER PRIMARY KEY AUTOINCREMENT,
        id TEXT NOT NULL UNIQUE,
        seen TEXT NOT NULL,
        record BLOB NOT NULL
    )
"""


class QueuedGame(NamedTuple):
    number: int
    game: Game
    seen: str


class AnalysisQueue(Store):
    """For one thread at a time."""

    def __init__(self, folder: Path) -> None:
        super().__init__(folder / FILE_NAME, FORMAT, _SCHEMA)
        (self._waiting,) = self._db.execute("SELECT count(*) FROM games").fetchone()
        self._fresh: dict[str, None] = {}  # ids, the oldest first
        self.dropped = 0

    def __len__(self) -> int:
        return int(self._waiting)

    @property
    def fresh(self) -> int:
        """How many of the games were entered since it was opened, and have not been tried."""
        return len(self._fresh)

    def add(self, game: Game, seen: str) -> None:
        """In place of any earlier state of the game. When it is full, the oldest goes."""
        self.remove(game.id)
        row = (game.id, seen, msgspec.json.encode(StoredGame.of(game)))
        self._db.execute("INSERT INTO games VALUES (NULL, ?, ?, ?)", row)
        self._waiting += 1
        self._fresh[game.id] = None
        if self._waiting > MAX_GAMES:
            self.remove(self._db.execute("SELECT id FROM games ORDER BY number").fetchone()[0])
            self.dropped += 1

    def next(self) -> QueuedGame | None:
        """The oldest of the fresh games, or else the oldest of all."""
        which = "WHERE id = ?" if self._fresh else "ORDER BY number LIMIT 1"
        sql = f"SELECT number, seen, record FROM games {which}"
        if row := self._db.execute(sql, list(islice(self._fresh, 1))).fetchone():
            return QueuedGame(row[0], msgspec.json.decode(row[2], type=StoredGame).game(), row[1])
        return None

    def complete(self, queued: QueuedGame) -> bool:
        """Takes it off. False if the game has changed since, so that its findings are outdated."""
        current = self._db.execute(
            "SELECT 1 FROM games WHERE number = ?", [queued.number]
        ).fetchone()
        if current:
            self.remove(queued.game.id)
        return bool(current)

    def postpone(self, queued: QueuedGame) -> bool:
        """After a failed search. The game goes to the back, and no longer counts as fresh.

        False if the game has changed since.
        """
        if current := self.complete(queued):
            self.add(queued.game, queued.seen)
            del self._fresh[queued.game.id]
        return current

    def remove(self, game_id: str) -> None:
        self._waiting -= self._db.execute("DELETE FROM games WHERE id = ?", [game_id]).rowcount
        self._fresh.pop(game_id, None)
