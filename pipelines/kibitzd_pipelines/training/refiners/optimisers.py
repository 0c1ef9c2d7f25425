"""Gradient descent for the move refiner, and penalised likelihood for the linear models."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy
from torch.nn.utils.rnn import pad_sequence

from kibitzd_models.arrays import Array
from kibitzd_models.predictors.refiner.moves import Refiner
from kibitzd_models.predictors.scorer.network import ILLEGAL

_HIDDEN, _BATCH, _EPOCHS = 48, 256, 6
_RATE, _WEIGHT_DECAY = 1e-2, 0.1


class Choice(NamedTuple):
    """One option chosen from several, such as a move or a result."""

    inputs: Array  # a row for each option
    offsets: Array  # each option's logit before the model adds to it
    chosen: int
    weight: float = 1


def fit_move_refiner(choices: Sequence[Choice]) -> Refiner:
    generator = torch.Generator().manual_seed(0)
    inputs = choices[0].inputs.shape[1]
    shapes = ((inputs, _HIDDEN), (_HIDDEN,), (_HIDDEN, _HIDDEN), (_HIDDEN, _HIDDEN))
    weights = [0.1 * torch.randn(shape, generator=generator) for shape in shapes]
    weights = [weight.requires_grad_() for weight in (*weights, torch.zeros(_HIDDEN))]
    batches = [
        batch.tolist()
        for _ in range(_EPOCHS)
        for batch in torch.randperm(len(choices), generator=generator).split(_BATCH)
    ]
    optimiser = torch.optim.AdamW(weights, _RATE, weight_decay=_WEIGHT_DECAY)
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0, len(batches))
    for batch in batches:
        rows, log_p, played, _ = _padded([choices[index] for index in batch])
        optimiser.zero_grad()
        cross_entropy(log_p + move_correction(weights, rows, log_p), played).backward()
        optimiser.step()
        schedule.step()
    return Refiner(*(weight.detach().numpy() for weight in weights))


def move_correction(weights: Sequence[Tensor], inputs: Tensor, log_p: Tensor) -> Tensor:
    """`Refiner.correction`, for a padded batch and with gradients."""
    first, bias, second, rivals, last = weights
    hidden = (inputs @ first + bias).relu()
    hidden = hidden + (hidden @ second + log_p.exp()[:, None] @ hidden @ rivals).relu()
    return hidden @ last


def fit_linear(choices: Sequence[Choice], prior: Array, spread: float) -> Array:
    """The likeliest weights, if each is expected to lie about `spread` from its `prior`."""
    if not choices:
        return prior
    inputs, offsets, chosen, importance = _padded(choices)
    start = torch.tensor(prior, dtype=torch.float32)
    weights = start.clone().requires_grad_()
    optimiser = torch.optim.LBFGS([weights], max_iter=150, line_search_fn="strong_wolfe")

    def cost() -> Tensor:
        optimiser.zero_grad()
        losses = cross_entropy(offsets + inputs @ weights, chosen, reduction="none")
        penalty = ((weights - start) / spread).square().sum() / 2
        (mean := (losses @ importance + penalty) / importance.sum()).backward()
        return mean.detach()

    optimiser.step(cost)
    return weights.detach().numpy()


def _padded(choices: Sequence[Choice]) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    inputs, offsets, chosen, weights = zip(*choices, strict=True)
    return (
        pad_sequence([_tensor(rows) for rows in inputs], batch_first=True),
        pad_sequence([_tensor(row) for row in offsets], batch_first=True, padding_value=ILLEGAL),
        torch.tensor(chosen),
        torch.tensor(weights, dtype=torch.float32),
    )


def _tensor(array: Array) -> Tensor:
    return torch.from_numpy(np.asarray(array, np.float32))
