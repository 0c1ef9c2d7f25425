"""Which source follows which kind of target."""

from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import aiohttp
import structlog

from kibitzd.sources import health as pulse
from kibitzd.sources.game_filter import Selection
from kibitzd.sources.http import Refused
from kibitzd.sources.ingest import Intake
from kibitzd.sources.lichess import discovery
from kibitzd.sources.lichess.broadcasts import Broadcast, mention_token, stream_slots
from kibitzd.sources.lichess.client import Lichess
from kibitzd.sources.lichess.games import GameFollower
from kibitzd.sources.lichess.players import Roster, follow_players
from kibitzd.sources.lichess.teams import team_members
from kibitzd.sources.lichess.tournaments import Tournament
from kibitzd.sources.lichess.tv import Tv
from kibitzd.sources.outage_log import Absences
from kibitzd.sources.pgn import polling as pgn_feed
from kibitzd.sources.pgn.source_names import NamedPgn
from kibitzd.sources.targets import Kind, Target
from kibitzd.tracking.messages import GAME, Dropped
from kibitzd_models.game import Pool

log = structlog.get_logger()
_LISTED = "players"


class People(NamedTuple):
    """All who are followed from game to game. They share their requests, and so are one source."""

    targets: tuple[Target, ...]
    listed: frozenset[str]

    @property
    def source(self) -> str:
        return _LISTED

    def __str__(self) -> str:
        return "players"


Wanted = Target | NamedPgn | People


class Followers:
    def __init__(
        self,
        session: aiohttp.ClientSession,
        lichess: Lichess,
        intake: Intake,
        absences: Absences,
        selection: Selection,
        once: bool,
    ) -> None:
        self._session, self._lichess, self._intake = session, lichess, intake
        self._absences, self._selection, self._once = absences, selection, once
        self._slots, self._token_mentioned = stream_slots(lichess), False
        self.games = GameFollower(lichess, intake)
        self._team_refused = False

    def resume_games(self) -> None:
        """Lichess's games that an earlier run left unfinished are followed to their end."""
        for resumed in self._intake.past.running.values() if self._intake.past else ():
            if resumed.game.pool is Pool.LICHESS:
                self.games.follow(resumed.game.id, resumed.feed.source)

    async def follow(self, wanted: Wanted) -> None:
        if isinstance(wanted, People):
            job = partial(self._people, wanted)
            await self.alone(wanted.source, str(wanted), job, bookmarked=False)
        elif isinstance(wanted, NamedPgn):
            await self.alone(wanted.source, str(wanted), partial(self._pgn, wanted))
        elif wanted.kind is Kind.GAME:
            self.games.follow(wanted.name, GAME)
        else:
            await self.alone(wanted.source, str(wanted), partial(self._follow, wanted))

    def has_failed(self, wanted: Wanted) -> bool:
        """Whether it, or a part of it, has been given up."""
        if isinstance(wanted, Target) and wanted.kind is Kind.GAME:
            return wanted.name in self.games.failed
        heart = self._intake.pulses.get(wanted.source)
        in_part = isinstance(wanted, People) and self._team_refused
        return in_part or (heart is not None and heart.outcome == "failed")

    def forget(self, wanted: Wanted) -> None:
        """Lichess's games play on. Those that only this source could have finished are dropped."""
        if wanted.source != GAME:
            self._intake.pulses.pop(wanted.source, None)
        for game_id in self._intake.tracker.fed_by(wanted.source):
            self._intake.tell(Dropped(game_id))

    async def alone(
        self,
        source: str,
        label: str,
        job: Callable[[], Awaitable[None]],
        *,
        bookmarked: bool = True,
    ) -> None:
        """If the job fails, no other does."""
        heart = self._intake.pulses[source] = pulse.Pulse(source)
        self._absences.cover(heart, [source] if bookmarked else [])
        pulse.current.set(heart)
        try:
            await job()
            heart.outcome = "finished"
        except* Refused as refusals:
            self._fail(heart, label, refusals.exceptions[0])
        except* Exception as errors:
            log.exception("a source has failed; the others go on")
            self._fail(heart, label, errors.exceptions[0])

    def _fail(self, heart: pulse.Pulse, label: str, cause: Exception) -> None:
        heart.outcome, heart.trouble = "failed", str(cause)
        self._intake.fail(label, cause)

    async def _follow(self, target: Target) -> None:
        lichess, once = self._lichess, self._once
        match target.kind:
            case Kind.TV:
                await Tv(lichess, self._intake, self.games, target).run(once=once)
            case Kind.ARENA | Kind.SWISS:
                await self._tournament(target)
            case Kind.ROUND | Kind.EVENT:
                await self._broadcast(target)
            case Kind.ARENAS:
                await discovery.keep_finding(
                    lichess,
                    partial(discovery.running_arenas, lichess, self._selection.collects_speed),
                    lambda found: self._tournament(Target(Kind.ARENA, found), collecting=True),
                    once=once,
                )
            case Kind.BROADCASTS:
                await discovery.keep_finding(
                    lichess,
                    partial(discovery.running_rounds, lichess),
                    lambda found: self._broadcast(Target(Kind.ROUND, found), collecting=True),
                    once=once,
                )

    async def _pgn(self, pgn: NamedPgn) -> None:
        intake, settings = self._intake, self._lichess.settings
        if pgn.target.kind is Kind.FILE:
            await pgn_feed.follow_file(pgn, intake, settings, once=self._once)
        else:
            await pgn_feed.follow_url(pgn, self._session, intake, settings, once=self._once)

    async def _tournament(self, target: Target, *, collecting: bool = False) -> None:
        wanted = self._selection.collect if collecting else self._selection.wants
        await Tournament(
            self._lichess, self._intake, self.games, target, wanted=wanted, collecting=collecting
        ).run(once=self._once)

    async def _broadcast(self, target: Target, *, collecting: bool = False) -> None:
        wanted = self._selection.collect if collecting else self._selection.wants
        if not self._token_mentioned:
            mention_token(self._lichess)
            self._token_mentioned = True
        broadcast = Broadcast(self._lichess, self._intake, self._slots, target, wanted=wanted)
        await broadcast.run(once=self._once)

    async def _people(self, people: People) -> None:
        (targets, listed), self._team_refused = people, False
        wants, both = self._selection.wants, self._lichess.settings.both_listed
        rosters = [
            Roster(t.source, frozenset([t.name.lower()]), wants)
            for t in targets
            if t.kind is Kind.USER
        ]
        if listed:
            rosters.append(Roster(_LISTED, listed, wants, both))
        for team in (target for target in targets if target.kind is Kind.TEAM):
            try:
                members = await team_members(self._lichess, team.name)
                rosters.append(Roster(team.source, members, wants, both))
            except Refused as refusal:
                self._intake.fail(str(team), refusal)
                self._team_refused = True
        # A bookmark for each, so that a change to one loses no other's absence.
        heart = self._intake.pulses[people.source]
        missed = self._absences.cover(heart, [roster.source for roster in rosters])
        if rosters := [replace(one, missing_since=missed.get(one.source)) for one in rosters]:
            await follow_players(
                self._lichess, self.games, rosters, self._absences, once=self._once
            )
