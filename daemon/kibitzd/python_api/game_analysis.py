"""Runs stored games through the daemon, on a thread of its own and in a temporary folder."""

import asyncio
import os
import threading
from collections.abc import Generator, Iterable, Iterator
from contextlib import ExitStack, closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import chess.pgn
import msgspec

from kibitzd.cli.resources import open_engines
from kibitzd.config import Settings, load_settings
from kibitzd.python_api.model import Model, StrPath, load_model
from kibitzd.service import Service, Source
from kibitzd.sources.ingest import Ingest
from kibitzd.sources.replay import replay
from kibitzd_models.engine.ladder import EffortName
from kibitzd_models.errors import InputError
from kibitzd_models.game import Game
from kibitzd_models.io.game_files import find_files, read_games
from kibitzd_models.io.python_chess import read_game
from kibitzd_models.io.text_files import user_path
from kibitzd_models.predictors.device import cores
from kibitzd_pipelines.storage.journal import Journal, JournalCursor

GameSource = StrPath | chess.pgn.Game


def analyse(
    games: GameSource | Iterable[GameSource],
    /,
    *,
    model: Model | StrPath = "bundled",
    engine: bool | StrPath = True,
    effort: EffortName | int = "normal",
    top_moves: int = 5,
    time_control: str | None = None,
    date_order: str | None = None,
) -> Generator[dict[str, Any], None, None]:
    """Yields the events of `kibitzd replay --speed max`, as they are made, and keeps nothing.

    `games` is a file, a folder or a `chess.pgn.Game`, or an iterable of them. The keywords are
    the flags of the same names. A model that was loaded with a `data_dir` brings that folder's
    profiles. Closing the generator stops the analysis.

    Raises `KibitzError` if there is no game. If a file cannot be read to its end, it does so after
    the events of the games before the fault.
    """
    flags = {"top_moves": top_moves, "time_control": time_control, "date_order": date_order}
    flags["engine"] = engine if isinstance(engine, bool) else os.fspath(engine)
    settings = load_settings(flags | {"effort": effort}, {})
    sources = [games] if isinstance(games, str | os.PathLike | chess.pgn.Game) else games
    return _events(
        (game for source in sources for game in _read(source, settings)),
        model if isinstance(model, Model) else load_model(model),
        settings,
    )


def _read(source: GameSource, settings: Settings) -> Iterable[Game]:
    if isinstance(source, chess.pgn.Game):
        return [read_game(source, settings.conventions)]
    if not isinstance(source, str | os.PathLike):
        raise TypeError(f"expected a path or a chess.pgn.Game, not {type(source).__name__}")
    if isinstance(source, str) and "\n" in source:
        raise InputError(
            "a string is taken as a path; for PGN text, pass chess.pgn.read_game(io.StringIO(text))"
        )
    return read_games(find_files([user_path(os.fspath(source))]), settings.conventions)


def _events(
    games: Iterator[Game], model: Model, settings: Settings
) -> Generator[dict[str, Any], None, None]:
    faults: list[Exception] = []

    def until_a_fault() -> Iterator[Game]:
        try:
            yield from games
        except Exception as error:  # Raised here, it would cancel the games in hand.
            faults.append(error)

    async def source(ingest: Ingest) -> None:
        if not await replay(until_a_fault(), ingest, speed=None, boards=1):
            faults.append(InputError("there is no game to analyse"))

    with ExitStack() as stack:
        folder = stack.enter_context(TemporaryDirectory(prefix="kibitzd-"))
        settings = msgspec.structs.replace(settings, data_dir=folder)
        if own := model._settings:
            _link(settings.profiles, own.profiles)
            _link(settings.heads_folder, own.heads_folder)
        journal = stack.enter_context(closing(Journal(settings.folder)))
        pool = open_engines(settings, stack, cores())
        service = Service(settings, model._bundle, pool, journal, exhaustive=True)
        cursor = stack.enter_context(closing(JournalCursor(settings.folder)))
        daemon = stack.enter_context(closing(_DaemonThread(service, source)))
        while True:
            running = daemon.wait_for_events()
            while bodies := cursor.read():
                yield from map(msgspec.json.decode, bodies)
            if not running:
                break
    if fault := next(iter(daemon.faults + faults), None):
        raise fault


def _link(link: Path, folder: Path) -> None:
    if folder.is_dir():
        link.symlink_to(folder.resolve(), target_is_directory=True)


class _DaemonThread:
    """It has its own event loop, as the caller's thread may be running one, as in Jupyter."""

    def __init__(self, service: Service, source: Source) -> None:
        self.faults: list[Exception] = []
        self._service, self._loop = service, asyncio.new_event_loop()
        self._news, self._finished = threading.Event(), False
        service.listeners.append(self._news.set)
        # As a daemon thread, so that a generator which is never closed cannot hold up the exit.
        self._thread = threading.Thread(target=self._run, args=[source], daemon=True)
        self._thread.start()
        _running.add(self)

    def wait_for_events(self) -> bool:
        """Returns whether more may follow those that are now in the journal."""
        self._news.wait()
        self._news.clear()
        return not self._finished

    def close(self) -> None:
        _running.discard(self)
        if not self._loop.is_closed():
            self._loop.call_soon_threadsafe(self._service.stop)
            self._thread.join()
            self._loop.close()

    def _run(self, source: Source) -> None:
        try:
            self._loop.run_until_complete(self._service.run(source))
        except Exception as error:
            while isinstance(error, ExceptionGroup):
                error = error.exceptions[0]
            self.faults.append(error)
        finally:
            self._finished = True
            self._news.set()
            self._loop.run_until_complete(self._loop.shutdown_default_executor())


def _stop_all() -> None:
    for daemon in list(_running):
        daemon.close()


# A script may end with an analysis unfinished. `atexit` would be too late: by then the thread pools
# that the service needs in order to stop have been shut down, by this same hook.
_running: set[_DaemonThread] = set()
threading._register_atexit(_stop_all)  # type: ignore[attr-defined]
