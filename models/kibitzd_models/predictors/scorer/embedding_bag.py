"""Sums of embeddings. On a CPU, torch's own spends most of a training step in its backward pass."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from kibitzd_models.arrays import Array
from kibitzd_models.kernels import inline, kernel


class EmbeddingBag(nn.Module):
    """Adds up the embeddings of each row's features, but for padding and those past `size`."""

    def __init__(self, size: int, width: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(0.03 * torch.randn(size, width))

    def forward(self, rows: Tensor) -> Tensor:
        if rows.device.type == "cpu":
            total: Tensor = _CpuSum.apply(self.weight, rows)
            return total
        return self.portable(rows)

    def portable(self, rows: Tensor) -> Tensor:
        rows = torch.where(rows < len(self.weight), rows, 0).int()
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
def _add(total: Array, term: Array) -> None:
    for index in range(len(total)):
        total[index] += term[index]


@inline
def add_embeddings(table: Array, features: Array, total: Array) -> None:
    for feature in features:
        if feature == 0:
            break
        if feature < len(table):
            _add(total, table[feature])


@kernel
def _gather(table: Array, rows: Array, sums: Array) -> None:
    for row in range(len(rows)):
        add_embeddings(table, rows[row], sums[row])


@kernel
def _scatter(table: Array, rows: Array, sums: Array) -> None:
    for row in range(len(rows)):
        for feature in rows[row]:
            if feature == 0:
                break
            if feature < len(table):
                _add(table[feature], sums[row])
