"""How well a model predicts each set's moves."""

from argparse import Namespace
from contextlib import ExitStack
from itertools import islice
from pathlib import Path

import structlog

from kibitzd.cli.commands.evaluate.game_sets import GameSets, Results
from kibitzd.cli.resources import games_from, open_model, open_searches
from kibitzd.config import Settings
from kibitzd_models.engine.ladder import SearchLimit
from kibitzd_models.errors import InputError
from kibitzd_models.io.game_files import find_files
from kibitzd_models.predictors.bundle import ModelBundle
from kibitzd_models.predictors.heads import Heads
from kibitzd_pipelines.evaluation import text_report
from kibitzd_pipelines.evaluation.reference_evals import read_evals
from kibitzd_pipelines.evaluation.scoring import FIRST_SCORED_PLY, MIN_CLOCK_S, score_games
from kibitzd_pipelines.evaluation.search_summary import summarise_searches
from kibitzd_pipelines.evaluation.summary import summarise

log = structlog.get_logger()
_CHESS2VEC_GAMES, _CHESS2VEC_BUCKETS = 6000, 256


def measure(arguments: Namespace, settings: Settings, sets: GameSets, stack: ExitStack) -> Results:
    if arguments.plots:
        arguments.plots.mkdir(parents=True, exist_ok=True)
    bundle, searches = open_model(settings), open_searches(settings, stack)
    baselines = _chess2vec(find_files(arguments.chess2vec), settings) if arguments.chess2vec else {}
    effort = settings.effort or "normal"
    for index, (name, games) in enumerate(sets):
        files = find_files(arguments.files[index : index + 1]) if searches else []
        evals = read_evals(files, settings.conventions, arguments.games)
        games = list(games) if baselines else games
        turns = score_games(
            bundle,
            games,
            searches,
            ablation=arguments.ablation,
            limit=SearchLimit.of(effort),
            evals=evals,
        )
        if not turns["scored"].any():
            raise InputError(
                f"{name} has no move to score: none from ply {FIRST_SCORED_PLY} on "
                f"with {MIN_CLOCK_S} s or more on the clock"
            )
        summary = summarise(name, bundle.name, turns)
        if searches:
            summary.search = summarise_searches(turns, searches.engine_name, str(effort))
        if summary.games_before_cut_off:
            log.warning(
                "some games predate the model's cut-off, so it may have been trained on them",
                set=name,
                games=summary.games_before_cut_off,
                cut_off=bundle.cut_off,
            )
        for label, baseline in baselines.items():
            scored = score_games(baseline, games, None)
            summary.baselines[label] = summarise(name, label, scored).stages["intuition"].scored
        yield summary, text_report.render(summary)
        if arguments.plots:
            from kibitzd_pipelines.evaluation.plots import draw  # matplotlib is slow to import

            draw(summary, arguments.plots / f"{name}.png")


def _chess2vec(files: list[Path], settings: Settings) -> dict[str, ModelBundle]:
    from kibitzd_pipelines.evaluation.chess2vec_baseline import PieceVectors  # So is scikit-learn.

    each = -(-_CHESS2VEC_GAMES // len(files))
    games = [game for file in files for game in islice(games_from([file], settings), each)]
    return {
        f"Chess2vec {method.upper()}, {buckets} x 16": ModelBundle(
            "chess2vec", "", PieceVectors(games, method, buckets), Heads(), False, 128
        )
        for method in ("pca", "nmf")
        for buckets in (1, _CHESS2VEC_BUCKETS)
    }
