"""All that `kibitzd eval --roster` finds, and the same as text."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby

import msgspec
import numpy as np

from kibitzd_models.engine.stockfish import Searcher
from kibitzd_models.game import Game
from kibitzd_models.predictors.bundle import ModelBundle
from kibitzd_models.profiles.builder import build_profile
from kibitzd_models.profiles.piece_tracking import destinations
from kibitzd_models.profiles.store import ProfileStore
from kibitzd_pipelines.evaluation.fair_play import figures
from kibitzd_pipelines.evaluation.fair_play.assistance import evaluate_assistance
from kibitzd_pipelines.evaluation.fair_play.figures import Figure
from kibitzd_pipelines.evaluation.fair_play.fit_thresholds import fit_false_alarm_curve, peaks
from kibitzd_pipelines.evaluation.fair_play.identity import (
    ALL_PLIES,
    SCORED_PLIES,
    VIEWS,
    Gain,
    gain,
)
from kibitzd_pipelines.evaluation.fair_play.roster import PlayerResult, RosterEvaluator
from kibitzd_pipelines.events import EvidenceKind
from kibitzd_pipelines.fair_play.evidence import games_by_player, predict_games
from kibitzd_pipelines.fair_play.thresholds import DEFAULT_RATE, FalseAlarmCurve, Thresholds
from kibitzd_pipelines.progress import in_parallel
from kibitzd_pipelines.text_table import text_table

_SIZES = (30, 100, 300, 1000)
_CURVE_PLAYERS, _CURVE_GAMES = 24, 60


class Bot(msgspec.Struct):
    name: str
    games: int
    strength: float
    alerted_after: int | None  # games


class FairPlayEvaluation(msgspec.Struct):
    figures: list[Figure]
    norms: Thresholds  # fitted on all the players
    bots: list[Bot]


def summarise(
    roster: RosterEvaluator, results: Sequence[PlayerResult], curve: Iterable[Figure]
) -> FairPlayEvaluation:
    ordered = sorted(results, key=lambda result: result.group)
    found: list[Figure] = []
    for group, some in groupby(ordered, lambda result: result.group):
        found += figures.on_profiles(group, list(some))
    found += [*curve, *figures.on_identity(ordered)]
    kinds: dict[EvidenceKind, FalseAlarmCurve] = {
        "identity": fit_false_alarm_curve([s.evidence for s in ordered])
    }
    if screened := [result for result in ordered if result.assistance]:
        # Help was put into every second player's games, and each half needs its share of them.
        screened.sort(key=lambda result: bool(result.assistance and result.assistance.helped))
        found += figures.on_assistance(screened)
        kinds["assistance"] = fit_false_alarm_curve(
            [s.assistance.evidence for s in screened if s.assistance]
        )
    squares = np.sum([destinations(p.move_counts) for p in roster.profile_index.profiles], 0) + 0.01
    shares = np.round(100_000 * squares / squares.sum(1, keepdims=True)).astype(int)
    return FairPlayEvaluation(
        [f for f in found if f.players], Thresholds(kinds=kinds, destinations=shares.tolist()), []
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


def on_bots(
    games: Iterable[Game], curve: FalseAlarmCurve, reference: ModelBundle, searcher: Searcher
) -> list[Bot]:
    """What `assistance` makes of declared bots, if it is not told."""
    bots, disguised = set(), []
    for game in games:
        bots |= {player.key for player in (game.white, game.black) if player.bot}
        white, black = (replace(player, title=None) for player in (game.white, game.black))
        disguised.append(replace(game, white=white, black=black))
    found = []
    for _, player_games in sorted(games_by_player(disguised, bots).items()):
        highest = peaks(
            evaluate_assistance(
                player_games, predict_games(player_games, reference), 0, reference, searcher
            ).evidence
        )
        after = int((highest >= curve.threshold(DEFAULT_RATE)).argmax()) or None
        found.append(
            Bot(player_games[0].player.name, len(player_games), round(float(highest[-1]), 1), after)
        )
    return found


def render(report: FairPlayEvaluation) -> Iterator[str]:
    for topic, some in groupby(report.figures, lambda figure: figure.topic):
        rows = [(f.label, str(f.players), f.estimate.span(100, 2)) for f in some]
        yield from (*text_table(rows, (topic, "players", "%"), "<>>"), "")
    for kind, curve in report.norms.kinds.items():
        threshold, speeds = curve.threshold(DEFAULT_RATE), ", ".join(curve.speeds) or "no"
        yield f"{kind} alerts at a strength of {threshold:.1f}; calibrated for {speeds} games"
    yield from text_table(map(_bot_cells, report.bots), ("bot", "games", "strength", ""), "<>><")


def _bot_cells(bot: Bot) -> list[str]:
    verdict = f"alert after {bot.alerted_after}" if bot.alerted_after else "no alert"
    return [bot.name, str(bot.games), str(bot.strength), verdict]
