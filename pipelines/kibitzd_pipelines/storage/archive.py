"""Every finished game, once, with where it came from and what was predicted at the time."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path

import msgspec
import pyzstd

from kibitzd_models.game import Game, player_key
from kibitzd_pipelines.events import GameSummary
from kibitzd_pipelines.storage.database import Store, Table, storage_errors

FILE_NAME = "archive.sqlite"
FORMAT = 1
_SCHEMA = """
    CREATE TABLE games (
        id TEXT PRIMARY KEY,
        began TEXT NOT NULL,
        white TEXT NOT NULL,
        black TEXT NOT NULL,
        accounts BLOB NOT NULL
    );
    CREATE INDEX by_time ON games (began, id);
    CREATE INDEX by_white ON games (white);
    CREATE INDEX by_black ON games (black)
"""
_decode = msgspec.json.Decoder(list[GameSummary]).decode


def archive_game(archive: Table, summary: GameSummary) -> None:
    """Keeps each daemon's latest account of a game, the best first, in whatever order they come."""
    stored = archive.get(summary.game)
    accounts = {summary_author(account): account for account in (_decode(stored) if stored else [])}
    if (known := accounts.get(summary_author(summary))) is None or known.seq < summary.seq:
        accounts[summary_author(summary)] = summary
        archive[summary.game] = msgspec.json.encode(sorted(accounts.values(), key=precedence))


def summary_author(summary: GameSummary) -> tuple[str, bool]:
    # A replay must not take the place of what was predicted live.
    return summary.origin, summary.replayed


def precedence(summary: GameSummary) -> str:
    """It sorts the best account first."""
    flaws = f"{summary.partial:d}{summary.replayed:d}{summary.backfilled:d}"
    return f"{flaws} {summary.seen} {summary.origin}"


def began(summary: GameSummary) -> str:
    return summary.record.game().began or summary.seen


class Archive(Store):
    """A `Table` for `archive_game`, from which games can also be drawn."""

    def __init__(self, folder: Path) -> None:
        super().__init__(folder / FILE_NAME, FORMAT, _SCHEMA)

    def get(self, key: str, /) -> bytes | None:
        with storage_errors("read", self.path):
            row = self._db.execute("SELECT accounts FROM games WHERE id = ?", [key]).fetchone()
            return pyzstd.decompress(row[0]) if row else None

    def __setitem__(self, key: str, value: bytes, /) -> None:
        best = _decode(value)[0]
        row = (key, began(best), best.record.white.key, best.record.black.key)
        sql = "INSERT OR REPLACE INTO games VALUES (?, ?, ?, ?, ?)"
        self._db.execute(sql, (*row, pyzstd.compress(value, 1)))

    def __delitem__(self, key: str, /) -> None:
        self._db.execute("DELETE FROM games WHERE id = ?", [key])

    def __len__(self) -> int:
        return int(self._db.execute("SELECT count(*) FROM games").fetchone()[0])

    def begin_snapshot(self) -> None:
        """From now on it shows the same games, whatever a daemon adds."""
        self._db.execute("BEGIN")
        len(self)

    def accounts(self, game_id: str) -> list[GameSummary]:
        with storage_errors("read", self.path):
            return _decode(self.get(game_id) or b"[]")

    def summaries(self, player: str | None = None) -> Iterator[GameSummary]:
        """In the order in which the games began."""
        where = "WHERE white = :key OR black = :key" if player else ""
        sql = f"SELECT accounts FROM games {where} ORDER BY began, id"
        with storage_errors("read", self.path):
            for (accounts,) in self._db.execute(sql, {"key": player_key(player or "")}):
                yield _decode(pyzstd.decompress(accounts))[0]

    def select(self, players: Iterable[str], ids: Iterable[str]) -> Iterator[GameSummary]:
        """The games of the players with those keys, and those with those ids, the oldest first."""
        among = "IN (SELECT value FROM json_each(:{}))".format
        where = f"white {among('keys')} OR black {among('keys')} OR id {among('ids')}"
        sql = f"SELECT accounts FROM games WHERE {where} ORDER BY began, id"
        values = {"keys": json.dumps(list(players)), "ids": json.dumps(list(ids))}
        with storage_errors("read", self.path):
            for (accounts,) in self._db.execute(sql, values):
                yield _decode(pyzstd.decompress(accounts))[0]

    def games(self, player: str | None = None) -> Iterator[Game]:
        """Those that are whole and follow rules that kibitzd knows."""
        games = (summary.record.game() for summary in self.summaries(player) if not summary.partial)
        return (game for game in games if game.playable)
