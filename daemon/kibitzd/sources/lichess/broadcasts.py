"""Lichess broadcasts: a round or an event, streamed if there is a slot and polled if not."""

import asyncio
import time
from collections.abc import Callable, Iterable
from contextlib import aclosing
from dataclasses import replace
from functools import partial

import msgspec
import structlog

from kibitzd.sources import health
from kibitzd.sources.backoff import Backoff
from kibitzd.sources.http import Refused, Unavailable
from kibitzd.sources.ingest import Ingest
from kibitzd.sources.lichess.client import (
    PAUSES_WITHOUT_STREAMS,
    TOKEN_HELP,
    LichessClient,
    Throttled,
)
from kibitzd.sources.targets import Target, TargetKind
from kibitzd.tracking.messages import Dropped, Feed, Snapshot
from kibitzd_models.errors import InputError
from kibitzd_models.game import Game
from kibitzd_models.io.pgn_reader import ParsedGame, pairing_id, read_bytes

log = structlog.get_logger()
_PGN_END = b"\n\n\n"
_DISCOVERIES_PER_CHECK = 12  # Anonymous clients may ask after ten rounds a minute.
_POLLS_PER_DOWNLOAD = 5


class RoundJson(msgspec.Struct, rename="camel"):
    id: str = ""
    ongoing: bool = False
    finished: bool = False
    finished_at: int | None = None

    @property
    def over(self) -> bool:
        return self.finished or self.finished_at is not None


class _Overview(msgspec.Struct):
    round: RoundJson | None = None
    rounds: list[RoundJson] = []


def stream_slots(lichess: LichessClient) -> asyncio.Semaphore:
    """Lichess allows two streams, or eight with a token, of which one is kept spare."""
    slots = lichess.settings.broadcast_streams
    return asyncio.Semaphore((7 if lichess.has_token else 2) if slots is None else slots)


def warn_if_no_token(lichess: LichessClient) -> None:
    if not lichess.has_token:
        log.warning(
            "Lichess is withdrawing broadcasts from clients without a token", fix=TOKEN_HELP
        )


class BroadcastSource:
    def __init__(
        self,
        lichess: LichessClient,
        ingest: Ingest,
        slots: asyncio.Semaphore,
        target: Target,
        *,
        wanted: Callable[[Game], bool],
    ) -> None:
        self._lichess, self._ingest, self._slots, self._wanted = lichess, ingest, slots, wanted
        self._id, self._whole_event = target.name, target.kind is TargetKind.EVENT
        self._feed = Feed(target.source, whole=True)
        self._seen: set[str] = set()
        self._admitted: set[str] = set()
        self._last_arrival = time.monotonic()  # of a game not seen before
        self._caught_up = False
        self._polled: set[str] = set()  # the rounds to download while there is no stream
        self._undescribed: Refused | None = None
        self._downloading = asyncio.Lock()  # or an older version of a round could be told last

    async def run(self, *, once: bool) -> None:
        """Returns when Lichess marks it finished or, with `once`, when a round's games are."""
        try:
            await self._follow(once)
        finally:
            for game_id in self._ingest.tracker.fed_by(self._feed.source):
                self._ingest.receive(Dropped(game_id))

    async def _follow(self, once: bool) -> None:
        rounds = await self._rounds()
        if self._whole_event and _finished(rounds):
            # An event's stream leaves out rounds that ended long ago.
            await self._download(played.id for played in rounds)
        elif self._whole_event and (missed := health.missing_since()):
            await self._download(r.id for r in rounds if (r.finished_at or 0) > 1000 * missed)
        health.caught_up()
        while True:
            self._polled = _ongoing(rounds) if self._whole_event else {self._id}
            receiving = asyncio.create_task(self._receive())
            try:
                rounds = await self._supervise(receiving, rounds, once)
            finally:
                receiving.cancel()
                await asyncio.wait([receiving])
            if not rounds:
                return

    async def _supervise(
        self, receiving: asyncio.Task[None], rounds: list[RoundJson], once: bool
    ) -> list[RoundJson]:
        """Returns nothing when all is over, or the rounds if the stream must be opened again."""
        settings, streamed = self._lichess.settings, _ongoing(rounds)
        while True:
            for _ in range(_DISCOVERIES_PER_CHECK):
                await asyncio.wait([receiving], timeout=self._lichess.spaced(settings.discover_s))
                if receiving.done():
                    receiving.result()
                # The games arrive one by one, so the first few to come may all be over.
                if self._caught_up and time.monotonic() - self._last_arrival > settings.poll_s:
                    last_round = not (self._whole_event and rounds)
                    if _finished(rounds) or (once and last_round and not self._unfinished()):
                        return []
            if _finished(rounds) and not self._seen:
                return []
            earlier, rounds = rounds, await self._rounds() or rounds
            if self._whole_event:
                # One last time. In an outage, a whole round may even have come and gone.
                self._polled -= _over(rounds)
                await self._download(_over(rounds) - _over(earlier))
            if self._whole_event and _ongoing(rounds) - streamed:
                return rounds  # An event's stream fixes its rounds on connecting.

    async def _rounds(self) -> list[RoundJson]:
        """Nothing if Lichess will not say, which need not stop the stream."""
        try:
            path = f"/api/broadcast/{'' if self._whole_event else '-/-/'}{self._id}"
            overview = await self._lichess.json(path, _Overview)
        except Refused as refusal:
            self._undescribed = refusal
            return []
        self._undescribed = None
        return [overview.round] if overview.round and not self._whole_event else overview.rounds

    def _unfinished(self) -> list[str]:
        return list(filter(self._ingest.tracker.is_running, self._admitted))

    async def _receive(self) -> None:
        settings, stream_after = self._lichess.settings, 0.0
        while True:
            if self._slots.locked() or time.monotonic() < stream_after:
                if self._whole_event and self._undescribed and not self._polled:
                    raise self._undescribed  # There is no telling which rounds to poll.
                await self._download(sorted(self._polled))
                await asyncio.sleep(_POLLS_PER_DOWNLOAD * self._lichess.spaced(settings.poll_s))
            else:
                async with self._slots:
                    await self._stream()
                stream_after = time.monotonic() + PAUSES_WITHOUT_STREAMS * settings.pause_s

    async def _stream(self) -> None:
        """Returns only if Lichess throttles it."""
        path = f"/api/stream/broadcast/{'tour' if self._whole_event else 'round'}/{self._id}.pgn"
        backoff = Backoff(self._lichess.settings.backoff_s)
        while True:
            try:
                async with aclosing(self._lichess.stream(path, _PGN_END)) as games:
                    async for pgn in games:
                        self._take(self._read(pgn))
                cause: object = "the stream ended"
            except Throttled:
                return
            except Unavailable as fault:
                self._caught_up, cause = False, fault
            await backoff.wait(self._feed.source, cause)

    async def _download(self, rounds: Iterable[str]) -> None:
        """An event goes on without a round that is refused."""
        for round_id in rounds:
            path = f"/api/broadcast/round/{round_id}.pgn"
            fetch = partial(self._lichess.fetch, path, "*/*")
            await self._ingest.wait_for_room()
            try:
                async with self._downloading:
                    pgn = await self._lichess.persist(path, fetch)
                    self._take(await asyncio.to_thread(self._read, pgn))
            except Refused as refusal:
                if not self._whole_event:
                    raise
                self._ingest.warn_once(str(refusal))

    def _read(self, pgn: bytes) -> list[ParsedGame]:
        try:
            return read_bytes(pgn, self._feed.source, self._lichess.settings.conventions)
        except InputError as error:
            return [ParsedGame(None, str(error))]

    def _take(self, readings: list[ParsedGame]) -> None:
        # One that is not complete was cut off with its connection, and will come again.
        for reading in (reading for reading in readings if reading.complete):
            self._ingest.warn_about(reading)
            if (game := reading.game) is None:
                continue
            game = replace(game, id=game.id or pairing_id(game.cut(0)))
            if not self._caught_up or game.id not in self._seen:
                self._caught_up, self._last_arrival = True, time.monotonic()
                self._seen.add(game.id)
            if game.id in self._admitted or self._wanted(game):
                self._admitted.add(game.id)
                self._ingest.receive(Snapshot(self._feed, game))


def _finished(rounds: list[RoundJson]) -> bool:
    return bool(rounds) and all(played.over for played in rounds)


def _over(rounds: list[RoundJson]) -> set[str]:
    return {played.id for played in rounds if played.over}


def _ongoing(rounds: list[RoundJson]) -> set[str]:
    return {played.id for played in rounds if played.ongoing}
