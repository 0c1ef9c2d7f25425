"""A PGN file or address that is rewritten as play goes on."""

import asyncio
from collections import OrderedDict
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path

import aiohttp
import structlog

from kibitzd.config import Settings
from kibitzd.sources import health
from kibitzd.sources.backoff import Backoff
from kibitzd.sources.http import Refused, Unavailable, read_body, transient_errors
from kibitzd.sources.ingest import Ingest
from kibitzd.sources.pgn.feed import PgnFeed
from kibitzd.sources.pgn.source_names import NamedPgn
from kibitzd.tracking.messages import Feed, Snapshot
from kibitzd_models.errors import InputError
from kibitzd_models.game import Game
from kibitzd_models.io.limits import MAX_FEED_BYTES

log = structlog.get_logger()
_FILE_POLLS_PER_POLL = 8
_PREVIEW_BYTES = 500_000  # A smaller file is parsed in a moment.
_WAIT_POLLS = 2  # Text that may be half-written is believed after this long.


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
        with transient_errors(reached_before=content is not None):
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
    wait_s, clock = _WAIT_POLLS * settings.poll_s, asyncio.get_running_loop().time
    feed = PgnFeed(pgn.source, wait_s, settings.conventions, ingest.recovery)
    sender, backoff = _Sender(ingest, Feed(pgn.source, whole=True)), Backoff(settings.backoff_s)
    while True:
        was_settled = feed.settled
        try:
            content = await fetch()
            health.record_contact()
            if not feed.parsed and len(content) > _PREVIEW_BYTES:
                live, unfinished = await asyncio.to_thread(feed.preview, content)
                await sender.send(live)
                if unfinished:
                    await asyncio.sleep(interval_s)
                    continue
            changed = await asyncio.to_thread(feed.update, content, clock())
        except (Unavailable, InputError) as fault:
            # Finished games that were read earlier need not wait for the file to come back.
            await asyncio.gather(backoff.wait(pgn.name, fault), sender.send_backlog(interval_s))
            continue
        for parsed in feed.warnings:
            ingest.warn_about(parsed)
        await sender.send(changed)
        if feed.settled and not (was_settled or feed.parsed):
            log.warning("no games here yet; waiting", source=pgn.name)
        may_end = once and feed.settled and feed.index.games and not sender.backlog
        if may_end and not any(map(sender.is_running, feed.index.games)):
            return
        await asyncio.gather(asyncio.sleep(interval_s), sender.send_backlog(interval_s))


class _Sender:
    """Sends live games at once. Those that were over when first seen go between polls."""

    def __init__(self, ingest: Ingest, feed: Feed) -> None:
        self._ingest, self._feed = ingest, feed
        self.backlog: OrderedDict[str, Game] = OrderedDict()

    def is_running(self, game_id: str) -> bool:
        recovery = self._ingest.recovery
        resumable = recovery is not None and game_id in recovery.running
        return resumable or self._ingest.tracker.is_running(game_id)

    async def send(self, games: list[Game]) -> None:
        for game in games:
            if game.over and not self.is_running(game.id):
                self.backlog[game.id] = game
            else:
                self.backlog.pop(game.id, None)
                await self._ingest.wait_for_room()
                self._ingest.receive(Snapshot(self._feed, game))

    async def send_backlog(self, for_s: float) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(for_s):
                while self.backlog:
                    await self._ingest.wait_for_room()
                    self._ingest.receive(Snapshot(self._feed, self.backlog.popitem(last=False)[1]))
                    await asyncio.sleep(0)  # Games that are archived already never fill the queue.
