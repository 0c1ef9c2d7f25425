"""Opens what several commands need, as the settings say."""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, closing, nullcontext, redirect_stdout
from pathlib import Path

import structlog
import torch

from kibitzd.config import Settings
from kibitzd_models.engine.pool import EnginePool
from kibitzd_models.engine.search_cache import SearchCache
from kibitzd_models.engine.stockfish import HOW_TO_INSTALL, MEASURED_ENGINES, find_stockfish
from kibitzd_models.errors import InputError
from kibitzd_models.game import Game
from kibitzd_models.io.game_files import find_files, read_games
from kibitzd_models.predictors.bundle import ModelBundle
from kibitzd_models.predictors.device import cores
from kibitzd_models.predictors.registry import heads_path, load_model
from kibitzd_pipelines.fitted_set import FittedSet
from kibitzd_pipelines.storage.archive import Archive
from kibitzd_pipelines.training.promotion import resolve_auto

log = structlog.get_logger()


def model_spec(settings: Settings) -> str:
    return resolve_auto(settings.model, settings.folder)


def games_from(paths: list[Path], settings: Settings) -> Iterator[Game]:
    """Those in the files, or with none, the archive's."""
    if paths:
        return read_games(find_files(paths), settings.conventions)
    with closing(Archive(settings.folder)) as archive:
        if not len(archive):
            raise InputError(f"give files of games; the archive in {settings.folder} is empty")
    return _archived(settings)


def _archived(settings: Settings) -> Iterator[Game]:
    with closing(Archive(settings.folder)) as archive:
        yield from archive.games()


def open_model(settings: Settings) -> ModelBundle:
    bundle = load_model(model_spec(settings), settings.device, settings.heads_folder)
    if bundle.kind == "scorer" and "OMP_NUM_THREADS" not in os.environ:
        torch.set_num_threads(1)  # Its matrices are too small to share; the cores go to Stockfish.
    bundle.warm_up()
    return bundle


def stray_prints_to_stderr() -> AbstractContextManager[object]:
    """So that what a plug-in prints cannot corrupt a command's JSON."""
    if threading.current_thread() is not threading.main_thread():
        return nullcontext()  # `sys.stdout` then belongs to whatever program runs this one.
    return redirect_stdout(sys.stderr)


def refiners_file(settings: Settings, bundle: ModelBundle) -> Path:
    """Where `--model` will find refiners that are fitted to it: its own file, if it has one."""
    own = Path(model_spec(settings))
    return own if own.is_file() else heads_path(settings.heads_folder, bundle)


def open_fitted(settings: Settings) -> FittedSet:
    (fitted := FittedSet.load(settings.heads_folder)).warn_of_mismatches(None, None)
    return fitted


def open_engines(settings: Settings, stack: ExitStack, default_size: int) -> EnginePool | None:
    if settings.engine is False:
        return None
    path = find_stockfish(None if settings.engine is True else settings.engine)
    if path is None:
        log.warning(
            "no Stockfish, so no refined predictions, judgements or brilliance", fix=HOW_TO_INSTALL
        )
        return None
    pool = stack.enter_context(closing(EnginePool(path, settings.engines or default_size)))
    if pool.engine_name not in MEASURED_ENGINES:
        log.warning(
            "kibitzd has not been measured with this engine, so its odds, marks and flags may be "
            "less accurate than stated",
            engine=pool.engine_name,
            measured=" and ".join(MEASURED_ENGINES),
        )
    return pool


def open_searches(settings: Settings, stack: ExitStack) -> SearchCache | None:
    pool = open_engines(settings, stack, cores())
    return stack.enter_context(closing(SearchCache(settings.cache, pool))) if pool else None
