"""All that `kibitzd eval --roster` finds, and the same as text."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

import msgspec

from kibitzd_models.profiles.builder import build_profile
from kibitzd_models.profiles.store import ProfileStore
from kibitzd_pipelines.evaluation.fair_play import figures
from kibitzd_pipelines.evaluation.fair_play.assistance import Bot, bot_table
from kibitzd_pipelines.evaluation.fair_play.figures import Figure
from kibitzd_pipelines.evaluation.fair_play.fit_thresholds import fit_false_alarm_curve
from kibitzd_pipelines.evaluation.fair_play.identity import (
    ALL_PLIES,
    SCORED_PLIES,
    VIEWS,
    Gain,
    gain,
)
from kibitzd_pipelines.evaluation.fair_play.roster import PlayerResult, RosterEvaluator
from kibitzd_pipelines.fair_play.evidence import predict_games
from kibitzd_pipelines.fair_play.thresholds import DEFAULT_RATE, Thresholds
from kibitzd_pipelines.progress import in_parallel

_SIZES = (30, 100, 300, 1000)
_CURVE_PLAYERS, _CURVE_GAMES = 24, 60


class FairPlayEvaluation(msgspec.Struct):
    figures: list[Figure]
    norms: Thresholds  # fitted on all the players
    bots: list[Bot]


def summarise(
    results: Sequence[PlayerResult], curve: Iterable[Figure], network: str
) -> FairPlayEvaluation:
    ordered = sorted(results, key=lambda result: result.group)
    found: list[Figure] = []
    for group, some in groupby(ordered, lambda result: result.group):
        found += figures.on_profiles(group, list(some))
    found += [*curve, *figures.on_identity(ordered)]
    identity = fit_false_alarm_curve([result.evidence for result in ordered])
    return FairPlayEvaluation(
        [figure for figure in found if figure.players],
        Thresholds(kinds={"identity": identity}, network=network),
        [],
    )


def learning_curve(
    roster: RosterEvaluator, profile_store: ProfileStore, threads: int
) -> Iterator[Figure]:
    """The gain from a profile of a player's last few games, for players who have many."""

    def gains(key: str) -> list[Gain]:
        games, player_games = profile_store.games(key), roster.player_games[key][:_CURVE_GAMES]
        expectations = predict_games(player_games, roster.reference)
        profiles = (build_profile(key, games[-size:], roster.reference) for size in _SIZES)
        return [gain(profile, player_games, expectations) for profile in profiles]

    prolific = [
        p
        for p in roster.profile_index.profiles
        if p.key in roster.player_games and p.metadata.games >= _SIZES[-1]
    ]
    keys = [profile.key for profile in prolific[:_CURVE_PLAYERS]]
    by_size = zip(
        *in_parallel(gains, keys, threads, "enrolling on fewer games", "players"), strict=True
    )
    for size, some in zip(_SIZES, by_size, strict=False):
        for view in (ALL_PLIES, SCORED_PLIES):
            yield figures.mean_gain(
                "top-1 gain by games enrolled", f"{size}, {VIEWS[view]}", some, view
            )


def render(report: FairPlayEvaluation) -> Iterator[str]:
    yield from figures.figure_tables(report.figures)
    for kind, curve in report.norms.kinds.items():
        threshold, speeds = curve.threshold(DEFAULT_RATE), ", ".join(curve.speeds) or "no"
        yield f"{kind} alerts at a strength of {threshold:.1f}; calibrated for {speeds} games"
    yield from bot_table(report.bots)
