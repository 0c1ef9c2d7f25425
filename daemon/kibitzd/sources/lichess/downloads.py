"""Downloads the finished games of a player, a tournament or a broadcast, for review."""

from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from dataclasses import replace
from datetime import datetime
from functools import partial

import structlog

from kibitzd.config import Settings
from kibitzd.sources.http import Refused, open_session
from kibitzd.sources.lichess.broadcast_games import download_pgn
from kibitzd.sources.lichess.client import LichessClient, NotFound, decode
from kibitzd.sources.lichess.games import GAME_DETAILS
from kibitzd.sources.lichess.past_games import games_between
from kibitzd.sources.lichess.tournaments import tournament_games, tournament_state
from kibitzd.sources.targets import Target, TargetKind
from kibitzd_models.errors import InputError
from kibitzd_models.game import Game
from kibitzd_models.io.lichess_json import GameJson
from kibitzd_models.io.pgn_reader import pairing_id
from kibitzd_pipelines.progress import progress

log = structlog.get_logger()


async def download_games(
    settings: Settings,
    token: str | None,
    target: Target,
    *,
    since: datetime | None = None,
    until: datetime | None = None,
    limit: int | None = None,
    wanted: Callable[[Game], bool] = lambda _: True,
) -> list[Game]:
    """Finished games of standard chess or Chess960, with their clocks, in Lichess's order.

    A player's come newest first, and only theirs are chosen by `since` and `until`. It takes turns
    with a daemon on the same data folder, and retries until it has the games or raises `Refused`.
    """
    games: dict[str, Game] = {}  # A retry starts again, and brings some a second time.

    async def attempt(lichess: LichessClient, on_game: Callable[[], object]) -> None:
        async with aclosing(_games_of(lichess, target, since, until)) as found:
            async for game in found:
                if game.over and game.playable and game.id not in games and wanted(game):
                    games[game.id] = game
                    on_game()
                    if len(games) == limit:
                        return

    async with open_session(settings) as session:
        lichess = LichessClient(session, settings, token)
        with progress(f"fetching {target}", limit, "games") as bar:
            await lichess.persist(str(target), partial(attempt, lichess, bar.update))
    return list(games.values())


def _games_of(
    lichess: LichessClient, target: Target, since: datetime | None, until: datetime | None
) -> AsyncGenerator[Game]:
    match target.kind:
        case TargetKind.USER:
            return _user(lichess, target.name, since, until)
        case TargetKind.GAME:
            return _game(lichess, target.name)
        case TargetKind.ARENA | TargetKind.SWISS:
            return _tournament(lichess, target)
        case TargetKind.ROUND | TargetKind.EVENT:
            return _broadcast(lichess, target)
    raise InputError(f"{target} has no past games; give a player, game, arena, Swiss or broadcast")


async def _user(
    lichess: LichessClient, name: str, since: datetime | None, until: datetime | None
) -> AsyncGenerator[Game]:
    since_ms, until_ms = (round(1000 * at.timestamp()) if at else None for at in (since, until))
    async for export in games_between(lichess, name, since_ms, until_ms):
        if game := export.read().game:
            yield game


async def _game(lichess: LichessClient, game_id: str) -> AsyncGenerator[Game]:
    lines = [
        line
        async for line in lichess.export("/api/games/export/_ids", game_id, params=GAME_DETAILS)
    ]
    if not lines:
        raise Refused(f"Lichess has no game {game_id}; check its id")
    if (export := decode(lines[0], GameJson)) and (game := export.read().game):
        yield game


async def _tournament(lichess: LichessClient, target: Target) -> AsyncGenerator[Game]:
    state = await tournament_state(lichess, target)
    async with aclosing(tournament_games(lichess, target, moves=True)) as games:
        async for _, game in games:
            yield replace(game, event=game.event or state.full_name or state.name)


async def _broadcast(lichess: LichessClient, target: Target) -> AsyncGenerator[Game]:
    is_round = target.kind is TargetKind.ROUND
    try:
        async with aclosing(download_pgn(lichess, target.name, is_round=is_round)) as games:
            async for parsed in games:
                if parsed.problem:
                    log.warning("bad game", problem=parsed.problem)
                if game := parsed.game:
                    yield replace(game, id=game.id or pairing_id(game))
    except NotFound as refusal:
        if is_round:
            raise
        raise Refused(f"{refusal}. If it is a group's, give the address of each section") from None
