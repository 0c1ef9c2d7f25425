"""Sums of embeddings. On a CPU, torch's own spends most of a training step in its backward pass."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from kibitzd_models.arrays import Array
from kibitzd_models.kernels import inline, kernel
from kibitzd_models.predictors.scorer.simd import LANES, add, load, store


class EmbeddingBag(nn.Module):
    """Adds up the embeddings of each row's features, as far as the first that it has none for.

    The width must be a multiple of `LANES`.
    """

    def __init__(self, size: int, width: int) -> None:
        super().__init__()
        assert width % LANES == 0
        self.weight = nn.Parameter(0.03 * torch.randn(size, width))

    def forward(self, rows: Tensor) -> Tensor:
        if rows.device.type == "cpu":
            total: Tensor = _CpuSum.apply(self.weight, rows)
            return total
        return self.portable(rows)

    def portable(self, rows: Tensor) -> Tensor:
        rows = rows.int() * (rows < len(self.weight)).cumprod(1, dtype=torch.int)
        return nn.functional.embedding_bag(rows, self.weight, mode="sum", padding_idx=0)


class _CpuSum(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, weight: Tensor, rows: Tensor) -> Tensor:
        ctx.rows, ctx.shape = rows.numpy(), weight.shape
        sums = np.zeros((len(rows), weight.shape[1]), np.float32)
        _gather(weight.detach().numpy(), ctx.rows, sums)
        return torch.from_numpy(sums)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        table = torch.zeros(ctx.shape)
        _scatter(table.numpy(), ctx.rows, gradient.contiguous().numpy())
        return table, None


@inline
def _count_known(table: Array, features: Array) -> int:
    for index in range(len(features)):
        if not 0 < features[index] < len(table):
            return index
    return len(features)


@inline
def add_embeddings(table: Array, features: Array, total: Array) -> None:
    features, width = features[: _count_known(table, features)], table.shape[1]
    for start in range(0, width, 2 * LANES):
        # If the width is an odd number of vectors, the last is worked out twice.
        end = min(start + LANES, width - LANES)
        low, high = load(total, start), load(total, end)
        for feature in features:
            low = add(low, load(table, feature * width + start))
            high = add(high, load(table, feature * width + end))
        store(total, start, low)
        store(total, end, high)


@inline
def _add_to_embeddings(table: Array, features: Array, term: Array) -> None:
    features, width = features[: _count_known(table, features)], table.shape[1]
    for start in range(0, width, 2 * LANES):
        end = min(start + LANES, width - LANES)
        low, high = load(term, start), load(term, end)
        for feature in features:
            row = feature * width
            sums = add(low, load(table, row + start)), add(high, load(table, row + end))
            store(table, row + start, sums[0])
            store(table, row + end, sums[1])


@kernel
def _gather(table: Array, rows: Array, sums: Array) -> None:
    for row in range(len(rows)):
        add_embeddings(table, rows[row], sums[row])


@kernel
def _scatter(table: Array, rows: Array, sums: Array) -> None:
    for row in range(len(rows)):
        _add_to_embeddings(table, rows[row], sums[row])
