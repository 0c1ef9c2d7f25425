"""What is fitted to a network's forecasts after it has been trained, and how it is applied."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kibitzd_models.arrays import Array
from kibitzd_models.engine.ladder import Step
from kibitzd_models.engine.stockfish import Search
from kibitzd_models.game import Turn
from kibitzd_models.io.weights_file import prefixed, section
from kibitzd_models.predictors.classical_calibration import ClassicalCalibration, elite_share
from kibitzd_models.predictors.protocol import Forecast, softmax
from kibitzd_models.predictors.refiner import LinearHeads
from kibitzd_models.predictors.refiner.danger import danger_inputs, danger_row, sigmoid
from kibitzd_models.predictors.refiner.moves import Refiner
from kibitzd_models.predictors.refiner.outcome import first_release_outcome_inputs, outcome_inputs
from kibitzd_models.predictors.refiner.steps import spliced, step_index, step_inputs
from kibitzd_models.predictors.refiner.thinking import ThinkingOdds, odds_while_thinking


class Origin(NamedTuple):
    """The network's version and the engine's name that the heads were fitted to."""

    text: Array  # UTF-8, so that it is stored and copied with the weights

    @classmethod
    def of(cls, network: str, engine: str) -> "Origin":
        return cls(np.frombuffer(f"{network}\n{engine}".encode(), np.uint8))

    @property
    def network(self) -> str:
        return self.text.tobytes().decode().partition("\n")[0]

    @property
    def engine(self) -> str:
        return self.text.tobytes().decode().partition("\n")[2]


# By the name under which each is stored.
SECTIONS = {
    "calibration": ClassicalCalibration,
    "refiner": Refiner,
    "classical_refiner": Refiner,
    "linear": LinearHeads,
    "origin": Origin,
}


class Outlook(NamedTuple):
    """What follows from refined odds."""

    p_mistake: float
    if_thinking: list[ThinkingOdds]


@dataclass
class Heads:
    refiner: Refiner | None = None
    linear: LinearHeads | None = None
    origin: Origin | None = None  # 0.1.0 recorded none.
    # Only version 0.1.0 fitted these two.
    calibration: ClassicalCalibration | None = None
    classical_refiner: Refiner | None = None

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> "Heads":
        parts = {name: section(arrays, name) for name in SECTIONS}
        return cls(**{name: SECTIONS[name](**part) for name, part in parts.items() if part})

    def to_arrays(self) -> dict[str, Array]:
        arrays: dict[str, Array] = {}
        for name, part in vars(self).items():
            arrays |= prefixed(part._asdict(), name) if part else {}
        return {name: array for name, array in arrays.items() if array is not None}

    def refine(self, turn: Turn, intuition: Forecast, first: Search) -> Forecast:
        """With the position's first search. Without a refiner, nothing changes."""
        logits = self._move_logits(turn, intuition, first)
        return intuition.reweighed(logits, self._outcome(turn, intuition, first))

    def refine_further(
        self, turn: Turn, intuition: Forecast, first: Search, step: Step
    ) -> Forecast:
        logits, inputs = self.step_logits_and_inputs(turn, intuition, first, step)
        logits = logits + inputs @ self._linear.steps[step_index(step.nodes)]
        return intuition.reweighed(logits, self._outcome(turn, intuition, step.search))

    def step_logits_and_inputs(
        self, turn: Turn, intuition: Forecast, first: Search, step: Step
    ) -> tuple[Array, Array]:
        """The log odds that the first search gave, and the inputs that correct them."""
        first_log_p, spliced_log_p = (
            intuition._replace(p=softmax(self._move_logits(turn, intuition, search))).log_p
            for search in (first, spliced(first, step.search))
        )
        return first_log_p, step_inputs(turn, intuition, first_log_p, spliced_log_p, step)

    def outlook(self, turn: Turn, refined: Forecast, step: Step) -> Outlook:
        log_odds = danger_inputs(turn, refined, step) @ self._linear.danger[danger_row(turn, step)]
        if_thinking = odds_while_thinking(self._linear.thinking, turn, refined)
        return Outlook(float(sigmoid(log_odds)), if_thinking)

    @property
    def _linear(self) -> LinearHeads:
        return self.linear or LinearHeads()

    def _move_logits(self, turn: Turn, forecast: Forecast, search: Search) -> Array:
        logits = forecast.log_p
        for refiner, share in self._refiners(turn):
            logits = logits + share * refiner.correction(turn, forecast, search)
        return logits

    def _outcome(self, turn: Turn, forecast: Forecast, search: Search) -> Array | None:
        if (weights := self._linear.outcome) is not None:
            return softmax(outcome_inputs(turn, forecast, search) @ weights)
        old = [share * r.outcome for r, share in self._refiners(turn) if r.outcome is not None]
        return softmax(first_release_outcome_inputs(forecast, search) @ sum(old)) if old else None

    def _refiners(self, turn: Turn) -> Iterator[tuple[Refiner, float]]:
        share = elite_share(turn) if self.classical_refiner else 0
        for refiner, weight in ((self.refiner, 1 - share), (self.classical_refiner, share)):
            if refiner and weight:
                yield refiner, weight
