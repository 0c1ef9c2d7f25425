"""Follows one side of one game, and adds up how like each profile its moves are."""

import numpy as np

from kibitzd_models.arrays import Array
from kibitzd_models.profiles.clock_model import clock_features
from kibitzd_models.profiles.index import ProfileIndex, ProfileScores
from kibitzd_models.profiles.observed_moves import ObservedMoves

_NEW_OPENING = 0.1  # the share of a player's games that owe nothing to the book
_CLOCK_TRUST = 0.6  # The parts of a manner overlap.


class IdentityScorer:
    """Every total has a number for each profile. None depends on who is said to be playing."""

    def __init__(self, profile_index: ProfileIndex) -> None:
        self.profile_index = profile_index
        self.book, self.style = np.zeros((2, len(profile_index)))
        self.moves = 0
        self._times = np.empty((3, 0))

    def add_moves(self, choices: ObservedMoves) -> ProfileScores:
        """Takes the side's next moves, and returns what each of them added."""
        likeness = self.profile_index.weigh(choices)
        self.book += likeness.book.sum(0)
        self.style += likeness.style.sum(0)
        self.moves += len(choices.plies)
        times = choices.plies, choices.think_s, choices.expected_think_s
        self._times = np.hstack([self._times, times])
        return likeness

    def clock(self, speed: str) -> Array:
        return _CLOCK_TRUST * self.profile_index.tempo.likeness(speed, clock_features(*self._times))

    def overall(self, clock: Array) -> Array:
        return overall(self.book, self.style + clock)


def overall(book: Array, rest: Array) -> Array:
    """The log odds of a whole game, in which the player may have tried something new."""
    total: Array = np.logaddexp(book + np.log1p(-_NEW_OPENING), np.log(_NEW_OPENING)) + rest
    return total
