"""Arenas and Swiss events. Their exports lag, so they only supply ids for the game follower."""

import asyncio
from collections.abc import Callable
from contextlib import aclosing

import msgspec

from kibitzd.sources import health
from kibitzd.sources.http import Refused
from kibitzd.sources.ingest import Ingest
from kibitzd.sources.lichess.client import LichessClient, decode
from kibitzd.sources.lichess.games import LAG_PLIES, GameFollower
from kibitzd.sources.targets import Target, TargetKind
from kibitzd.tracking.messages import Feed, Pairing
from kibitzd_models.game import Game
from kibitzd_models.io.lichess_json import GameJson

# A game can reach the export this long after later ones have.
_LATE_MS = 60_000
_SWISS_READS_PER_ROUND = 3


class _State(msgspec.Struct, rename="camel"):
    is_finished: bool = False
    status: str | int | None = None
    round: int = 0
    nb_ongoing: int = 0
    seconds_to_start: int | None = None
    seconds_to_finish: int | None = None

    @property
    def going_on(self) -> bool:
        return (self.status, self.seconds_to_start, self.seconds_to_finish) != (None, None, None)

    @property
    def finished(self) -> bool:
        return self.is_finished or self.status == "finished"


class TournamentSource:
    """Follows the games that are running and all later ones; of a finished event, every game."""

    def __init__(
        self,
        lichess: LichessClient,
        ingest: Ingest,
        games: GameFollower,
        target: Target,
        *,
        wanted: Callable[[Game], bool],
        collecting: bool = False,
    ) -> None:
        self._lichess, self._ingest, self._games, self._wanted = lichess, ingest, games, wanted
        self._swiss, self._collecting = target.kind is TargetKind.SWISS, collecting
        self._path = f"/api/{'swiss' if self._swiss else 'tournament'}/{target.name}"
        self._source = target.source
        self._seen: set[str] = set()
        self._newest_ms = 0
        self._running = 0  # in the last reading

    async def run(self, *, once: bool) -> None:
        """With `once`, an event that gives no sign of going on is over when its games are."""
        first, reads, round_read, running = True, 0, 0, 0
        if missed := health.missing_since():
            first, self._newest_ms = False, round(1000 * missed)
        while True:
            state = await self._state()
            if state.round != round_read:
                round_read, reads, running = state.round, 0, 0
            # A Swiss export is oldest first, so each reading is of the whole event.
            behind = running < state.nb_ongoing and reads < _SWISS_READS_PER_ROUND
            if not state.round or not reads or behind or state.finished:
                found = await self._read(skip_finished=first and not state.finished)
                first, reads, running = False, reads + 1, running + len(found)
                for game in found:
                    await self._follow(game)
                health.caught_up()
            if state.finished or (once and not state.going_on and self._seen and not self._running):
                return
            await asyncio.sleep(2 * self._lichess.spaced(self._lichess.settings.discover_s))

    async def _state(self) -> _State:
        try:
            return await self._lichess.json(self._path, _State)
        except Refused:
            return _State()  # If there is no such event, the export will say so.

    async def _read(self, *, skip_finished: bool) -> list[Game]:
        found: list[Game] = []

        async def attempt() -> None:
            newest_ms = oldest_wanted_ms = self._newest_ms
            self._running = 0
            async with aclosing(
                self._lichess.export(f"{self._path}/games", moves="false")
            ) as lines:
                async for line in lines:
                    if not (export := decode(line, GameJson)) or not (game := export.read().game):
                        continue
                    newest_ms = max(newest_ms, export.created_at)
                    if skip_finished and (control := game.time_control):
                        longest_game_s = 2 * (control.base_s + 100 * control.increment_s)
                        oldest_wanted_ms = newest_ms - int(1000 * longest_game_s)
                    if not self._swiss and export.created_at < oldest_wanted_ms - _LATE_MS:
                        break  # An arena's export is newest first.
                    old = export.created_at < 1000 * (health.missing_since() or 0) - _LATE_MS
                    if game.id not in self._seen and not ((skip_finished or old) and game.over):
                        found.append(game)
                    self._seen.add(game.id)
                    self._running += not game.over
            self._newest_ms = newest_ms

        await self._lichess.persist(self._source, attempt)
        return found

    async def _follow(self, game: Game) -> None:
        settings = self._lichess.settings
        while len(self._games) >= settings.max_games:
            if self._collecting:
                return
            await asyncio.sleep(settings.poll_s)
        if self._wanted(game):
            self._ingest.receive(Pairing(Feed(self._source, LAG_PLIES), game.cut(0)))
            self._games.follow(game.id, self._source)
