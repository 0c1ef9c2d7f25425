"""How long a player will think: a distribution for each move that they may choose."""

from typing import NamedTuple

import numpy as np

from kibitzd_models.arrays import Array

# Bins are equal in log(1 + time), with time in units of the game's own pace. So what a network
# learns from blitz carries over to slow games, of which few have clocks.
BINS, _BIN_WIDTH = 32, 0.2
UNITS_IN_BUDGET = 1200
BIN_EDGES = np.expm1(_BIN_WIDTH * np.arange(BINS + 1))
_QUANTILES = np.array([0.1, 0.5, 0.9], np.float32)
_MIN_SURVIVAL = 1e-6  # A think that no move explains leaves the odds as they were.


class ThinkTime(NamedTuple):
    low_s: float  # the 10th percentile, whichever move is chosen
    median_s: float
    high_s: float  # the 90th
    unit_s: float
    moves: Array  # packed UCI
    bins: Array  # probabilities: a row for each of `moves`, then one for any other move

    def survival(self, moves: Array, seconds: float | Array) -> Array:
        """For each move, the chance that a player who chooses it thinks at least this long.

        With an array of times, the answer has a row for each.
        """
        place = bin_position(np.asarray(seconds) / self.unit_s)
        later = (np.arange(1, BINS + 1) - place[..., None]).clip(0, 1)
        rows = np.c_[moves[:, None] == self.moves, np.ones(len(moves))].argmax(1)
        survival: Array = np.maximum(later @ self.bins.T, _MIN_SURVIVAL)[..., rows]
        return survival

    def with_median(self, median_s: float) -> "ThinkTime":
        """The same distributions, stretched for a slower or a faster player."""
        factor = (median_s + self.unit_s) / (self.median_s + self.unit_s)
        low_s, high_s = min(factor * self.low_s, median_s), max(factor * self.high_s, median_s)
        return ThinkTime(low_s, median_s, high_s, factor * self.unit_s, self.moves, self.bins)


def bin_position(units: Array) -> Array:
    """The whole part is the bin's number. The last bin takes any longer time."""
    position: Array = np.minimum(np.log1p(units) / _BIN_WIDTH, BINS - 0.5)
    return position


def summarise_think_times(
    bins: Array, moves: Array, p: Array, budgets_s: Array
) -> list[ThinkTime | None]:
    """One for each turn of a batch. `p` has the chances of `moves`.

    A turn with no time control gets None, because any figure might be wrong a hundredfold.
    """
    mixed = (p[:, None] @ bins[:, :-1])[:, 0] + (1 - p.sum(1, keepdims=True)) * bins[:, -1]
    mixed = np.maximum(mixed, 1e-9)[:, None]
    places = (1 + (_QUANTILES[:, None] - mixed.cumsum(-1)) / mixed).clip(0, 1).sum(-1)
    units_s = budgets_s / UNITS_IN_BUDGET
    quantiles = (np.expm1(_BIN_WIDTH * places) * units_s[:, None]).tolist()
    return [
        ThinkTime(low_s, median_s, high_s, unit_s, moves[row].copy(), bins[row].astype(np.float16))
        if unit_s > 0
        else None
        for row, ((low_s, median_s, high_s), unit_s) in enumerate(
            zip(quantiles, units_s.tolist(), strict=True)
        )
    ]
