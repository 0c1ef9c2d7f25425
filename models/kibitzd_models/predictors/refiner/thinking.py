"""How the odds change while the player goes on thinking.

Each move has its own distribution of think times, and Bayes' rule weighs the moves by it. A
fitted correction then flattens the odds as the think grows more surprising, because a surprise
also suggests that the model has misread the position.
"""

from typing import NamedTuple

import numpy as np

from kibitzd_models.arrays import Array
from kibitzd_models.game import Turn
from kibitzd_models.predictors.protocol import Forecast, softmax

DEFAULT_WEIGHTS = np.array([1, *[0] * 7], np.float32)
# As shares of the time for forty moves: from 6 seconds to 51 minutes in a classical game.
_TIMES = 2.0 ** np.arange(10) / 1200
_MIN_CHANGE = 0.01


class ThinkingOdds(NamedTuple):
    after_s: float
    p: Array  # in the order of the forecast's moves


def think_times(turn: Turn, forecast: Forecast) -> Array:
    """The times for which odds are given. There are none if the time control is unknown."""
    if forecast.think is None:
        return np.empty(0)
    times: Array = np.unique((_TIMES * turn.budget_s).round())
    possible = (times > 0) & ~(times >= turn.game.clocks[turn.plies].left_s)
    return times[possible]


def thinking_inputs(turn: Turn, forecast: Forecast, times: Array) -> Array:
    """By time and move. Their product with the weights adds to the logits."""
    survival = forecast.survival(times)
    overall = (survival @ forecast.p).clip(max=1)[:, None]
    surprise = np.log1p(-np.log(overall))
    inputs = np.stack(
        [
            np.log(survival / overall),
            surprise * forecast.log_p.clip(-8) / 2,
            surprise * forecast.p,
            surprise * forecast.p**3,
        ],
        -1,
    )
    return np.concatenate([inputs, turn.slow * inputs], -1, dtype=np.float32)


def odds_while_thinking(weights: Array, turn: Turn, forecast: Forecast) -> list[ThinkingOdds]:
    """A row for each time at which the odds have changed visibly since the row before."""
    if not len(times := think_times(turn, forecast)):
        return []
    odds = softmax(forecast.log_p + thinking_inputs(turn, forecast, times) @ weights)
    rows, shown = [], forecast.p
    for after_s, p in zip(times.tolist(), odds, strict=True):
        if np.abs(p - shown).max() >= _MIN_CHANGE:
            rows.append(ThinkingOdds(after_s, shown := p))
    return rows
