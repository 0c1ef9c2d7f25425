"""All profiles side by side, so that a move is scored under every one at once."""

from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from kibitzd_models.arrays import Array
from kibitzd_models.profiles.clock_model import ClockModel
from kibitzd_models.profiles.observed_moves import ObservedMoves
from kibitzd_models.profiles.plans import PlanIndex
from kibitzd_models.profiles.profile import Profile
from kibitzd_models.profiles.style import Style

_NEAREST = 5


class ProfileScores(NamedTuple):
    """Log odds of each move (a row) under each profile (a column), against anyone of that rating.

    A move counts under `book` if the profile knows the position, and under `style` if not.
    """

    book: Array
    style: Array


class ProfileIndex:
    def __init__(self, profiles: Iterable[Profile] = ()) -> None:
        self.profiles = list(profiles)
        self.places = {profile.key: place for place, profile in enumerate(self.profiles)}
        if not self.profiles:
            return
        styles = zip(*(profile.style for profile in self.profiles), strict=True)
        tempos = zip(*(profile.tempo for profile in self.profiles), strict=True)
        self._style = Style(*(np.stack(part, -1, dtype=np.float32) for part in styles))
        self._plans = PlanIndex([profile.plans for profile in self.profiles])
        self.tempo = ClockModel(*(np.stack(part, 1) for part in tempos))
        rows = [
            (*p.repertoire[:2], *p.mixture, np.full(len(p.repertoire.keys), place, np.int32))
            for place, p in enumerate(self.profiles)
        ]
        columns = list(map(np.concatenate, zip(*rows, strict=True)))
        order = np.argsort(columns[0], kind="stable")
        self._keys, self._moves, self._own, self._rest, self._owners = (c[order] for c in columns)

    def __len__(self) -> int:
        return len(self.profiles)

    def get(self, key: str) -> Profile | None:
        return self.profiles[self.places[key]] if key in self.places else None

    def nearest(self, key: str) -> list[tuple[str, float]]:
        """The players closest in style by Chess2vec, each with a cosine."""
        cosines, place = self._cosines[self.places[key]], self.places[key]
        others = [other for other in np.argsort(-cosines).tolist() if other != place]
        return [(self.profiles[o].metadata.name, float(cosines[o])) for o in others[:_NEAREST]]

    @cached_property
    def _cosines(self) -> Array:
        from kibitzd_models.profiles import chess2vec  # scikit-learn is slow to import

        return chess2vec.likeness_in_style([profile.move_counts for profile in self.profiles])

    def weigh(self, choices: ObservedMoves) -> ProfileScores:
        leanings = self._style.leanings(choices.shortlist, choices.plies, choices.black)
        self._plans.add_to(leanings, choices)
        style = (choices.chosen[:, None].astype(np.float32) @ leanings)[:, 0]
        p = choices.listed_p
        unlisted = np.maximum(1 - p.sum(1, keepdims=True), 0)
        style -= np.log(unlisted + (p[:, None] @ np.exp(leanings, out=leanings))[:, 0])

        book = np.zeros_like(style)
        firsts, ends = self._keys.searchsorted((choices.keys, choices.keys + 1))
        for row in np.flatnonzero(firsts < ends):
            rows = slice(firsts[row], ends[row])
            owners, played = self._owners[rows], self._moves[rows] == choices.played[row]
            odds = np.ones(len(self), np.float32)
            odds[owners] = self._rest[rows] * np.exp(style[row, owners])
            odds[owners[played]] += self._own[rows][played] / choices.p[row]
            book[row], style[row, owners] = np.log(odds), 0
        return ProfileScores(book, style)
