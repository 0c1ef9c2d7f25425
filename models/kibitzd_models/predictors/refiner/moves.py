"""Corrects a model's move odds with what the engine sees at each depth of the first search.

Strong players and slow games follow the engine's deeper choice; weaker and faster ones its
shallower. Each model needs a refiner fitted to its own forecasts.
"""

from math import isnan, log1p
from typing import NamedTuple

import numpy as np

from kibitzd_models.arrays import Array
from kibitzd_models.engine.stockfish import Search, win_chance
from kibitzd_models.game import Pool, Turn
from kibitzd_models.predictors.protocol import Forecast, softmax
from kibitzd_models.rules.notation import pack

_DEPTHS = (0, 2, 4, -3, -2, -1)  # indices into a search
_GAP_CP, _LOSS, _LISTED, _RANK, _BEST = range(5)
_GOOD_LOSS = 0.03


class Refiner(NamedTuple):
    """Two hidden layers, the second of which also sees the likely moves on average."""

    first: Array
    first_bias: Array
    second: Array
    rivals: Array
    last: Array
    outcome: Array | None = None  # Only version 0.1.0 fitted this.

    def correction(self, turn: Turn, forecast: Forecast, search: Search) -> Array:
        """What to add to the log probabilities of the forecast's moves."""
        inputs = move_inputs(turn, forecast, search)[:, : len(self.first)]
        hidden = np.maximum(inputs @ self.first + self.first_bias, 0)
        hidden += np.maximum(hidden @ self.second + forecast.p @ hidden @ self.rivals, 0)
        correction: Array = hidden @ self.last
        return correction


def move_inputs(turn: Turn, forecast: Forecast, search: Search) -> Array:
    """A row for each of the forecast's moves.

    New inputs go at the end, because a stored refiner reads as many as it was fitted with.
    """
    table = engine_table(forecast, search)
    p, last, lines = forecast.p, table[-1], search[-1]
    at_depths = table[[max(-len(table), min(depth, len(table) - 1)) for depth in _DEPTHS]]
    rating, left_s = turn.mover.rating, turn.game.clocks[turn.plies].left_s
    lead = 4 * lines[0].chance - 2
    first_release = (
        forecast.log_p.clip(-12) / 4,
        p,
        1 / np.arange(1, len(p) + 1),
        table[:, _BEST].mean(0),
        *at_depths.reshape(-1, len(p)),
        (rating - 1800) / 600 if rating else 0,
        turn.game.pool is Pool.LICHESS,
        0 if isnan(left_s) else log1p(min(left_s, 1800)) / 2 - 2.5,
        0 if isnan(turn.budget_s) else log1p(min(turn.budget_s, 3600)) - 6,
        min(turn.plies, 100) / 40 - 1,
        lead,
        abs(lead),
        _gap(lines[0].mover_cp, lines[min(1, len(lines) - 1)].mover_cp)[0],
        p[0],
        p @ last[_BEST],
        len(search) / 8 - 1,
    )
    means, deeper = table.mean(0), table[len(table) // 2 :].mean(0)
    # What the odds would be if players shunned the moves that the engine dislikes.
    shunning = softmax(forecast.log_p - 2 * deeper[_GAP_CP] + deeper[_LISTED])
    previous = [pack(uci) for uci in turn.game.moves[max(0, turn.plies - 2) : turn.plies]]
    own_last, their_last = [-1, -1, *(move >> 6 & 63 for move in previous)][-2:]
    later = (
        means[_GAP_CP],
        means[_LISTED],
        deeper[_GAP_CP],
        deeper[_LISTED],
        deeper[_BEST],
        table[:, _GAP_CP].min(0),
        shunning,
        np.log(shunning + 1e-4) / 4,
        forecast.moves >> 6 & 63 == their_last,
        forecast.moves & 63 == own_last,
        turn.classical,
        turn.classical * ((rating or 2200) - 2200) / 400,
        turn.game.pool is Pool.CHESS_COM,
        -p @ forecast.log_p - 1.5,
        p @ (last[_LOSS] < 5 * _GOOD_LOSS),
        p @ last[_LISTED],
        shunning.max(),
    )
    rows = np.empty((len(p), len(first_release) + len(later)), np.float32)
    for column, values in enumerate((*first_release, *later)):
        rows[:, column] = values
    return rows


def engine_table(forecast: Forecast, search: Search) -> Array:
    """By depth, measure and move: the gap to the best move in two scales, and the move's rank."""
    where = {move: index for index, move in enumerate(forecast.moves.tolist())}
    table = np.zeros((len(search), 5, len(where)), np.float32)
    for measures, lines in zip(table, search, strict=True):
        best = lines[0].mover_cp
        # A move that is not listed is no better than the last that is.
        measures[_GAP_CP], measures[_LOSS] = _gap(best, lines[-1].mover_cp)
        for rank, line in enumerate(lines):
            cells = (*_gap(best, line.mover_cp), 1, 1 / (1 + rank), rank == 0)
            measures[:, where[pack(line.uci)]] = cells
    return table


def _gap(best_cp: int, cp: int) -> tuple[float, float]:
    return log1p(min(best_cp - cp, 1500) / 20) / 2, 5 * (win_chance(best_cp) - win_chance(cp))
