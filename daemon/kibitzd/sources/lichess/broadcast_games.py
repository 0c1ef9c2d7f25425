"""Reads a broadcast's games, passes them on, and remembers how each round stands."""

import asyncio
import time
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from dataclasses import dataclass, field, replace

from kibitzd.sources.ingest import Ingest
from kibitzd.sources.lichess.client import LichessClient
from kibitzd.tracking.messages import Dropped, Feed, Snapshot
from kibitzd_models.errors import InputError
from kibitzd_models.game import Game
from kibitzd_models.io.conventions import Conventions
from kibitzd_models.io.pgn_reader import ParsedGame, pairing_id, read_bytes

PGN_END = b"\n\n\n"


def parse_games(pgn: bytes, source: str, conventions: Conventions) -> list[ParsedGame]:
    """Without a game that was cut off, or the empty one that Lichess gives every new round."""
    try:
        parsed = read_bytes(pgn, source, conventions)
    except InputError as error:
        return [ParsedGame(None, str(error))]
    # The moves end with whatever the organiser gave as the result, which may not look like one.
    whole = (one for one in parsed if one.complete or pgn.endswith(PGN_END))
    return [one for one in whole if not (one.game and _is_empty(one.game))]


async def download_pgn(
    lichess: LichessClient, id_: str, *, is_round: bool = True
) -> AsyncGenerator[ParsedGame]:
    """A round's or a tournament's games as they arrive, which may be only ten a second."""
    path = f"/api/broadcast/{'round/' if is_round else ''}{id_}.pgn"
    source, conventions = f"broadcast:{id_}", lichess.settings.conventions
    async with aclosing(lichess.export(path, separator=PGN_END, bulk=True)) as pgns:
        async for pgn in pgns:
            for parsed in await asyncio.to_thread(parse_games, pgn, source, conventions):
                yield parsed


def _is_empty(game: Game) -> bool:
    return game.playable and not (game.moves or game.white.named or game.black.named)


@dataclass
class RoundActivity:
    streamed_at: float = field(default_factory=time.monotonic)  # when a game last came that way
    downloaded_at: float = field(default_factory=time.monotonic)
    games: set[str] = field(default_factory=set)  # those seen running since that download


class BroadcastGames:
    """`round_id` is that of games that do not name theirs."""

    def __init__(
        self, ingest: Ingest, source: str, wanted: Callable[[Game], bool], round_id: str | None
    ) -> None:
        self._ingest, self._wanted, self._round_id = ingest, wanted, round_id
        self._feed = Feed(source, whole=True)
        self._accepted: dict[str, bool] = {}
        self._unfinished: set[str] = set()
        self.rounds: dict[str, RoundActivity] = {}
        self.arrived_at = self.changed_at = time.monotonic()  # a new game; any news of one
        self.in_sync = False  # whether a game has come since the last fault

    def any_running(self, round_id: str | None = None) -> bool:
        games = self._unfinished if round_id is None else self.rounds[round_id].games
        return any(map(self._ingest.tracker.is_running, games))

    def take(self, parsed: ParsedGame, *, streamed: bool) -> None:
        self._ingest.warn_about(parsed)
        if (game := parsed.game) is None:
            return
        game, now = replace(game, id=game.id or pairing_id(game.cut(0))), time.monotonic()
        if not self.in_sync or game.id not in self._accepted:
            self.in_sync, self.arrived_at = True, now
        if not self._accepted.get(game.id):
            # One that is already known must not count toward a quota again.
            self._accepted[game.id] = self._ingest.tracker.is_over(game.id) or self._wanted(game)
        running = self._accepted[game.id] and not game.over
        if running or game.id in self._unfinished:
            self.changed_at = now
        (self._unfinished.add if running else self._unfinished.discard)(game.id)
        if round_id := (game.id.rpartition("/")[0] or self._round_id):
            activity = self.rounds.setdefault(round_id, RoundActivity())
            activity.games.update([game.id] if running else ())
            activity.streamed_at = now if streamed else activity.streamed_at
        if self._accepted[game.id]:
            self._ingest.receive(Snapshot(self._feed, game))

    def record_download(self, round_id: str) -> None:
        if activity := self.rounds.get(round_id):
            activity.downloaded_at = time.monotonic()
            activity.games &= self._unfinished

    def drop_running(self) -> None:
        for game_id in self._ingest.tracker.fed_by(self._feed.source):
            self._ingest.receive(Dropped(game_id))
