"""Follows Lichess games by id: as many streams as Lichess allows, and batched polls."""

import asyncio
import time
from collections.abc import Callable, Container
from contextlib import aclosing, suppress
from dataclasses import dataclass, field
from math import inf

import msgspec
import structlog

from kibitzd.sources.backoff import Backoff
from kibitzd.sources.http import Refused, Unavailable
from kibitzd.sources.ingest import Ingest
from kibitzd.sources.lichess.client import PAUSES_AFTER_THROTTLING, LichessClient, Throttled, decode
from kibitzd.tracking.messages import (
    GAME,
    Dropped,
    Ending,
    Feed,
    NoHistory,
    Pairing,
    PositionUpdate,
    Snapshot,
)
from kibitzd_models.game import ONGOING, Game
from kibitzd_models.io.lichess_json import GameJson

log = structlog.get_logger()
LAG_PLIES = 3
GAME_DETAILS = {"clocks": "true", "opening": "true"}  # what exports leave out unless asked
# Lichess takes 300, but sends 30 a second, and every other request waits meanwhile.
_IDS_PER_POLL = 100
_POLLS_PER_CHECK = 15  # A pushed game is still polled now and then: no stream reports an abort.
_FAILURES = 3
# An answer that was cut off can look whole, so a game once seen is given far longer.
_OMISSIONS_IF_UNSEEN, _OMISSIONS_IF_SEEN = 3, 30


class PositionJson(msgspec.Struct):
    """A line of a game stream or of TV. A header has an `id`."""

    id: str | None = None
    fen: str | None = None
    lm: str | None = None
    wc: float | None = None
    bc: float | None = None

    def position_update(
        self, feed: Feed, game_id: str, *, reconnected: bool = False
    ) -> PositionUpdate:
        return PositionUpdate(feed, game_id, self.fen or "", self.lm, self.wc, self.bc, reconnected)


@dataclass
class _Followed:
    source: str
    admit: Callable[[Game], bool] | None  # None once admitted
    on_tv: set[str] = field(default_factory=set)
    stream: asyncio.Task[None] | None = None
    streaming: bool = False
    streamable: bool = True
    polled_at: float = -inf
    exported: bool = False
    resumed: bool = False  # whether it is followed only because an earlier run left it unfinished
    failures: int = 0  # polls in a row that brought nothing,
    omissions: int = 0  # and those of them that Lichess answered
    # A stream never says that its last moves were taken back, so an export has the last word.
    unconfirmed: bool = False


class GameFollower:
    def __init__(self, lichess: LichessClient, ingest: Ingest) -> None:
        self._lichess, self._ingest, self._tracker = lichess, ingest, ingest.tracker
        self._games: dict[str, _Followed] = {}
        self._wake = asyncio.Event()
        self._closing = False
        self._no_streams_until = -inf
        self.failures: dict[str, str] = {}  # why each game that is a target was given up

    def __len__(self) -> int:
        return len(self._games)

    def follow(
        self,
        game_id: str,
        source: str,
        *,
        admit: Callable[[Game], bool] | None = None,
        resumed: bool = False,
    ) -> None:
        """Follows a game to its end, if `admit` accepts its first export."""
        if followed := self._games.get(game_id):
            followed.source = source if Feed(source).featured else followed.source
            first, followed.resumed = followed.admit, False
            followed.admit = (lambda game: first(game) or admit(game)) if first and admit else None
        elif not self._tracker.is_over(game_id):
            self._games[game_id] = _Followed(source, admit, exported=resumed, resumed=resumed)
            self.failures.pop(game_id, None)
            self._wake.set()

    def followed_for(self, sources: Container[str]) -> list[str]:
        return [game_id for game_id, followed in self._games.items() if followed.source in sources]

    def unfollow(self, game_id: str) -> None:
        """Leaves a game unfinished. It can be followed again."""
        if game_id in self._games:
            self._drop(game_id)

    def set_on_tv(self, game_id: str, channel: str, showing: bool) -> None:
        """While TV pushes a game's moves, it needs neither a stream nor frequent polls."""
        if followed := self._games.get(game_id):
            (followed.on_tv.add if showing else followed.on_tv.discard)(channel)

    def finish(self) -> None:
        """Lets `run` return once the games now followed have ended."""
        self._closing = True
        self._wake.set()

    async def run(self) -> None:
        backoff, poll_s = Backoff(self._lichess.settings.backoff_s), self._lichess.settings.poll_s
        async with asyncio.TaskGroup() as streams:
            while self._games or not self._closing:
                self._wake.clear()
                due = [game_id for game_id in self._games if self._is_due(game_id)]
                due.sort(key=lambda game_id: self._games[game_id].polled_at)
                try:
                    await self._poll(due[:_IDS_PER_POLL])
                except (Unavailable, Refused) as fault:
                    await backoff.wait("game exports", fault)
                self._drop_finished()
                self._assign_streams(streams)
                await asyncio.sleep(self._lichess.spaced(poll_s) / 4)
                if len(due) <= _IDS_PER_POLL:
                    with suppress(TimeoutError):
                        async with asyncio.timeout(poll_s * 3 / 4):
                            await self._wake.wait()

    def _is_due(self, game_id: str) -> bool:
        followed = self._games[game_id]
        if followed.unconfirmed:
            return True
        interval_s = self._lichess.spaced(self._lichess.settings.poll_s)
        if (followed.streaming or followed.on_tv) and not self._tracker.needs_history(game_id):
            interval_s *= _POLLS_PER_CHECK
        return time.monotonic() - followed.polled_at >= interval_s

    async def _poll(self, ids: list[str]) -> None:
        if not ids:
            return
        await self._ingest.wait_for_room()
        missing = set(ids)
        for game_id in missing & self._games.keys():
            self._games[game_id].unconfirmed = False
        lines = self._lichess.export("/api/games/export/_ids", ",".join(ids), params=GAME_DETAILS)
        try:
            async with aclosing(lines):
                async for line in lines:
                    if (export := decode(line, GameJson)) and export.id in missing:
                        missing.remove(export.id)
                        self._take(export)
        except Refused as refusal:
            self._count_misses(missing, refusal)
            raise
        except Unavailable:
            self._count_misses(missing, None)
            raise
        self._count_misses(missing, "Lichess has no such game; check its id")

    def _take(self, export: GameJson) -> None:
        if (followed := self._games.get(export.id)) is None:
            return  # It was unfollowed during the request.
        followed.polled_at, followed.exported = time.monotonic(), True
        followed.failures = followed.omissions = 0
        game, problem, *_ = export.read()
        self._ingest.warn_once(problem)
        if game is None or (followed.admit and not followed.admit(game)):
            self._drop(export.id)
            return
        followed.admit = None
        self._ingest.receive(Snapshot(Feed(followed.source, LAG_PLIES), game))
        if game.over and not self._tracker.is_over(game.id):
            self._drop(game.id)

    def _count_misses(self, ids: set[str], final: object) -> None:
        """`final` says why a game will never come; it is None if the fault may pass."""
        for game_id in ids & self._games.keys():
            followed = self._games[game_id]
            followed.polled_at = time.monotonic()
            followed.failures += 1
            followed.omissions += final is not None
            if followed.failures >= _FAILURES and self._tracker.needs_history(game_id):
                self._ingest.receive(NoHistory(game_id))
            patience = _OMISSIONS_IF_SEEN if followed.exported else _OMISSIONS_IF_UNSEEN
            heard = followed.stream or followed.on_tv or self._tracker.is_over(game_id)
            if followed.omissions >= patience and not heard:
                if followed.resumed and not isinstance(final, Refused):
                    log.info("ending a game that Lichess no longer has", game=game_id)
                    self._ingest.receive(Ending(game_id, ONGOING, "unknownFinish"))
                elif followed.source == GAME:
                    self._ingest.fail(game_id, final)
                    self.failures[game_id] = str(final)
                else:
                    log.warning("giving up on a game", game=game_id, cause=str(final))
                self._drop(game_id)

    def _drop(self, game_id: str) -> None:
        if stream := self._games.pop(game_id).stream:
            stream.cancel()
        if not self._tracker.is_over(game_id):
            self._ingest.receive(Dropped(game_id))

    def _drop_finished(self) -> None:
        for game_id, followed in list(self._games.items()):
            if self._tracker.is_over(game_id) and not followed.unconfirmed:
                self._drop(game_id)

    def _assign_streams(self, streams: asyncio.TaskGroup) -> None:
        if time.monotonic() < self._no_streams_until:
            return
        streamed = sum(bool(followed.stream) for followed in self._games.values())
        free = self._lichess.settings.game_streams - streamed
        waiting = [
            (game_id, f)
            for game_id, f in self._games.items()
            if f.streamable and not (f.stream or f.on_tv or f.admit or f.polled_at == -inf)
        ]
        waiting.sort(key=lambda entry: not Feed(entry[1].source).featured)
        for game_id, followed in waiting[: max(0, free)]:
            followed.stream = streams.create_task(self._stream(game_id, followed))

    async def _stream(self, game_id: str, followed: _Followed) -> None:
        backoff = Backoff(self._lichess.settings.backoff_s)
        try:
            while True:
                try:
                    await self._read_stream(game_id, followed)
                    followed.streamable, followed.unconfirmed = False, True
                    return
                except Throttled:
                    rest_s = PAUSES_AFTER_THROTTLING * self._lichess.settings.pause_s
                    self._no_streams_until = time.monotonic() + rest_s
                    return
                except Unavailable as fault:
                    followed.streaming = False
                    await backoff.wait(f"game {game_id}", fault)
        except Refused as refusal:
            log.info("no stream; polling instead", game=game_id, cause=str(refusal))
            followed.streamable = False
        finally:
            followed.stream, followed.streaming = None, False
            self._wake.set()

    async def _read_stream(self, game_id: str, followed: _Followed) -> None:
        """Returns at the closing header, and raises if the stream stops before it."""
        feed, fresh = Feed(followed.source, LAG_PLIES, pushed=True), True
        async with aclosing(self._lichess.stream(f"/api/stream/game/{game_id}")) as lines:
            async for line in lines:
                followed.streaming = True
                if not (position := decode(line, PositionJson)):
                    continue
                if position.id is None and position.fen:
                    self._ingest.receive(position.position_update(feed, game_id, reconnected=fresh))
                    fresh = False
                elif (
                    position.id
                    and (header := decode(line, GameJson))
                    and (game := header.read().game)
                ):
                    # Older servers put a finished game's status in the first header too.
                    if game.over and not fresh:
                        self._ingest.receive(Ending(game_id, game.result, game.reason))
                        return
                    self._ingest.receive(Pairing(feed, game.cut(0)))
        raise Unavailable("the stream ended before the game did")
