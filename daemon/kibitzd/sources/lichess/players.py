"""Follows people from game to game."""

import asyncio
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import msgspec
import structlog

from kibitzd.sources import health
from kibitzd.sources.http import Refused
from kibitzd.sources.lichess.client import LichessClient
from kibitzd.sources.lichess.games import GameFollower
from kibitzd.sources.lichess.past_games import games_between
from kibitzd.sources.outage_log import OutageLog
from kibitzd_models.game import Game

log = structlog.get_logger()
_NAMES_PER_REQUEST = 100
_POLLS_PER_GAP = 4
_MAX_ASKED, _MAX_MISSED = 300, 300


class _Status(msgspec.Struct, rename="camel"):
    id: str
    playing_id: str | None = None


@dataclass(frozen=True)
class FollowedPlayers:
    """People to follow, and which of their games are wanted."""

    source: str
    names: frozenset[str]  # in lower case, as Lichess's ids are
    wanted: Callable[[Game], bool]
    both_listed: bool = False
    missing_since: float | None = None  # when an earlier run last followed them

    def admits(self, game: Game) -> bool:
        names = {game.white.name.lower(), game.black.name.lower()}
        return self.wanted(game) and (names <= self.names or not self.both_listed)


async def follow_players(
    lichess: LichessClient,
    games: GameFollower,
    rosters: list[FollowedPlayers],
    outage_log: OutageLog,
    *,
    once: bool,
    on_unknown: Callable[[set[str]], None],
) -> None:
    """With `once`, returns as soon as it has found any game.

    `on_unknown` is given the names that Lichess does not know, if it knows some of the others.
    """
    names = sorted({name for roster in rosters for name in roster.names})
    named = {name for roster in rosters if len(roster.names) == 1 for name in roster.names}
    latest: dict[str, str] = {}
    looked_at: float | None = None

    def follow(name: str, game_id: str) -> None:
        listing = [roster for roster in rosters if name in roster.names]
        games.follow(
            game_id, listing[0].source, admit=lambda game: any(r.admits(game) for r in listing)
        )

    while True:
        started_at = time.time()
        statuses = await _statuses(lichess, names)
        if looked_at is None:
            known = _report_unknown(names, statuses)
            on_unknown({*names} - {*known})
            names = known
        playing = {status.id: status.playing_id for status in statuses if status.playing_id}
        # Asking after every idle member of a team would cost more than the gap did.
        moved_on = [
            name
            for name in names
            if playing.get(name) != latest.get(name) or (name in named and name not in playing)
        ]
        for name, game_id in playing.items():
            if latest.get(name) != game_id:
                follow(name, game_id)
        requests = 1 + len(names) // _NAMES_PER_REQUEST
        usual_s = requests * lichess.spaced(lichess.settings.discover_s)
        # During a pause or an outage, whole games may have come and gone.
        gaps = {
            roster: since
            for roster in rosters
            if (since := looked_at or roster.missing_since)
            and time.time() - since > _POLLS_PER_GAP * usual_s
        }
        for name, since in _to_ask(gaps, names, moved_on, outage_log).items():
            for game_id in await _games_since(lichess, name, since, outage_log):
                follow(name, game_id)
        health.caught_up()
        latest, looked_at = playing, started_at
        if once and playing:
            return
        await asyncio.sleep(lichess.spaced(lichess.settings.discover_s))


def _to_ask(
    gaps: dict[FollowedPlayers, float], names: list[str], moved_on: list[str], outage_log: OutageLog
) -> dict[str, float]:
    """Whose missed games to fetch, and since when. A crowd's are owned up to instead."""
    missed = {
        name: min(times)
        for name in names
        if (times := [since for roster, since in gaps.items() if name in roster.names])
    }
    if len(missed) <= _MAX_ASKED:
        return missed
    for roster, since in gaps.items():
        if not roster.names.issubset(moved_on):
            outage_log.record_gap(
                roster.source, since, time.time(), "too many players to ask after"
            )
    return {name: missed[name] for name in moved_on if name in missed}


async def _statuses(lichess: LichessClient, names: list[str]) -> list[_Status]:
    statuses: list[_Status] = []
    for start in range(0, len(names), _NAMES_PER_REQUEST):
        if start:
            await asyncio.sleep(lichess.spaced(lichess.settings.discover_s))
        ids = ",".join(names[start : start + _NAMES_PER_REQUEST])
        statuses += await lichess.json(
            "/api/users/status", list[_Status], ids=ids, withGameIds="true"
        )
    return statuses


def no_such_users(names: list[str]) -> str:
    return f"Lichess has no such user: {', '.join(names)}; check the spelling"


def _report_unknown(names: Iterable[str], statuses: list[_Status]) -> list[str]:
    known = {status.id for status in statuses}
    unknown = [name for name in names if name not in known]
    if not known:
        raise Refused(no_such_users(unknown))
    if unknown:
        log.warning("Lichess has no such users; following the rest", names=", ".join(unknown))
    return sorted(known)


async def _games_since(
    lichess: LichessClient, name: str, since: float, outage_log: OutageLog
) -> list[str]:
    game_ids: list[str] = []
    try:
        async for export in games_between(lichess, name, int(1000 * since), None):
            if len(game_ids) == _MAX_MISSED:
                cause = f"only the last {_MAX_MISSED} games were fetched"
                outage_log.record_gap(f"@{name}", since, time.time(), cause)
                break
            game_ids.append(export.id)
    except Refused as refusal:
        log.warning("could not look for missed games", player=name, cause=str(refusal))
        outage_log.record_gap(f"@{name}", since, time.time(), "Lichess refused the player's games")
    return game_ids
