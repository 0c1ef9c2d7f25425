"""The paper's tiered classifier: a layer for each tree, then for each size, then for all."""

import copy
from collections.abc import Callable
from math import inf

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from kibitzd_models.arrays import Array
from kibitzd_pipelines.training.brilliance.tree_features import KEY

_PER_TREE, _PER_SIZE, _LAST = 25, 400, 50
_DROPOUT, _RATE, _WEIGHT_DECAY = 0.2, 3e-4, 1e-5
_BATCH, _PATIENCE, _MAX_EPOCHS = 64, 4, 60


def _tier(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.Linear(inputs, outputs), nn.Dropout(_DROPOUT), nn.ReLU())


class AggReduce(nn.Module):
    """Facts, if there are any, join at the last tier."""

    def __init__(self, evaluators: int, sizes: int, features: int, facts: int) -> None:
        super().__init__()
        self.trees = nn.ModuleList(_tier(features, _PER_TREE) for _ in range(evaluators * sizes))
        self.sizes = nn.ModuleList(
            _tier(evaluators * (_PER_TREE + KEY), _PER_SIZE) for _ in range(sizes)
        )
        self.whole = _tier(sizes * _PER_SIZE, _LAST)
        mixing = [_tier(_LAST + facts, _LAST)] if facts else []
        self.verdict = nn.Sequential(*mixing, nn.Linear(_LAST, 1))

    def forward(self, trees: Tensor, facts: Tensor) -> Tensor:
        each = zip(self.trees, trees.flatten(1, 2).unbind(1), strict=True)
        reduced = torch.stack([tier(tree) for tier, tree in each], 1).unflatten(1, trees.shape[1:3])
        by_size = torch.cat([reduced, trees[..., :KEY]], -1).unbind(2)
        sizes = [tier(pair.flatten(1)) for tier, pair in zip(self.sizes, by_size, strict=True)]
        logits: Tensor = self.verdict(torch.cat([self.whole(torch.cat(sizes, 1)), facts], 1))
        return logits[:, 0]


def fit_agg_reduce(trees: Array, facts: Array, brilliant: Array) -> Callable[[Array, Array], Array]:
    """Stops early, on an eighth of the examples. Returns a function that scores others."""
    moments = [(part.mean(0), part.std(0) + 0.05) for part in (trees, facts)]

    def inputs(*parts: Array) -> list[Tensor]:
        pairs = zip(parts, moments, strict=True)
        return [
            torch.tensor((part - mean) / std, dtype=torch.float32) for part, (mean, std) in pairs
        ]

    torch.manual_seed(0)
    _, evaluators, sizes, features = trees.shape
    network, given = AggReduce(evaluators, sizes, features, facts.shape[1]), inputs(trees, facts)
    optimiser = torch.optim.Adam(
        network.parameters(), _RATE, weight_decay=_WEIGHT_DECAY, fused=True
    )
    target = torch.tensor(brilliant, dtype=torch.float32)
    balance = 1 / target.mean() - 1

    def loss(rows: Tensor) -> Tensor:
        logits = network(*(part[rows] for part in given))
        return binary_cross_entropy_with_logits(logits, target[rows], pos_weight=balance)

    held_out, learnt = torch.randperm(len(target)).tensor_split([len(target) // 8])
    best, best_loss, best_epoch = network, inf, 0
    for epoch in range(_MAX_EPOCHS):
        network.train()
        for batch in learnt[torch.randperm(len(learnt))].split(_BATCH):
            optimiser.zero_grad()
            loss(batch).backward()
            optimiser.step()
        network.eval()
        if (held_out_loss := loss(held_out).item()) < best_loss:
            best, best_loss, best_epoch = copy.deepcopy(network), held_out_loss, epoch
        elif epoch - best_epoch >= _PATIENCE:
            break

    def score(trees: Array, facts: Array) -> Array:
        scores: Array = best(*inputs(trees, facts)).sigmoid().detach().numpy()
        return scores

    return score
