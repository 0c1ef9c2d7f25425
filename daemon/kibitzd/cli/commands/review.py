import asyncio
import os
from argparse import Namespace
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from datetime import UTC, datetime
from pathlib import Path

import msgspec
import structlog
import torch

from kibitzd import __version__
from kibitzd.analysis.alert_budget import false_alarm_rate
from kibitzd.cli.assistance_resources import open_examiner
from kibitzd.cli.resources import open_fitted
from kibitzd.config import Settings, read_token
from kibitzd.runtime.logs import printable
from kibitzd.sources.game_filter import GameFilter
from kibitzd.sources.lichess.downloads import download_games
from kibitzd.sources.player_list import chosen_players
from kibitzd.sources.targets import Target, TargetKind, parse_target
from kibitzd_models.errors import InputError
from kibitzd_models.game import Game, Player
from kibitzd_models.io.atomic_write import atomic_text_file
from kibitzd_models.io.game_files import find_files, read_games
from kibitzd_models.io.text_files import user_path
from kibitzd_models.predictors.device import cores
from kibitzd_models.profiles.personalizer import load_profile_index
from kibitzd_models.profiles.store import ProfileStore
from kibitzd_pipelines.fair_play.evidence import PlayerGame, games_by_player
from kibitzd_pipelines.fair_play.monitor import FairPlayMonitor
from kibitzd_pipelines.fair_play.names import merge_spellings, near_names, warn_of_other_spellings
from kibitzd_pipelines.fair_play.player_report import PlayerReport, player_report, ranked
from kibitzd_pipelines.fair_play.ratings import fallback_ratings
from kibitzd_pipelines.fair_play.report import conclusion, render_csv, render_report
from kibitzd_pipelines.fair_play.stored_games import collect_evidence
from kibitzd_pipelines.progress import in_parallel
from kibitzd_pipelines.text_table import text_table

log = structlog.get_logger()
_FROM_AN_ACCOUNT = 100  # games, unless --since or --games says otherwise
_NAMED_EVENTS = 3


def run(arguments: Namespace, settings: Settings) -> int:
    paths, targets = _parse_sources(arguments.sources, settings)
    files, listed = find_files(paths), chosen_players([], settings.players)
    inputs = [*files, user_path(settings.players)] if settings.players else files
    if arguments.csv and arguments.csv.resolve() == arguments.out.resolve():
        raise InputError(f"the report is written to {arguments.out}; give --csv another name")
    with ExitStack() as stack:
        out = stack.enter_context(atomic_text_file(arguments.out, inputs))
        table = arguments.csv and stack.enter_context(atomic_text_file(arguments.csv, inputs))
        fitted = open_fitted(settings)
        profiles = load_profile_index(ProfileStore(settings.profiles), fitted.reference)
        games = _gather(files, targets, arguments, settings)
        games, notes, renamed = merge_spellings(games, listed, profiles.places.keys())
        enrolled = (profile.metadata.name for profile in profiles.profiles)
        everyone = games_by_player(warn_of_other_spellings(games, enrolled))
        listed = list(map(renamed, [*chosen_players(arguments.player, None), *listed]))
        only_accounts = not files and all(target.kind is TargetKind.USER for target in targets)
        accounts = [Player(target.name) for target in targets if only_accounts]
        sides = _chosen(everyone, listed or accounts)
        ratings = fallback_ratings(listed, everyone)
        examiner = open_examiner(settings, fitted, stack, ratings)
        torch.set_num_threads(1)
        # By game, so that the two sides' searches of one position come together.
        jobs = sorted((side for some in sides.values() for side in some), key=lambda s: s.seen)
        found = in_parallel(
            lambda side: list(collect_evidence(side, profiles, fitted.reference, examiner)),
            jobs,
            cores() + 1,
            "reviewing",
            "sides",
        )
        rate = false_alarm_rate(settings, len(sides))
        monitor = FairPlayMonitor({}, {}, fitted.thresholds, rate)
        monitor.load_all(evidence for some in found for evidence in some)
        reports = ranked(
            [player_report(monitor, some[-1].player.name, profiles) for some in sides.values()]
        )
        notes += _gaps(reports)
        title, source = _describe(
            [side.game for side in jobs], [*(p.name for p in paths), *targets]
        )
        out.write(render_report(reports, title, source, __version__, rate, notes))
        if table:
            table.write(render_csv(reports))
    print(*(map(_as_json, reports) if arguments.json else _as_table(reports)), sep="\n")
    for note in notes:
        log.warning(printable(note))
    log.info("written", file=str(arguments.out), conclusion=printable(conclusion(reports)[0]))
    return 0


def _parse_sources(texts: Sequence[str], settings: Settings) -> tuple[list[Path], list[Target]]:
    paths, targets = [], []
    for text in texts:
        remote = text.lower().startswith(
            ("@", "http://", "https://", "lichess.org/", "www.lichess")
        )
        if remote and not Path(text).exists():
            targets.append(parse_target(text, settings.lichess_url, files=False))
        else:
            paths.append(Path(text))
    return paths, targets


def _gather(
    files: list[Path], targets: list[Target], arguments: Namespace, settings: Settings
) -> list[Game]:
    game_filter, since = GameFilter(settings), arguments.since
    games = list(read_games(files, settings.conventions))
    for target in targets:
        from_account = target.kind is TargetKind.USER
        limit = arguments.games or (None if since else _FROM_AN_ACCOUNT)
        games += asyncio.run(
            download_games(
                settings,
                read_token(settings, os.environ),
                target,
                since=datetime.fromisoformat(since).replace(tzinfo=UTC) if since else None,
                limit=limit if from_account else None,
                wanted=game_filter.admits,
            )
        )
    kept = [
        game for game in games if game_filter.admits(game) and (game.date or "") >= (since or "")
    ]
    if len(kept) < len(games):
        log.info("left out by the filters", games=len(games) - len(kept), kept=len(kept))
    if not kept:
        raise InputError(f"there is no game to review{' after the filters' if games else ''}")
    return kept


def _chosen(
    everyone: Mapping[str, list[PlayerGame]], wanted: Sequence[Player]
) -> dict[str, list[PlayerGame]]:
    sides = {player.key: everyone[player.key] for player in wanted if player.key in everyone}
    names = [some[-1].player.name for some in everyone.values()]
    for player in wanted:
        if player.key not in everyone:
            near = "; ".join(near_names(player.name, names))
            log.warning("no games of this player", player=player.name, near_names=near or "none")
    if not (sides := sides if wanted else dict(everyone)):
        whose = "one of those players" if wanted else "a person with a name"
        raise InputError(f"there is no game to review: none has a move by {whose}")
    return sides


def _gaps(reports: Sequence[PlayerReport]) -> Iterable[str]:
    totals = {report.player: report.assistance.totals for report in reports}
    if unrated := [name for name, one in totals.items() if one and one.rating_source == "assumed"]:
        yield (
            f"No rating was given for {'; '.join(unrated)}. One was assumed from the opponents', "
            "so the error rate is unknown. Give an entry list with ratings as --players."
        )
    if failed := sum(report.assistance.games - report.assistance.examined for report in reports):
        yield f"The engine failed on {failed} of the players' games. Run the review again."


def _describe(games: Sequence[Game], sources: Sequence[object]) -> tuple[str, str]:
    """The report's title, and a line on where its games came from."""
    named = ", ".join(map(str, sources))
    events = Counter(game.event for game in games if game.event)
    title = "; ".join(events) if 0 < len(events) <= _NAMED_EVENTS else named
    dates = sorted({game.date for game in games if game.date})
    period = " to ".join(dict.fromkeys(dates[:1] + dates[-1:]))
    count = len({game.id for game in games})
    return title, f"{count} game{'s' * (count != 1)} from {named}{f', {period}' if period else ''}"


def _as_json(report: PlayerReport) -> str:
    findings = {finding.kind: finding for finding in report.findings}
    return msgspec.json.encode({"player": report.player, "rank": report.rank, **findings}).decode()


def _as_table(reports: Sequence[PlayerReport]) -> list[str]:
    def cells(report: PlayerReport) -> list[str]:
        verdicts = [f"{finding.kind}: {finding.verdict}" for finding in report.findings]
        totals = report.assistance.totals
        assumed = " (assumed)" if totals and totals.rating_source == "assumed" else ""
        figures = (
            [f"score {totals.score:+z.1f}", f"rating {totals.rating}{assumed}"] if totals else []
        )
        return [printable(report.player), f"{report.game_count} games", *verdicts, *figures]

    return text_table(map(cells, reports), align="<>")
