import asyncio
import tempfile
from argparse import Namespace
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from datetime import date, timedelta
from itertools import count
from pathlib import Path

import msgspec
import structlog

from kibitzd.cli.resources import open_engines
from kibitzd.cli.run_daemon import run_daemon
from kibitzd.config import Settings
from kibitzd.sources.ingest import Ingest
from kibitzd.sources.replay import replay
from kibitzd_models.engine.stockfish import find_stockfish
from kibitzd_models.game import Game
from kibitzd_models.game.time_control import TimeControl
from kibitzd_models.io.game_files import read_games
from kibitzd_models.predictors.registry import reference_model
from kibitzd_models.predictors.self_play import SyntheticPlayer, play_itself
from kibitzd_models.profiles.builder import build_profile
from kibitzd_models.profiles.store import ProfileStore

log = structlog.get_logger()
FAMOUS_GAMES = Path(__file__).parent / "famous_games.pgn"
_BLITZ = TimeControl.of(180, 2)
_OWNER = SyntheticPlayer("Synthetic Owner", 1900, "d2d4 c2c4 b1c3 c7c5 g7g6 f8g7")
_IMPOSTOR = SyntheticPlayer("Synthetic Stand-in", 1900, "e2e4 f1c4 d2d3 e7e5 d7d5 b8c6")
_PAUSE_S = 8


def run(arguments: Namespace, settings: Settings) -> int:
    speed: float | None = arguments.speed
    endless = bool(speed and settings.web and not arguments.once)

    async def source(ingest: Ingest) -> None:
        log.info("playing famous games, and synthetic ones in which the model plays itself")
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(_play_showcase(ingest, speed, arguments.boards, endless))
            if settings.fair_play:
                tasks.create_task(_play_fair_play_cases(ingest, settings, speed))

    with tempfile.TemporaryDirectory(prefix="kibitzd-demo-") as folder:
        settings = msgspec.structs.replace(settings, data_dir=folder, poll_s=0.2)
        return run_daemon(settings, source, exhaustive=speed is None, exhibition=True)


async def _play_showcase(ingest: Ingest, speed: float | None, boards: int, endless: bool) -> None:
    famous = list(read_games([FAMOUS_GAMES]))
    pairings = [
        (_OWNER, _IMPOSTOR),
        (SyntheticPlayer("Synthetic A", 1400), SyntheticPlayer("Synthetic B", 1450)),
    ]
    for seed in count(1) if endless else [1]:
        synthetic = await asyncio.to_thread(
            play_itself, reference_model(), pairings, _BLITZ, seed, 90
        )
        # Ids that stay the same, so that each showing takes the last one's place.
        synthetic = [replace(game, id=f"synthetic{board}") for board, game in enumerate(synthetic)]
        await replay(iter([*famous, *synthetic]), ingest, speed, boards)
        await asyncio.sleep(_PAUSE_S if endless else 0)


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
