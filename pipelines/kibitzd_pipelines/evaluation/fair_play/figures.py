"""What a roster's trial comes to, as named figures with intervals over players."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from kibitzd_models.arrays import Array
from kibitzd_pipelines.evaluation.confidence_intervals import Estimate, resampled
from kibitzd_pipelines.evaluation.fair_play.assistance import HELP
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
from kibitzd_pipelines.evaluation.fair_play.roster import HELPED_GAMES, PlayerResult
from kibitzd_pipelines.fair_play.explain import ODD_RHYTHM, is_match


class Figure(NamedTuple):
    topic: str
    label: str
    players: int
    estimate: Estimate


def on_profiles(group: str, results: Sequence[PlayerResult]) -> Iterator[Figure]:
    """The subjects are all of one group, and are told apart only from each other."""
    topic = f"identified among {len(results)} {group}"
    for view, games in RANKINGS:
        rankings = [
            result.rankings[view, games]
            for result in results
            # Only the engine can say which moves were blunders.
            if (view, games) in result.rankings and (view != BLUNDERS or result.assistance)
        ]
        yield _share(topic, f"{VIEWS[view]}, {games} games", [one.first for one in rankings])
        if view == ALL_PLIES and games in (10, 30) and len(results) > 1:
            named = [one.first and is_match(one.own, games) for one in rankings]
            yield _share(topic, f"and named, from {games} games", named)
            wrong = [is_match(one.best_other, games) for one in rankings]
            yield _share(topic, f"another named if not enrolled, {games} games", wrong)

    topic, gains = f"top-1 gain, {group}", [result.gain for result in results]
    for view in (ALL_PLIES, SCORED_PLIES):
        yield mean_gain(topic, VIEWS[view], gains, view)
    if controls := [result.control for result in results if result.control]:
        yield mean_gain(topic, "with another player's profile", controls, ALL_PLIES)
    worse = [gain.log_loss[ALL_PLIES] > 0 for gain in gains]
    yield _share(topic, "players whose log loss is worse", worse)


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
        yield _alerted(topic, f"handover caught in {games} games", halves, handovers, games)
    timed = [record if _timed(record) else None for record in handovers]
    yield _alerted(topic, "the same in 10 games, with clocks", halves, timed, 10)


def on_assistance(results: Sequence[PlayerResult]) -> Iterator[Figure]:
    """Each subject has a screening."""
    assistance_results = [result.assistance for result in results if result.assistance]
    honest = [assistance.evidence for assistance in assistance_results]
    halves, topic = SplitHalfThresholds(honest), "assistance alerts"
    yield from _false_alerts(topic, halves, results, honest)
    for kind in HELP:
        helped = [assistance.helped.get(kind) for assistance in assistance_results]
        yield _alerted(topic, f"synthetic, {kind}, in {HELPED_GAMES} games", halves, helped)
    for side, label in enumerate(("real games", "synthetic, 3 to 6 s a move")):
        odd = [
            np.array(s.oddities)[:, side] >= ODD_RHYTHM for s in assistance_results if s.oddities
        ]
        if odd:
            each = np.repeat(np.arange(len(odd)), list(map(len, odd)))
            estimate = Estimate.of(resampled(each, np.concatenate(odd)))
            yield Figure("games with odd think times", label, len(odd), estimate)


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
    return _share(topic, label, halves.alerted(records, games))


def _share(topic: str, label: str, hits: Sequence[bool] | Array) -> Figure:
    return Figure(topic, label, len(hits), Estimate.share(int(sum(hits)), len(hits)))
