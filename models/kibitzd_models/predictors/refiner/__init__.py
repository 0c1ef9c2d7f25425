"""Models that combine a network's forecast with the engine's search."""

from typing import NamedTuple

from kibitzd_models.arrays import Array
from kibitzd_models.predictors.refiner import danger, steps, thinking


class LinearHeads(NamedTuple):
    """The weights of the small models that sit on top of the move refiner.

    The defaults serve a model that has none fitted, and are where fitting starts from.
    """

    steps: Array = steps.DEFAULT_WEIGHTS
    danger: Array = danger.DEFAULT_WEIGHTS
    thinking: Array = thinking.DEFAULT_WEIGHTS
    outcome: Array | None = None
