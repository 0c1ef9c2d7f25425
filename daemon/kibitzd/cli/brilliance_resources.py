"""Prepares marked moves for the commands that fit and measure the brilliance classifier."""

from contextlib import ExitStack
from pathlib import Path

import torch

from kibitzd.cli.resources import open_searches
from kibitzd.config import Settings
from kibitzd_models.engine.search_cache import SearchCache
from kibitzd_models.engine.stockfish import HOW_TO_INSTALL
from kibitzd_models.errors import InputError
from kibitzd_pipelines.training.brilliance.labels import Label, read_sample


def open_labels(
    path: Path, settings: Settings, stack: ExitStack
) -> tuple[list[Label], SearchCache]:
    labels = read_sample(path)
    if not (searches := open_searches(settings, stack)):
        raise InputError(f"brilliance needs an engine; {HOW_TO_INSTALL}")
    torch.set_num_threads(1)
    return labels, searches
