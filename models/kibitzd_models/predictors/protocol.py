"""What a model expects of a turn, and the interface that every model has."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from kibitzd_models.arrays import Array
from kibitzd_models.game import Turn
from kibitzd_models.predictors.think_time import ThinkTime
from kibitzd_models.rules.notation import pack


class Shortlist(NamedTuple):
    """The bundled network's own view of the plausible moves, which is what profiles are made of."""

    moves: Array  # packed UCI; 0 where there are too few legal moves
    p: Array
    traits: Array  # a row for each move


class Forecast(NamedTuple):
    moves: Array  # every legal move as packed UCI, the likeliest first
    p: Array
    think: ThinkTime | None = None
    outcome: Array | None = None  # the chances of the mover's win, draw and loss
    shortlist: Shortlist | None = None

    @classmethod
    def from_logits(
        cls,
        moves: Array,
        logits: Array,
        think: ThinkTime | None = None,
        outcome: Array | None = None,
    ) -> "Forecast":
        order = np.argsort(-logits, kind="stable")
        return cls(moves[order], softmax(logits[order]), think, outcome)

    def reweighed(self, logits: Array, outcome: Array | None = None) -> "Forecast":
        """With new logits for its moves, in its order, and perhaps a new outcome."""
        kept = self.outcome if outcome is None else outcome
        return self.from_logits(self.moves, logits, self.think, kept)

    @property
    def think_s(self) -> float | None:
        """The median."""
        return None if self.think is None else self.think.median_s

    @property
    def think_range_s(self) -> tuple[float, float] | None:
        """The 10th and 90th percentiles."""
        return None if self.think is None else (self.think.low_s, self.think.high_s)

    def survival(self, seconds: float | Array) -> Array:
        """For each move, the chance that a player who chooses it thinks at least this long."""
        assert self.think is not None
        return self.think.survival(self.moves, seconds)

    def odds_after(self, seconds: float | Array) -> Array:
        """The moves' chances once the player has thought this long, by Bayes' rule."""
        joint = self.p * self.survival(seconds)
        odds: Array = joint / joint.sum(-1, keepdims=True)
        return odds

    @property
    def log_p(self) -> Array:
        log_p: Array = np.log(np.maximum(self.p, 1e-12))
        return log_p

    @property
    def lead(self) -> float:
        """The mover's chance of a win, less that of a loss."""
        assert self.outcome is not None
        return float(self.outcome[0] - self.outcome[2])

    def of(self, uci: str) -> tuple[float, int]:
        """A legal move's probability, and its rank from 1."""
        index = int((self.moves == (move := pack(uci))).argmax())
        if self.moves[index] != move:
            raise LookupError(f"the forecast has no move {uci}")
        return float(self.p[index]), index + 1


class Predictor(Protocol):
    def predict(self, turns: Sequence[Turn]) -> list[Forecast]:
        """One forecast for each turn, which must have a legal move. Not for two threads at once."""


def softmax(logits: Array) -> Array:
    weights = np.exp(logits - logits.max(-1, keepdims=True))
    p: Array = weights / weights.sum(-1, keepdims=True)
    return p
