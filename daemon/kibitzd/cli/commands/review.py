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
from kibitzd_models.io.atomic_write import replacing
from kibitzd_models.io.game_files import find_files, read_games
from kibitzd_models.predictors.device import cores
from kibitzd_models.predictors.registry import reference_model
from kibitzd_models.profiles.personalizer import current_lineup
from kibitzd_models.profiles.piece_tracking import move_counts
from kibitzd_models.profiles.store import Shelf
from kibitzd_pipelines.fair_play.evidence import seats_by_player
from kibitzd_pipelines.fair_play.monitor import FairPlay
from kibitzd_pipelines.fair_play.report import CaseFile, case_file, render_report
from kibitzd_pipelines.fair_play.stored_games import inspect
from kibitzd_pipelines.fair_play.thresholds import load_norms
from kibitzd_pipelines.progress import in_parallel

log = structlog.get_logger()


def run(arguments: Namespace, settings: Settings) -> int:
    files = find_files(arguments.files)
    names = chosen_names(arguments.player, settings.players, required=False)
    seats = seats_by_player(read_games(files, settings.conventions), names.keys() or None)
    for key in names.keys() - seats.keys():
        log.warning("no games of this player", player=names[key])
    if not seats:
        raise InputError("there is no game to review: none has a move by a person with a name")
    rate = false_alarm_rate(settings, len(seats))
    fair_play = FairPlay({}, {}, load_norms(settings.fittings), rate)
    with ExitStack() as stack:
        out = stack.enter_context(replacing(arguments.out, sources=files))
        searches = open_searches(settings, stack)
        lineup, reference = current_lineup(Shelf(settings.profiles)), reference_model()
        torch.set_num_threads(1)
        told = in_parallel(
            lambda seat: list(
                inspect(seat, lineup, reference, searches.search if searches else None)
            ),
            [seat for some in seats.values() for seat in some],
            cores() + 1,
            "reviewing",
            "sides",
        )
        fair_play.take_whole(evidence for some in told for evidence in some)
        cases = [
            case_file(fair_play, some[-1].player.name, lineup, move_counts(s[:2] for s in some))
            for some in seats.values()
        ]
        out.write(render_report(cases, ", ".join(path.name for path in arguments.files), rate))
    for case in sorted(cases, key=lambda case: case.urgency, reverse=True):
        print(_as_json(case) if arguments.json else printable(_as_text(case)))
    log.info("written", file=str(arguments.out))
    return 0


def _as_json(case: CaseFile) -> str:
    findings = {finding.kind: finding for finding in case.findings}
    return msgspec.json.encode({"player": case.player, **findings}).decode()


def _as_text(case: CaseFile) -> str:
    games = max(finding.games for finding in case.findings)
    verdicts = "".join(f"{f'{one.kind}: {one.verdict}':36}" for one in case.findings)
    return f"{case.player:28}{games:4} games   {verdicts}".rstrip()
