"""Which source follows which kind of target."""

from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import aiohttp
import structlog

from kibitzd.sources import health
from kibitzd.sources.game_filter import GameFilter
from kibitzd.sources.http import Refused
from kibitzd.sources.ingest import Ingest
from kibitzd.sources.lichess import discovery
from kibitzd.sources.lichess.broadcasts import BroadcastSource, stream_slots, warn_if_no_token
from kibitzd.sources.lichess.client import LichessClient
from kibitzd.sources.lichess.games import GameFollower
from kibitzd.sources.lichess.players import FollowedPlayers, follow_players
from kibitzd.sources.lichess.teams import team_members
from kibitzd.sources.lichess.tournaments import TournamentSource
from kibitzd.sources.lichess.tv import TvSource
from kibitzd.sources.outage_log import OutageLog
from kibitzd.sources.pgn import polling
from kibitzd.sources.pgn.source_names import NamedPgn
from kibitzd.sources.targets import Target, TargetKind
from kibitzd.tracking.messages import GAME, Dropped
from kibitzd_models.game import Pool

log = structlog.get_logger()
_LISTED = "players"


class PlayerGroup(NamedTuple):
    """All who are followed from game to game. They share their requests, and so are one source."""

    targets: tuple[Target, ...]
    listed: frozenset[str]

    @property
    def source(self) -> str:
        return _LISTED

    def __str__(self) -> str:
        return "players"


SourceSpec = Target | NamedPgn | PlayerGroup


class SourceRunner:
    def __init__(
        self,
        session: aiohttp.ClientSession,
        lichess: LichessClient,
        ingest: Ingest,
        outage_log: OutageLog,
        game_filter: GameFilter,
        once: bool,
    ) -> None:
        self._session, self._lichess, self._ingest = session, lichess, ingest
        self._outage_log, self._game_filter, self._once = outage_log, game_filter, once
        self._slots, self._token_mentioned = stream_slots(lichess), False
        self.games = GameFollower(lichess, ingest)
        self._team_refused = False

    def resume_games(self) -> None:
        """Lichess's games that an earlier run left unfinished are followed to their end."""
        for resumed in self._ingest.recovery.running.values() if self._ingest.recovery else ():
            if resumed.game.pool is Pool.LICHESS:
                self.games.follow(resumed.game.id, resumed.feed.source)

    async def follow(self, wanted: SourceSpec) -> None:
        if isinstance(wanted, PlayerGroup):
            job = partial(self._people, wanted)
            await self.run_isolated(wanted.source, str(wanted), job, checkpointed=False)
        elif isinstance(wanted, NamedPgn):
            await self.run_isolated(wanted.source, str(wanted), partial(self._pgn, wanted))
        elif wanted.kind is TargetKind.GAME:
            self.games.follow(wanted.name, GAME)
        else:
            await self.run_isolated(wanted.source, str(wanted), partial(self._follow, wanted))

    def has_failed(self, wanted: SourceSpec) -> bool:
        """Whether it, or a part of it, has been given up."""
        if isinstance(wanted, Target) and wanted.kind is TargetKind.GAME:
            return wanted.name in self.games.failed
        source_health = self._ingest.source_healths.get(wanted.source)
        in_part = isinstance(wanted, PlayerGroup) and self._team_refused
        return in_part or (source_health is not None and source_health.outcome == "failed")

    def forget(self, wanted: SourceSpec) -> None:
        """Lichess's games play on. Those that only this source could have finished are dropped."""
        if wanted.source != GAME:
            self._ingest.source_healths.pop(wanted.source, None)
        for game_id in self._ingest.tracker.fed_by(wanted.source):
            self._ingest.receive(Dropped(game_id))

    async def run_isolated(
        self,
        source: str,
        label: str,
        job: Callable[[], Awaitable[None]],
        *,
        checkpointed: bool = True,
    ) -> None:
        """If the job fails, no other does."""
        source_health = self._ingest.source_healths[source] = health.SourceHealth(source)
        self._outage_log.cover(source_health, [source] if checkpointed else [])
        health.current.set(source_health)
        try:
            await job()
            source_health.outcome = "finished"
        except* Refused as refusals:
            self._fail(source_health, label, refusals.exceptions[0])
        except* Exception as errors:
            log.exception("a source has failed; the others go on")
            self._fail(source_health, label, errors.exceptions[0])

    def _fail(self, source_health: health.SourceHealth, label: str, cause: Exception) -> None:
        source_health.outcome, source_health.trouble = "failed", str(cause)
        self._ingest.fail(label, cause)

    async def _follow(self, target: Target) -> None:
        lichess, once = self._lichess, self._once
        match target.kind:
            case TargetKind.TV:
                await TvSource(lichess, self._ingest, self.games, target).run(once=once)
            case TargetKind.ARENA | TargetKind.SWISS:
                await self._tournament(target)
            case TargetKind.ROUND | TargetKind.EVENT:
                await self._broadcast(target)
            case TargetKind.ARENAS:
                await discovery.keep_finding(
                    lichess,
                    partial(discovery.running_arenas, lichess, self._game_filter.collects_speed),
                    lambda found: self._tournament(
                        Target(TargetKind.ARENA, found), collecting=True
                    ),
                    once=once,
                )
            case TargetKind.BROADCASTS:
                await discovery.keep_finding(
                    lichess,
                    partial(discovery.running_rounds, lichess),
                    lambda found: self._broadcast(Target(TargetKind.ROUND, found), collecting=True),
                    once=once,
                )

    async def _pgn(self, pgn: NamedPgn) -> None:
        ingest, settings = self._ingest, self._lichess.settings
        if pgn.target.kind is TargetKind.FILE:
            await polling.follow_file(pgn, ingest, settings, once=self._once)
        else:
            await polling.follow_url(pgn, self._session, ingest, settings, once=self._once)

    async def _tournament(self, target: Target, *, collecting: bool = False) -> None:
        wanted = self._game_filter.collect if collecting else self._game_filter.wants
        await TournamentSource(
            self._lichess, self._ingest, self.games, target, wanted=wanted, collecting=collecting
        ).run(once=self._once)

    async def _broadcast(self, target: Target, *, collecting: bool = False) -> None:
        wanted = self._game_filter.collect if collecting else self._game_filter.wants
        if not self._token_mentioned:
            warn_if_no_token(self._lichess)
            self._token_mentioned = True
        broadcast = BroadcastSource(self._lichess, self._ingest, self._slots, target, wanted=wanted)
        await broadcast.run(once=self._once)

    async def _people(self, people: PlayerGroup) -> None:
        (targets, listed), self._team_refused = people, False
        wants, both = self._game_filter.wants, self._lichess.settings.both_listed
        rosters = [
            FollowedPlayers(t.source, frozenset([t.name.lower()]), wants)
            for t in targets
            if t.kind is TargetKind.USER
        ]
        if listed:
            rosters.append(FollowedPlayers(_LISTED, listed, wants, both))
        for team in (target for target in targets if target.kind is TargetKind.TEAM):
            try:
                members = await team_members(self._lichess, team.name)
                rosters.append(FollowedPlayers(team.source, members, wants, both))
            except Refused as refusal:
                self._ingest.fail(str(team), refusal)
                self._team_refused = True
        # A checkpoint for each, so that a change to one loses no other's absence.
        source_health = self._ingest.source_healths[people.source]
        missed = self._outage_log.cover(source_health, [roster.source for roster in rosters])
        if rosters := [replace(one, missing_since=missed.get(one.source)) for one in rosters]:
            await follow_players(
                self._lichess, self.games, rosters, self._outage_log, once=self._once
            )
