"""Corrects refined odds with a deeper step of the ladder.

A deep search costs too much to fit a network to. So the move refiner reads it in place of the
first search's last depths, and a linear model weighs the two readings.
"""

import numpy as np

from kibitzd_models.arrays import Array
from kibitzd_models.engine.ladder import LADDER, Step
from kibitzd_models.engine.stockfish import EngineLine, Search
from kibitzd_models.game import Turn
from kibitzd_models.predictors.protocol import Forecast
from kibitzd_models.rules.notation import pack, unpack

# Each of these has weights of its own. Deeper steps use the last one's.
FITTED_STEPS = LADDER[:2]
_REPLACED_DEPTHS, _MIN_PROBED_MOVES = 3, 5
DEFAULT_WEIGHTS = np.tile(np.array([0.6, *[0] * 7], np.float32), (len(FITTED_STEPS), 1))


def step_index(nodes: int) -> int:
    """Of the fitted step that is nearest in ratio."""
    return int(np.abs(np.log(np.array(FITTED_STEPS) / nodes)).argmin())


def likeliest(refined: Forecast, shown: int = 0) -> list[tuple[str, float]]:
    """The moves for which a step should have lines, with their chances."""
    moves = refined.moves[: max(shown, _MIN_PROBED_MOVES)].tolist()
    return list(zip(map(unpack, moves), refined.p.tolist(), strict=False))


def spliced(first: Search, deeper: Search) -> Search:
    """The first search, ending as the deeper one does."""
    return (*first[:-_REPLACED_DEPTHS], *deeper[-_REPLACED_DEPTHS:])


def move_losses(forecast: Forecast, lines: tuple[EngineLine, ...], unlisted: float) -> Array:
    """The win chance that each of the forecast's moves loses beside the first line."""
    losses = np.full(len(forecast.moves), unlisted)
    for line in lines:
        losses[forecast.moves == pack(line.uci)] = lines[0].chance - line.chance
    return losses


def step_inputs(
    turn: Turn, forecast: Forecast, first_log_p: Array, spliced_log_p: Array, step: Step
) -> Array:
    """A row for each of the forecast's moves. Its product with the weights adds to the logits."""
    lines = step.lines
    losses = move_losses(forecast, lines, lines[0].chance - step.search[-1][-1].chance)
    rows = np.c_[
        spliced_log_p - first_log_p,
        first_log_p.clip(-8) / 4,
        forecast.moves == pack(lines[0].uci),
        np.log1p(losses / 0.02),
    ]
    strength = ((turn.mover.rating or 2200) - 2200) / 500
    return np.hstack([rows, strength * rows], dtype=np.float32)
