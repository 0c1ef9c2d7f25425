"""The networks that can be trained: how each reads a batch, and what its losses are."""

from copy import deepcopy
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy

from kibitzd_models.arrays import Array
from kibitzd_models.io.weights_file import arrays_of, prefixed
from kibitzd_models.predictors.board_planes import as_planes, encode_boards
from kibitzd_models.predictors.otter import predictor as otter
from kibitzd_models.predictors.otter.network import MOVES, PROPERTIES, OtterNetwork
from kibitzd_models.predictors.protocol import Predictor
from kibitzd_models.predictors.scorer.embedding_bag import EmbeddingBag
from kibitzd_models.predictors.scorer.features import encode
from kibitzd_models.predictors.scorer.network import ILLEGAL
from kibitzd_models.predictors.scorer.predictor import Scorer, network_inputs
from kibitzd_models.predictors.scorer.weights import ScorerWeights
from kibitzd_models.predictors.think_time import UNITS_IN_BUDGET, bin_position
from kibitzd_models.predictors.turn_arrays import budgets_s
from kibitzd_models.rules.position import MIRROR_MOVE
from kibitzd_pipelines.training.corpus import UNKNOWN_OUTCOME, Batch
from kibitzd_pipelines.training.muon import Muon
from kibitzd_pipelines.training.sampling import sharpening

_UNKNOWN_THINK = -1
_THINK_SHARPENING = 1.07  # as `sharpening`; it makes the range hold 80% of unseen think times
_CPU = torch.device("cpu")


class Trainable(Protocol):
    @property
    def network(self) -> nn.Module: ...

    def optimisers(self) -> list[torch.optim.Optimizer]: ...

    def prepare(self, examples: Batch) -> tuple[Array, ...]:
        """Inputs and targets. Called from several threads at once."""

    def losses(self, *batch: Tensor) -> tuple[Tensor, Tensor]:
        """The moves' log loss, and the weighted sum of all other losses."""

    def predictor(self) -> Predictor:
        """With a copy of the network as it is now, on the CPU."""

    def weights(self) -> tuple[dict[str, Array], dict[str, Any]]:
        """The arrays and description for a weights file."""


class TrainableScorer:
    """`own_book` says that the book was counted from the very games that are trained on.

    That is so in a long run, which also sees each game more than once.
    """

    def __init__(self, start: ScorerWeights, *, own_book: bool = True) -> None:
        self.network, self._book, self._own_book = start.network, start.book, own_book

    def optimisers(self) -> list[torch.optim.Optimizer]:
        layers = list(self.network.modules())
        tables = [layer.weight for layer in layers if isinstance(layer, EmbeddingBag)]
        matrices = [
            layer.weight
            for layer in layers
            if isinstance(layer, nn.Linear)
            and min(layer.weight.shape) >= 32
            and layer not in (self.network.conditions, self.network.outcome.conditions)
        ]
        taken = {id(weight) for weight in tables + matrices}
        others = [weight for weight in self.network.parameters() if id(weight) not in taken]
        groups = [{"params": tables, "lr": 6e-3}, {"params": others, "lr": 3e-3}]
        return [
            torch.optim.AdamW(groups, betas=(0.9, 0.99), weight_decay=0.03, fused=True),
            Muon(matrices, lr=3e-3, weight_decay=0.05),
        ]

    def prepare(self, examples: Batch) -> tuple[Array, ...]:
        features = encode(
            examples.turn_arrays, self._book, examples.played if self._own_book else None
        )
        played = np.repeat(examples.played, np.diff(features.bounds))
        slot = np.flatnonzero(features.legal == played) - features.bounds[:-1]
        think = bin_position(examples.think_s * UNITS_IN_BUDGET / budgets_s(features.conditions))
        think = np.nan_to_num(think, nan=_UNKNOWN_THINK).astype(np.int64)
        inputs = network_inputs(features, self.network.shape)
        return slot, think, examples.outcome, sharpening(features.conditions), *inputs

    def losses(self, *batch: Tensor) -> tuple[Tensor, Tensor]:
        slot, think, outcome, factors, *inputs = batch
        scores = self.network(*inputs)
        if self._own_book:
            logits = scores.logits * factors[:, None]
            scores = scores._replace(logits=logits, think=scores.think * _THINK_SHARPENING)
        others = 0.2 * cross_entropy(scores.glance, slot)
        if self.network.shape.version1:  # Its think layer means something else, so it is left out.
            return cross_entropy(scores.logits, slot), others
        # The think time is that of the move played; the last row stands for any unlisted move.
        played = nn.functional.pad((scores.shortlist == slot[:, None]).int(), (0, 1), value=1)
        own_think = scores.think[torch.arange(len(slot)), played.argmax(1)]
        thinks = cross_entropy(own_think, think, ignore_index=_UNKNOWN_THINK, reduction="none")
        outcomes = cross_entropy(
            scores.outcome, outcome, ignore_index=UNKNOWN_OUTCOME, reduction="none"
        )
        return cross_entropy(scores.logits, slot), others + (0.25 * thinks + outcomes).mean()

    def predictor(self) -> Predictor:
        return Scorer(ScorerWeights(deepcopy(self.network).cpu(), self._book), _CPU)

    def weights(self) -> tuple[dict[str, Array], dict[str, Any]]:
        weights = ScorerWeights(self.network, self._book)
        return weights.to_arrays(), weights.about


class TrainableOtter:
    def __init__(self) -> None:
        self.network = OtterNetwork()

    def optimisers(self) -> list[torch.optim.Optimizer]:
        return [torch.optim.AdamW(self.network.parameters(), 3e-4, weight_decay=0.01, fused=True)]

    def prepare(self, examples: Batch) -> tuple[Array, ...]:
        turn_arrays, each = examples.turn_arrays, np.arange(len(examples.played))
        board_planes = encode_boards(turn_arrays)
        played = examples.played ^ board_planes.black * MIRROR_MOVE
        legal = np.zeros((len(each), MOVES + 1), np.bool_)  # Padding lands in the last column.
        legal[each[:, None], otter.move_numbers()[board_planes.written]] = True

        pieces = as_planes(board_planes.pieces[:, 0, :12]).reshape(-1, 12, 64)
        origin, target = played & 63, played >> 6 & 63
        properties = np.zeros((len(each), PROPERTIES), np.float32)
        properties[:, :6], properties[:, 6:12] = pieces[each, :6, origin], pieces[each, 6:, target]
        properties[:, 12] = encode_boards(turn_arrays._replace(plies=turn_arrays.plies + 1)).check
        properties[each, 13 + origin] = properties[each, 77 + target] = 1
        value = np.where(examples.outcome == UNKNOWN_OUTCOME, np.nan, 1 - examples.outcome)
        targets = (
            otter.move_numbers()[played],
            legal[:, :-1],
            properties,
            value.astype(np.float32),
        )
        return *targets, *otter.network_inputs(turn_arrays, board_planes)

    def losses(self, *batch: Tensor) -> tuple[Tensor, Tensor]:
        move, legal, properties, value, *inputs = batch
        outputs = self.network(*inputs)
        others = 0.25 * ((outputs.value - value.nan_to_num()) ** 2 * ~value.isnan()).mean()
        others += 0.5 * binary_cross_entropy_with_logits(outputs.properties, properties)
        return cross_entropy(outputs.policy.masked_fill(~legal, ILLEGAL), move), others

    def predictor(self) -> Predictor:
        return otter.Otter(deepcopy(self.network).cpu(), _CPU)

    def weights(self) -> tuple[dict[str, Array], dict[str, Any]]:
        return prefixed(arrays_of(self.network), "network"), {"kind": "otter"}
