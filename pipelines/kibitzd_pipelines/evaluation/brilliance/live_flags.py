"""Runs games through the live path: how often it speaks, and how long a flag takes."""

import time
from collections import Counter
from collections.abc import Iterable, Iterator

import msgspec
import numpy as np

from kibitzd_models.brilliance.detector import BrillianceDetector, MoveReview
from kibitzd_models.brilliance.prefilter import AnalysedPosition
from kibitzd_models.engine.confirmation import judge_and_confirm
from kibitzd_models.engine.search_cache import SearchCache
from kibitzd_models.engine.stockfish import Query, Searcher
from kibitzd_models.game import Game, Turn
from kibitzd_models.predictors.bundle import ModelBundle
from kibitzd_pipelines.evaluation.confidence_intervals import Estimate, resampled
from kibitzd_pipelines.progress import progress

_MAX_TIMED = 60


class FlagRates(msgspec.Struct):
    name: str
    games: int
    gated: float  # the share of moves that need more than the usual search
    flags_per_game: Estimate
    missed_per_game: Estimate
    # From a move to its flag, with no search done beforehand; None if nothing was flagged.
    median_s: float | None
    p95_s: float | None


class ClassicResult(msgspec.Struct):
    game: str
    move: str
    score: float | None  # None if it is not flagged
    verdict: str
    reasons: tuple[str, ...]


def measure_flag_rates(
    name: str,
    games: Iterable[Game],
    bundle: ModelBundle,
    detector: BrillianceDetector,
    searches: SearchCache,
) -> FlagRates:
    tallies, flagged = list[Counter[str]](), list[Turn]()
    with progress(f"commenting on {name}", None, "games") as bar:
        for game in (game for game in games if game.moves):
            tallies.append(tally := Counter(moves=len(game.moves)))
            for turn, review in _reviews(game, bundle, detector, searches):
                tally.update(gated=1, played=bool(review.played), missed=bool(review.missed))
                flagged += [turn] if review.played else []
            bar.update()
    total, each = sum(tallies, Counter[str]()), np.arange(len(tallies))
    played, missed = (
        Estimate.of(resampled(each, np.array([tally[kind] for tally in tallies])))
        for kind in ("played", "missed")
    )
    times_s = [_timed(turn, bundle, detector, searches) for turn in flagged[:_MAX_TIMED]]
    median_s, slowest_s = np.quantile(times_s, (0.5, 0.95)).tolist() if times_s else (None, None)
    gated = total["gated"] / total["moves"]
    return FlagRates(name, len(tallies), gated, played, missed, median_s, slowest_s)


def review_classic(
    turn: Turn, bundle: ModelBundle, detector: BrillianceDetector, searcher: Searcher
) -> ClassicResult:
    game, board = turn.game, turn.game.board(turn.plies)
    brilliancy, _ = review_move(turn, bundle, detector, searcher)
    before, after = (searcher(Query.of(Turn(turn.game, turn.plies + n))) for n in (0, 1))
    judgement = judge_and_confirm(turn, before, after, searcher)
    return ClassicResult(
        f"{game.white.name} - {game.black.name}",
        board.variation_san([board.parse_uci(turn.played)]),
        brilliancy.score if brilliancy else None,
        judgement.verdict,
        brilliancy.reasons if brilliancy else (),
    )


def review_move(
    turn: Turn, bundle: ModelBundle, detector: BrillianceDetector, searcher: Searcher
) -> MoveReview:
    """All that the daemon does to flag one move."""
    analysed = AnalysedPosition.of(turn, bundle, searcher)
    deep = detector.review(analysed)
    return deep(searcher) if deep else MoveReview()


def _reviews(
    game: Game, bundle: ModelBundle, detector: BrillianceDetector, searches: SearchCache
) -> Iterator[tuple[Turn, MoveReview]]:
    turns = [Turn(game, plies) for plies in range(len(game.moves))]
    found = list(searches.search_all(turns))
    steps = zip(turns, bundle.predict(turns), found, strict=True)
    for turn, intuition, before in steps:
        if before:
            analysed = AnalysedPosition(
                turn, intuition, bundle.refine(turn, intuition, before), before
            )
            if deep := detector.review(analysed):
                yield turn, deep(searches.search)


def _timed(
    turn: Turn, bundle: ModelBundle, detector: BrillianceDetector, searches: SearchCache
) -> float:
    started = time.perf_counter()
    review_move(turn, bundle, detector, searches.afresh())
    return time.perf_counter() - started
