"""The chance that the next move is a mistake or a blunder."""

from math import isnan, log, log1p

import numpy as np

from kibitzd_models.arrays import Array
from kibitzd_models.engine.judgement import MISTAKE
from kibitzd_models.engine.ladder import Step
from kibitzd_models.engine.stockfish import first_effort
from kibitzd_models.game import Turn
from kibitzd_models.predictors.protocol import Forecast
from kibitzd_models.predictors.refiner.steps import FITTED_STEPS, move_losses, step_index

# A row for the first search, and one for each fitted step.
DEFAULT_WEIGHTS = np.tile(np.array([1, *[0] * 13], np.float32), (1 + len(FITTED_STEPS), 1))
_EVAL_NOISE = 0.025
_UNSEARCHED_RISK, _UNSEEN_RISK = 0.15, 0.005


def danger_row(turn: Turn, step: Step) -> int:
    return 0 if step.nodes <= first_effort(turn).nodes else 1 + step_index(step.nodes)


def danger_inputs(turn: Turn, forecast: Forecast, step: Step) -> Array:
    """Their product with the weights is log odds. The first input is a direct estimate of it."""
    best, p = step.lines[0].chance, forecast.p
    losses = move_losses(forecast, step.lines, np.nan)
    unsearched = np.isnan(losses)
    losses[unsearched] = best - step.search[-1][-1].chance
    risks = sigmoid((losses - MISTAKE) / _EVAL_NOISE) * (losses > 0)
    risks += (1 - risks) * np.where(unsearched, _UNSEARCHED_RISK, _UNSEEN_RISK)
    # A player who is lost already has too little left to lose.
    direct = np.clip(p @ risks * sigmoid((best - 1.5 * MISTAKE) / _EVAL_NOISE), 1e-4, 0.99)
    swing = np.std([lines[0].chance for lines in step.search[-5:]])
    left_s = turn.game.clocks[turn.plies].left_s
    return np.array(
        [
            log_odds := log(direct / (1 - direct)),
            1,
            log(p @ losses.clip(0, 0.3) + 0.003) + 4,
            log(swing + 0.003) + 4.5,
            log(best - step.search[-1][-1].chance + 0.01) + 3,
            -p @ forecast.log_p - 1.3,
            2 * abs(best - 0.5),
            ((turn.mover.rating or 2000) - 2000) / 500,
            turn.classical,
            0 if isnan(left_s) else min(0, log1p(left_s) - log(max(turn.budget_s, 1) / 8)),
            # When the likely moves all look bad, it is often the search that is wrong.
            max(0, log_odds + 2),
            turn.slow,
            min(turn.plies, 40) / 20 - 1,
            (2 * best - 1) ** 2,
        ],
        np.float32,
    )


def sigmoid(log_odds: Array | float) -> Array:
    chance: Array = (1 + np.tanh(np.asarray(log_odds) / 2)) / 2
    return chance
