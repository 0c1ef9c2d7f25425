"""The move scorer as a `Predictor`."""

from collections.abc import Sequence

import numpy as np
import torch

from kibitzd_models.arrays import Array
from kibitzd_models.game import Turn
from kibitzd_models.predictors.device import cores, padded, runner_for
from kibitzd_models.predictors.protocol import Forecast, Shortlist, softmax
from kibitzd_models.predictors.scorer import version1
from kibitzd_models.predictors.scorer.conditions import scale_conditions
from kibitzd_models.predictors.scorer.cpu_inference import CpuInference
from kibitzd_models.predictors.scorer.features import Features, encode
from kibitzd_models.predictors.scorer.network import Shape
from kibitzd_models.predictors.scorer.weights import ScorerWeights
from kibitzd_models.predictors.think_time import summarise_think_times
from kibitzd_models.predictors.turn_arrays import TurnArrays, budgets_s

_GPU_SLOTS = 64


class Scorer:
    def __init__(self, weights: ScorerWeights, device: torch.device) -> None:
        self.network, self.book = weights.network, weights.book
        self._on_gpu = device.type == "cuda"
        self._run = runner_for(self.network, device) if self._on_gpu else CpuInference(self.network)

    def predict(self, turns: Sequence[Turn]) -> list[Forecast]:
        shape = self.network.shape
        features = encode(TurnArrays.of(turns), self.book, threads=cores() if self._on_gpu else 1)
        inputs = (gpu_inputs if self._on_gpu else network_inputs)(features, shape)
        logits, _, think, outcome, slots, traits = self._run(*inputs)
        if shape.version1:
            bins, outcome = version1.think_bins_and_outcome(think, features.conditions)
        else:
            bins = softmax(think)

        order = np.argsort(-logits, kind="stable")
        by_slot, outcome = softmax(logits), softmax(outcome)
        p = np.take_along_axis(by_slot, order, 1)
        rows = features.bounds[:-1, None] + (slots := slots.astype(np.int64))
        listed = features.legal.take(rows, mode="clip") * (rows < features.bounds[1:, None])
        listed_p = np.take_along_axis(by_slot, slots, 1)
        thinks = summarise_think_times(bins, listed, listed_p, budgets_s(features.conditions))
        bounds = features.bounds.tolist()
        forecasts = []
        for row, think_time in enumerate(thinks):
            legal = features.legal[bounds[row] : bounds[row + 1]]
            ranked = legal[order[row, : len(legal)]]
            shortlist = Shortlist(listed[row], listed_p[row], traits[row])
            forecasts.append(
                Forecast(ranked, p[row, : len(legal)].copy(), think_time, outcome[row], shortlist)
            )
        return forecasts


def network_inputs(features: Features, shape: Shape, slot_step: int = 0) -> tuple[Array, ...]:
    """The arguments of `MoveScorer.forward`. `slots` lists each turn's rows of `moves`, then -1."""
    counts, slot_step = np.diff(features.bounds), slot_step or shape.shortlist
    columns = np.arange(-(-counts.max() // slot_step) * slot_step)
    slots = np.where(columns < counts[:, None], features.bounds[:-1, None] + columns, -1)
    owners = np.repeat(np.arange(len(counts)), counts)
    scaled = (version1.scale_conditions if shape.version1 else scale_conditions)(
        features.conditions
    )
    return features.positions, features.sides, scaled, features.moves, owners, slots


def gpu_inputs(features: Features, shape: Shape) -> tuple[Array, ...]:
    """With room for every slot's move, so that the batch's size all but decides its shapes."""
    *by_turn, moves, owners, slots = network_inputs(features, shape, _GPU_SLOTS)
    room = padded(slots).size
    return *by_turn, padded(moves, room), padded(owners, room), slots
