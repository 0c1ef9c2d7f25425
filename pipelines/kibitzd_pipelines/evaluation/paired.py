"""Compares models on the same positions, with 95% intervals that treat each game as one draw."""

from collections.abc import Sequence
from math import isnan, nan

import msgspec
import numpy as np
from scipy.stats import t as student

from kibitzd_models.arrays import Array
from kibitzd_pipelines.evaluation.confidence_intervals import Estimate

_MIN_GAMES = 5
HEADERS = ("top-1 %", "difference", "log loss", "difference")
LEGEND = "± gives a 95% interval, and * marks one that excludes 0."


class ModelScore(msgspec.Struct):
    """The differences are from the baseline's figures, and so are null for the baseline."""

    model: str
    top1: Estimate
    log_loss: Estimate
    top1_difference: Estimate | None
    log_loss_difference: Estimate | None

    def cells(self) -> list[str]:
        """For `HEADERS`."""
        return [
            self.top1.margin(100, 1),
            _signed(self.top1_difference, 100, 1),
            self.log_loss.margin(1, 3),
            _signed(self.log_loss_difference, 1, 3),
        ]


def standings(
    models: Sequence[str], positions: Array, hits: Array, losses: Array
) -> list[ModelScore]:
    """`positions` has a count for each game; the others have a row of sums for each model.

    The first model is the baseline.
    """
    return [
        ModelScore(
            model,
            mean_by_game(hits[row], positions),
            mean_by_game(losses[row], positions),
            mean_by_game(hits[row] - hits[0], positions) if row else None,
            mean_by_game(losses[row] - losses[0], positions) if row else None,
        )
        for row, model in enumerate(models)
    ]


def mean_by_game(sums: Array, positions: Array) -> Estimate:
    """The mean for a position, with a cluster-robust interval.

    Resampling gives much the same, but would be slow for a scoreboard of many thousand games.
    """
    games, mean = len(sums), float(sums.sum() / positions.sum())
    if games < _MIN_GAMES:
        return Estimate(mean, nan, nan)
    error = (
        np.sqrt(games / (games - 1) * np.square(sums - mean * positions).sum()) / positions.sum()
    )
    margin = float(student.ppf(0.975, games - 1) * error)
    return Estimate(mean, mean - margin, mean + margin)


def _signed(difference: Estimate | None, scale: float, digits: int) -> str:
    if difference is None:
        return ""
    clear = not isnan(difference.low) and not difference.low <= 0 <= difference.high
    sign = "+" if difference.value >= 0 else ""
    return f"{sign}{difference.margin(scale, digits)}{' *' if clear else ''}"
