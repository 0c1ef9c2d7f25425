"""Which turns a training run sees, in what order, and how their inputs are varied."""

from math import nan

import numpy as np

from kibitzd_models.arrays import Array
from kibitzd_models.game import Pool
from kibitzd_models.predictors.turn_arrays import (
    BASE,
    CLOCK,
    INCREMENT,
    LEFT,
    OPPONENT_CLOCK,
    OPPONENT_RATING,
    POOL,
    RATING,
)
from kibitzd_pipelines.training.corpus import Batch, Corpus

_OPENING_PLIES, _OPENING_WEIGHT = 8, 0.4  # the same few positions, over and over
_BAND_RATING = 400
_PROLIFIC_GAMES = 200
_CHUNK_GAMES = 20_000
# Lichess is where most live games come from. Slow games with clocks are scarce, and they alone
# teach long think times.
_POOL_WEIGHTS = {Pool.OTHER: 1.1, Pool.LICHESS: 1.3, Pool.CHESS_COM: 1.0}
_MASTER_RATING, _MASTER_WEIGHT = 2400, 1.5  # over the board, where they play most broadcast games
_SLOW_BUDGET_S, _SLOW_CLOCKED_WEIGHT = 1200, 2.0
_USUAL_SHARPENING, _REPEATED_SHARPENING = 1.015, 1.055
_CLASSICAL_CONTROLS = np.array([(5400, 30), (5400, 30), (6000, 30), (7200, 0), (3600, 30)])


def side_weights(corpus: Corpus, balance: float) -> Array:
    """A weight for each side of each game, against prolific players and crowded rating bands.

    A `balance` of 0 weighs all alike; 1 would give every band an equal share.
    """
    games = corpus.games
    played = np.bincount(games["players"].ravel())[games["players"]]
    weights = np.minimum(1, _PROLIFIC_GAMES / played) ** (balance / 2)
    bands = (np.nan_to_num(games["ratings"]).clip(800, 2400) // _BAND_RATING).astype(np.int64)
    over_the_board = (games["pool"] == Pool.OTHER)[:, None]
    bands = 2 * bands + over_the_board  # FIDE's ratings are another scale.
    mass = np.bincount(bands.ravel(), (weights * games["plies"][:, None]).ravel())
    # The floor keeps a band with a handful of games from being repeated without end.
    weights *= np.maximum(mass[bands], mass.max() / 10) ** -balance
    weights[over_the_board & (games["ratings"] >= _MASTER_RATING)] *= _MASTER_WEIGHT
    clocks = corpus.first_clocks
    slow = (clocks[:, BASE] + 40 * clocks[:, INCREMENT] >= _SLOW_BUDGET_S) & (clocks[:, LEFT] >= 0)
    by_pool = np.array([_POOL_WEIGHTS[pool] for pool in Pool])[games["pool"]]
    balanced: Array = weights * np.where(slow, _SLOW_CLOCKED_WEIGHT, by_pool)[:, None]
    return balanced


def draw_turns(corpus: Corpus, count: int, balance: float, seed: int) -> Array:
    """Shuffled indices into the corpus's moves. None repeats more than its weight requires."""
    rng, games = np.random.default_rng(seed), corpus.games
    weights = side_weights(corpus, balance)
    effective = games["plies"] - (1 - _OPENING_WEIGHT) * np.minimum(games["plies"], _OPENING_PLIES)
    weights *= count / (weights.mean(1) * effective).sum()
    drawn = []
    for start in range(0, len(games), _CHUNK_GAMES):
        chunk = games[start : start + _CHUNK_GAMES]
        owners = np.repeat(np.arange(len(chunk)), chunk["plies"])
        turns = chunk["begin"][0] + np.arange(len(owners))
        plies = turns - chunk["begin"][owners]
        copies = weights[start + owners, plies % 2]
        copies *= np.where(plies < _OPENING_PLIES, _OPENING_WEIGHT, 1)
        drawn.append(np.repeat(turns, (copies + rng.random(len(turns))).astype(np.int64)))
    order = np.concatenate(drawn)
    rng.shuffle(order)
    return np.resize(order, count)


def sharpening(conditions: Array) -> Array:
    """What each turn's logits are multiplied by in a long run, so that the network is softer.

    It grows too sure of the games that it has seen, and most of all of those drawn most often.
    """
    favoured = (conditions[:, RATING] >= _MASTER_RATING) | (conditions[:, CLOCK + LEFT] >= 0)
    repeated = favoured & (conditions[:, POOL] == Pool.OTHER)
    return np.where(repeated, _REPEATED_SHARPENING, _USUAL_SHARPENING).astype(np.float32)


def vary_inputs(batch: Batch, rng: np.random.Generator) -> None:
    """Changes what is known about some turns, so that they look like what live sources send."""
    turn_arrays, conditions = batch.turn_arrays, batch.turn_arrays.conditions

    def some(share: float) -> Array:
        return rng.random(len(conditions)) < share

    # Old classical games state no time control, and broadcasts do.
    unstated = (conditions[:, POOL] == Pool.OTHER) & np.isnan(conditions[:, CLOCK]) & some(0.5)
    controls = rng.choice(_CLASSICAL_CONTROLS, unstated.sum())
    for clock in (CLOCK, OPPONENT_CLOCK):
        conditions[unstated, clock + BASE : clock + INCREMENT + 1] = controls

    bare = some(0.02)
    turn_arrays.hide_history(bare | some(0.02))
    turn_arrays.hide_clocks(some(0.03))
    turn_arrays.hide_time_control(bare | some(0.03))
    unrated = some(0.015)
    for rating in (RATING, OPPONENT_RATING):
        conditions[unrated | some(0.01), rating] = nan
    # A fast game from neither site need not have been played over the board.
    conditions[some(0.03) & ~np.isnan(conditions[:, CLOCK]), POOL] = Pool.OTHER

    # Clocks that show whole seconds would leave some of the think time's bins empty.
    rounded = batch.think_s == batch.think_s.round()
    batch.think_s[:] = np.maximum(batch.think_s + rounded * (rng.random(len(rounded)) - 0.5), 0)
