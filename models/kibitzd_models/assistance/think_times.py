"""Whether a player's think times follow the difficulty of the positions."""

from collections.abc import Sequence
from math import log, nan

import numpy as np

from kibitzd_models.game import Turn
from kibitzd_models.predictors.protocol import Forecast

_MIN_TIMED_MOVES, _MAX_ODDITY = 15, 0.75


def clock_oddity(turns: Sequence[Turn], forecasts: Sequence[Forecast]) -> float:
    """Log odds that a side took its time regardless of the position, as one who relays moves does.

    Never below 0: a natural rhythm is easy to fake, and clears nobody.
    """
    taken = np.log1p([turn.think_s for turn in turns])
    expected = np.log1p([nan if one.think_s is None else one.think_s for one in forecasts])
    timed = ~np.isnan(taken + expected)
    if timed.sum() < _MIN_TIMED_MOVES:
        return 0
    taken, expected = taken[timed], expected[timed]
    odds = timed.sum() / 16 * log(((taken - expected).var() + 0.02) / (taken.var() + 0.02))
    return float(np.clip(odds, 0, _MAX_ODDITY))
