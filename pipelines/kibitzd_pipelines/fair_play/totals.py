"""A player's figures over some examined games."""

from collections import Counter
from collections.abc import Sequence
from math import sqrt
from statistics import median_low

import msgspec

from kibitzd_pipelines.events import RatingSource
from kibitzd_pipelines.fair_play.assistance_score import standard_score
from kibitzd_pipelines.fair_play.game_weights import GameWeights

_Z_95 = 1.96


class Comparison(msgspec.Struct, frozen=True):
    """A figure for each move. By chance alone, 19 results in 20 fall from `low` to `high`."""

    observed: float
    expected: float
    low: float
    high: float

    @classmethod
    def of(cls, observed: float, expected: float, variance: float, moves: int) -> "Comparison":
        margin = _Z_95 * sqrt(variance)
        totals = (observed, expected, max(0, expected - margin), min(moves, expected + margin))
        return cls(*(round(total / moves, 4) for total in totals))


class Totals(msgspec.Struct, frozen=True):
    games: int
    moves: int
    rating: int  # the median of those used
    rating_source: RatingSource  # the least reliable of those used
    matches: Comparison  # the share of moves that were the engine's choice
    lost: Comparison  # winning chances, from 0 to 1
    score: float
    # By kind of game, the players that it was calibrated on; 0 if any game was not calibrated.
    calibration: dict[str, int]

    @classmethod
    def of(cls, entries: Sequence[GameWeights]) -> "Totals | None":
        """None if no move has been examined. Evidence from 0.1.0 is left out."""
        games = [entry for entry in entries if entry.tally and entry.moves]
        if not (tallies := [game.tally for game in games if game.tally]):
            return None
        moves = sum(game.moves for game in games)

        def compare(*fields: str) -> Comparison:
            observed, expected, variance = (sum(getattr(t, f) for t in tallies) for f in fields)
            return Comparison.of(observed, expected, variance, moves)

        sources: list[RatingSource] = ["assumed", "entry list", "other games", "game"]
        return cls(
            len(games),
            moves,
            median_low(tally.rating for tally in tallies),
            min((tally.rating_source for tally in tallies), key=sources.index),
            compare("matches", "expected_matches", "match_variance"),
            compare("lost", "expected_lost", "lost_variance"),
            round(standard_score(games), 2),
            {
                category: min(t.calibration_players for t in tallies if t.category == category)
                for category, _ in Counter(tally.category for tally in tallies).most_common()
            },
        )
