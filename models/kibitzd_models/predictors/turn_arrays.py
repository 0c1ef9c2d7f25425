"""Turns from many games as flat arrays: what every network's encoder reads."""

from collections.abc import Sequence
from math import nan
from typing import NamedTuple

import numpy as np

from kibitzd_models.arrays import Array
from kibitzd_models.game import Turn
from kibitzd_models.game.clock import Clock
from kibitzd_models.rules.notation import pack, setup

# Columns of `conditions`. Each player has a `Clock`'s fields, in its order.
RATING, OPPONENT_RATING, POOL, CLOCK = range(4)
OPPONENT_CLOCK = CLOCK + len(Clock._fields)
BASE, INCREMENT, LEFT, THINK, PACE = range(len(Clock._fields))


class TurnArrays(NamedTuple):
    """One row per turn, except for `moves`, which the rows point into."""

    moves: Array  # uint16, packed UCI
    begins: Array  # int64: where in `moves` the turn's game begins
    plies: Array  # int64: how many of its moves have been played
    setups: Array  # int64 rows from `notation.setup`
    chess960: Array  # bool
    remembered: Array  # int64: how many of the last plies the model may see
    conditions: Array  # float32; NaN where unknown

    @classmethod
    def of(cls, turns: Sequence[Turn]) -> "TurnArrays":
        moves: list[int] = []
        begins, conditions = [], []
        line: tuple[str, ...] = ()
        begin = 0
        for game, plies in turns:
            # Turns that follow each other in one line share its moves.
            if game.moves is not line and game.moves[: len(line)] != line:
                begin = len(moves)
            line = game.moves
            begins.append(begin)
            moves += map(pack, game.moves[len(moves) - begin : plies])
            mover, opponent = game.players_at(plies)
            clocks = game.clocks
            ratings = (mover.rating or nan, opponent.rating or nan)
            conditions.append((*ratings, game.pool, *clocks[plies], *clocks[plies + 1]))
        played = np.array([turn.plies for turn in turns], np.int64)
        return cls(
            np.array(moves, np.uint16),
            np.array(begins, np.int64),
            played,
            np.array([setup(game.start_fen, game.chess960) for game, _ in turns]),
            np.array([turn.game.chess960 for turn in turns]),
            played.copy(),
            np.array(conditions, np.float32),
        )

    def hide_history(self, rows: Array | slice = slice(None)) -> None:
        self.remembered[rows] = 0

    def hide_clocks(self, rows: Array | slice = slice(None)) -> None:
        for clock in (CLOCK, OPPONENT_CLOCK):
            self.conditions[rows, clock + LEFT : clock + PACE + 1] = nan

    def hide_time_control(self, rows: Array | slice = slice(None)) -> None:
        self.conditions[rows, CLOCK:] = nan


def budgets_s(conditions: Array) -> Array:
    """`Turn.budget_s` for each row."""
    budgets: Array = conditions[:, CLOCK + BASE] + 40 * conditions[:, CLOCK + INCREMENT]
    return budgets
