"""The chances of a win, a draw and a loss, given the engine's evaluation.

The logits are (lead, draw, -lead). Every input to the lead changes sign when the players are
swapped and no input to the draw does, so the answer does not depend on who is to move.
"""

from math import exp, isnan, log, tanh

import numpy as np

from kibitzd_models.arrays import Array
from kibitzd_models.engine.stockfish import MATE_CP, Search, win_chance
from kibitzd_models.game import Turn
from kibitzd_models.game.clock import Clock
from kibitzd_models.predictors.protocol import Forecast

_MAX_CP = 3000
# Where fitting starts from: the engine's lead, with the network's view of the draw.
OUTCOME_PRIOR = np.array([0.3, 0.7, 1, 1, 1, *[0] * 9, 0, 1, *[0] * 11], np.float32)


def outcome_inputs(turn: Turn, forecast: Forecast, search: Search) -> Array:
    """A row each for the mover's win, draw and loss. Their product with the weights is logits."""
    assert forecast.outcome is not None
    line = search[-1][0]
    cp = max(-_MAX_CP, min(_MAX_CP, line.mover_cp))
    slight, clear, decisive = (tanh(cp / scale) for scale in (150, 400, 1200))
    # People find a short mate far more surely than they convert any other lead.
    mate = np.sign(cp) * 4 / (1 + MATE_CP - abs(line.mover_cp))
    mover, opponent = (player.rating for player in turn.game.players_at(turn.plies))
    edge = tanh((mover - opponent) / 500) if mover and opponent else 0
    level = ((mover or opponent or 2000) + (opponent or mover or 2000) - 4000) / 1000
    slow, late = turn.slow, min(turn.plies, 100) / 50 - 1
    own, theirs = turn.game.clocks[turn.plies : turn.plies + 2]
    time_edge = np.nan_to_num(_log_time(own) - _log_time(theirs))
    win, draw, loss = np.log(forecast.outcome + 1e-6)
    # The network's lead helps in fast games. In slow ones it would mostly add jumps between plies.
    leads = [slight, clear, decisive, mate, edge, time_edge, (not slow) * (win - loss) / 2]
    leads += [slow * slight, slow * clear, slow * edge, slow * time_edge]
    leads += [level * clear, late * clear, late * edge]
    dead_level = exp(-((cp / 30) ** 2))
    draws = [1, draw - (win + loss) / 2, abs(slight), abs(clear), abs(decisive), abs(mate)]
    draws += [dead_level, late * dead_level, slow * dead_level, slow, level, slow * level, late]
    rows = np.zeros((3, len(leads) + len(draws)), np.float32)
    rows[0, : len(leads)], rows[1, len(leads) :] = leads, draws
    rows[2] = -rows[0]
    return rows


def _log_time(clock: Clock) -> float:
    return np.nan if isnan(clock.left_s) else log(clock.left_s + 20 * clock.increment_s + 5)


def first_release_outcome_inputs(forecast: Forecast, search: Search) -> Array:
    """For `Refiner.outcome`, in a refiner that version 0.1.0 stored."""
    assert forecast.outcome is not None
    cp = search[-1][0].mover_cp
    lead = 4 * win_chance(cp) - 2
    mate = np.sign(cp) * 8 / (1 + MATE_CP - abs(cp))
    engine = (lead, abs(lead), lead**3 / 4, mate, abs(mate))
    return np.array([*np.log(forecast.outcome + 1e-6), *engine, 1], np.float32)
