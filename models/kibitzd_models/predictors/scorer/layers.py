"""The layers that the CPU's forward pass is built from."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import nn

from kibitzd_models.arrays import Array
from kibitzd_models.kernels import fastmath_kernel, inline
from kibitzd_models.predictors.scorer.conditions import KNOTS
from kibitzd_models.predictors.scorer.simd import LANES, load, multiply_add, splat, store

ZERO = np.float32(0)  # A plain literal would bring in double precision.
PANEL = 2 * LANES


class Linear(NamedTuple):
    """Outputs are padded to whole panels, whose weights lie in the order that they are read."""

    panels: Array  # (panels, inputs, PANEL)
    bias: Array

    @classmethod
    def of(cls, layer: Any) -> "Linear":
        weight, spare = layer.weight.detach(), -layer.out_features % PANEL
        bias = torch.zeros(len(weight)) if layer.bias is None else layer.bias.detach()
        panels = nn.functional.pad(weight, (0, 0, 0, spare)).unflatten(0, (-1, PANEL))
        return cls(panels.mT.contiguous().numpy(), nn.functional.pad(bias, (0, spare)).numpy())


@fastmath_kernel
def apply(layer: Linear, rows: Array, out: Array) -> None:
    """Either may be wider than the layer. Four rows at a time share each load of the weights."""
    last = len(rows) - 1
    for index in range(len(layer.panels)):
        panel, low, high = layer.panels[index], index * PANEL, index * PANEL + LANES
        for a in range(0, len(rows), 4):
            b, c, d = min(a + 1, last), min(a + 2, last), min(a + 3, last)
            row_a, row_b, row_c, row_d = rows[a], rows[b], rows[c], rows[d]
            sum_a = sum_b = sum_c = sum_d = load(layer.bias, low), load(layer.bias, high)
            for unit in range(len(panel)):
                weights = load(panel, unit * PANEL), load(panel, unit * PANEL + LANES)
                sum_a = _accumulate(sum_a, row_a[unit], weights)
                sum_b = _accumulate(sum_b, row_b[unit], weights)
                sum_c = _accumulate(sum_c, row_c[unit], weights)
                sum_d = _accumulate(sum_d, row_d[unit], weights)
            _store_panel(out[a], low, sum_a)
            _store_panel(out[b], low, sum_b)
            _store_panel(out[c], low, sum_c)
            _store_panel(out[d], low, sum_d)


@inline
def _accumulate(sums: Any, value: float, weights: Any) -> Any:
    factor = splat(value)
    return multiply_add(factor, weights[0], sums[0]), multiply_add(factor, weights[1], sums[1])


@inline
def _store_panel(row: Array, start: int, sums: Any) -> None:
    store(row, start, sums[0])
    store(row, start + LANES, sums[1])


@fastmath_kernel
def add_to(total: Array, term: Array) -> None:
    for unit in range(len(total)):
        total[unit] += term[unit]


@fastmath_kernel
def activate(units: Array, squared: bool) -> None:
    for unit in range(len(units)):
        positive = max(units[unit], ZERO)
        units[unit] = positive * positive if squared else positive


@fastmath_kernel
def normalise(given: Array, out: Array) -> None:
    mean = spread = ZERO
    for unit in range(len(given)):
        mean += given[unit]
    mean /= np.float32(len(given))
    for unit in range(len(given)):
        spread += (given[unit] - mean) * (given[unit] - mean)
    scale = np.float32(1 / np.sqrt(spread / len(given) + 1e-5))
    for unit in range(len(given)):
        out[unit] = (given[unit] - mean) * scale


@fastmath_kernel
def average(p: Array, rows: Array, out: Array) -> None:
    out[:] = 0
    for row in range(len(p)):
        share = p[row]
        for unit in range(len(out)):
            out[unit] += share * rows[row, unit]


@fastmath_kernel
def log_sum_exp(logits: Array) -> Any:
    top, total = logits[0], ZERO
    for logit in logits:
        top = max(top, logit)
    for logit in logits:
        total += np.exp(logit - top)
    return top + np.log(total)


@fastmath_kernel
def spread_over_knots(scaled: Array, out: Array) -> None:
    """As `conditions.knot_weights`."""
    for index in range(len(scaled)):
        for knot in range(KNOTS):
            out[index * KNOTS + knot] = max(1 - abs(scaled[index] * (KNOTS - 1) - knot), 0)
