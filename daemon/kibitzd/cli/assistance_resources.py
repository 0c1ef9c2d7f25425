"""Opens what the commands need to examine games for assistance, or to fit its detector."""

from argparse import Namespace
from collections.abc import Iterable, Mapping
from contextlib import ExitStack

import torch
from msgspec.structs import replace

from kibitzd.analysis.assistance_worker import create_examiner
from kibitzd.cli.resources import open_searches
from kibitzd.config import Settings
from kibitzd.sources.player_list import chosen_names
from kibitzd_models.engine.stockfish import HOW_TO_INSTALL
from kibitzd_models.errors import InputError
from kibitzd_models.game import Game
from kibitzd_models.predictors.device import cores
from kibitzd_models.predictors.registry import reference_model
from kibitzd_pipelines.datasets.splits import HoldOut
from kibitzd_pipelines.fair_play.examiner import Examiner
from kibitzd_pipelines.fair_play.ratings import Rating
from kibitzd_pipelines.fitted_set import FittedSet
from kibitzd_pipelines.training.assistance.samples import Samples
from kibitzd_pipelines.training.assistance.synthetic_help import NamedEngine, SampleExaminer


def open_examiner(
    settings: Settings,
    fitted: FittedSet,
    stack: ExitStack,
    ratings: Mapping[str, Rating] | None = None,
) -> Examiner | None:
    if searches := open_searches(settings, stack):
        return create_examiner(settings, fitted, searches.search, searches.engine_name, ratings)
    return None


def open_samples(
    arguments: Namespace, settings: Settings, games: Iterable[Game], stack: ExitStack
) -> tuple[Samples, SampleExaminer]:
    engines = []
    for path in (settings.engine, *filter(None, [arguments.other_engine])):
        if not (searches := open_searches(replace(settings, engine=path), stack)):
            raise InputError(f"the detector of assistance needs Stockfish; {HOW_TO_INSTALL}")
        engines.append(NamedEngine(searches.engine_name, searches.search))
    if len({engine.name for engine in engines}) < len(engines):
        raise InputError(f"both engines are {engines[0].name}; leave out --other-engine")
    torch.set_num_threads(1)
    leave_out = chosen_names([], arguments.leave_out, required=False)
    samples = Samples(HoldOut.load(settings.folder).without(games), leave_out.keys())
    return samples, SampleExaminer(reference_model(), engines, cores() + 1)
