"""Finds events to follow, for collecting games."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine

import msgspec
import structlog

from kibitzd.sources.http import Refused
from kibitzd.sources.lichess.client import LichessClient
from kibitzd.sources.targets import Target, TargetKind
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


async def running_arenas(
    lichess: LichessClient, wants_speed: Callable[[str], bool]
) -> dict[Target, set[str]]:
    """The busiest first. An arena is its own only round."""
    arenas = (await lichess.json("/api/tournament", _Arenas)).started
    return {
        Target(TargetKind.ARENA, arena.id): {arena.id}
        for arena in sorted(arenas, key=lambda arena: -arena.nb_players)
        if arena.variant.key in (STANDARD, CHESS960, "fromPosition")
        and wants_speed(TimeControl.of(arena.clock.limit, arena.clock.increment).speed)
    }


async def keep_finding(
    lichess: LichessClient,
    search: Callable[[], Awaitable[dict[Target, set[str]]]],
    follow: Callable[[Target], Coroutine[None, None, None]],
    *,
    once: bool,
) -> None:
    """`search` gives events with their running rounds. With `once`, it is made only once.

    An event that has been left is followed again only for a round that it did not have before.
    """
    begun: set[str] = set()
    running: set[Target] = set()

    async def follow_one(event: Target) -> None:
        try:
            await follow(event)
        except* Refused as refusals:
            log.warning("skipping an event", id=event.name, cause=str(refusals.exceptions[0]))
        except* Exception:
            log.exception("skipping an event", id=event.name)
        finally:
            running.remove(event)

    found = await search()
    async with asyncio.TaskGroup() as events:
        while True:
            begun &= set().union(*found.values())
            new = [event for event in found if event not in running and found[event] - begun]
            for event in new[: MAX_EVENTS - len(running)]:
                log.info("found an event", id=event.name)
                begun |= found[event]
                running.add(event)
                events.create_task(follow_one(event))
            if once:
                return
            await asyncio.sleep(
                _DISCOVERIES_PER_SEARCH * lichess.spaced(lichess.settings.discover_s)
            )
            try:
                found = await search()
            except Refused as refusal:
                log.warning("cannot look for new events", cause=str(refusal))
