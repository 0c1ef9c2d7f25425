from argparse import Namespace
from contextlib import ExitStack

import msgspec
import structlog
import torch

from kibitzd.analysis.alert_budget import false_alarm_rate
from kibitzd.cli.resources import open_searches
from kibitzd.config import Settings
from kibitzd.runtime.logs import printable
from kibitzd.sources.player_list import chosen_names
from kibitzd_models.errors import InputError
from kibitzd_models.io.atomic_write import atomic_text_file
from kibitzd_models.io.game_files import find_files, read_games
from kibitzd_models.predictors.device import cores
from kibitzd_models.predictors.registry import reference_model
from kibitzd_models.profiles.personalizer import load_profile_index
from kibitzd_models.profiles.piece_tracking import move_counts
from kibitzd_models.profiles.store import ProfileStore
from kibitzd_pipelines.fair_play.evidence import games_by_player
from kibitzd_pipelines.fair_play.monitor import FairPlayMonitor
from kibitzd_pipelines.fair_play.report import PlayerReport, player_report, render_report
from kibitzd_pipelines.fair_play.stored_games import collect_evidence
from kibitzd_pipelines.fair_play.thresholds import load_thresholds
from kibitzd_pipelines.progress import in_parallel
from kibitzd_pipelines.text_table import text_table

log = structlog.get_logger()


def run(arguments: Namespace, settings: Settings) -> int:
    files = find_files(arguments.files)
    names = chosen_names(arguments.player, settings.players, required=False)
    player_games = games_by_player(read_games(files, settings.conventions), names.keys() or None)
    for key in names.keys() - player_games.keys():
        log.warning("no games of this player", player=names[key])
    if not player_games:
        raise InputError("there is no game to review: none has a move by a person with a name")
    rate = false_alarm_rate(settings, len(player_games))
    fair_play = FairPlayMonitor({}, {}, load_thresholds(settings.heads_folder), rate)
    with ExitStack() as stack:
        out = stack.enter_context(atomic_text_file(arguments.out, sources=files))
        searches = open_searches(settings, stack)
        profile_index, reference = (
            load_profile_index(ProfileStore(settings.profiles)),
            reference_model(),
        )
        torch.set_num_threads(1)
        told = in_parallel(
            lambda player_game: list(
                collect_evidence(
                    player_game, profile_index, reference, searches.search if searches else None
                )
            ),
            [player_game for some in player_games.values() for player_game in some],
            cores() + 1,
            "reviewing",
            "sides",
        )
        fair_play.load_all(evidence for some in told for evidence in some)
        cases = [
            player_report(
                fair_play, some[-1].player.name, profile_index, move_counts(s[:2] for s in some)
            )
            for some in player_games.values()
        ]
        out.write(render_report(cases, ", ".join(path.name for path in arguments.files), rate))
    cases.sort(key=lambda case: case.urgency, reverse=True)
    lines = map(_as_json, cases) if arguments.json else text_table(map(_cells, cases), align="<>")
    print(*lines, sep="\n")
    log.info("written", file=str(arguments.out))
    return 0


def _as_json(case: PlayerReport) -> str:
    findings = {finding.kind: finding for finding in case.findings}
    return msgspec.json.encode({"player": case.player, **findings}).decode()


def _cells(case: PlayerReport) -> list[str]:
    games = max(finding.games for finding in case.findings)
    verdicts = (f"{finding.kind}: {finding.verdict}" for finding in case.findings)
    return [printable(case.player), f"{games} games", *verdicts]
