"""The players' ratings and clocks, as the network reads them."""

import numpy as np
import torch
from torch import Tensor

from kibitzd_models.arrays import Array
from kibitzd_models.predictors.think_time import UNITS_IN_BUDGET
from kibitzd_models.predictors.turn_arrays import CLOCK, OPPONENT_RATING, RATING

KNOTS = 14
# For each player. The result's chances use only the first few, which do not show who moved last.
CONDITIONS, OUTCOME_CONDITIONS = 9, 6


def scale_conditions(conditions: Array) -> Array:
    """A row for the mover and one for the opponent, from 0 to 1, or -1 where unknown."""
    rating = conditions[:, [RATING, OPPONENT_RATING]]
    clocks = conditions[:, CLOCK:].reshape(len(rating), 2, -1)
    base_s, increment_s, left_s, think_s, pace_s = clocks.transpose(2, 0, 1)
    budget_s = np.maximum(base_s + 40 * increment_s, 1)
    unit_s, log_left = budget_s / UNITS_IN_BUDGET, np.log1p(left_s)
    scaled = (
        (rating - 500) / 2600,
        0.5 + (rating - rating[:, ::-1]) / 1400,
        (np.log(budget_s) - 3) / 6.5,
        log_left / 9,
        0.5 + (log_left - log_left[:, ::-1]) / 4,
        40 * increment_s / budget_s,
        (left_s + 1) / (base_s + 1) / 1.1,
        np.log1p(think_s / unit_s) / 6,
        np.log1p(pace_s / unit_s) / 5,
    )
    return bounded(np.stack(scaled, -1))


def bounded(scaled: Array) -> Array:
    within: Array = np.fmax(scaled.clip(0, 1), -1)  # NaN gives -1
    return within.astype(np.float32, order="C")


def knot_weights(scaled: Tensor) -> Tensor:
    """Each value is shared between the two knots that it lies between. An unknown one has none."""
    knots = torch.arange(KNOTS, device=scaled.device)
    return (1 - (scaled[..., None] * (KNOTS - 1) - knots).abs()).clamp(min=0).flatten(-2)
