"""Corrects a model's forecast with what the engine sees at each depth.

Strong players and slow games follow the engine's deeper choice; weaker and faster ones its
shallower. Each model needs a refiner fitted to its own forecasts.
"""

from math import isnan, log1p
from typing import NamedTuple

import numpy as np

from kibitzd_models.arrays import Array
from kibitzd_models.engine.stockfish import MATE_CP, Search, win_chance
from kibitzd_models.game import Pool, Turn
from kibitzd_models.predictors.protocol import Forecast
from kibitzd_models.rules.notation import pack

_DEPTHS = (0, 2, 4, -3, -2, -1)  # indices into a search
_PER_DEPTH = 5
MOVE_INPUTS = 4 + _PER_DEPTH * len(_DEPTHS) + 11


def move_inputs(turn: Turn, forecast: Forecast, search: Search) -> Array:
    """A row for each of the forecast's moves."""
    rows = np.zeros((len(forecast.moves), MOVE_INPUTS), np.float32)
    rows[:, 0], rows[:, 1] = forecast.log_p.clip(-12) / 4, forecast.p
    rows[:, 2] = 1 / np.arange(1, len(rows) + 1)
    where = {move: row for row, move in enumerate(forecast.moves.tolist())}
    for column, depth in zip(range(4, MOVE_INPUTS, _PER_DEPTH), _DEPTHS, strict=False):
        lines = search[max(-len(search), min(depth, len(search) - 1))]
        best = lines[0].mover_cp
        # A move that is not listed is no better than the last that is.
        rows[:, column : column + 2] = _gap(best, lines[-1].mover_cp)
        for rank, line in enumerate(lines):
            cells = (*_gap(best, line.mover_cp), 1, 1 / (1 + rank), rank == 0)
            rows[where[pack(line.uci)], column : column + _PER_DEPTH] = cells
    rows[:, 3] = np.mean([forecast.moves == pack(lines[0].uci) for lines in search], 0)

    final = search[-1]
    rating, left_s = turn.mover.rating, turn.game.clocks[turn.plies].left_s
    rows[:, -11:] = (
        (rating - 1800) / 600 if rating else 0,
        turn.game.pool is Pool.LICHESS,
        0 if isnan(left_s) else log1p(min(left_s, 1800)) / 2 - 2.5,
        0 if isnan(turn.budget_s) else log1p(min(turn.budget_s, 3600)) - 6,
        min(turn.plies, 100) / 40 - 1,
        4 * win_chance(final[0].mover_cp) - 2,
        abs(4 * win_chance(final[0].mover_cp) - 2),
        _gap(final[0].mover_cp, final[min(1, len(final) - 1)].mover_cp)[0],
        forecast.p[0],
        forecast.p[where[pack(final[0].uci)]],
        len(search) / 8 - 1,
    )
    return rows


def _gap(best_cp: int, cp: int) -> tuple[float, float]:
    return log1p(min(best_cp - cp, 1500) / 20) / 2, 5 * (win_chance(best_cp) - win_chance(cp))


def outcome_inputs(forecast: Forecast, search: Search) -> Array:
    assert forecast.outcome is not None
    cp = search[-1][0].mover_cp
    lead = 4 * win_chance(cp) - 2
    # People find a short mate far more surely than they convert any other lead.
    mate = np.sign(cp) * 8 / (1 + MATE_CP - abs(cp))
    engine = (lead, abs(lead), lead**3 / 4, mate, abs(mate))
    return np.array([*np.log(forecast.outcome + 1e-6), *engine, 1], np.float32)


class Refiner(NamedTuple):
    """Two hidden layers, the second of which also sees the likely moves on average."""

    first: Array
    first_bias: Array
    second: Array
    rivals: Array
    last: Array
    outcome: Array

    def logits(self, turn: Turn, forecast: Forecast, search: Search) -> tuple[Array, Array]:
        """For the forecast's moves in its order, and for the outcome."""
        hidden = np.maximum(move_inputs(turn, forecast, search) @ self.first + self.first_bias, 0)
        hidden += np.maximum(hidden @ self.second + forecast.p @ hidden @ self.rivals, 0)
        return forecast.log_p + hidden @ self.last, outcome_inputs(forecast, search) @ self.outcome
