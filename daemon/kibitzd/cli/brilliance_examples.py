"""Prepares marked moves for the commands that fit and measure the brilliance classifier."""

from contextlib import ExitStack
from pathlib import Path

import torch

from kibitzd.cli.resources import open_searches
from kibitzd.config import Settings
from kibitzd_models.engine.search_cache import SearchCache
from kibitzd_models.engine.stockfish import HOW_TO_INSTALL
from kibitzd_models.errors import InputError
from kibitzd_models.predictors.registry import reference_model
from kibitzd_pipelines.training.brilliance.examples import Examples, build_examples
from kibitzd_pipelines.training.brilliance.labels import (
    classics,
    draw_sample,
    read_labels,
    without_games,
)


def load_examples(
    path: Path, settings: Settings, stack: ExitStack, *, trees: bool
) -> tuple[Examples, SearchCache]:
    """The classics are left out, so that they can serve as a test."""
    labels = draw_sample(without_games(read_labels(path), classics()))
    if not labels:
        raise InputError(f"{path} has no `!!` move to learn from")
    if not (searches := open_searches(settings, stack)):
        raise InputError(f"brilliance needs an engine; {HOW_TO_INSTALL}")
    torch.set_num_threads(1)
    return build_examples(labels, reference_model(), searches, trees=trees), searches
