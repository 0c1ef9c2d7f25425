"""Keeps a source running for each target, as targets come and go."""

import asyncio

import structlog

from kibitzd.config import Settings
from kibitzd.sources.game_filter import GameFilter
from kibitzd.sources.http import open_session
from kibitzd.sources.ingest import Ingest
from kibitzd.sources.lichess.client import LichessClient
from kibitzd.sources.outage_log import OutageLog
from kibitzd.sources.pgn.source_names import name_pgns
from kibitzd.sources.player_list import read_lichess_names
from kibitzd.sources.runner import PlayerGroup, SourceRunner, SourceSpec, targets_of
from kibitzd.sources.targets import Target, TargetKind, parse_target
from kibitzd.tracking.messages import GAME
from kibitzd_models.errors import InputError
from kibitzd_models.io.text_files import user_path
from kibitzd_pipelines.storage.checkpoints import Checkpoints

log = structlog.get_logger()
_RECORD_EVERY_POLLS = 3
_STOPPED_GAMES, _MAX_STOPPED_GAMES = "stopped games", 2000


class SourceManager:
    """Checks the targets when it is made, so that a slip is reported before a model is loaded.

    With `stays`, it goes on when its targets have run their course, as more may be added.
    Its place in each source is kept in `checkpoints`, by default the data folder's.
    """

    def __init__(
        self,
        settings: Settings,
        token: str | None,
        *,
        once: bool,
        stays: bool = False,
        checkpoints: Checkpoints | None = None,
    ) -> None:
        self._settings, self._token, self._once, self._stays = settings, token, once, stays
        self._game_filter = GameFilter(settings)
        self._checkpoints = checkpoints or Checkpoints(settings.folder)
        self._pasted: list[Target] = []
        self._sources: SourceRunner | None = None  # once it runs
        self._running: dict[SourceSpec, asyncio.Task[None]] = {}
        self._stopped: set[SourceSpec] = set()  # of those, the ones that `stop` has cancelled
        self._changed = asyncio.Event()
        self.reload(settings)
        if not settings.lichess_url.startswith(("http://", "https://")):
            raise InputError(
                f"--lichess-url must start with https://, unlike {settings.lichess_url!r}"
            )

    def reload(self, settings: Settings) -> None:
        """Takes new targets and players, and has any that failed tried again.

        If it raises `InputError`, nothing has changed.
        """
        targets = [parse_target(text, self._settings.lichess_url) for text in settings.targets]
        listed = (
            read_lichess_names(user_path(settings.players)) if settings.players else frozenset()
        )
        if not (targets or listed or self._stays):
            raise InputError("say what to watch, as in `kibitzd watch tv`, or give --players FILE")
        self._targets, self._listed = targets, listed
        self._changed.set()

    def set_pasted(self, targets: list[Target]) -> None:
        """Those to follow besides the ones in the settings."""
        self._pasted = targets
        self._changed.set()

    @property
    def failures(self) -> dict[Target, str]:
        """Why each target that has been given up could not be followed. Not for viewers."""
        return self._sources.failures if self._sources else {}

    @property
    def listed_players(self) -> set[str] | None:
        """The users who are named, listed or in a team. None until every team has been fetched."""
        players, teams = set(self._listed), self._sources.team_members if self._sources else {}
        for target in (*self._targets, *self._pasted):
            if target.kind is TargetKind.USER:
                players.add(target.name.lower())
            elif target.kind is TargetKind.TEAM:
                if target not in teams:
                    return None
                players |= teams[target]
        return players

    def stop(self, target: Target) -> list[str]:
        """Stops a pasted target, and returns the ids of the games that it leaves unfinished.

        A restart does not resume them. A target that the settings also name goes on.
        """
        self.set_pasted([other for other in self._pasted if other != target])
        if not self._sources or target in self._targets:
            return []
        game_ids = self._sources.stop_games(target)
        for spec, task in self._running.items():
            if target in targets_of(spec):
                task.cancel()  # now, or its next message would announce a game again
                self._stopped.add(spec)
        stopped = [*self._stopped_games(), *game_ids][-_MAX_STOPPED_GAMES:]
        self._checkpoints.put(_STOPPED_GAMES, stopped)
        return game_ids

    def restore(self, game_id: str) -> None:
        """Undoes `Ingest.ignore`. A game that is played on Lichess is followed again."""
        if self._sources:
            self._sources.restore_game(game_id)

    async def __call__(self, ingest: Ingest) -> None:
        """Returns when every target has run its course and its games have ended."""
        outage_log = OutageLog(self._checkpoints)
        async with open_session(self._settings) as session, asyncio.TaskGroup() as tasks:
            lichess = LichessClient(session, self._settings, self._token)
            self._sources = sources = SourceRunner(
                session, lichess, ingest, outage_log, self._game_filter, self._once
            )
            tasks.create_task(
                sources.run_isolated(GAME, "games", sources.games.run, checkpointed=False)
            )
            sources.resume_games(set(self._stopped_games()))
            try:
                while (
                    self._changed.is_set()
                    or self._stays
                    or not all(t.done() for t in self._running.values())
                ):
                    if self._changed.is_set():
                        self._changed.clear()
                        await self._reconcile(sources, tasks)
                    await self._wait()
                    outage_log.record(ingest.source_healths.values())
            finally:
                outage_log.record(ingest.source_healths.values())
            sources.games.finish()

    def _stopped_games(self) -> list[str]:
        return self._checkpoints.get(_STOPPED_GAMES) or []

    def _wanted(self) -> list[SourceSpec]:
        targets = dict.fromkeys([*self._targets, *self._pasted])
        people = tuple(
            target for target in targets if target.kind in (TargetKind.USER, TargetKind.TEAM)
        )
        pgns = [target for target in targets if target.kind in (TargetKind.FILE, TargetKind.URL)]
        others: list[SourceSpec] = [target for target in targets if target not in (*people, *pgns)]
        others += name_pgns(pgns, self._checkpoints)
        return [*others, PlayerGroup(people, self._listed)] if people or self._listed else others

    async def _reconcile(self, sources: SourceRunner, tasks: asyncio.TaskGroup) -> None:
        wanted, running = self._wanted(), self._running
        stopped, self._stopped = self._stopped, set()
        log.info("watching", targets=", ".join(map(str, wanted)), players=len(self._listed))
        for old in [
            one for one in running if one not in wanted or one in stopped or sources.has_failed(one)
        ]:
            (task := running.pop(old)).cancel()
            await asyncio.wait([task])
            if old not in wanted:  # One that is tried again keeps its games.
                sources.forget(old)
        for new in (one for one in wanted if one not in running):
            running[new] = tasks.create_task(sources.follow(new))

    async def _wait(self) -> None:
        """Until a source ends, the targets change, or it is time to note how they are."""
        changed = asyncio.create_task(self._changed.wait())
        busy = [task for task in self._running.values() if not task.done()]
        try:
            timeout_s = _RECORD_EVERY_POLLS * self._settings.poll_s
            await asyncio.wait(
                [changed, *busy], timeout=timeout_s, return_when=asyncio.FIRST_COMPLETED
            )
        finally:
            changed.cancel()
