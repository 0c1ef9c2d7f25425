"""How a player uses the clock, against what the network expects in each position."""

from collections.abc import Sequence
from math import expm1, log1p
from typing import NamedTuple

import numpy as np

from kibitzd_models.arrays import Array
from kibitzd_models.game.time_control import SPEEDS

_OPENING_PLIES = 20
_MIN_MOVES = 8  # in each phase, for a game to show a manner
# For each part of a manner: its mean over players, and its spread between them and between one
# player's games. Measured on the training games.
_POPULATION = np.array([0.0, -0.02, 0.54, 1.0, 0.085])
_BETWEEN_PLAYERS = np.array([0.12, 0.09, 0.14, 0.09, 0.045])
_BETWEEN_GAMES = np.array([0.16, 0.13, 0.09, 0.21, 0.08])
_MAX_SURPRISE = 3  # in standard deviations; a game played with a child on one's lap says little


def clock_features(plies: Array, think_s: Array, expected_think_s: Array) -> Array | None:
    """One side's game in five numbers, all on log time. None if too few moves were timed.

    They are how much slower than expected it was in the opening and afterwards, how erratic, how
    closely it followed the difficulty of the positions, and its excess of instant moves.
    """
    timed = ~np.isnan(think_s + expected_think_s)
    opening = plies[timed] < _OPENING_PLIES
    if min(opening.sum(), (~opening).sum()) < _MIN_MOVES:
        return None
    taken, expected = np.log1p(think_s[timed]), np.log1p(expected_think_s[timed])
    excess, difficulty = taken - expected, expected - expected.mean()
    following = 1 + difficulty @ excess / (difficulty @ difficulty + 1)
    instant = (taken < 0.4).mean() - (expected < 0.4).mean()
    return np.array(
        [excess[opening].mean(), excess[~opening].mean(), excess.std(), following, instant]
    )


class ClockModel(NamedTuple):
    """A player's usual manner at each of `SPEEDS`. Several players' stack on a second axis."""

    usual: Array
    games: Array

    @classmethod
    def fit(cls, manners: Sequence[tuple[str, Array]]) -> "ClockModel":
        excess, games = np.zeros((len(SPEEDS), len(_POPULATION))), np.zeros((len(SPEEDS), 1))
        for speed, shown in manners:
            if speed in SPEEDS:
                excess[SPEEDS.index(speed)] += shown - _POPULATION
                games[SPEEDS.index(speed)] += 1
        return cls(_POPULATION + excess / (games + (_BETWEEN_GAMES / _BETWEEN_PLAYERS) ** 2), games)

    def adjust(self, think_s: float, speed: str, plies: int) -> float:
        if speed not in SPEEDS:
            return think_s
        part = int(plies >= _OPENING_PLIES)
        slower = self.usual[SPEEDS.index(speed), part] - _POPULATION[part]
        return max(0, expm1(log1p(think_s) + slower))

    def likeness(self, speed: str, shown: Array | None) -> Array:
        """The log odds of a manner, for the player against anyone. 0 if either is unknown."""
        if shown is None or speed not in SPEEDS:
            return np.zeros(self.games.shape[1:-1])
        usual, games = self.usual[SPEEDS.index(speed)], self.games[SPEEDS.index(speed)]
        doubt = 1 / (1 / _BETWEEN_PLAYERS**2 + games / _BETWEEN_GAMES**2)
        own = _log_density(shown - usual, _BETWEEN_GAMES**2 + doubt)
        return own - _log_density(shown - _POPULATION, _BETWEEN_GAMES**2 + _BETWEEN_PLAYERS**2)


def _log_density(deviation: Array, variance: Array) -> Array:
    squared = np.minimum(deviation**2 / variance, _MAX_SURPRISE**2)
    density: Array = -0.5 * (squared + np.log(variance)).sum(-1)
    return density
