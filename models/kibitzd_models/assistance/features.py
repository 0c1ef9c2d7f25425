"""The detector's inputs, worked out from the stored facts of examined moves."""

from collections.abc import Sequence
from math import log, sqrt
from typing import NamedTuple

import numpy as np

from kibitzd_models.arrays import Array
from kibitzd_models.assistance.examination import FAST_SPEEDS, SURVEY
from kibitzd_models.assistance.examined_move import ExaminedMove
from kibitzd_models.game import Game

# One catastrophe should not outweigh a whole game of other moves.
MAX_LOSS = 0.25


class Conditions(NamedTuple):
    """What is expected of a player depends on these, besides the position."""

    rating: int
    speed: str
    online: bool

    @classmethod
    def of(cls, game: Game, rating: int) -> "Conditions":
        return cls(rating, game.speed, game.pool.online)

    @property
    def category(self) -> str:
        """The kind of game. Each is calibrated and tested by itself."""
        if self.speed != "classical":
            return self.speed
        return "online classical" if self.online else "over-the-board classical"


def counted_loss(move: ExaminedMove) -> float:
    return min(max(move.lost, 0), MAX_LOSS)


def position_features(moves: Sequence[ExaminedMove], conditions: Conditions) -> Array:
    """A row for each move. None of it depends on which move was played."""
    level = (min(max(conditions.rating, 1000), 3000) - 2000) / 400
    fast = conditions.speed in FAST_SPEEDS
    return np.array(
        [
            (
                1,
                level,
                fast,
                fast * level,
                conditions.online,
                move.best_p,
                log(move.best_p + 0.01) / 2,
                move.best_agreement,
                move.best_survey_rank == 0,
                move.entropy,
                _scaled(move.risk),
                _scaled(move.second_lost),
                _scaled(move.last_lost),
                move.listed_p,
                4 * (move.chance - 0.5),
                4 * abs(move.chance - 0.5),
                min(move.ply, 100) / 40,
            )
            for move in moves
        ]
    )


def move_features(moves: Sequence[ExaminedMove]) -> Array:
    """A row for each move: how it compares with the engine's and the human model's choices."""
    return np.array(
        [
            (
                log(move.p + 0.003) / 2,
                move.p,
                move.matched,
                move.matched * move.best_agreement,
                move.matched * log(move.p + 0.003) / 2,
                move.agreement,
                _scaled(counted_loss(move)),
                10 * counted_loss(move),
                _scaled(max(-move.lost, 0)),
                move.survey_rank == 0,
                move.survey_rank == SURVEY.lines,
                _scaled(move.survey_lost),
            )
            for move in moves
        ]
    )


def _scaled(loss: float) -> float:
    return 4 * sqrt(min(loss, MAX_LOSS))
