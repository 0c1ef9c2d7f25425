"""A player's own opening book, in which recent games count for more."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from math import log
from typing import NamedTuple

import numpy as np

from kibitzd_models.arrays import Array
from kibitzd_models.game import Game
from kibitzd_models.predictors.scorer.opening_book import BOOK_PLIES, position_keys
from kibitzd_models.rules.notation import pack, unpack

_HALF_LIFE_GAMES, _MIN_WEIGHT = 200, 0.2
# The population counts as this many games. Repeats count for less, as people change their minds.
_PRIOR_GAMES, _REPEAT_POWER = 1.0, 0.65
_HISTORY_GAMES, _SPELL_GAMES = 500, 10
USUAL_RESTLESSNESS = 0.3


class Repertoire(NamedTuple):
    """A row for each position and move, sorted."""

    keys: Array
    moves: Array  # packed UCI
    weights: Array

    @classmethod
    def tally(cls, sides: Sequence[tuple[Game, bool]]) -> "Repertoire":
        """From games, the oldest first, and whether the player had White."""
        keys, moves, weights = [np.empty(0, np.int64)], list[int](), list[float]()
        for age, (game, white) in enumerate(reversed(sides)):
            own = slice(int(white != game.white_to_move(0)), min(BOOK_PLIES, len(game.moves)), 2)
            keys.append(position_keys(game, BOOK_PLIES)[own])
            moves += map(pack, game.moves[own])
            weights += [max(_MIN_WEIGHT, 0.5 ** (age / _HALF_LIFE_GAMES))] * len(keys[-1])
        plays = np.column_stack([np.concatenate(keys), np.array(moves, np.int64)])
        rows, which = np.unique(plays, axis=0, return_inverse=True)
        totals = np.bincount(which.ravel(), weights, len(rows))
        return cls(rows[:, 0].copy(), rows[:, 1].astype(np.uint16), totals.astype(np.float16))

    @property
    def first_move(self) -> str | None:
        """The favourite one, with White."""
        first = self.keys == position_keys(Game(), 0)[0]
        return unpack(int(self.moves[first][self.weights[first].argmax()])) if first.any() else None

    def mixture(self) -> tuple[Array, Array]:
        """For each row, `own` and `rest`: a move's chance is its `own` + `rest` * anyone's."""
        position = np.unique(self.keys, return_inverse=True)[1]
        games = np.bincount(position, self.weights)[position]
        trust = games**_REPEAT_POWER / (games**_REPEAT_POWER + _PRIOR_GAMES)
        return (trust * self.weights / games).astype(np.float32), (1 - trust).astype(np.float32)


def restlessness(sides: Sequence[tuple[Game, bool]]) -> float:
    """How much the surprise at a player's first move has swung from one spell to another."""
    habits, surprises = defaultdict[tuple[str, ...], Counter[str]](Counter), []
    for game, white in sides[-_HISTORY_GAMES:]:
        *before, first = game.moves[: 1 + (white != game.white_to_move(0))]
        played = habits[tuple(before)]
        surprises.append(log((played.total() + 1.5) / (played[first] + 0.3)))
        played[first] += 1
    if len(surprises) < 4 * _SPELL_GAMES:
        return 2 * USUAL_RESTLESSNESS  # So short a history may hide any number of moods.
    spells = np.convolve(surprises[_SPELL_GAMES:], np.ones(_SPELL_GAMES) / _SPELL_GAMES, "valid")
    return float(spells.std())
