"""Which turns a training run sees, in what order, and what is hidden from it."""

from math import nan

import numpy as np

from kibitzd_models.arrays import Array
from kibitzd_models.predictors.turn_arrays import OPPONENT_RATING, POOL, RATING, TurnArrays
from kibitzd_pipelines.training.corpus import Corpus

_OPENING_PLIES, _OPENING_WEIGHT = 8, 0.4  # the same few positions, over and over
_BAND_RATING = 400
_PROLIFIC_GAMES = 200
_CHUNK_GAMES = 20_000


def side_weights(corpus: Corpus, balance: float) -> Array:
    """A weight for each side of each game, against prolific players and crowded rating bands.

    A `balance` of 0 weighs all alike; 1 would give every band an equal share.
    """
    games = corpus.games
    played = np.bincount(games["players"].ravel())[games["players"]]
    weights = np.minimum(1, _PROLIFIC_GAMES / played) ** (balance / 2)
    bands = (np.nan_to_num(games["ratings"]).clip(800, 2400) // _BAND_RATING).astype(np.int64)
    mass = np.bincount(bands.ravel(), (weights * games["plies"][:, None]).ravel())
    # The floor keeps a band with a handful of games from being repeated without end.
    balanced: Array = weights * np.maximum(mass[bands], mass.max() / 10) ** -balance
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


def hide_inputs(turn_arrays: TurnArrays, rng: np.random.Generator) -> None:
    """Hides some of what is known, as live sources do."""

    def some(share: float) -> Array:
        return rng.random(len(turn_arrays.plies)) < share

    bare = some(0.02)
    turn_arrays.hide_history(bare | some(0.02))
    turn_arrays.hide_clocks(some(0.03))
    turn_arrays.hide_time_control(bare | some(0.03))
    unrated = some(0.015)
    for rating in (RATING, OPPONENT_RATING):
        turn_arrays.conditions[unrated | some(0.01), rating] = nan
    turn_arrays.conditions[some(0.05), POOL] = 0
