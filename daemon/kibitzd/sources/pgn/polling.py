"""A PGN file or address that is rewritten as play goes on."""

import asyncio
from collections.abc import Awaitable, Callable
from pathlib import Path

import aiohttp
import structlog

from kibitzd.config import Settings
from kibitzd.sources import health
from kibitzd.sources.backoff import Backoff
from kibitzd.sources.http import Refused, Unavailable, read_body, transient_errors
from kibitzd.sources.ingest import Ingest
from kibitzd.sources.pgn.game_index import PgnGameIndex
from kibitzd.sources.pgn.incremental_reader import IncrementalPgnReader
from kibitzd.sources.pgn.source_names import NamedPgn
from kibitzd.tracking.messages import Feed, Snapshot
from kibitzd_models.errors import InputError
from kibitzd_models.game import Game
from kibitzd_models.io.limits import MAX_FEED_BYTES
from kibitzd_models.io.pgn_reader import ParsedGame

log = structlog.get_logger()
_FILE_POLLS_PER_POLL = 8
_STILL_POLLS = 2  # Text with no result at its end is believed once it has stood this long.


async def follow_file(pgn: NamedPgn, ingest: Ingest, settings: Settings, *, once: bool) -> None:
    path, stamp, content = Path(pgn.target.name), None, b""

    def read() -> bytes:
        nonlocal stamp, content
        try:
            status = path.stat()
            if status.st_size > MAX_FEED_BYTES:
                raise Refused(
                    f"{pgn.name} is larger than {MAX_FEED_BYTES / 1e6:.0f} MB, too large to watch; "
                    "move its finished games to another file, or read it once with `kibitzd replay`"
                )
            if (now := (status.st_mtime_ns, status.st_size, status.st_ino)) != stamp:
                content, stamp = path.read_bytes(), now
        except OSError as error:  # Some programs delete the file before they write it again.
            raise Unavailable(error.strerror) from error
        return content

    interval_s = settings.poll_s / _FILE_POLLS_PER_POLL
    await _follow(lambda: asyncio.to_thread(read), pgn, interval_s, ingest, settings, once)


async def follow_url(
    pgn: NamedPgn, session: aiohttp.ClientSession, ingest: Ingest, settings: Settings, *, once: bool
) -> None:
    conditions: dict[str, str] = {}
    content: bytes | None = None

    async def download() -> bytes:
        nonlocal content
        with transient_errors():
            async with session.get(pgn.target.name, headers=conditions) as response:
                if response.status == 429:
                    await asyncio.sleep(settings.pause_s)
                elif content is None and 400 <= response.status < 500:
                    raise Refused(f"{pgn.name} answers HTTP {response.status}; check the address")
                if response.status == 200:
                    content = await read_body(response)
                    conditions.clear()
                    if tag := response.headers.get("ETag"):
                        conditions["If-None-Match"] = tag
                elif response.status != 304:
                    raise Unavailable(f"HTTP {response.status}")
        return content or b""

    await _follow(download, pgn, settings.poll_s, ingest, settings, once)


async def _follow(
    fetch: Callable[[], Awaitable[bytes]],
    pgn: NamedPgn,
    interval_s: float,
    ingest: Ingest,
    settings: Settings,
    once: bool,
) -> None:
    feed, name = Feed(pgn.source, whole=True), pgn.name
    recovery = ingest.recovery
    index = (
        PgnGameIndex(recovery.games_from(feed.source), recovery.archived_from_files)
        if recovery
        else PgnGameIndex()
    )
    backoff = Backoff(settings.backoff_s)
    still_after = round(_STILL_POLLS * settings.poll_s / interval_s)
    reader, last, polls_unchanged = IncrementalPgnReader(name, settings.conventions), None, 0
    readings: list[ParsedGame] = []
    while True:
        try:
            content = await fetch()
            health.record_contact()
            polls_unchanged = polls_unchanged + 1 if content == last else 0
            if content != last:
                readings, last = await asyncio.to_thread(reader.read, content), content
        except (Unavailable, InputError) as fault:
            await backoff.wait(name, fault)
            continue
        if polls_unchanged in (0, still_after):
            settled = polls_unchanged > 0
            believed, growing = _complete_readings(readings, content, settled=settled)
            for reading in believed:
                ingest.warn_about(reading)
            games = [reading.game for reading in believed if reading.game]
            for game in await asyncio.to_thread(index.update, games, growing, settled=settled):
                await ingest.wait_for_room()
                ingest.receive(Snapshot(feed, game))
        if polls_unchanged == still_after and not readings:
            log.warning("no games here yet; waiting", source=name)
        may_end = once and index.games and polls_unchanged >= still_after
        if may_end and not any(map(ingest.tracker.is_running, index.games)):
            return
        await asyncio.sleep(interval_s)


def _complete_readings(
    readings: list[ParsedGame], content: bytes, *, settled: bool
) -> tuple[list[ParsedGame], Game | None]:
    """Until a file has `settled` it may be half-written, so a game that breaks off is set apart."""
    if settled or not readings or readings[-1].complete:
        return readings, None
    last, mid_move = readings[-1].game, not content.endswith((b" ", b"\n", b"}"))
    return readings[:-1], last.cut(len(last.moves) - mid_move) if last and last.moves else None
