"""What the operator has chosen, and the commands that change it."""

from contextlib import suppress

import msgspec

from kibitzd.service import Service
from kibitzd.sources.manager import SourceManager
from kibitzd.sources.targets import Target, TargetKind, parse_target
from kibitzd_models.errors import InputError
from kibitzd_pipelines.storage.checkpoints import Checkpoints

_CHECKPOINT, _MAX_DROPPED, _MAX_PASTED = "desk", 500, 100


class OperatorState(msgspec.Struct):
    featured: str | None = None
    hidden: bool = False
    pasted: list[str] = []
    dropped: list[str] = []


class Command(msgspec.Struct, forbid_unknown_fields=True):
    follow: str | None = None
    unfollow: str | None = None
    feature: str | msgspec.UnsetType | None = msgspec.UNSET
    drop: str | None = None
    restore: str | None = None
    hidden: bool | None = None


class OperatorControls:
    """Carries out commands, and keeps `state` across restarts. A replay has no `sources`."""

    def __init__(self, service: Service, sources: SourceManager | None) -> None:
        self._service, self._sources = service, sources
        self._checkpoints = Checkpoints(service.settings.folder)
        self.state = msgspec.convert(self._checkpoints.get(_CHECKPOINT) or {}, OperatorState)
        service.ingest.tracker.featured = self.state.featured
        for game in self.state.dropped:
            service.ingest.ignore(game)
        if sources:
            sources.set_pasted(list(self._targets().values()))

    @property
    def pasted(self) -> list[str] | None:
        """None if addresses cannot be followed."""
        return self.state.pasted if self._sources else None

    @property
    def failures(self) -> dict[Target, str]:
        return self._sources.failures if self._sources else {}

    def execute(self, command: Command) -> list[str]:
        """Returns the games that are no longer followed because their address was removed.

        Raises `InputError`, with nothing changed, if an address cannot be followed.
        """
        state, stopped = self.state, []
        target = None if command.follow is None else self._parse(command.follow)
        if target and len(state.pasted) >= _MAX_PASTED:
            raise InputError(f"at most {_MAX_PASTED} addresses can be pasted; remove some")
        if command.hidden is not None:
            state.hidden = command.hidden
        if command.feature is not msgspec.UNSET:
            state.featured = self._service.ingest.tracker.featured = command.feature
        if command.unfollow is not None:
            stopped = self._unfollow(command.unfollow.strip())
        if target and command.follow:
            self._follow(command.follow.strip(), target)
        if command.drop and command.drop not in state.dropped:
            state.dropped = [*state.dropped, command.drop][-_MAX_DROPPED:]
            self._service.ingest.ignore(command.drop)
        if command.restore:
            self._restore(command.restore)
        self._checkpoints.put(_CHECKPOINT, state)
        return stopped

    def _follow(self, address: str, target: Target) -> None:
        assert self._sources
        # A game's own address, or its address within a broadcast, brings it back.
        last_part = address.partition("#")[0].rstrip("/").rpartition("/")[2]
        for game in list(self.state.dropped):
            if game in (target.name, f"{target.name}/{last_part}"):
                self._restore(game)
        same = [old for old, followed in self._targets().items() if followed == target]
        self.state.pasted = [*(old for old in self.state.pasted if old not in same), address]
        self._sources.set_pasted(list(self._targets().values()))

    def _unfollow(self, address: str) -> list[str]:
        target = self._targets().get(address)
        self.state.pasted = [old for old in self.state.pasted if old != address]
        return self._sources.stop(target) if self._sources and target else []

    def _restore(self, game: str) -> None:
        if game in self.state.dropped:
            self.state.dropped = [other for other in self.state.dropped if other != game]
            (self._sources or self._service.ingest).restore(game)

    def _targets(self) -> dict[str, Target]:
        targets = {}
        for address in self.state.pasted:
            with suppress(InputError):  # It was pasted for another --lichess-url.
                targets[address] = self._parse(address)
        return targets

    def _parse(self, address: str) -> Target:
        if not self._sources:
            raise InputError("only `kibitzd watch` can follow an address; this is a replay")
        with suppress(InputError):
            target = parse_target(address, self._service.settings.lichess_url, files=False)
            if target.kind is not TargetKind.URL:
                return target
        raise InputError(
            "paste the Lichess address of a game, player, team, tournament or broadcast"
        )
