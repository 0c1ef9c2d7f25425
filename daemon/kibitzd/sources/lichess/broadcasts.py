"""Lichess broadcasts: a round, tournament or group, streamed if there is a slot, or else polled."""

import asyncio
import time
from collections.abc import Callable
from contextlib import aclosing, suppress
from functools import partial
from math import inf

import structlog

from kibitzd.sources import health
from kibitzd.sources.backoff import Backoff
from kibitzd.sources.http import Refused, Unavailable
from kibitzd.sources.ingest import Ingest
from kibitzd.sources.lichess.broadcast_directory import (
    BroadcastDirectory,
    BroadcastRound,
    event_is_over,
)
from kibitzd.sources.lichess.broadcast_games import (
    PGN_END,
    BroadcastGames,
    download_pgn,
    parse_games,
)
from kibitzd.sources.lichess.client import (
    PAUSES_AFTER_THROTTLING,
    TOKEN_HELP,
    LichessClient,
    NotFound,
    Throttled,
)
from kibitzd.sources.targets import Target, TargetKind
from kibitzd_models.game import Game

log = structlog.get_logger()
_TICKS_PER_CHECK = 12  # A tick is `discover_s`, so by default a check is made every minute.
_POLLS_PER_DOWNLOAD = 5
_MAX_CHECKS_PER_DOWNLOAD = 5
# With no description, a round is over, and an event may have new rounds, after so many idle checks.
_IDLE_CHECKS = 3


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
    """With `current_only`, an event is left as soon as none of its rounds is running."""

    def __init__(
        self,
        lichess: LichessClient,
        directory: BroadcastDirectory,
        ingest: Ingest,
        slots: asyncio.Semaphore,
        target: Target,
        *,
        wanted: Callable[[Game], bool],
        current_only: bool = False,
    ) -> None:
        self._lichess, self._directory, self._ingest = lichess, directory, ingest
        self._settings, self._slots, self._current_only = lichess.settings, slots, current_only
        self._id, self._source = target.name, target.source
        self._is_event = target.kind is TargetKind.EVENT
        self._games = BroadcastGames(
            ingest, target.source, wanted, None if self._is_event else self._id
        )
        self._rounds: list[BroadcastRound] | None = None  # as last described in full
        self._described = False  # whether the last attempt at that succeeded
        self._refusal: Refused | None = None  # of that attempt
        self._is_group = self._asked_about_group = directory.is_group(self._id)
        self._streaming = False
        self._downloading = asyncio.Lock()  # or an older version of a round could be taken last

    async def run(self, *, once: bool) -> None:
        """Returns when it is over or, with `once`, as soon as the last round's games are."""
        try:
            while await self._follow_connection(once):  # noqa: ASYNC110
                await asyncio.sleep(self._settings.poll_s)  # for Lichess to see its slot free
            # Once more, for results that were typed in and for a round that never came whole.
            unsure = [id_ for id_, seen in self._games.rounds.items() if seen.games]
            await self._download(unsure if self._is_event or self._games.in_sync else [self._id])
        finally:
            self._games.drop_running()

    async def _follow_connection(self, once: bool) -> bool:
        """Whether to connect again: an event's stream has only the rounds that it began with."""
        receiving, connected_at = asyncio.create_task(self._receive()), time.monotonic()
        try:
            await self._refresh()
            covered = _ongoing(self._known_rounds)
            while True:
                for _ in range(_TICKS_PER_CHECK):
                    await asyncio.wait([receiving], timeout=self._check_s / _TICKS_PER_CHECK)
                    if receiving.done():
                        receiving.result()
                    if self._is_group and self._games.rounds and not self._asked_about_group:
                        await self._refresh()
                    if self._is_over(once):
                        return False
                if self._rounds_are_over():
                    return False
                await self._refresh()
                if self._is_event and not (self._described or self._games.rounds):
                    self._explain_silence()
                await self._download_results()
                if self._is_event and self._streaming:
                    uncovered = _ongoing(self._known_rounds) - covered - self._games.rounds.keys()
                    if uncovered or (not self._described and self._is_idle(connected_at)):
                        return True
        finally:
            receiving.cancel()
            await asyncio.wait([receiving])

    # When to leave.

    @property
    def _check_s(self) -> float:
        return _TICKS_PER_CHECK * self._lichess.spaced(self._settings.discover_s)

    def _is_over(self, once: bool) -> bool:
        # The games arrive one by one, so the first few to come may all be over.
        arriving = time.monotonic() - self._games.arrived_at <= self._settings.poll_s
        if arriving or self._downloading.locked() or not self._games.in_sync:
            return False
        if self._rounds_are_over():
            return True
        awaits_rounds = self._is_event and not self._current_only
        if once and not (awaits_rounds and self._known_rounds):
            return not self._games.any_running()
        return not (self._described or awaits_rounds) and self._is_idle()

    def _rounds_are_over(self) -> bool:
        if self._rounds and self._current_only and self._is_event:
            return not (_ongoing(self._rounds) or self._games.any_running())
        return event_is_over(self._rounds or [])

    def _is_idle(self, since: float = 0) -> bool:
        idle_s = time.monotonic() - max(since, self._games.changed_at, self._games.arrived_at)
        return idle_s > _IDLE_CHECKS * self._check_s and not self._games.any_running()

    # The rounds' description, which the games never wait for.

    @property
    def _known_rounds(self) -> list[BroadcastRound]:
        return self._directory.known_rounds(self._id) if self._is_event else []

    async def _refresh(self) -> None:
        try:
            rounds, self._refusal = await self._describe(), None
        except Refused as refusal:
            rounds, self._refusal = None, refusal
        self._described = rounds is not None
        if rounds is not None:
            if self._is_event:
                await self._download(self._missed_rounds(rounds))
            self._rounds = rounds
        if self._described or not self._is_event:
            health.caught_up()

    async def _describe(self) -> list[BroadcastRound] | None:
        if not self._is_event:
            return [found] if (found := await self._directory.round(self._id)) else None
        if self._is_group and not self._directory.is_group(self._id):
            # Nothing describes a group but the description of one of its rounds.
            if round_id := next(reversed(self._games.rounds), None):
                self._asked_about_group = True
                await self._directory.round(round_id)
            if not self._directory.is_group(self._id):
                return None
        return self._known_rounds if await self._directory.refresh(self._id) else None

    def _missed_rounds(self, rounds: list[BroadcastRound]) -> list[str]:
        """Finished rounds of which the event's stream may have left something out."""
        over = [one for one in rounds if one.over]
        if self._rounds is not None:  # In an outage, a whole round may even have come and gone.
            known = {one.id for one in self._rounds if one.over}
            return [one.id for one in over if one.id not in known]
        if event_is_over(rounds) and not self._current_only:
            if unplayed := len(rounds) - len(over):
                log.info(
                    "not waiting for rounds that were never played", id=self._id, rounds=unplayed
                )
            return [one.id for one in over]
        since_ms = 1000 * (health.missing_since() or inf)
        return [one.id for one in over if (one.finished_at or 0) > since_ms]

    def _explain_silence(self) -> None:
        fix = "give the address of each section" if self._is_group else TOKEN_HELP
        problem = f"no round of {self._source} is running; to get its earlier rounds, {fix}"
        self._ingest.warn_once(problem, "nothing to follow yet")

    # The games.

    async def _receive(self) -> None:
        stream_after = 0.0
        while True:
            if not self._slots.locked() and time.monotonic() >= stream_after:
                async with self._slots:
                    await self._stream()
                stream_after = time.monotonic() + PAUSES_AFTER_THROTTLING * self._settings.pause_s
            elif rounds := self._rounds_to_poll():
                await self._download(rounds, polling=True)
                await asyncio.sleep(
                    _POLLS_PER_DOWNLOAD * self._lichess.spaced(self._settings.poll_s)
                )
            elif self._refusal and self._settings.broadcast_streams == 0:
                raise Refused(f"{self._refusal}. If it is a group's, it can only be streamed")
            else:
                if self._refusal:
                    self._ingest.warn_once(
                        f"{self._source} cannot be polled", "waiting for a stream"
                    )
                await asyncio.sleep(self._settings.poll_s)

    def _rounds_to_poll(self) -> list[str]:
        if not self._is_event:
            return [self._id]
        if self._known_rounds:
            return sorted(_ongoing(self._known_rounds))
        return list(filter(self._games.any_running, self._games.rounds))

    async def _stream(self) -> None:
        """Returns only if Lichess throttles it."""
        backoff = Backoff(self._settings.backoff_s)
        while True:
            try:
                await self._read_stream()
                cause: object = "the stream ended"
            except Throttled:
                return
            except NotFound:
                if self._is_group or not self._is_event:
                    raise
                self._is_group = True
                log.info("no such tournament; trying it as a group of them", id=self._id)
                continue
            except Unavailable as fault:
                self._games.in_sync, cause = False, fault
            await backoff.wait(self._source, cause)

    async def _read_stream(self) -> None:
        kind = "group" if self._is_group else "tour" if self._is_event else "round"
        pgns = self._lichess.stream(f"/api/stream/broadcast/{kind}/{self._id}.pgn", PGN_END)
        self._streaming = True
        try:
            async with aclosing(pgns):
                async for pgn in pgns:
                    for parsed in parse_games(pgn, self._source, self._settings.conventions):
                        self._games.take(parsed, streamed=True)
        finally:
            self._streaming = False

    async def _download_results(self) -> None:
        """A result that the organiser types in is not streamed, and its game seems to go on."""
        now, over = time.monotonic(), {one.id for one in self._rounds or () if one.over}
        for round_id, seen in list(self._games.rounds.items()):
            # Soon once the whole round stands still, and less often the longer it has.
            still_s = now - seen.streamed_at
            wait_s = still_s / 2 if still_s > self._check_s / 2 else inf
            due = now - seen.downloaded_at > min(wait_s, _MAX_CHECKS_PER_DOWNLOAD * self._check_s)
            if (
                due
                and self._streaming
                and round_id not in over
                and self._games.any_running(round_id)
            ):
                with suppress(Refused, Unavailable):  # The stream goes on, and so do we.
                    await self._download_once(round_id, results_only=True)

    async def _download(self, round_ids: list[str], *, polling: bool = False) -> None:
        """A round that is refused is passed over, unless nothing else is being followed."""
        for round_id in round_ids:
            try:
                await self._lichess.persist(self._source, partial(self._download_once, round_id))
            except Refused as refusal:
                if polling and not self._is_event:
                    raise
                self._ingest.warn_once(str(refusal), "skipping a round")

    async def _download_once(self, round_id: str, *, results_only: bool = False) -> None:
        """With `results_only`, running games are left to the stream, which may be ahead."""
        await self._ingest.wait_for_room()
        async with self._downloading, aclosing(download_pgn(self._lichess, round_id)) as games:
            async for parsed in games:
                if not results_only or (parsed.game and parsed.game.over):
                    self._games.take(parsed, streamed=False)
        self._games.record_download(round_id)


def _ongoing(rounds: list[BroadcastRound]) -> set[str]:
    return {one.id for one in rounds if one.ongoing}
