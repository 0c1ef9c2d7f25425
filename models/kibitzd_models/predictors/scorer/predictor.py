"""The move scorer as a `Predictor`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import isnan

import numpy as np
import torch

from kibitzd_models.arrays import Array
from kibitzd_models.game import Turn
from kibitzd_models.io.weights_file import arrays_of, load_into, prefixed, section
from kibitzd_models.predictors.device import cores, padded, runner_for
from kibitzd_models.predictors.protocol import Forecast, Shortlist, softmax
from kibitzd_models.predictors.scorer.cpu_inference import CpuInference
from kibitzd_models.predictors.scorer.features import Features, encode
from kibitzd_models.predictors.scorer.network import MoveScorer, Shape, network_inputs
from kibitzd_models.predictors.scorer.opening_book import OpeningBook
from kibitzd_models.predictors.turn_arrays import BASE, CLOCK, INCREMENT, TurnArrays

# Hardly any training game with clocks is slower than this, so slower ones are shown sped up.
SLOWEST_BUDGET_S = 1300.0
_GPU_SLOTS = 64


@dataclass
class ScorerWeights:
    network: MoveScorer
    book: OpeningBook

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array], shape: Shape, what: str) -> "ScorerWeights":
        network = MoveScorer(shape)
        load_into(network, section(arrays, "network"), what)
        book = section(arrays, "book")
        return cls(network, OpeningBook(book["keys"], book["games"], int(book["least_games"])))

    def to_arrays(self) -> dict[str, Array]:
        network = {name: a.astype(np.float16) for name, a in arrays_of(self.network).items()}
        return prefixed(network, "network") | prefixed(self.book._asdict(), "book")


def speed_up(turn_arrays: TurnArrays) -> Array:
    """Scales slow games' clocks in place, and returns how many times faster each is shown."""
    times = turn_arrays.conditions[:, CLOCK:]
    factors: Array = np.fmax(1, (times[:, BASE] + 40 * times[:, INCREMENT]) / SLOWEST_BUDGET_S)
    times /= factors[:, None]
    return factors


class Scorer:
    def __init__(self, weights: ScorerWeights, device: torch.device) -> None:
        self.network, self.book = weights.network, weights.book
        self._on_gpu = device.type == "cuda"
        self._run = runner_for(self.network, device) if self._on_gpu else CpuInference(self.network)
        self._shortlist = weights.network.shape.shortlist

    def predict(self, turns: Sequence[Turn]) -> list[Forecast]:
        turn_arrays = TurnArrays.of(turns)
        factors = speed_up(turn_arrays)
        if self._on_gpu:
            features = encode(turn_arrays, self.book, threads=cores())
            inputs = gpu_inputs(features)
        else:
            features = encode(turn_arrays, self.book)
            inputs = network_inputs(features, self._shortlist)
        logits, _, think, outcome, slots, traits = self._run(*inputs)

        order = np.argsort(-logits, kind="stable")
        by_slot, outcome = softmax(logits), softmax(outcome)
        p = np.take_along_axis(by_slot, order, 1)
        rows = features.bounds[:-1, None] + (slots := slots.astype(np.int64))
        listed = features.legal.take(rows, mode="clip") * (rows < features.bounds[1:, None])
        listed_p = np.take_along_axis(by_slot, slots, 1)
        think_s = (np.expm1(think[:, 0]).clip(0) * factors).tolist()
        bounds = features.bounds.tolist()
        forecasts = []
        for row, turn in enumerate(turns):
            legal = features.legal[bounds[row] : bounds[row + 1]]
            # With no time control, any figure might be wrong a hundredfold.
            think_for = None if isnan(turn.budget_s) else think_s[row]
            ranked = legal[order[row, : len(legal)]]
            shortlist = Shortlist(listed[row], listed_p[row], traits[row])
            forecasts.append(
                Forecast(ranked, p[row, : len(legal)].copy(), think_for, outcome[row], shortlist)
            )
        return forecasts


def gpu_inputs(features: Features) -> tuple[Array, ...]:
    """With room for every slot's move, so that the batch's size all but decides its shapes."""
    positions, conditions, moves, owners, slots = network_inputs(features, _GPU_SLOTS)
    room = padded(slots).size
    return positions, conditions, padded(moves, room), padded(owners, room), slots
