"""Several models as one, by a weighted sum of their log probabilities."""

from collections.abc import Sequence

import numpy as np

from kibitzd_models.arrays import Array
from kibitzd_models.game import Turn
from kibitzd_models.predictors.bundle import ModelBundle
from kibitzd_models.predictors.protocol import Forecast, softmax

# A model that suits club players may mislead about masters, so each has a weight for four kinds
# of turn. Between the two ratings, the weights are interpolated.
CONTEXTS = ("online, 1500", "online, 2500", "over the board, 1500", "over the board, 2500")
_LOW_RATING, _HIGH_RATING = 1500, 2500
# Maia-1 learned from online players of up to 1900. Other models start with equal shares.
_DEFAULT_SHARES = {"maia1": (1.0, 0.7, 0.6, 0.4)}
_MIN_LOG_P = -12  # Or one model's zero would veto a move.


def default_weights(kinds: Sequence[str]) -> Array:
    """A row for each model and a column for each of `CONTEXTS`. Each column adds up to 1."""
    shares = np.array([_DEFAULT_SHARES.get(kind, [1.0] * len(CONTEXTS)) for kind in kinds])
    weights: Array = (shares / shares.sum(0)).astype(np.float32)
    return weights


def context_of(turn: Turn) -> Array:
    """How far the turn belongs to each of `CONTEXTS`. An unrated player counts as midway."""
    rating = turn.mover.rating or (_LOW_RATING + _HIGH_RATING) / 2
    high = max(0, min(1, (rating - _LOW_RATING) / (_HIGH_RATING - _LOW_RATING)))
    online = turn.game.pool.online
    return np.array((1 - high, high, 0, 0) if online else (0, 0, 1 - high, high), np.float32)


def aligned_log_p(forecasts: Sequence[Forecast]) -> Array:
    """A row for each forecast of one turn, with the moves in the order of the first."""
    places = forecasts[0].moves.argsort().argsort()
    rows = [forecast.log_p[forecast.moves.argsort()][places] for forecast in forecasts]
    return np.maximum(np.array(rows, np.float32), _MIN_LOG_P)


class Blend:
    """Only the moves are blended. Think times and results are those of the first model."""

    def __init__(self, members: Sequence[ModelBundle], weights: Array) -> None:
        self.members, self.weights = members, weights

    def predict(self, turns: Sequence[Turn]) -> list[Forecast]:
        blended = []
        for turn, *forecasts in zip(turns, *(m.predict(turns) for m in self.members), strict=True):
            logits = self.weights @ context_of(turn) @ aligned_log_p(forecasts)
            order, first = np.argsort(-logits, kind="stable"), forecasts[0]
            blended.append(first._replace(moves=first.moves[order], p=softmax(logits[order])))
        return blended
