"""Runs the right source for each kind of target, and keeps their failures apart."""

from collections import defaultdict
from collections.abc import Awaitable, Callable, Container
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
from kibitzd.sources.lichess.broadcast_directory import BroadcastDirectory
from kibitzd.sources.lichess.broadcasts import BroadcastSource, stream_slots, warn_if_no_token
from kibitzd.sources.lichess.client import LichessClient
from kibitzd.sources.lichess.games import GameFollower
from kibitzd.sources.lichess.players import FollowedPlayers, follow_players, no_such_users
from kibitzd.sources.lichess.teams import team_members
from kibitzd.sources.lichess.tournaments import TournamentSource
from kibitzd.sources.lichess.tv import TvSource
from kibitzd.sources.outage_log import OutageLog
from kibitzd.sources.pgn import polling
from kibitzd.sources.pgn.source_names import NamedPgn
from kibitzd.sources.targets import Target, TargetKind, is_game_id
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


def targets_of(spec: SourceSpec) -> tuple[Target, ...]:
    if isinstance(spec, PlayerGroup):
        return spec.targets
    return (spec.target if isinstance(spec, NamedPgn) else spec,)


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
        self._directory = BroadcastDirectory(lichess)
        self.games = GameFollower(lichess, ingest)
        self.team_members: dict[Target, frozenset[str]] = {}
        self._failures: dict[Target, str] = {}
        self._discovered: dict[Target, set[str]] = defaultdict(set)  # the sources that each found

    @property
    def failures(self) -> dict[Target, str]:
        """Why each target that has been given up could not be followed."""
        games = {Target(TargetKind.GAME, id_): why for id_, why in self.games.failures.items()}
        return self._failures | games

    def resume_games(self, stopped: Container[str]) -> None:
        """Lichess's games that an earlier run left unfinished are followed to their end."""
        for resumed in self._ingest.recovery.running.values() if self._ingest.recovery else ():
            # A broadcast or a file may relay games of Lichess, and then it brings their moves.
            direct = resumed.game.pool is Pool.LICHESS and not resumed.feed.whole
            if direct and resumed.game.id not in stopped:
                self.games.follow(resumed.game.id, resumed.feed.source, resumed=True)

    async def follow(self, wanted: SourceSpec) -> None:
        self._clear_failures(wanted)
        if isinstance(wanted, PlayerGroup):
            job = partial(self._people, wanted)
            await self.run_isolated(wanted.source, str(wanted), job, checkpointed=False)
        elif isinstance(wanted, NamedPgn):
            await self.run_isolated(wanted.source, str(wanted), partial(self._pgn, wanted))
        elif wanted.kind is TargetKind.GAME:
            self.games.follow(wanted.name, GAME)
        else:
            await self.run_isolated(wanted.source, str(wanted), partial(self._follow, wanted))
        if wanted.source != GAME and (cause := self._why_failed(wanted)):
            self._failures = dict.fromkeys(targets_of(wanted), cause) | self._failures

    def has_failed(self, wanted: SourceSpec) -> bool:
        """Whether it, or a part of it, has been given up."""
        in_part = not self.failures.keys().isdisjoint(targets_of(wanted))
        return in_part or self._why_failed(wanted) is not None

    def forget(self, wanted: SourceSpec) -> None:
        """Lichess's games play on. Those that only this source could have finished are dropped."""
        self._clear_failures(wanted)
        if wanted.source != GAME:
            self._ingest.source_healths.pop(wanted.source, None)
        for game_id in self._ingest.tracker.fed_by(wanted.source):
            self._ingest.receive(Dropped(game_id))

    def stop_games(self, target: Target) -> list[str]:
        """Drops the running games that a target has brought, and returns their ids."""
        sources = {target.source, *self._discovered.pop(target, ())}
        if target.kind is TargetKind.GAME:
            followed, whole = [target.name], []
        else:
            followed = self.games.followed_for(sources)
            whole = [game for source in sources for game in self._ingest.tracker.fed_by(source)]
        for game_id in followed:
            self.games.unfollow(game_id)
        for game_id in whole:
            self._ingest.receive(Dropped(game_id))
        return followed + whole

    def restore_game(self, game_id: str) -> None:
        feed = self._ingest.restore(game_id)
        if is_game_id(game_id) and not (feed and feed.whole):
            self.games.follow(game_id, feed.source if feed else GAME)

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

    def _why_failed(self, wanted: SourceSpec) -> str | None:
        source_health = self._ingest.source_healths.get(wanted.source)
        failed = source_health is not None and source_health.outcome == "failed"
        return source_health.trouble if source_health and failed else None

    def _clear_failures(self, wanted: SourceSpec) -> None:
        for target in targets_of(wanted):
            self._failures.pop(target, None)
            if target.kind is TargetKind.GAME:
                self.games.failures.pop(target.name, None)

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
                    partial(self._tournament, collecting=True),
                    once=once,
                )
            case TargetKind.BROADCASTS:
                await discovery.keep_finding(
                    lichess,
                    self._directory.current,
                    partial(self._broadcast, collecting=True),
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
        if collecting:
            self._discovered[Target(TargetKind.ARENAS)].add(target.source)
        await TournamentSource(
            self._lichess, self._ingest, self.games, target, wanted=wanted, collecting=collecting
        ).run(once=self._once)

    async def _broadcast(self, target: Target, *, collecting: bool = False) -> None:
        wanted = self._game_filter.collect if collecting else self._game_filter.wants
        if collecting:
            self._discovered[Target(TargetKind.BROADCASTS)].add(target.source)
        if not self._token_mentioned:
            warn_if_no_token(self._lichess)
            self._token_mentioned = True
        broadcast = BroadcastSource(
            self._lichess,
            self._directory,
            self._ingest,
            self._slots,
            target,
            wanted=wanted,
            current_only=collecting,
        )
        await broadcast.run(once=self._once)

    async def _people(self, people: PlayerGroup) -> None:
        targets, listed = people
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
                members = self.team_members[team] = await team_members(self._lichess, team.name)
                rosters.append(FollowedPlayers(team.source, members, wants, both))
            except Refused as refusal:
                self._ingest.fail(str(team), refusal)
                self._failures[team] = str(refusal)

        def on_unknown(names: set[str]) -> None:
            for user in (t for t in targets if t.kind is TargetKind.USER):
                if user.name.lower() in names:
                    self._failures[user] = no_such_users([user.name])

        # A checkpoint for each, so that a change to one loses no other's absence.
        source_health = self._ingest.source_healths[people.source]
        missed = self._outage_log.cover(source_health, [roster.source for roster in rosters])
        if rosters := [replace(one, missing_since=missed.get(one.source)) for one in rosters]:
            await follow_players(
                self._lichess,
                self.games,
                rosters,
                self._outage_log,
                once=self._once,
                on_unknown=on_unknown,
            )
