"""Training games as flat arrays on disk, from which any turn can be drawn at random."""

from collections.abc import Iterable
from contextlib import ExitStack
from itertools import chain
from math import isnan, nan
from pathlib import Path
from typing import NamedTuple

import chess
import numpy as np

from kibitzd_models.arrays import Array
from kibitzd_models.errors import InputError
from kibitzd_models.game import ONGOING, RESULTS, Game, Player, Pool, Turn
from kibitzd_models.game.clock import Clock
from kibitzd_models.game.time_control import TimeControl
from kibitzd_models.predictors.scorer.opening_book import (
    BOOK_PLIES,
    OpeningBook,
    band_of,
    opening_keys,
)
from kibitzd_models.predictors.turn_arrays import LEFT, THINK, TurnArrays
from kibitzd_models.rules.notation import SETUP_PLY, pack, setup, unpack

FORMAT = 2
_GAME = np.dtype(
    [
        ("begin", np.int64),
        ("plies", np.int64),
        ("setup", np.int64, 12),
        ("chess960", np.bool_),
        ("pool", np.int8),
        ("date", "S10"),
        # These are for the first player to move, then the second.
        ("ratings", np.float32, 2),
        ("players", np.int64, 2),
        ("outcomes", np.int8, 2),
    ]
)
UNKNOWN_OUTCOME = -1


class Batch(NamedTuple):
    """Turns, and what came of each."""

    turn_arrays: TurnArrays
    played: Array  # packed UCI
    think_s: Array
    outcome: Array  # 0, 1 or 2 for the mover's win, draw or loss


class Corpus:
    def __init__(self, folder: Path) -> None:
        self.games = np.fromfile(folder / "games", _GAME)
        self._begins = self.games["begin"].copy()
        # Copy-on-write, only because numba would compile a second time for read-only arrays.
        self._moves = np.asarray(np.memmap(folder / "moves", np.uint16, "c"))
        clocks = np.memmap(folder / "clocks", np.float32, "r")
        self._clocks = np.asarray(clocks).reshape(-1, len(Clock._fields))

    @classmethod
    def write(cls, folder: Path, games: Iterable[Game]) -> "Corpus":
        """Games with no moves, and those of bots, are left out."""
        _write(folder, games)
        return cls(folder)

    @property
    def positions(self) -> int:
        return len(self._moves)

    @property
    def first_clocks(self) -> Array:
        """For each game, the fields of its first player's `Clock` after one move."""
        clocks: Array = self._clocks[self._begins + 2 * np.arange(len(self.games)) + 2]
        return clocks

    @property
    def cut_off(self) -> str | None:
        """The date of the latest game."""
        return max(self.games["date"].tolist()).decode() or None

    @property
    def about(self) -> dict[str, object]:
        return {"games": len(self.games), "positions": self.positions, "cut_off": self.cut_off}

    def batch(self, turns: Array) -> Batch:
        """The turns at which these moves, counted through the whole corpus, were played."""
        games = np.searchsorted(self._begins, turns, "right") - 1
        rows = self.games[games]
        plies = turns - rows["begin"]
        each, mover = np.arange(len(games)), plies % 2
        # Each game has two clocks more than it has moves.
        clock = turns + 2 * games
        ratings = rows["ratings"][each, mover], rows["ratings"][each, 1 - mover]
        conditions = [*ratings, rows["pool"], self._clocks[clock], self._clocks[clock + 1]]
        turn_arrays = TurnArrays(
            self._moves,
            rows["begin"].copy(),
            plies,
            rows["setup"].copy(),
            rows["chess960"].copy(),
            plies.copy(),
            np.column_stack(conditions).astype(np.float32),
        )
        played = self._moves[turns].astype(np.int64)
        outcome = rows["outcomes"][each, mover].astype(np.int64)
        return Batch(turn_arrays, played, self._clocks[clock + 2, THINK], outcome)

    def turns(self, turns: Array) -> list[Turn]:
        """The same as game records, for any model. Games from other positions are left out."""
        found = []
        for turn in turns.tolist():
            index = int(np.searchsorted(self._begins, turn, "right")) - 1
            row = self.games[index]
            if (row["setup"] != setup(chess.STARTING_FEN, False)).any():
                continue
            begin, plies = int(row["begin"]), turn - int(row["begin"])
            clocks = self._clocks[begin + 2 * index :][: plies + 3].tolist()
            base_s, increment_s = clocks[0][:2]
            white, black = (
                Player(rating=None if isnan(rating) else int(rating)) for rating in row["ratings"]
            )
            game = Game(
                white=white,
                black=black,
                time_control=None if isnan(base_s) else TimeControl.of(base_s, increment_s),
                pool=Pool(row["pool"]),
                moves=tuple(map(unpack, self._moves[begin : turn + 1].tolist())),
                left_s=tuple(None if isnan(clock[LEFT]) else clock[LEFT] for clock in clocks[2:]),
                result=ONGOING
                if row["outcomes"][0] == UNKNOWN_OUTCOME
                else RESULTS[row["outcomes"][0]],
            )
            found.append(Turn(game, plies))
        return found

    def book(self) -> OpeningBook:
        games = self.games
        depths = np.clip(BOOK_PLIES - games["setup"][:, SETUP_PLY], 0, games["plies"])
        ends = depths.cumsum()
        keys, bands = np.empty(ends[-1], np.int32), np.empty(ends[-1], np.int8)
        setups, ratings, pools = (
            games["setup"].copy(),
            games["ratings"].tolist(),
            games["pool"].tolist(),
        )
        for game, (start, end, begin) in enumerate(
            zip(ends - depths, ends, games["begin"], strict=True)
        ):
            opening_keys(setups[game], self._moves[begin:], keys[start:end])
            for side, rating in enumerate(ratings[game]):
                bands[start + side : end : 2] = band_of(rating, pools[game])
        return OpeningBook.tally(keys, bands)


def _write(folder: Path, games: Iterable[Game]) -> None:
    players: dict[str, int] = {}
    begin = 0
    with ExitStack() as stack:
        headers, moves, clocks = (
            stack.enter_context((folder / name).open("wb")) for name in ("games", "moves", "clocks")
        )
        for game in games:
            sides = game.players_at(0)
            if not game.moves or any(side.bot for side in sides):
                continue
            outcomes = [Turn(game, plies).outcome for plies in (0, 1)]
            header = (
                begin,
                len(game.moves),
                setup(game.start_fen, game.chess960),
                game.chess960,
                game.pool,
                game.date or "",
                [side.rating or nan for side in sides],
                [players.setdefault(side.name.casefold(), len(players)) for side in sides],
                [UNKNOWN_OUTCOME if outcome is None else outcome for outcome in outcomes],
            )
            headers.write(np.array(header, _GAME).tobytes())
            moves.write(np.fromiter(map(pack, game.moves), np.uint16).tobytes())
            clocks.write(np.fromiter(chain.from_iterable(game.clocks), np.float32).tobytes())
            begin += len(game.moves)
    if not begin:
        raise InputError("those files hold no games between people to train on")
