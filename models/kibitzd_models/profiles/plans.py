"""The moves that a player favours from a given set-up, in positions that may be new.

A repertoire knows only whole positions, so it misses a system that is played against anything.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from kibitzd_models.arrays import Array
from kibitzd_models.profiles.observed_moves import ObservedMoves
from kibitzd_models.profiles.setups import SETUP_KINDS, SETUP_PLIES

_RIDGES = (3.5, 1.5, 3.0)  # for each kind of set-up
_PASSES = 2
_MAX_ROWS = 16_000
_MOVE_MIXER = 2_654_435_761


class Plans(NamedTuple):
    """A row for each set-up and move, sorted."""

    keys: Array = np.empty(0, np.int32)
    logits: Array = np.empty(0, np.float16)

    @classmethod
    def fit(cls, choices: ObservedMoves, leanings: Array) -> "Plans":
        """A ridge regression on what the style's `leanings` leave unexplained."""
        early = choices.plies < SETUP_PLIES
        listed_p, chosen = choices.listed_p[early], choices.chosen[early]
        unlisted = np.maximum(1 - listed_p.sum(1, keepdims=True), 0)
        odds = listed_p * np.exp(leanings[early])
        keys, cells = np.unique(
            _keys(choices.setups[early], choices.listed[early]), return_inverse=True
        )
        cells = cells.reshape(*odds.shape, SETUP_KINDS)
        logits, worth = np.zeros((2, len(keys)))
        for kind, ridge in list(enumerate(_RIDGES)) * _PASSES:
            p = odds / (unlisted + odds.sum(1, keepdims=True))
            own = cells[..., kind].ravel()
            slope, bend = (np.bincount(own, x.ravel(), len(keys)) for x in (chosen - p, p - p * p))
            step = ((slope - ridge * logits) / (bend + ridge))[own]
            logits[own] += step
            worth[own] = (bend * logits**2)[own]
            odds *= np.exp(step).reshape(odds.shape)
        kept = np.sort(np.argsort(-worth)[:_MAX_ROWS])
        return cls(keys[kept], logits[kept].astype(np.float16))

    def leanings(self, setups: Array, listed: Array) -> Array:
        """What is added to the logit of each listed move, at one turn or at several."""
        if not len(self.keys):
            return np.zeros(listed.shape, np.float32)
        rows = self.keys[:-1].searchsorted(keys := _keys(setups, listed))
        leanings: Array = (self.logits[rows] * (self.keys[rows] == keys)).sum(-1, np.float32)
        return leanings


class PlanIndex:
    """Several players' plans in one table."""

    def __init__(self, plans: Sequence[Plans]) -> None:
        keys, logits = map(np.concatenate, zip(*plans, strict=True))
        places = np.arange(len(plans), dtype=np.min_scalar_type(len(plans)))
        owners = places.repeat([len(own.keys) for own in plans])
        order = keys.argsort(kind="stable")
        self._keys, self._logits, self._owners = keys[order], logits[order], owners[order]

    def add_to(self, leanings: Array, choices: ObservedMoves) -> None:
        """`leanings` are by turn, listed move and player."""
        turns = np.flatnonzero(choices.plies < SETUP_PLIES)
        keys = _keys(choices.setups[turns], choices.listed[turns])
        firsts = self._keys.searchsorted(keys.ravel())
        counts = self._keys.searchsorted(keys.ravel(), "right") - firsts
        rows = np.arange(counts.sum()) + (firsts + counts - counts.cumsum()).repeat(counts)
        _, listed, players = leanings.shape
        moves = (listed * turns[:, None] + np.arange(listed)).repeat(SETUP_KINDS)
        cells = (players * moves).repeat(counts) + self._owners[rows]
        leanings += np.bincount(cells, self._logits[rows], leanings.size).reshape(leanings.shape)


def _keys(setups: Array, listed: Array) -> Array:
    """By turn, listed move and kind of set-up."""
    keys: Array = setups[..., None, :] + _MOVE_MIXER * listed[..., None]
    return keys.astype(np.int32)
