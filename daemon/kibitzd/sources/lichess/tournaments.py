"""Arenas and Swiss events. Their exports lag, so running games are left to the game follower."""

import asyncio
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from functools import partial
from math import inf
from typing import NamedTuple

import msgspec
import structlog

from kibitzd.sources import health
from kibitzd.sources.http import Refused
from kibitzd.sources.ingest import Ingest
from kibitzd.sources.lichess.client import LichessClient, decode
from kibitzd.sources.lichess.games import GAME_DETAILS, LAG_PLIES, GameFollower
from kibitzd.sources.targets import Target, TargetKind
from kibitzd.tracking.messages import Feed, Pairing, Snapshot
from kibitzd_models.game import Game
from kibitzd_models.io.lichess_json import GameJson

log = structlog.get_logger()
# A game can reach the export this long after later ones have.
_LATE_MS = 60_000
_SWISS_READS_PER_ROUND = 3
# Exports come at 20 games a second and nothing else is fetched meanwhile, so on joining an arena
# we follow its newest games first, and do not look far for the last of the running ones.
_FIRST_READ_GAMES, _MAX_FINISHED_IN_A_ROW = 40, 100


class TournamentState(msgspec.Struct, rename="camel"):
    name: str | None = None
    full_name: str | None = None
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


class _Reading(NamedTuple):
    """How much of the export to read, and which of its games to take. Times are games' starts."""

    since_ms: float = -inf
    finished_since_ms: float = -inf  # Finished games from before this are passed over.
    running_only: bool = False  # whether to go back only as far as a running game can be
    limit: int | None = None
    moves: bool = False  # With them, a finished game needs no second export.


def _path(target: Target) -> str:
    return f"/api/{'swiss' if target.kind is TargetKind.SWISS else 'tournament'}/{target.name}"


async def tournament_state(lichess: LichessClient, target: Target) -> TournamentState:
    try:
        return await lichess.json(_path(target), TournamentState)
    except Refused:
        return TournamentState()  # If there is no such event, the export will say so.


async def tournament_games(
    lichess: LichessClient, target: Target, *, moves: bool
) -> AsyncGenerator[tuple[int, Game]]:
    """Each game with its start in milliseconds: an arena's newest first, a Swiss's oldest."""
    params = GAME_DETAILS if moves else {"moves": "false"}
    async with aclosing(
        lichess.export(f"{_path(target)}/games", params=params, bulk=True)
    ) as lines:
        async for line in lines:
            if (export := decode(line, GameJson)) and (game := export.read().game):
                yield export.created_at, game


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
        self._target, self._collecting = target, collecting
        self._feed, self._swiss = Feed(target.source, LAG_PLIES), target.kind is TargetKind.SWISS
        self._seen: set[str] = set()
        self._newest_ms = 0
        self._running = 0  # in the last reading
        self._found = 0  # in the current round of a Swiss

    async def run(self, *, once: bool) -> None:
        """With `once`, an event that gives no sign of going on is over when its games are."""
        state, reads = await tournament_state(self._lichess, self._target), 1
        await self._join(state)
        health.caught_up()
        while not state.finished:
            if once and not state.going_on and self._seen and not self._running:
                return
            await asyncio.sleep(2 * self._lichess.spaced(self._lichess.settings.discover_s))
            earlier, state = state, await tournament_state(self._lichess, self._target)
            if state.round != earlier.round:
                reads = self._found = 0
            # A Swiss export is oldest first, so each reading is of the whole event.
            behind = self._found < state.nb_ongoing and reads < _SWISS_READS_PER_ROUND
            if not state.round or not reads or behind or state.finished:
                await self._read(_Reading(since_ms=self._newest_ms - _LATE_MS))
                reads += 1

    async def _join(self, state: TournamentState) -> None:
        if missed := health.missing_since():
            since_ms = 1000 * missed - _LATE_MS
            await self._read(_Reading(since_ms, finished_since_ms=since_ms, moves=True))
        elif state.finished:
            await self._read(_Reading(moves=True))
        elif self._swiss:
            await self._read(_Reading(finished_since_ms=inf))
        elif await self._read(_Reading(finished_since_ms=inf, limit=_FIRST_READ_GAMES)):
            await asyncio.sleep(self._lichess.settings.poll_s)  # for those games' first poll
            await self._read(_Reading(finished_since_ms=self._newest_ms + 1, running_only=True))

    async def _read(self, reading: _Reading) -> bool:
        """Follows the games as they come. Whether it stopped at the reading's limit."""
        # The download must not wait for room among the followed games, as it holds the turn.
        found = asyncio.Queue[Game | None]()

        async def follow_found() -> None:
            while game := await found.get():
                await self._follow(game, has_moves=reading.moves)

        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(follow_found())
            attempt = partial(self._download, reading, found.put_nowait)
            cut_short = await self._lichess.persist(self._feed.source, attempt)
            found.put_nowait(None)
        return cut_short

    async def _download(self, reading: _Reading, on_game: Callable[[Game], None]) -> bool:
        newest_ms, count, finished_in_a_row, self._running = self._newest_ms, 0, 0, 0
        games = tournament_games(self._lichess, self._target, moves=reading.moves)
        async with aclosing(games):
            async for began_ms, game in games:
                newest_ms, count = max(newest_ms, began_ms), count + 1
                since_ms = (
                    newest_ms - _longest_ms(game) if reading.running_only else reading.since_ms
                )
                if not self._swiss and began_ms < since_ms:
                    break
                if game.id not in self._seen and not (
                    game.over and began_ms < reading.finished_since_ms
                ):
                    on_game(game)
                    self._found += 1
                self._seen.add(game.id)
                self._running += not game.over
                finished_in_a_row = finished_in_a_row + 1 if game.over else 0
                if count == reading.limit or (
                    reading.running_only and self._has_enough(finished_in_a_row)
                ):
                    break
        self._newest_ms = newest_ms
        return count == reading.limit

    def _has_enough(self, finished_in_a_row: int) -> bool:
        full = self._running >= self._lichess.settings.max_games
        enough = (full or finished_in_a_row >= _MAX_FINISHED_IN_A_ROW) and self._lichess.contended
        if enough:
            log.info(
                "not looking for older running games", source=self._feed.source, found=self._running
            )
        return enough

    async def _follow(self, game: Game, *, has_moves: bool) -> None:
        if has_moves and game.over and game.moves:
            await self._ingest.wait_for_room()
            if self._wanted(game):
                self._ingest.receive(Snapshot(self._feed, game))
            return
        while len(self._games) >= self._lichess.settings.max_games:
            if self._collecting:
                return
            await asyncio.sleep(self._lichess.settings.poll_s)
        if self._wanted(game):
            self._ingest.receive(Pairing(self._feed, game.cut(0)))
            self._games.follow(game.id, self._feed.source)


def _longest_ms(game: Game) -> float:
    """How long ago a game with this time control can have begun, if it is still running."""
    control = game.time_control
    return _LATE_MS + (2000 * (control.base_s + 100 * control.increment_s) if control else inf)
