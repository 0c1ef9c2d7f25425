"""Runs a network that 0.1.0 trained, as a special case of today's.

Its weights are moved into today's layers, with zeros for what it lacks. It has plain ReLUs, reads
the clocks its own way, and gives one log-normal think time and the outcome from its think layer.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.special import ndtr

from kibitzd_models.arrays import Array
from kibitzd_models.io.weights_file import arrays_of
from kibitzd_models.predictors.scorer.conditions import CONDITIONS, bounded
from kibitzd_models.predictors.scorer.move_features import GLANCE_SIZE, OVER_THE_BOARD_SHARE
from kibitzd_models.predictors.scorer.network import MoveScorer, Shape
from kibitzd_models.predictors.scorer.opening_book import BANDS, OpeningBook
from kibitzd_models.predictors.think_time import BIN_EDGES, UNITS_IN_BUDGET
from kibitzd_models.predictors.turn_arrays import (
    BASE,
    CLOCK,
    LEFT,
    OPPONENT_CLOCK,
    OPPONENT_RATING,
    RATING,
    budgets_s,
)

_SLOWEST_BUDGET_S = 1300.0  # It was shown slower games sped up to this.
_LOG_CLOCK_RANGES = np.log1p((1800, 30, 1800, 120, 60) * 2)
_RENAMED = {
    "digest.1": "blocks.0.up",
    "digest.3": "blocks.0.down",
    "heads.0": "think_position",
    "heads.2": "think",
}


def shape_of(stored: Mapping[str, Any]) -> Shape:
    return Shape(**stored, hidden=stored["move"], blocks=1, version1=True)


def network_arrays(stored: Mapping[str, Array], shape: Shape) -> dict[str, Array]:
    """Raises `KeyError` or `ValueError` if any is missing or misshapen."""
    old = {name: array.astype(np.float32) for name, array in stored.items()}
    # Its layer norm had a scale and a shift, which the next layer takes over.
    old["digest.1.bias"] += old["digest.1.weight"] @ old.pop("digest.0.bias")
    old["digest.1.weight"] *= old.pop("digest.0.weight")
    added = [OVER_THE_BOARD_SHARE.offset] * (GLANCE_SIZE - OVER_THE_BOARD_SHARE.offset)
    old["moves.weight"] = np.insert(old["moves.weight"], added, 0, 0)
    for before, now in _RENAMED.items():
        for part in ("weight", "bias"):
            old[f"{now}.{part}"] = old.pop(f"{before}.{part}")
    arrays = {name: np.zeros_like(a) for name, a in arrays_of(MoveScorer(shape)).items()}
    for name, array in arrays.items():
        if not name.startswith(("patterns.", "think_move.", "outcome.")):
            array[tuple(map(slice, old[name].shape))] = old[name]
    return arrays


def book_of(stored: Mapping[str, Array]) -> OpeningBook:
    games = np.pad(stored["games"], ((0, 0), (0, BANDS - stored["games"].shape[1])))
    return OpeningBook(stored["keys"], games, int(stored["least_games"]))


def scale_conditions(conditions: Array) -> Array:
    mine, theirs = conditions[:, RATING], conditions[:, OPPONENT_RATING]
    times = np.log1p(conditions[:, CLOCK:] / _speed_ups(conditions)[:, None])
    left, their_left = times[:, LEFT], times[:, OPPONENT_CLOCK - CLOCK + LEFT]
    ratings = (mine - 500) / 2600, (theirs - 500) / 2600, 0.5 + (mine - theirs) / 1400
    shares = np.exp(left - times[:, BASE]) / 1.1, 0.5 + (left - their_left) / 4
    scaled = np.column_stack([*ratings, times / _LOG_CLOCK_RANGES, *shares])
    scaled = np.pad(scaled, ((0, 0), (0, 2 * CONDITIONS - scaled.shape[1])))
    return bounded(scaled).reshape(-1, 2, CONDITIONS)


def think_bins_and_outcome(think: Array, conditions: Array) -> tuple[Array, Array]:
    """From its `Scores.think`: the bins' probabilities, and the outcome's logits."""
    units_s = budgets_s(conditions) / UNITS_IN_BUDGET / _speed_ups(conditions)
    edges = np.log1p(units_s[:, None, None] * BIN_EDGES[1:-1])
    earlier = ndtr((edges - think[..., :1]) / np.exp(think[..., 1:2]))
    return np.diff(earlier, prepend=0, append=1), think[:, -1, 2:5]


def _speed_ups(conditions: Array) -> Array:
    factors: Array = np.fmax(1, budgets_s(conditions) / _SLOWEST_BUDGET_S)
    return factors
