"""Fits the weights of a blend to the moves that were played."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import minimize

from kibitzd_models.arrays import Array
from kibitzd_models.game import Turn
from kibitzd_models.predictors.blend import Blend, aligned_log_p, context_of, default_weights
from kibitzd_pipelines.progress import progress

_CHUNK = 512
# Pulls toward the defaults, so that a kind of turn that the games lack keeps its weights. It
# counts for about as much as a hundred moves.
_PRIOR = 20


def fit_blend(blend: Blend, turns: Sequence[Turn]) -> Array:
    """The weights that minimise log loss. No model should have been trained on these turns."""
    rows, played = [], []
    with progress("fitting the blend", len(turns), "positions") as bar:
        for start in range(0, len(turns), _CHUNK):
            chunk = turns[start : start + _CHUNK]
            answers = [member.predict(chunk) for member in blend.members]
            for turn, *forecasts in zip(chunk, *answers, strict=True):
                # A row for each move, with a column for each weight.
                inputs = aligned_log_p(forecasts).T[:, :, None] * context_of(turn)
                rows.append(inputs.reshape(len(inputs), -1))
                played.append(rows[-1][forecasts[0].of(turn.played)[1] - 1])
            bar.update(len(chunk))
    moves, sizes = np.concatenate(rows, dtype=np.float64), [len(row) for row in rows]
    starts, target = np.cumsum([0, *sizes[:-1]]), np.sum(played, 0, np.float64)
    defaults = default_weights([member.kind for member in blend.members])

    def loss(weights: Array) -> tuple[float, Array]:
        odds, shift = np.exp(moves @ weights), weights - defaults.ravel()
        totals = np.add.reduceat(odds, starts)
        value = np.log(totals).sum() - target @ weights + _PRIOR * shift @ shift
        return value, odds / np.repeat(totals, sizes) @ moves - target + 2 * _PRIOR * shift

    fitted = minimize(loss, defaults.ravel(), jac=True, bounds=[(0, 3)] * defaults.size)
    weights: Array = fitted.x.reshape(defaults.shape).astype(np.float32)
    return weights
