"""The sequential test: Page's CUSUM over a player's games, in the order that they began.

Its strength is the weight of the most suspicious run of games that ends with the latest. Looking
after every game costs nothing, as thresholds are set on the highest that honest players reach.
"""

from collections.abc import Iterable
from math import exp
from typing import NamedTuple

import msgspec

from kibitzd_pipelines.events import EngineMatch, Evidence, Resemblance

# A game that is still running may yet take back some of what it has shown.
_RUNNING_MARGIN = 1.0
_MAX_A_GAME = 2.0
# These were tuned on the roster's later games, against accounts handed to other players.
_FADING = 0.9  # A slow drift is not a change of hands.
_USUAL_BOOK, _MAX_SURPRISE, _MAX_COMFORT = 0.25, 1.0, 7.0
_USUAL_STYLE, _STYLE_WEIGHT, _CLOCK_WEIGHT, _BIAS = 0.5, 0.57, 0.75, 0.2
_RESTLESS, _MAX_RESTLESS = 1.3, 0.7


class GameWeights(msgspec.Struct, array_like=True, frozen=True):
    """What the test needs of one piece of evidence."""

    game: str
    origin: str
    seq: int
    began: str
    seen: str
    speed: str
    final: bool
    plies: int
    moves: int
    examined: bool
    # Weights against the player: of the opening with either colour, and of everything else.
    white: float = 0
    black: float = 0
    play: float = 0
    fading: float = 1  # what it leaves of the earlier games' weights

    @classmethod
    def of(cls, e: Evidence) -> "GameWeights":
        weights: tuple[float, ...] = ()
        if e.identity:
            weights = _identity(e.identity, e.colour == "white")
        elif e.assistance:
            weights = _assistance(e.assistance)
        facts = (e.game, e.origin, e.seq, e.began, e.seen, e.speed, e.final, e.plies, e.moves)
        return cls(*facts, bool(weights), *(round(weight, 3) for weight in weights))


def _identity(like: Resemblance, white: bool) -> tuple[float, ...]:
    """Set against how closely the player usually keeps to the profile, and how steadily."""
    opening = _within(_USUAL_BOOK * like.usual_book - like.book, _MAX_SURPRISE, _MAX_COMFORT)
    style = _USUAL_STYLE * like.usual_style - like.style
    play = _within(_STYLE_WEIGHT * style - _CLOCK_WEIGHT * like.clock + _BIAS)
    trust = exp(-_RESTLESS * min(like.restlessness, _MAX_RESTLESS))
    return trust * opening * white, trust * opening * (not white), trust * play, _FADING


def _assistance(match: EngineMatch) -> tuple[float, ...]:
    """An odd rhythm adds to odd moves, but is nothing by itself."""
    return 0, 0, _within(match.weight + min(match.clock, max(0, match.weight)))


def _within(weight: float, most: float = _MAX_A_GAME, least: float = _MAX_A_GAME) -> float:
    return max(-least, min(most, weight))


class CusumState(NamedTuple):
    """The test after some games."""

    white: float = 0
    black: float = 0
    play: float = 0
    run: tuple[GameWeights, ...] = ()

    @property
    def strength(self) -> float:
        """The colour that agrees least counts most, so that one new opening is not enough."""
        return max(0, self.play + (self.white + self.black) / 2 + min(self.white, self.black))

    def after(self, entry: GameWeights) -> "CusumState":
        added = (entry.white, entry.black, entry.play - _RUNNING_MARGIN * (not entry.final))
        white, black, play = (
            entry.fading * old + new for old, new in zip(self[:3], added, strict=True)
        )
        return (
            CusumState(white, black, play, (*self.run, entry))
            if white + black + play > 0
            else CusumState()
        )


def cusum_states(entries: Iterable[GameWeights], trial: CusumState) -> list[CusumState]:
    """The test after each entry, going on from that trial."""
    return [trial := trial.after(entry) for entry in entries]
