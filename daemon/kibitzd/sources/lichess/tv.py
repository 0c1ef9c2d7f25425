"""Lichess TV: the one feed without a delay, and without history, endings or time controls."""

import asyncio
import time
from contextlib import aclosing, suppress
from math import inf

import msgspec

from kibitzd.sources.backoff import Backoff
from kibitzd.sources.http import Refused, Unavailable
from kibitzd.sources.ingest import Ingest
from kibitzd.sources.lichess.client import LichessClient, decode
from kibitzd.sources.lichess.games import GAME_DETAILS, GameFollower, PositionJson
from kibitzd.sources.targets import Target
from kibitzd.tracking.messages import Feed, Pairing, Snapshot
from kibitzd_models.game import CHESS960, STANDARD, Game, Pool
from kibitzd_models.io.lichess_json import GameJson, PlayerJson


class _Data(PositionJson):
    players: tuple[PlayerJson, ...] = ()


class _Line(msgspec.Struct):
    t: str = ""
    d: _Data = msgspec.field(default_factory=_Data)


class TvSource:
    def __init__(
        self, lichess: LichessClient, ingest: Ingest, games: GameFollower, target: Target
    ) -> None:
        self._lichess, self._ingest, self._games = lichess, ingest, games
        self._channel, self._feed = target.name, Feed(target.source, pushed=True)
        self._featured: str | None = None

    async def run(self, *, once: bool) -> None:
        """With `once`, returns when the first game it shows ends or leaves the channel."""
        async with asyncio.TaskGroup() as tasks:
            watching = tasks.create_task(self._watch(tasks, once))
            while once and not watching.done():
                await asyncio.wait([watching], timeout=self._lichess.settings.poll_s)
                if self._featured and self._ingest.tracker.is_over(self._featured):
                    watching.cancel()

    async def _watch(self, tasks: asyncio.TaskGroup, once: bool) -> None:
        backoff = Backoff(self._lichess.settings.backoff_s)
        path = "/api/tv/feed" if self._channel == "best" else f"/api/tv/{self._channel}/feed"
        while True:
            heard_at = inf
            try:
                async with aclosing(self._lichess.stream(path)) as lines:
                    async for text in lines:
                        line, heard_at = decode(text, _Line) or _Line(), time.monotonic()
                        if line.t == "featured" and line.d.id:
                            if once and self._featured not in (None, line.d.id):
                                return
                            self._feature(line.d.id, line.d, tasks)
                        elif line.t == "fen" and self._featured:
                            self._ingest.receive(line.d.position_update(self._feed, self._featured))
                raise Unavailable("the feed ended")
            except Unavailable as fault:
                cause = fault
            finally:
                self._off_air()
            # TV sends no keep-alives, so in a long think one end or the other closes the
            # connection. That is an outage only if it cannot be opened again.
            if time.monotonic() - heard_at < self._lichess.settings.poll_s:
                await backoff.wait(self._feed.source, cause)

    def _feature(self, game_id: str, data: _Data, tasks: asyncio.TaskGroup) -> None:
        self._off_air()
        self._featured = game_id
        seats = {seat.color: seat for seat in data.players}
        white, black = (seats.get(colour, PlayerJson()).player() for colour in ("white", "black"))
        variant = CHESS960 if self._channel == CHESS960 else STANDARD
        self._ingest.receive(
            Pairing(self._feed, Game(game_id, white, black, None, Pool.LICHESS, variant))
        )
        self._ingest.receive(data.position_update(self._feed, game_id))
        tasks.create_task(self._backfill(game_id))
        # The follower fetches the ending, which TV never sends, and the history if all else fails.
        self._games.follow(game_id, self._feed.source)
        self._games.set_on_tv(game_id, self._channel, True)

    def _off_air(self) -> None:
        if self._featured:
            self._games.set_on_tv(self._featured, self._channel, False)

    async def _backfill(self, game_id: str) -> None:
        """The channel's list is not delayed, unlike exports, but the game may not be on it."""
        if not self._ingest.tracker.needs_history(game_id):
            return
        lines = self._lichess.export(
            f"/api/tv/{self._channel}", params={"nb": "30", **GAME_DETAILS}
        )
        with suppress(Unavailable, Refused):
            async with aclosing(lines):
                async for line in lines:
                    if (export := decode(line, GameJson)) and export.id == game_id:
                        if game := export.read().game:
                            self._ingest.receive(Snapshot(self._feed, game))
                        return
