"""Finds events to follow, for collecting games."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine

import msgspec
import structlog

from kibitzd.sources.http import Refused
from kibitzd.sources.lichess.broadcasts import RoundJson
from kibitzd.sources.lichess.client import LichessClient
from kibitzd_models.game import CHESS960, STANDARD
from kibitzd_models.game.time_control import TimeControl

log = structlog.get_logger()
_DISCOVERIES_PER_SEARCH = 12
MAX_EVENTS = 8  # Each one costs a share of the one request that may run at a time.


class _Clock(msgspec.Struct):
    limit: float = 0
    increment: float = 0


class _Variant(msgspec.Struct):
    key: str = STANDARD


class _Arena(msgspec.Struct, rename="camel"):
    id: str
    nb_players: int = 0
    clock: _Clock = msgspec.field(default_factory=_Clock)
    variant: _Variant = msgspec.field(default_factory=_Variant)


class _Arenas(msgspec.Struct):
    started: list[_Arena] = []


class _Active(msgspec.Struct):
    round: RoundJson = msgspec.field(default_factory=RoundJson)


class _Top(msgspec.Struct):
    active: list[_Active] = []


async def running_arenas(lichess: LichessClient, wants_speed: Callable[[str], bool]) -> list[str]:
    """The busiest first."""
    arenas = (await lichess.json("/api/tournament", _Arenas)).started
    return [
        arena.id
        for arena in sorted(arenas, key=lambda arena: -arena.nb_players)
        if arena.variant.key in (STANDARD, CHESS960, "fromPosition")
        and wants_speed(TimeControl.of(arena.clock.limit, arena.clock.increment).speed)
    ]


async def running_rounds(lichess: LichessClient) -> list[str]:
    """In Lichess's order, the most prominent first."""
    top = await lichess.json("/api/broadcast/top", _Top)
    return [active.round.id for active in top.active if active.round.ongoing]


async def keep_finding(
    lichess: LichessClient,
    search: Callable[[], Awaitable[list[str]]],
    follow: Callable[[str], Coroutine[None, None, None]],
    *,
    once: bool,
) -> None:
    """With `once`, follows only what the first search finds."""
    begun: set[str] = set()
    running: set[str] = set()

    async def follow_one(event_id: str) -> None:
        try:
            await follow(event_id)
        except Refused as refusal:
            log.warning("skipping an event", id=event_id, cause=str(refusal))
        except Exception:
            log.exception("skipping an event", id=event_id)
        finally:
            running.remove(event_id)

    found = await search()
    async with asyncio.TaskGroup() as events:
        while True:
            begun &= {*found, *running}
            for event_id in [new for new in found if new not in begun][: MAX_EVENTS - len(running)]:
                log.info("found an event", id=event_id)
                begun.add(event_id)
                running.add(event_id)
                events.create_task(follow_one(event_id))
            if once:
                return
            await asyncio.sleep(
                _DISCOVERIES_PER_SEARCH * lichess.spaced(lichess.settings.discover_s)
            )
            try:
                found = await search()
            except Refused as refusal:
                log.warning("cannot look for new events", cause=str(refusal))
