"""One player's moves, beside what the reference network expected of anyone at that level."""

from collections.abc import Sequence
from math import isnan, nan
from typing import NamedTuple

import numpy as np

from kibitzd_models.arrays import Array
from kibitzd_models.game import Turn
from kibitzd_models.predictors.protocol import Forecast, Shortlist
from kibitzd_models.predictors.scorer.opening_book import BOOK_PLIES, position_keys
from kibitzd_models.profiles.setups import SETUP_PLIES, setup_keys
from kibitzd_models.rules.notation import pack

OUT_OF_BOOK = 0


class ObservedMoves(NamedTuple):
    """A row for each move."""

    plies: Array  # played before it
    black: Array
    keys: Array  # of the position, or `OUT_OF_BOOK` if it is too late for one
    setups: Array  # from `setup_keys`; of no meaning from `SETUP_PLIES` on
    played: Array  # packed UCI
    p: Array  # of the move played
    listed: Array  # this and the next two are the fields of `Shortlist`
    listed_p: Array
    traits: Array
    think_s: Array  # NaN if unknown
    expected_think_s: Array

    @classmethod
    def of(cls, turns: Sequence[Turn], forecasts: Sequence[Forecast]) -> "ObservedMoves":
        """The turns are one side's, in order, from one game. There is at least one."""
        game = turns[-1].game
        plies = np.array([turn.plies for turn in turns])
        keys, early = np.full(len(plies), OUT_OF_BOOK), plies < BOOK_PLIES
        if early.any():
            keys[early] = position_keys(game, BOOK_PLIES)[plies[early]]
        played = np.array([pack(turn.played) for turn in turns])
        lists = [forecast.shortlist for forecast in forecasts if forecast.shortlist]
        listed, listed_p, traits = map(np.array, zip(*lists, strict=True))
        p = (listed_p * (listed == played[:, None])).sum(1)
        for row in np.flatnonzero(p == 0).tolist():
            p[row] = max(1e-9, forecasts[row].of(turns[row].played)[0])
        return cls(
            plies,
            np.full(len(plies), not game.white_to_move(turns[0].plies)),
            keys,
            setup_keys(game, SETUP_PLIES)[plies.clip(max=SETUP_PLIES)],
            played,
            p,
            listed,
            listed_p,
            traits,
            np.array(list(map(_whole_think_s, turns))),
            np.array([nan if f.think_s is None else f.think_s for f in forecasts]),
        )

    @classmethod
    def joined(cls, parts: Sequence["ObservedMoves"]) -> "ObservedMoves":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def rows(self, which: Array | slice) -> "ObservedMoves":
        return ObservedMoves(*(column[which] for column in self))

    def without_repeats(self) -> "ObservedMoves":
        """Only the latest visit to each position. Repeats are the repertoire's business."""
        kept = self.keys == OUT_OF_BOOK
        kept[-1 - np.unique(self.keys[::-1], return_index=True)[1]] = True
        return self.rows(kept)

    @property
    def shortlist(self) -> Shortlist:
        return Shortlist(self.listed, self.listed_p, self.traits)

    @property
    def chosen(self) -> Array:
        """Which of each row's listed moves was played; perhaps none."""
        chosen: Array = self.listed == self.played[:, None]
        return chosen


def _whole_think_s(turn: Turn) -> float:
    """As clocks that show whole seconds would have it, since some sources give no more."""
    before, after = turn.game.clocks[turn.plies], turn.game.clocks[turn.plies + 2]
    if isnan(after.think_s + before.left_s + after.left_s):
        return after.think_s
    rounding = round(before.left_s) - before.left_s - round(after.left_s) + after.left_s
    return max(0, after.think_s + rounding)
