"""What the monitor keeps of each piece of evidence."""

from math import exp

import msgspec

from kibitzd_pipelines.events import EngineMatch, Evidence, Examination, RatingSource, Resemblance

_MAX_A_GAME = 2.0
# These were tuned on the roster's later games, against accounts handed to other players.
_FADING = 0.9  # A slow drift is not a change of hands.
_USUAL_BOOK, _MAX_SURPRISE, _MAX_COMFORT = 0.25, 1.0, 7.0
_USUAL_STYLE, _STYLE_WEIGHT, _CLOCK_WEIGHT, _BIAS = 0.5, 0.57, 0.75, 0.2
_RESTLESS, _MAX_RESTLESS = 1.3, 0.7


class Tally(msgspec.Struct, array_like=True, frozen=True):
    """Sums over the examined moves of one game."""

    category: str
    calibration_players: int
    excess: float
    player_spread: float
    matches: int
    expected_matches: float
    match_variance: float
    lost: float
    expected_lost: float
    lost_variance: float
    rating: int
    rating_source: RatingSource

    @classmethod
    def of(cls, match: EngineMatch, examination: Examination) -> "Tally":
        return cls(
            examination.category,
            examination.calibration_players,
            examination.excess,
            examination.player_spread,
            match.matches,
            match.expected_matches,
            examination.match_variance,
            match.win_chance_lost,
            match.expected_win_chance_lost,
            examination.lost_variance,
            examination.rating,
            examination.rating_source,
        )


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
    tally: Tally | None = None  # for assistance, in place of the weights

    @classmethod
    def of(cls, e: Evidence) -> "GameWeights":
        facts = (e.game, e.origin, e.seq, e.began, e.seen, e.speed, e.final, e.plies, e.moves)
        if e.assistance and e.assistance.examination:
            return cls(*facts, True, tally=Tally.of(e.assistance, e.assistance.examination))
        weights: tuple[float, ...] = (0, 0, 0, 1)
        if e.identity:
            weights = _identity(e.identity, e.colour == "white")
        elif e.assistance:
            weights = _earlier_assistance(e.assistance)
        white, black, play, fading = (round(weight, 3) for weight in weights)
        return cls(*facts, bool(e.identity or e.assistance), white, black, play, fading)


def _identity(like: Resemblance, white: bool) -> tuple[float, ...]:
    """Set against how closely the player usually keeps to the profile, and how steadily."""
    opening = _within(_USUAL_BOOK * like.usual_book - like.book, _MAX_SURPRISE, _MAX_COMFORT)
    style = _USUAL_STYLE * like.usual_style - like.style
    play = _within(_STYLE_WEIGHT * style - _CLOCK_WEIGHT * like.clock + _BIAS)
    trust = exp(-_RESTLESS * min(like.restlessness, _MAX_RESTLESS))
    return trust * opening * white, trust * opening * (not white), trust * play, _FADING


def _earlier_assistance(match: EngineMatch) -> tuple[float, ...]:
    """Evidence from 0.1.0 is weighed as it was then, so that its alerts stand."""
    return 0, 0, _within(match.weight + min(match.clock, max(0, match.weight))), 1


def _within(weight: float, most: float = _MAX_A_GAME, least: float = _MAX_A_GAME) -> float:
    return max(-least, min(most, weight))
