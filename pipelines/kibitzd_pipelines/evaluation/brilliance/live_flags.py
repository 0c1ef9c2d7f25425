"""Runs games through the live path: how often it speaks, and how long a flag takes."""

import time
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace

import msgspec
import numpy as np

from kibitzd_models.brilliance.detector import Commentator, Review
from kibitzd_models.brilliance.prefilter import Moment
from kibitzd_models.engine.judgement import judge
from kibitzd_models.engine.search_cache import SearchCache
from kibitzd_models.engine.stockfish import Query
from kibitzd_models.game import Game, Turn
from kibitzd_models.predictors.bundle import Bundle
from kibitzd_pipelines.evaluation.confidence_intervals import Estimate, resampled
from kibitzd_pipelines.progress import progress

_MOST_TIMED = 60


class OnAir(msgspec.Struct):
    name: str
    games: int
    gated: float  # the share of moves that need more than the usual search
    flags_per_game: Estimate
    missed_per_game: Estimate
    # From a move to its flag, with no search done beforehand; None if nothing was flagged.
    median_s: float | None
    p95_s: float | None


class Classic(msgspec.Struct):
    game: str
    move: str
    score: float | None  # None if it is not flagged
    verdict: str
    reasons: tuple[str, ...]


def on_air(
    name: str,
    games: Iterable[Game],
    bundle: Bundle,
    commentator: Commentator,
    searches: SearchCache,
) -> OnAir:
    tallies, flagged = list[Counter[str]](), list[Turn]()
    with progress(f"commenting on {name}", None, "games") as bar:
        for game in (game for game in games if game.moves):
            tallies.append(tally := Counter(moves=len(game.moves)))
            for turn, review in _reviews(game, bundle, commentator, searches):
                tally.update(gated=1, played=bool(review.played), missed=bool(review.missed))
                flagged += [turn] if review.played else []
            bar.update()
    total, each = sum(tallies, Counter[str]()), np.arange(len(tallies))
    played, missed = (
        Estimate.of(resampled(each, np.array([tally[kind] for tally in tallies])))
        for kind in ("played", "missed")
    )
    times_s = [_timed(turn, bundle, commentator, searches) for turn in flagged[:_MOST_TIMED]]
    median_s, slowest_s = np.quantile(times_s, (0.5, 0.95)).tolist() if times_s else (None, None)
    gated = total["gated"] / total["moves"]
    return OnAir(name, len(tallies), gated, played, missed, median_s, slowest_s)


def on_classic(turn: Turn, bundle: Bundle, commentator: Commentator) -> Classic:
    game, board = turn.game, turn.game.board(turn.plies)
    judgement, brilliancy, _ = review_move(turn, bundle, commentator)
    return Classic(
        f"{game.white.name} - {game.black.name}",
        board.variation_san([board.parse_uci(turn.played)]),
        brilliancy.score if brilliancy else None,
        judgement.verdict,
        brilliancy.reasons if brilliancy else (),
    )


def review_move(turn: Turn, bundle: Bundle, commentator: Commentator) -> Review:
    """All that the daemon does about one move."""
    moment = Moment.of(turn, bundle, commentator.searcher)
    quick = judge(
        turn, moment.search, commentator.searcher(Query.of(Turn(turn.game, turn.plies + 1)))
    )
    deep = commentator.review(moment, quick)
    return deep() if deep else Review(quick)


def _reviews(
    game: Game, bundle: Bundle, commentator: Commentator, searches: SearchCache
) -> Iterator[tuple[Turn, Review]]:
    turns = [Turn(game, plies) for plies in range(len(game.moves) + 1)]
    found = list(searches.search_all(turns))
    steps = zip(turns, bundle.predict(turns[:-1]), found, found[1:], strict=False)
    for turn, intuition, before, after in steps:
        if before and after is not None:
            moment = Moment(turn, intuition, bundle.refine(turn, intuition, before), before)
            if deep := commentator.review(moment, judge(turn, before, after)):
                yield turn, deep()


def _timed(turn: Turn, bundle: Bundle, commentator: Commentator, searches: SearchCache) -> float:
    started = time.perf_counter()
    review_move(turn, bundle, replace(commentator, searcher=searches.afresh()))
    return time.perf_counter() - started
