"""The calibration for classical games that a model from 0.1.0 may have. None is fitted now."""

from math import expm1, isnan, log1p
from typing import NamedTuple

import numpy as np

from kibitzd_models.arrays import Array
from kibitzd_models.game import Turn
from kibitzd_models.predictors.protocol import Forecast, softmax

_CLUB_RATING, _ELITE_RATING = 1800, 2400
# Think times are fitted as if every game had this much time for forty moves.
REFERENCE_BUDGET_S = 7200


def elite_share(turn: Turn) -> float:
    """How far to trust what was fitted on grandmasters' games, from 0 to 1."""
    if not turn.classical:
        return 0
    if not (rating := turn.mover.rating):
        return 0.5
    return max(0, min(1, (rating - _CLUB_RATING) / (_ELITE_RATING - _CLUB_RATING)))


def think_inputs(turn: Turn, forecast: Forecast) -> Array:
    assert forecast.think_s is not None
    scale = REFERENCE_BUDGET_S / turn.budget_s
    mine, theirs = turn.game.clocks[turn.plies : turn.plies + 2]
    expected = log1p(forecast.think_s * scale)
    seen = (mine.left_s, mine.think_s, theirs.think_s, mine.pace_s)
    times = [expected if isnan(time_s) else log1p(time_s * scale) for time_s in seen]
    if isnan(mine.left_s):
        times[0] = log1p(REFERENCE_BUDGET_S / 2)
    doubt = -float(forecast.p @ forecast.log_p)
    opening = 0.9**turn.plies
    return np.array([expected, *times, doubt, doubt**0.5, opening, opening * expected, 1])


def outcome_inputs(forecast: Forecast) -> Array:
    assert forecast.outcome is not None
    return np.append(np.log(forecast.outcome + 1e-6), 1)


class ClassicalCalibration(NamedTuple):
    sharpness: Array  # multiplies the moves' log probabilities
    think: Array  # linear in `think_inputs`, giving log(1 + seconds)
    outcome: Array  # linear in `outcome_inputs`, giving logits

    def apply(self, turn: Turn, forecast: Forecast) -> Forecast:
        if not turn.slow:
            return forecast
        share, think = elite_share(turn), forecast.think
        if think is not None:
            think_s = expm1(max(0, float(think_inputs(turn, forecast) @ self.think)))
            think = think.with_median(think_s * turn.budget_s / REFERENCE_BUDGET_S)
        outcome = outcome_inputs(forecast)
        return forecast._replace(
            p=softmax(forecast.log_p * (1 + share * (float(self.sharpness) - 1))),
            think=think,
            outcome=softmax(share * outcome @ self.outcome + (1 - share) * outcome[:3]),
        )
