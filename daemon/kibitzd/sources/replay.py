"""Plays stored games as if they were live."""

import asyncio
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from math import isnan

from kibitzd.sources.ingest import Ingest
from kibitzd.tracking.messages import REPLAY, Dropped, Feed, Snapshot
from kibitzd_models.game import Game
from kibitzd_models.io.pgn_reader import pairing_id

_FEED = Feed(REPLAY, whole=True)
_UNKNOWN_THINK_S = 3
_READ_AHEAD = 8


async def replay(games: Iterator[Game], ingest: Ingest, speed: float | None, boards: int) -> int:
    """Returns how many games were played. With no `speed`, each goes in whole, in turn."""
    free, playing, played = asyncio.Semaphore(boards), set[str](), 0

    async def play(game: Game, speed: float) -> None:
        for plies in range(len(game.moves)):
            ingest.receive(Snapshot(_FEED, game.cut(plies)))
            think_s = game.clocks[plies + 2].think_s
            await asyncio.sleep((_UNKNOWN_THINK_S if isnan(think_s) else think_s) / speed)
            await ingest.wait_for_room()
        finish(game)
        playing.remove(game.id)
        free.release()

    def finish(game: Game) -> None:
        ingest.receive(Snapshot(_FEED, game))
        ingest.receive(Dropped(game.id))

    unfinished: set[str] = set()
    async with asyncio.TaskGroup() as tasks:
        while some := await asyncio.to_thread(lambda: list(islice(games, _READ_AHEAD))):
            for game in some:
                game = replace(game, id=game.id or _name(game, unfinished))
                played += 1
                await ingest.wait_for_room()
                if speed is None:
                    finish(game)
                elif game.id not in playing:  # The same game twice at once would be one.
                    await free.acquire()
                    playing.add(game.id)
                    tasks.create_task(play(game, speed))
    return played


def _name(game: Game, unfinished: set[str]) -> str:
    """Unfinished games with the same tags, or none, are told apart by their moves."""
    game_id = pairing_id(game)
    if game_id in unfinished:
        return pairing_id(replace(game, reason="unfinished"))
    if not game.over:
        unfinished.add(game_id)
    return game_id
