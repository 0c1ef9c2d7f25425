"""Several models, or files of predictions, on the same positions of each set."""

from argparse import Namespace
from contextlib import ExitStack
from math import nan

import structlog
from msgspec.structs import replace

from kibitzd.cli.commands.evaluate.game_sets import GameSets, Results
from kibitzd.cli.resources import open_model, open_searches
from kibitzd.config import Settings
from kibitzd_models.arrays import Array
from kibitzd_models.engine.ladder import SearchLimit
from kibitzd_models.errors import InputError
from kibitzd_models.game import Game
from kibitzd_models.predictors.bundle import ModelBundle
from kibitzd_models.predictors.heads import Heads
from kibitzd_pipelines.evaluation.comparison import ModelComparison, compare, render
from kibitzd_pipelines.evaluation.prediction_files import StoredPredictions, read_predictions
from kibitzd_pipelines.evaluation.scoring import score_games

log = structlog.get_logger()


def measure(arguments: Namespace, settings: Settings, sets: GameSets, stack: ExitStack) -> Results:
    if arguments.plots:
        arguments.plots.mkdir(parents=True, exist_ok=True)
    files = [stored for path in arguments.predictions for stored in read_predictions(path)]
    bundles = [open_model(replace(settings, model=spec)) for spec in arguments.models]
    searches = open_searches(settings, stack) if any(b.heads.refiner for b in bundles) else None
    # No mark is compared, so none needs confirming.
    limit = SearchLimit.of(settings.effort or "normal")._replace(confirms=False)
    for name, found in sets:
        games = list(found)
        # The files go first, so that a fault in one is reported before the long part.
        from_files = [(stored.name, _score_file(stored, name, games)) for stored in files]
        from_models = [
            (
                bundle.name,
                score_games(bundle, games, searches if bundle.heads.refiner else None, limit=limit),
            )
            for bundle in bundles
        ]
        comparison = compare(name, from_models + from_files)
        _warn_of_old_games(comparison)
        yield comparison, render(comparison)
        if arguments.plots:
            from kibitzd_pipelines.evaluation.plots import draw  # matplotlib is slow to import

            for number, summary in enumerate(comparison.summaries, 1):
                draw(summary, arguments.plots / f"{name}-{number}.png")
    for stored in files:
        if unused := stored.unused:
            log.warning("some predictions match no position", count=len(unused), such_as=unused[0])


def _score_file(stored: StoredPredictions, name: str, games: list[Game]) -> Array:
    if not (predicted := stored.match(games)).any():
        raise InputError(
            f"no prediction of {stored.name} is for a game of {name}. `game` is a game's id as "
            "in events and exports, or its place in the set as a number from 1"
        )
    table = score_games(ModelBundle("file", "", stored, Heads(), False, 1024), games, None)
    table["intuition"][~predicted] = nan
    if stored.unlisted:
        log.warning(
            "some moves that were played are not listed; each counts as a miss, and gets an equal "
            "share of the probability that is left",
            model=stored.name,
            moves=stored.unlisted,
        )
    return table


def _warn_of_old_games(comparison: ModelComparison) -> None:
    for summary in comparison.summaries:
        if summary.games_before_cut_off:
            log.warning(
                "some games predate the model's cut-off, so it may have been trained on them",
                set=summary.name,
                model=summary.model,
                games=summary.games_before_cut_off,
            )
