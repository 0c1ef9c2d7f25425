"""A player's leanings among the moves that the network finds plausible.

Both parts add to a move's logit, and each is one Newton step of a ridge regression away from the
population. So fitting takes one pass, and any number of players are scored by a matrix product.
"""

from typing import NamedTuple

import numpy as np

from kibitzd_models.arrays import Array
from kibitzd_models.kernels import typed_kernel
from kibitzd_models.predictors.protocol import Forecast, Shortlist
from kibitzd_models.profiles.observed_moves import ObservedMoves

_TASTE_RIDGE, _HABIT_RIDGE = 70, 12
_HABIT_PLIES = 30
_SQUARE_PAIRS = 64 * 64
_MIN_P = 1e-4
_NO_HABIT = 0  # a1 to a1


class Style(NamedTuple):
    """With one more axis at the end of both, it is the styles of several players."""

    taste: Array  # for each of the network's traits of a move, and for likely moves as such
    habits: Array  # for each early move, by colour and squares, whatever the position

    @classmethod
    def fit(cls, choices: ObservedMoves) -> "Style":
        p, surprise = choices.listed_p.ravel(), (choices.chosen - choices.listed_p).ravel()

        traits = _traits(choices.shortlist).reshape(len(p), -1)
        spread = traits * np.sqrt(p)[:, None]
        curvature = spread.T @ spread + _TASTE_RIDGE * np.eye(traits.shape[1])
        taste = np.linalg.solve(curvature, surprise @ traits)

        cells = _habit_cells(choices.listed, choices.plies, choices.black).ravel()
        slope, bend = (np.bincount(cells, x, 2 * _SQUARE_PAIRS) for x in (surprise, p * (1 - p)))
        habits = slope / (bend + _HABIT_RIDGE)
        habits[_NO_HABIT] = 0
        return cls(taste.astype(np.float32), habits.astype(np.float16))

    def leanings(self, shortlist: Shortlist, plies: Array, black: Array) -> Array:
        """What is added to the logit of each listed move, with a row for each turn."""
        traits = _traits(shortlist)
        leanings: Array = traits.reshape(-1, traits.shape[-1]) @ self.taste
        leanings = leanings.reshape(*shortlist.moves.shape, *self.taste.shape[1:])
        if plies.min() < _HABIT_PLIES:
            leanings += self.habits[_habit_cells(shortlist.moves, plies, black)]
        return leanings

    def applied(
        self, forecast: Forecast, shortlist: Shortlist, plies: int, black: bool, plans: Array | int
    ) -> Array:
        """One player's chances for one turn's moves, for which `leanings` is far too slow.

        `plans` is added to the listed moves' logits too.
        """
        p = forecast.p.astype(np.float64)
        habits = self.habits[_habit_cells(shortlist.moves, plies, black)].astype(np.float32)
        _lean(forecast.moves, p, *shortlist, self.taste, habits + plans)
        return p


@typed_kernel("(i8[:], f8[:], i8[:], f4[:], f4[:, :], f4[:], f4[:])", nogil=False)
def _lean(
    moves: Array,
    p: Array,
    listed: Array,
    listed_p: Array,
    traits: Array,
    taste: Array,
    habits: Array,
) -> None:
    usual_log_p = 0.0
    for chance in listed_p:
        usual_log_p += chance * np.log(chance + _MIN_P)
    total = 0.0
    for move in range(len(moves)):
        for rank in range(len(listed)):
            if listed[rank] == moves[move]:
                leaning = taste[-1] * (np.log(listed_p[rank] + _MIN_P) - usual_log_p)
                for trait in range(traits.shape[1]):
                    leaning += taste[trait] * traits[rank, trait]
                p[move] *= np.exp(leaning + habits[rank])
        total += p[move]
    for move in range(len(moves)):
        p[move] /= total


def _traits(shortlist: Shortlist) -> Array:
    log_p = np.log(shortlist.p + _MIN_P)
    log_p -= (shortlist.p * log_p).sum(-1, keepdims=True)
    return np.concatenate([shortlist.traits, log_p[..., None]], -1)


def _habit_cells(moves: Array, plies: Array | int, black: Array | bool) -> Array:
    cells: Array = (moves.T % _SQUARE_PAIRS + black * _SQUARE_PAIRS) * (plies < _HABIT_PLIES)
    return cells.T
