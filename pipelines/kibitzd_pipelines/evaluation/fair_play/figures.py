"""The results on a roster, as named figures with intervals over players."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np

from kibitzd_models.arrays import Array
from kibitzd_pipelines.evaluation.confidence_intervals import Estimate, resampled
from kibitzd_pipelines.evaluation.fair_play.fit_thresholds import (
    PlayerEvidence,
    SplitHalfThresholds,
)
from kibitzd_pipelines.evaluation.fair_play.identity import (
    ALL_PLIES,
    BLUNDERS,
    RANKINGS,
    SCORED_PLIES,
    VIEWS,
    Gain,
)
from kibitzd_pipelines.evaluation.fair_play.roster import PlayerResult
from kibitzd_pipelines.fair_play.explain import is_match
from kibitzd_pipelines.text_table import text_table


class Figure(NamedTuple):
    topic: str
    label: str
    players: int
    estimate: Estimate


def on_profiles(group: str, results: Sequence[PlayerResult]) -> Iterator[Figure]:
    """The players are all of one group, and are told apart only from each other."""
    topic = f"identified among {len(results)} {group}"
    for view, games in RANKINGS:
        rankings = [
            result.rankings[view, games]
            for result in results
            # Only the engine can say which moves were blunders.
            if (view, games) in result.rankings and (view != BLUNDERS or result.blunders_known)
        ]
        yield share(topic, f"{VIEWS[view]}, {games} games", [one.first for one in rankings])
        if view == ALL_PLIES and games in (10, 30) and len(results) > 1:
            named = [one.first and is_match(one.own, games) for one in rankings]
            yield share(topic, f"and named, from {games} games", named)
            wrong = [is_match(one.best_other, games) for one in rankings]
            yield share(topic, f"another named if not enrolled, {games} games", wrong)

    topic, gains = f"top-1 gain, {group}", [result.gain for result in results]
    for view in (ALL_PLIES, SCORED_PLIES):
        yield mean_gain(topic, VIEWS[view], gains, view)
    if controls := [result.control for result in results if result.control]:
        yield mean_gain(topic, "with another player's profile", controls, ALL_PLIES)
    worse = [gain.log_loss[ALL_PLIES] > 0 for gain in gains]
    yield share(topic, "players whose log loss is worse", worse)


def mean_gain(topic: str, label: str, gains: Sequence[Gain], view: int) -> Figure:
    moves = np.array([gain.moves[view] for gain in gains])
    hits = np.array([gain.hits[view] for gain in gains])
    means = resampled(np.arange(len(gains)), hits / np.maximum(moves, 1), moves)
    return Figure(topic, label, len(gains), Estimate.of(means))


def on_identity(results: Sequence[PlayerResult]) -> Iterator[Figure]:
    honest = [result.evidence for result in results]
    halves, topic = SplitHalfThresholds(honest), "identity alerts"
    yield from _false_alerts(topic, halves, results, honest)
    changed = [record if s.new_opening else None for s, record in zip(results, honest, strict=True)]
    yield _alerted(topic, "false, after a change of first move", halves, changed)
    handovers = [result.handover for result in results]
    for games in (10, 30):
        whole = [record if record and len(record) >= games else None for record in handovers]
        yield _alerted(topic, f"handover caught in {games} games", halves, whole, games)
    timed = [record if _timed(record) else None for record in handovers]
    yield _alerted(topic, "the same in 10 games, with clocks", halves, timed, 10)


def _false_alerts(
    topic: str,
    halves: SplitHalfThresholds,
    results: Sequence[PlayerResult],
    honest: Sequence[PlayerEvidence],
) -> Iterator[Figure]:
    yield _alerted(topic, "false, all players", halves, honest)
    for group in sorted({result.group for result in results}):
        some = [
            record if s.group == group else None for s, record in zip(results, honest, strict=True)
        ]
        yield _alerted(topic, f"false, {group}", halves, some)
    clocked = [record if s.clocked else None for s, record in zip(results, honest, strict=True)]
    yield _alerted(topic, "false, players with clocks", halves, clocked)


def _timed(record: PlayerEvidence | None) -> bool:
    return any(told[-1].identity and told[-1].identity.clock for told in record or ())


def _alerted(
    topic: str,
    label: str,
    halves: SplitHalfThresholds,
    records: Sequence[PlayerEvidence | None],
    games: int | None = None,
) -> Figure:
    return share(topic, label, halves.alerted(records, games))


def share(topic: str, label: str, hits: Sequence[bool] | Array) -> Figure:
    return Figure(topic, label, len(hits), Estimate.share(int(sum(hits)), len(hits)))


def figure_tables(figures: Iterable[Figure]) -> Iterator[str]:
    """The lines of a table for each topic."""
    for topic, some in groupby(figures, lambda figure: figure.topic):
        rows = [(one.label, str(one.players), one.estimate.span(100, 2)) for one in some]
        yield from (*text_table(rows, (topic, "players", "%"), "<>>"), "")
