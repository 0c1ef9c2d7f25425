"""All that `kibitzd eval --roster` finds, and the same as text."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby

import msgspec
import numpy as np

from kibitzd_models.engine.stockfish import Searcher
from kibitzd_models.game import Game
from kibitzd_models.predictors.bundle import Bundle
from kibitzd_models.profiles.builder import build_profile
from kibitzd_models.profiles.piece_tracking import destinations
from kibitzd_models.profiles.store import Shelf
from kibitzd_pipelines.evaluation.fair_play import figures as findings
from kibitzd_pipelines.evaluation.fair_play.assistance import screen
from kibitzd_pipelines.evaluation.fair_play.figures import Figure
from kibitzd_pipelines.evaluation.fair_play.fit_thresholds import fit_norm, peaks
from kibitzd_pipelines.evaluation.fair_play.identity import (
    ALL_PLIES,
    SCORED_PLIES,
    VIEWS,
    Gain,
    gain,
)
from kibitzd_pipelines.evaluation.fair_play.roster import Roster, Subject
from kibitzd_pipelines.events import Kind
from kibitzd_pipelines.fair_play.evidence import foresee, seats_by_player
from kibitzd_pipelines.fair_play.thresholds import DEFAULT_RATE, Norm, Norms
from kibitzd_pipelines.progress import in_parallel

_SIZES = (30, 100, 300, 1000)
_CURVE_PLAYERS, _CURVE_GAMES = 24, 60


class Bot(msgspec.Struct):
    name: str
    games: int
    strength: float
    alerted_after: int | None  # games


class Report(msgspec.Struct):
    figures: list[Figure]
    norms: Norms  # fitted on all the players
    bots: list[Bot]


def sum_up(roster: Roster, subjects: Sequence[Subject], curve: Iterable[Figure]) -> Report:
    ordered = sorted(subjects, key=lambda subject: subject.group)
    figures: list[Figure] = []
    for group, some in groupby(ordered, lambda subject: subject.group):
        figures += findings.on_profiles(group, list(some))
    figures += [*curve, *findings.on_identity(ordered)]
    kinds: dict[Kind, Norm] = {"identity": fit_norm([s.evidence for s in ordered])}
    if screened := [subject for subject in ordered if subject.screening]:
        # Help was put into every second player's games, and each half needs its share of them.
        screened.sort(key=lambda subject: bool(subject.screening and subject.screening.helped))
        figures += findings.on_assistance(screened)
        kinds["assistance"] = fit_norm([s.screening.evidence for s in screened if s.screening])
    squares = np.sum([destinations(p.move_counts) for p in roster.lineup.profiles], 0) + 0.01
    shares = np.round(100_000 * squares / squares.sum(1, keepdims=True)).astype(int)
    return Report(
        [f for f in figures if f.players], Norms(kinds=kinds, destinations=shares.tolist()), []
    )


def learning_curve(roster: Roster, shelf: Shelf, threads: int) -> Iterator[Figure]:
    """The gain from a profile of a player's last few games, for players who have many."""

    def gains(key: str) -> list[Gain]:
        games, seats = shelf.games(key), roster.seats[key][:_CURVE_GAMES]
        foreseen = foresee(seats, roster.reference)
        profiles = (build_profile(key, games[-size:], roster.reference) for size in _SIZES)
        return [gain(profile, seats, foreseen) for profile in profiles]

    prolific = [
        p for p in roster.lineup.profiles if p.key in roster.seats and p.facts.games >= _SIZES[-1]
    ]
    keys = [profile.key for profile in prolific[:_CURVE_PLAYERS]]
    by_size = zip(
        *in_parallel(gains, keys, threads, "enrolling on fewer games", "players"), strict=True
    )
    for size, some in zip(_SIZES, by_size, strict=False):
        for view in (ALL_PLIES, SCORED_PLIES):
            yield findings.mean_gain(
                "top-1 gain by games enrolled", f"{size}, {VIEWS[view]}", some, view
            )


def on_bots(games: Iterable[Game], norm: Norm, reference: Bundle, searcher: Searcher) -> list[Bot]:
    """What `assistance` makes of declared bots, if it is not told."""
    bots, disguised = set(), []
    for game in games:
        bots |= {player.key for player in (game.white, game.black) if player.bot}
        white, black = (replace(player, title=None) for player in (game.white, game.black))
        disguised.append(replace(game, white=white, black=black))
    found = []
    for _, seats in sorted(seats_by_player(disguised, bots).items()):
        highest = peaks(screen(seats, foresee(seats, reference), 0, reference, searcher).evidence)
        after = int((highest >= norm.threshold(DEFAULT_RATE)).argmax()) or None
        found.append(Bot(seats[0].player.name, len(seats), round(float(highest[-1]), 1), after))
    return found


def render(report: Report) -> Iterator[str]:
    for topic, figures in groupby(report.figures, lambda figure: figure.topic):
        yield f"{topic:48}{'players':>8}{'%':>24}"
        yield from (f"  {f.label:46}{f.players:8}{f.estimate.span(100, 2):>24}" for f in figures)
    for kind, norm in report.norms.kinds.items():
        threshold, speeds = norm.threshold(DEFAULT_RATE), ", ".join(norm.speeds) or "no"
        yield f"{kind} alerts at a strength of {threshold:.1f}; calibrated for {speeds} games"
    for bot in report.bots:
        verdict = f"alert after {bot.alerted_after}" if bot.alerted_after else "no alert"
        yield f"  {bot.name:28}{bot.games:4} games, strength {bot.strength:5}, {verdict}"
