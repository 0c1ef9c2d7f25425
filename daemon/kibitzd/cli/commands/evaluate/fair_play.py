"""`--roster`: how well profiles and alerts work on those players."""

from argparse import Namespace
from contextlib import ExitStack

import torch

from kibitzd.cli.commands.evaluate.game_sets import GameSets, Results
from kibitzd.cli.resources import open_searches
from kibitzd.config import Settings
from kibitzd_models.errors import InputError
from kibitzd_models.predictors.device import cores
from kibitzd_models.predictors.registry import reference_model
from kibitzd_models.profiles.index import ProfileIndex
from kibitzd_models.profiles.personalizer import load_profile_index
from kibitzd_models.profiles.store import ProfileStore
from kibitzd_pipelines.datasets.splits import HoldOut
from kibitzd_pipelines.evaluation.fair_play import report, roster
from kibitzd_pipelines.fair_play.evidence import games_by_player
from kibitzd_pipelines.fair_play.thresholds import load_thresholds


def measure(arguments: Namespace, settings: Settings, sets: GameSets, stack: ExitStack) -> Results:
    groups, profile_store = roster.read_roster(arguments.roster), ProfileStore(settings.profiles)
    profile_index = ProfileIndex(
        p for p in load_profile_index(profile_store).profiles if p.key in groups
    )
    games = list(HoldOut.load(settings.folder).without(g for _, some in sets for g in some))
    if not (player_games := games_by_player(games, profile_index.places.keys())):
        raise InputError(
            "no player of the roster has both a profile and games here; first run "
            f"`kibitzd enroll --players {arguments.roster}` on earlier games"
        )
    torch.set_num_threads(1)
    searches = open_searches(settings, stack)
    trial = roster.RosterEvaluator(
        groups,
        player_games,
        profile_index,
        reference_model(),
        searches.search if searches else None,
    )
    found = report.summarise(
        trial, trial.evaluate_all(cores()), report.learning_curve(trial, profile_store, cores())
    )
    if searches:
        with_bots = (game for game in games if game.white.bot or game.black.bot)
        curve = found.norms.kinds.get("assistance") or load_thresholds().kinds["assistance"]
        found.bots = report.on_bots(with_bots, curve, reference_model(), searches.search)
    yield found, report.render(found)
