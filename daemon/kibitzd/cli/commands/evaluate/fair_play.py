"""`--roster`: how well profiles and alerts work on those players."""

from argparse import Namespace
from contextlib import ExitStack

import torch

from kibitzd.cli.assistance_resources import open_examiner
from kibitzd.cli.commands.evaluate.game_sets import GameSets, Results
from kibitzd.cli.resources import open_fitted
from kibitzd.config import Settings
from kibitzd.sources.player_list import read_roster
from kibitzd_models.errors import InputError
from kibitzd_models.predictors.device import cores
from kibitzd_models.profiles.index import ProfileIndex
from kibitzd_models.profiles.personalizer import load_profile_index
from kibitzd_models.profiles.store import ProfileStore
from kibitzd_pipelines.datasets.splits import HoldOut
from kibitzd_pipelines.evaluation.fair_play import report, roster
from kibitzd_pipelines.evaluation.fair_play.assistance import on_bots
from kibitzd_pipelines.fair_play.evidence import games_by_player


def measure(arguments: Namespace, settings: Settings, sets: GameSets, stack: ExitStack) -> Results:
    groups, profile_store = read_roster(arguments.roster), ProfileStore(settings.profiles)
    fitted = open_fitted(settings)
    profile_index = ProfileIndex(
        p for p in load_profile_index(profile_store, fitted.reference).profiles if p.key in groups
    )
    games = list(HoldOut.load(settings.folder).without(g for _, some in sets for g in some))
    if not (player_games := games_by_player(games, profile_index.places.keys())):
        raise InputError(
            "no player of the roster has both a profile and games here; first run "
            f"`kibitzd enroll --players {arguments.roster}` on earlier games"
        )
    torch.set_num_threads(1)
    examiner = open_examiner(settings, fitted, stack)
    evaluator = roster.RosterEvaluator(
        groups, player_games, profile_index, fitted.reference, examiner
    )
    found = report.summarise(
        evaluator.evaluate_all(cores()),
        report.learning_curve(evaluator, profile_store, cores()),
        fitted.reference.network_version,
    )
    if examiner:
        found.bots = on_bots(games, examiner, cores() + 1)
    yield found, report.render(found)
