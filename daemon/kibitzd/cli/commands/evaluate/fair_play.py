"""`--roster`: how well profiles and alerts work on those players."""

from argparse import Namespace
from contextlib import ExitStack

import torch

from kibitzd.cli.commands.evaluate.game_sets import Findings, Sets
from kibitzd.cli.resources import open_searches
from kibitzd.config import Settings
from kibitzd_models.errors import InputError
from kibitzd_models.predictors.device import cores
from kibitzd_models.predictors.registry import reference_model
from kibitzd_models.profiles.index import Lineup
from kibitzd_models.profiles.personalizer import current_lineup
from kibitzd_models.profiles.store import Shelf
from kibitzd_pipelines.datasets.splits import HoldOut
from kibitzd_pipelines.evaluation.fair_play import report, roster
from kibitzd_pipelines.fair_play.evidence import seats_by_player
from kibitzd_pipelines.fair_play.thresholds import load_norms


def measure(arguments: Namespace, settings: Settings, sets: Sets, stack: ExitStack) -> Findings:
    groups, shelf = roster.read_roster(arguments.roster), Shelf(settings.profiles)
    lineup = Lineup(p for p in current_lineup(shelf).profiles if p.key in groups)
    games = list(HoldOut.load(settings.folder).without(g for _, some in sets for g in some))
    if not (seats := seats_by_player(games, lineup.places.keys())):
        raise InputError(
            "no player of the roster has both a profile and games here; first run "
            f"`kibitzd enroll --players {arguments.roster}` on earlier games"
        )
    torch.set_num_threads(1)
    searches = open_searches(settings, stack)
    trial = roster.Roster(
        groups, seats, lineup, reference_model(), searches.search if searches else None
    )
    found = report.sum_up(
        trial, trial.try_all(cores()), report.learning_curve(trial, shelf, cores())
    )
    if searches:
        with_bots = (game for game in games if game.white.bot or game.black.bot)
        norm = found.norms.kinds.get("assistance") or load_norms().kinds["assistance"]
        found.bots = report.on_bots(with_bots, norm, reference_model(), searches.search)
    yield found, report.render(found)
