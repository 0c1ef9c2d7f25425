"""Checks this machine before going on air."""

import asyncio
import os
import shutil
import tempfile
import time
from argparse import Namespace
from collections.abc import Callable
from contextlib import ExitStack, aclosing, suppress
from pathlib import Path

import msgspec

from kibitzd.analysis.batcher import Batcher
from kibitzd.cli.resources import open_engines, open_model
from kibitzd.config import Settings, read_token
from kibitzd.output.kafka_connection import open_cluster
from kibitzd.runtime.logs import printable
from kibitzd.sources.http import Unavailable, open_session
from kibitzd.sources.ingest import Ingest
from kibitzd.sources.lichess.client import TOKEN_HELP, LichessClient
from kibitzd.sources.lichess.rate_limiter import RateLimiter
from kibitzd.sources.manager import SourceManager
from kibitzd.tracking.messages import Change, HeadersChanged
from kibitzd_models.engine.stockfish import HOW_TO_INSTALL, MEASURED_ENGINES, Query
from kibitzd_models.errors import InputError, KibitzError
from kibitzd_models.game import Game, Turn
from kibitzd_models.predictors.device import choose_device, cores
from kibitzd_pipelines.kafka.cluster import FAULTS
from kibitzd_pipelines.storage.checkpoints import Checkpoints

_MIN_FREE_MB = 200
_TIMEOUT_S = 20


class _Advice(Exception):
    """It will run, but without something."""


class _TokenInfo(msgspec.Struct, rename="camel"):
    user_id: str = "?"
    scopes: str = ""


def run(_arguments: Namespace, settings: Settings) -> int:
    checks: list[Callable[[Settings], str]] = [_device, _model, _engine, _disk, _token]
    if settings.kafka:
        checks.append(_kafka)
    if settings.targets or settings.players:
        checks.append(_games)
    failed = False
    for check in checks:
        try:
            verdict, finding = "ok", check(settings)
        except _Advice as advice:
            verdict, finding = "note", str(advice)
        except (KibitzError, OSError, Unavailable) as error:
            verdict, finding, failed = "FAIL", str(error) or "no answer in time", True
        lines = f"\n{'':14}".join(map(printable, finding.split("\n")))
        print(f"{verdict:6}{check.__name__[1:]:8}{lines}", flush=True)
    return int(failed)


def _device(settings: Settings) -> str:
    return f"{choose_device(settings.device)}, {cores()} cores"


def _model(settings: Settings) -> str:
    bundle, started = open_model(settings), time.perf_counter()
    bundle.predict([Turn(Game(), 0)])
    return f"{bundle.name}, {1000 * (time.perf_counter() - started):.0f} ms for one position"


def _engine(settings: Settings) -> str:
    with ExitStack() as stack:
        if not (pool := open_engines(msgspec.structs.replace(settings, engines=1), stack, 1)):
            raise _Advice(f"none, so no judgements, brilliance or assistance; {HOW_TO_INSTALL}")
        started = time.perf_counter()
        pool.search(Query.of(Turn(Game(), 0)))
        finding = f"{pool.engine_name}, {1000 * (time.perf_counter() - started):.0f} ms a search"
    if pool.engine_name not in MEASURED_ENGINES:
        raise _Advice(
            f"{finding}; kibitzd was measured with {' and '.join(MEASURED_ENGINES)}, and others "
            "may score on another scale, so the stated error rates may not hold; choose one of "
            "those with --engine"
        )
    return finding


def _disk(settings: Settings) -> str:
    try:
        settings.folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=settings.folder).close()
    except OSError as error:
        raise InputError(
            f"cannot write in {settings.folder}: {error.strerror}; check --data-dir"
        ) from error
    free_mb = shutil.disk_usage(settings.folder).free // 1_000_000
    finding = f"{free_mb:,} MB free for {settings.folder}"
    if free_mb < _MIN_FREE_MB:
        raise InputError(f"only {finding}; free some space")
    if free_mb < settings.journal_mb:
        raise _Advice(
            f"{finding}, but the journal may grow to {settings.journal_mb:,}; lower journal_mb"
        )
    return finding


def _token(settings: Settings) -> str:
    if not (token := read_token(settings, os.environ)):
        raise _Advice(f"none, which only broadcasts need; {TOKEN_HELP}")

    async def ask() -> _TokenInfo | None:
        async with open_session(settings) as session, asyncio.timeout(_TIMEOUT_S):
            lines = LichessClient(session, settings, None).export("/api/token/test", token)
            async with aclosing(lines):
                answer = b"".join([line async for line in lines])
        with suppress(msgspec.DecodeError):
            return msgspec.json.decode(answer, type=dict[str, _TokenInfo | None]).get(token)
        raise Unavailable("Lichess's answer could not be read")

    if (grant := asyncio.run(ask())) is None:
        raise InputError(f"Lichess does not know it, or it has expired; {TOKEN_HELP}")
    if "study:read" not in grant.scopes.split(","):
        raise InputError(f"it lacks the scope study:read, which broadcasts need; {TOKEN_HELP}")
    return f"of {grant.user_id}, with {grant.scopes}"


def _kafka(settings: Settings) -> str:
    cluster = open_cluster(settings)
    try:
        return "has " + ", ".join(
            sorted(asyncio.run(asyncio.wait_for(cluster.prepare(), _TIMEOUT_S)))
        )
    except FAULTS as error:
        raise cluster.fault(error) from error


def _games(settings: Settings) -> str:
    """A running daemon shares its turns at Lichess, but not its streams or its checkpoints."""
    polling = msgspec.structs.replace(settings, game_streams=0, broadcast_streams=0)
    token = read_token(settings, os.environ)
    with tempfile.TemporaryDirectory() as folder:
        source_manager = SourceManager(
            polling, token, once=True, checkpoints=Checkpoints(Path(folder))
        )
        games = asyncio.run(_find_games(source_manager, settings))
    if not games and (pause_s := RateLimiter(settings.folder).pause_left_s) > 0:
        raise _Advice(f"Lichess has asked for a pause; try again in {pause_s:.0f} seconds")
    if not games:
        raise _Advice("none is being played just now")
    return "\n".join(
        f"{game.white.name} - {game.black.name}, {len(game.moves)} plies, {game.result}"
        for game in games
    )


async def _find_games(source_manager: SourceManager, settings: Settings) -> list[Game]:
    changes = Batcher[Change](1 << 20, 0)
    ingest = Ingest(changes)
    with suppress(TimeoutError):
        await asyncio.wait_for(source_manager(ingest), 2 * settings.discover_s + settings.poll_s)
    troubles = [
        source_health.trouble
        for source_health in ingest.source_healths.values()
        if source_health.trouble
    ]
    if troubles or ingest.failed:
        raise InputError(next(iter(troubles), "a game cannot be followed; see the log above"))
    changes.close()
    return [
        c.game
        async for batch in changes
        for c in batch
        if isinstance(c, HeadersChanged) and not c.was
    ]
