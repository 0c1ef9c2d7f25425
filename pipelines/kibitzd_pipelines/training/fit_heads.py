"""Fits what sits on top of a trained network: the classical calibration and the refiners."""

from collections.abc import Callable, Iterator, Sequence
from math import isnan, log1p
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, pad
from torch.nn.utils.rnn import pad_sequence

from kibitzd_models.arrays import Array
from kibitzd_models.engine.search_cache import SearchCache
from kibitzd_models.errors import InputError
from kibitzd_models.game import Turn
from kibitzd_models.predictors import classical_calibration, refiner
from kibitzd_models.predictors.bundle import ModelBundle
from kibitzd_models.predictors.classical_calibration import Calibration
from kibitzd_models.predictors.protocol import Forecast
from kibitzd_models.predictors.refiner import Refiner
from kibitzd_models.predictors.scorer.network import ILLEGAL
from kibitzd_pipelines.progress import progress

_HIDDEN, _BATCH, _EPOCHS = 48, 256, 6
_CHUNK = 512


def fit_calibration(bundle: ModelBundle, turns: Sequence[Turn]) -> Calibration:
    """`turns` are from classical games, and each has its next move."""
    forecasts = list(_each(bundle.predict_raw, turns, "calibrating"))
    pairs = list(zip(turns, forecasts, strict=True))

    log_p = pad_sequence([torch.tensor(f.log_p) for f in forecasts], True, ILLEGAL)
    played = torch.tensor([forecast.of(turn.played)[1] - 1 for turn, forecast in pairs])
    sharpness = _minimise(torch.ones(()), lambda factor: cross_entropy(factor * log_p, played))

    timed = [(t, f) for t, f in pairs if f.think_s is not None and not isnan(t.think_s)]
    if not timed:
        raise InputError(
            "none of the --classical games has clocks, so think times cannot be fitted"
        )
    inputs = np.array([classical_calibration.think_inputs(*pair) for pair in timed])
    times = [
        log1p(t.think_s * classical_calibration.REFERENCE_BUDGET_S / t.budget_s) for t, _ in timed
    ]
    think = np.linalg.lstsq(inputs, np.array(times))[0]

    outcome = _fit_outcome(
        turns, [classical_calibration.outcome_inputs(forecast) for forecast in forecasts]
    )
    return Calibration(sharpness, think, outcome)


class _Example(NamedTuple):
    inputs: Tensor
    log_p: Tensor
    played: int


def fit_refiner(
    bundle: ModelBundle, turns: Sequence[Turn], searches: SearchCache, start: Refiner | None = None
) -> Refiner:
    """With `start`, adapts that refiner, which takes far fewer positions than a new one."""
    examples, searched, outcome_inputs = [], [], []
    forecasts = _each(bundle.predict, turns, "searching for the refiner")
    for turn, forecast, search in zip(turns, forecasts, searches.search_all(turns), strict=True):
        if search is None:
            continue
        searched.append(turn)
        inputs = torch.from_numpy(refiner.move_inputs(turn, forecast, search))
        examples.append(
            _Example(inputs, torch.tensor(forecast.log_p), forecast.of(turn.played)[1] - 1)
        )
        outcome_inputs.append(refiner.outcome_inputs(forecast, search))

    if not examples:
        raise InputError("a refiner needs games from the usual starting position")
    torch.manual_seed(0)
    shapes = ((refiner.MOVE_INPUTS, _HIDDEN), (_HIDDEN,), (_HIDDEN, _HIDDEN), (_HIDDEN, _HIDDEN))
    weights = [*(0.1 * torch.randn(shape) for shape in shapes), torch.zeros(_HIDDEN)]
    if start:
        weights = [torch.tensor(array) for array in start[:-1]]
    _descend([weight.requires_grad_() for weight in weights], examples, 4e-3 if start else 1e-2)
    first, bias, second, rivals, last = (weight.detach().numpy() for weight in weights)
    return Refiner(first, bias, second, rivals, last, _fit_outcome(searched, outcome_inputs))


def refined_logits(weights: Sequence[Tensor], inputs: Tensor, log_p: Tensor) -> Tensor:
    """`Refiner.logits`, for a padded batch and with gradients."""
    first, bias, second, rivals, last = weights
    hidden = (inputs @ first + bias).relu()
    hidden = hidden + (hidden @ second + log_p.exp()[:, None] @ hidden @ rivals).relu()
    return log_p + hidden @ last


def _descend(weights: list[Tensor], examples: list[_Example], rate: float) -> None:
    optimiser = torch.optim.AdamW(weights, rate, weight_decay=0.1)
    batches = [
        part.tolist()
        for _ in range(_EPOCHS)
        for part in torch.randperm(len(examples)).split(_BATCH)
    ]
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0, len(batches))
    for batch in batches:
        inputs, log_p, played = zip(*(examples[index] for index in batch), strict=True)
        logits = refined_logits(
            weights, pad_sequence(list(inputs), True), pad_sequence(list(log_p), True, ILLEGAL)
        )
        optimiser.zero_grad()
        cross_entropy(logits, torch.tensor(played)).backward()
        optimiser.step()
        schedule.step()


def _fit_outcome(turns: Sequence[Turn], rows: list[Array]) -> Array:
    """A linear map to logits, pulled toward passing on the first three inputs: the model's own."""
    known = [
        (row, turn.outcome)
        for turn, row in zip(turns, rows, strict=True)
        if turn.outcome is not None
    ]
    unchanged = pad(torch.eye(3), (0, 0, 0, len(rows[0]) - 3))
    if not known:
        return unchanged.numpy()
    inputs = torch.tensor(np.array([row for row, _ in known]), dtype=torch.float32)
    outcomes = torch.tensor([outcome for _, outcome in known])
    return _minimise(
        unchanged.clone(),
        lambda w: cross_entropy(inputs @ w, outcomes) + 3e-4 * (w - unchanged).square().sum(),
    )


def _minimise(value: Tensor, loss: Callable[[Tensor], Tensor]) -> Array:
    optimiser = torch.optim.LBFGS(
        [value.requires_grad_()], max_iter=60, line_search_fn="strong_wolfe"
    )

    def closure() -> Tensor:
        optimiser.zero_grad()
        (cost := loss(value)).backward()
        return cost.detach()

    optimiser.step(closure)
    return value.detach().numpy()


def _each(
    predict: Callable[[Sequence[Turn]], list[Forecast]], turns: Sequence[Turn], what: str
) -> Iterator[Forecast]:
    with progress(what, len(turns), "positions") as bar:
        for start in range(0, len(turns), _CHUNK):
            forecasts = predict(turns[start : start + _CHUNK])
            yield from forecasts
            bar.update(len(forecasts))
