import asyncio
import tempfile
from argparse import Namespace
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from datetime import date, timedelta
from itertools import islice
from pathlib import Path

import msgspec
import numpy as np
import structlog

from kibitzd.cli.resources import open_engines
from kibitzd.cli.run_daemon import run_daemon
from kibitzd.config import Settings
from kibitzd.sources.ingest import Ingest
from kibitzd.sources.replay import replay
from kibitzd_models.engine.stockfish import find_stockfish
from kibitzd_models.game import Game, Turn
from kibitzd_models.game.time_control import TimeControl
from kibitzd_models.io.game_files import read_games
from kibitzd_models.predictors.registry import reference_model
from kibitzd_models.predictors.self_play import SyntheticPlayer, play_itself
from kibitzd_models.profiles.builder import build_profile
from kibitzd_models.profiles.store import ProfileStore

log = structlog.get_logger()
FAMOUS_GAMES = Path(__file__).parent / "famous_games.pgn"
_BLITZ, _SHOWCASE_CONTROL = TimeControl.of(180, 2), TimeControl.of(300, 3)
_THINK_SPREAD, _MAX_THINK_SHARE = 0.6, 0.15
_OWNER = SyntheticPlayer("Synthetic Owner", 1900, "d2d4 c2c4 b1c3 c7c5 g7g6 f8g7")
_IMPOSTOR = SyntheticPlayer("Synthetic Stand-in", 1900, "e2e4 f1c4 d2d3 e7e5 d7d5 b8c6")
_PAUSE_S, _RECAP_S = 8, 20


def run(arguments: Namespace, settings: Settings) -> int:
    speed: float | None = arguments.speed
    endless = bool(speed and settings.web and not arguments.once)

    async def source(ingest: Ingest) -> None:
        log.info("playing famous games with synthetic clocks, and synthetic games for the review")
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(_play_showcase(ingest, speed, arguments.boards, endless))
            if settings.fair_play:
                tasks.create_task(_play_fair_play_cases(ingest, settings, speed))

    with tempfile.TemporaryDirectory(prefix="kibitzd-demo-") as folder:
        settings = msgspec.structs.replace(settings, data_dir=folder, poll_s=0.2)
        return run_daemon(settings, source, exhaustive=speed is None, exhibition=True)


async def _play_showcase(ingest: Ingest, speed: float | None, boards: int, endless: bool) -> None:
    """Each game has a board of its own, on which it starts again soon after it ends."""

    async def play(game: Game) -> None:
        await replay(iter([game]), ingest, speed, 1)
        while endless:
            await asyncio.sleep(_RECAP_S)
            await replay(iter([game]), ingest, speed, 1)

    await asyncio.gather(*map(play, await asyncio.to_thread(famous_games, boards)))


def famous_games(count: int) -> list[Game]:
    """Their moves are real. Their clocks are not known, so the model makes up think times."""
    real = list(islice(read_games([FAMOUS_GAMES]), count))
    games = [
        replace(
            game,
            id=f"famous{board}",
            event="Famous games (synthetic clocks)",
            round=f"1.{board}",
            board_label=str(board),
            time_control=_SHOWCASE_CONTROL,
            moves=(),
            left_s=(),
        )
        for board, game in enumerate(real, 1)
    ]
    rng = np.random.default_rng(0)
    for ply in range(max(len(game.moves) for game in real)):
        playing = [index for index, game in enumerate(real) if ply < len(game.moves)]
        forecasts = reference_model().predict([Turn(games[index], ply) for index in playing])
        for index, forecast in zip(playing, forecasts, strict=True):
            clock = games[index].clocks[ply]
            think_s = (forecast.think_s or 1) * rng.lognormal(0, _THINK_SPREAD)
            think_s = max(1, min(think_s, _MAX_THINK_SHARE * clock.left_s))
            left_s = round(clock.left_s - think_s + clock.increment_s, 1)
            games[index] = games[index].with_move(real[index].moves[ply], left_s)
    return [replace(game, result=one.result) for game, one in zip(games, real, strict=True)]


async def _play_fair_play_cases(ingest: Ingest, settings: Settings, speed: float | None) -> None:
    """One player who has an engine's help, and one whose account someone else takes over."""
    await asyncio.to_thread(_enrol, ProfileStore(settings.profiles))
    await replay(iter(await asyncio.to_thread(_helped, settings)), ingest, None, 1)
    taken_over = await asyncio.to_thread(_series, _IMPOSTOR._replace(name=_OWNER.name), 16, 3)
    # The engine goes first, and the daemon picks up the profiles.
    await asyncio.sleep(_PAUSE_S if speed else 3 * settings.poll_s)
    await replay(iter(taken_over), ingest, None, 1)


def _enrol(profile_store: ProfileStore) -> None:
    for persona in (_OWNER, _IMPOSTOR):
        games = _series(persona, 50, 100)
        profile_store.put(build_profile(persona.name, games, reference_model()), games)


def _helped(settings: Settings) -> Sequence[Game]:
    with ExitStack() as stack:
        installed = settings.engine is not True or find_stockfish()
        pool = installed and open_engines(msgspec.structs.replace(settings, engines=1), stack, 1)
        return (
            _series(SyntheticPlayer("Synthetic Helped", 1700, adviser=pool.search), 8, 2)
            if pool
            else []
        )


def _series(persona: SyntheticPlayer, games: int, days_ago: int) -> list[Game]:
    other = SyntheticPlayer("Anonymous", 2100)
    pairings = [(other, persona) if number % 2 else (persona, other) for number in range(games)]
    played = play_itself(reference_model(), pairings, _BLITZ, days_ago, most_plies=46)
    day = str(date.today() - timedelta(days_ago))
    return [
        replace(game, date=day, time=f"10:{minute:02}:00") for minute, game in enumerate(played)
    ]
