"""Log loss on games that are not trained on, measured as a run goes along."""

from collections.abc import Iterable
from math import log

import numpy as np

from kibitzd_models.errors import InputError
from kibitzd_models.game import Game, Turn
from kibitzd_models.predictors.protocol import Predictor

_MAX_TURNS, _BATCH = 10_000, 128
_POINTS = 7


class LearningCurve:
    def __init__(self, games: Iterable[Game]) -> None:
        turns = [Turn(game, plies) for game in games for plies in range(len(game.moves))]
        if not turns:
            raise InputError("the --curve files hold no moves to measure on")
        chosen = np.sort(np.random.default_rng(0).permutation(len(turns))[:_MAX_TURNS])
        self._turns = [turns[index] for index in chosen]

    def log_loss(self, predictor: Predictor) -> float:
        total = 0.0
        for start in range(0, len(self._turns), _BATCH):
            turns = self._turns[start : start + _BATCH]
            for turn, forecast in zip(turns, predictor.predict(turns), strict=True):
                total -= log(forecast.of(turn.played)[0] + 1e-12)
        return round(total / len(self._turns), 4)


def measured_steps(steps: int) -> set[int]:
    """The end of a run, its half, its quarter and so on."""
    return {max(1, steps >> halvings) for halvings in range(_POINTS)}
