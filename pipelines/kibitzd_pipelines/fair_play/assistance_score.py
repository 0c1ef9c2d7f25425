"""The test for assistance: a standard score over a player's latest games.

A score is the excess of engine-like play over what is expected, in standard deviations of honest
players. The deviation has a part that more moves do not shrink, because some honest players are
lastingly better than their rating.
"""

from collections.abc import Sequence
from functools import lru_cache
from math import inf, sqrt
from typing import NamedTuple

import msgspec
from scipy.special import stdtr, stdtrit

from kibitzd_pipelines.fair_play.game_weights import GameWeights

# The short window is one tournament. The long one finds help that is too rare for the short.
EVENT_GAMES, _LONG_GAMES = 12, 36
MIN_MOVES = 30
# Before this many games the alert level is higher, so that looking early costs few false alerts.
_FULL_GAMES = 8
# The false-alert rate is for 100 games. About half of it goes on the first `EVENT_GAMES`. These are
# the shares of it that a single look may have, during those games and after them.
EVENT_SHARE, _EVENT_LOOK, _LATER_LOOK = 0.5, 0.2, 0.02
_RUNNING_MARGIN = 0.25  # A game that is still running may take back some of what it has shown.
_UNCALIBRATED_PLAYERS = 30


def standard_score(games: Sequence[GameWeights]) -> float:
    excess = sum(game.tally.excess for game in games if game.tally)
    return excess / (standard_deviation(games) or 1)


def standard_deviation(games: Sequence[GameWeights]) -> float:
    """Of an honest player's total excess in those games."""
    moves = sum(game.moves for game in games if game.tally)
    lasting = sum(game.moves * game.tally.player_spread for game in games if game.tally)
    return sqrt(moves + lasting**2)


def event_threshold(rate: float, players: int = _UNCALIBRATED_PLAYERS) -> float:
    """The alert level at the end of a tournament."""
    return _quantile(players, _EVENT_LOOK * rate)


class ScoreState(msgspec.Struct, frozen=True):
    """The test after some games, which all have a tally."""

    games: int = 0
    recent: tuple[GameWeights, ...] = ()
    window: int = 0  # how many of `recent` give the strength
    strength: float = 0
    first_game: str = ""  # of the stretch in which the strength has been above 0

    def after(self, entry: GameWeights) -> "ScoreState":
        recent = (*self.recent, entry)[-_LONG_GAMES:]
        strength, window = max(
            (standard_score(recent[-size:]), size) for size in {EVENT_GAMES, _LONG_GAMES}
        )
        first_game = (self.first_game or entry.game) if strength > 0 else ""
        return ScoreState(self.games + 1, recent, window, strength, first_game)

    @property
    def run(self) -> tuple[GameWeights, ...]:
        return self.recent[-self.window :]

    @property
    def calibration_players(self) -> int:
        return min(game.tally.calibration_players for game in self.run if game.tally)

    def threshold(self, rate: float) -> float:
        """The alert level at this point, for that share of honest players in 100 games."""
        if self.games < 2 or sum(game.moves for game in self.run) < MIN_MOVES:
            return inf
        look = self._look()
        return look.factor * _quantile(look.players, look.share * rate) + look.margin

    def rate(self) -> float:
        """The inverse of `threshold`, for the present strength."""
        look = self._look()
        tail = float(stdtr(look.players, (look.margin - self.strength) / look.factor))
        return min(1, tail / look.share)

    def _look(self) -> "_Look":
        return _Look(
            self.calibration_players or _UNCALIBRATED_PLAYERS,
            _EVENT_LOOK if self.games <= EVENT_GAMES else _LATER_LOOK,
            sqrt(max(1, _FULL_GAMES / self.games)),
            0 if self.recent[-1].final else _RUNNING_MARGIN,
        )


class _Look(NamedTuple):
    players: int
    share: float
    factor: float
    margin: float


@lru_cache(maxsize=256)
def _quantile(players: int, tail: float) -> float:
    """Student's, so that a calibration on fewer players takes a higher score to alert."""
    return -float(stdtrit(players, tail))
