"""What Lichess says of its broadcasts: their rounds, their groups, and which are on now.

An *event* is a tournament, or a group of tournaments that are then called its *sections*. Lichess
allows few requests for this without a token, and plans to allow none, so any answer may be missing.
"""

import time
from collections import deque
from contextlib import aclosing, suppress
from typing import Annotated

import msgspec
import structlog
from cachetools import LRUCache

from kibitzd.sources.http import Refused, Unavailable
from kibitzd.sources.lichess.client import (
    PAUSES_AFTER_THROTTLING,
    TOKEN_HELP,
    LichessClient,
    Throttled,
    decode,
)
from kibitzd.sources.targets import Target, TargetKind

log = structlog.get_logger()
# How long an unplayed round is waited for, after its start or else after the last round's end.
_OVERDUE_MS = 2 * 86_400_000  # longer than a rest day
_SECTIONS_PER_REFRESH = 4
_REMEMBERED = 1000
_ALLOWANCE, _ALLOWANCE_WITH_TOKEN = 9, 110  # of the 10 and 120 descriptions a minute
_Id = Annotated[str, msgspec.Meta(pattern=r"^\w{1,20}$")]


class BroadcastRound(msgspec.Struct, rename="camel"):
    id: str = ""
    ongoing: bool = False
    finished: bool = False
    starts_at: int | None = None
    finished_at: int | None = None

    @property
    def over(self) -> bool:
        return self.finished or self.finished_at is not None


class _Tournament(msgspec.Struct):
    id: _Id = ""


class _Group(msgspec.Struct):
    id: _Id = ""
    tours: list[_Tournament] = []


class _Description(msgspec.Struct):
    """Of a round or a tournament. Lists give only the name of its group."""

    tour: _Tournament = msgspec.field(default_factory=_Tournament)
    group: _Group | str | None = None
    round: BroadcastRound | None = None
    rounds: list[BroadcastRound] = []


class _Top(msgspec.Struct):
    active: list[_Description] = []


def event_is_over(rounds: list[BroadcastRound]) -> bool:
    """Whether each round has finished, or was evidently never played."""
    ends_ms = [one.finished_at or one.starts_at or 0 for one in rounds if one.over]
    if not ends_ms or any(one.ongoing for one in rounds):
        return False
    due_ms = [one.starts_at or max(ends_ms) for one in rounds if not one.over]
    return all(due + _OVERDUE_MS < 1000 * time.time() for due in due_ms)


class BroadcastDirectory:
    """Shared by all broadcasts, as Lichess's allowance is."""

    def __init__(self, lichess: LichessClient) -> None:
        self._lichess = lichess
        self._rounds = LRUCache[str, list[BroadcastRound]](_REMEMBERED)  # by tournament
        self._sections = LRUCache[str, list[str]](_REMEMBERED)  # by group, the stalest first
        self._group_ids = LRUCache[str, str | None](_REMEMBERED)  # by name
        self._asked_at = deque[float](
            maxlen=_ALLOWANCE_WITH_TOKEN if lichess.has_token else _ALLOWANCE
        )
        self._ask_after, self._advised = 0.0, False

    def is_group(self, event_id: str) -> bool:
        """As far as is known. A group's address has the form of a tournament's."""
        return event_id in self._sections

    def known_rounds(self, event_id: str) -> list[BroadcastRound]:
        """As Lichess last described them, which may be long ago."""
        sections = self._sections.get(event_id, [event_id])
        return [one for section in sections for one in self._rounds.get(section, ())]

    async def round(self, round_id: str) -> BroadcastRound | None:
        """Raises `Refused` if there is no such round, as the next one does for an event."""
        description = await self._describe(f"-/-/{round_id}")
        return description.round if description else None

    async def refresh(self, event_id: str) -> bool:
        """Asks about an event, or a few of its sections. Whether all of its rounds are known."""
        sections = self._sections.get(event_id, [event_id])
        for section in sections[:_SECTIONS_PER_REFRESH]:
            try:
                if not (description := await self._describe(section)):
                    return False
                self._rounds[section] = description.rounds
            except Refused:
                if section == event_id:
                    raise
                self._rounds[section] = []  # a private section
            sections.append(sections.pop(sections.index(section)))
        return all(section in self._rounds for section in sections)

    async def current(self) -> dict[Target, set[str]]:
        """What to follow for every official round now on, the most prominent first.

        Each target comes with its running rounds. It is a group where possible, as one stream
        then carries all of the sections.
        """
        # The first list is in order of prominence, but shows only one section of each group.
        listed = (await self._lichess.json("/api/broadcast/top", _Top)).active
        found: dict[Target, set[str]] = {}
        for entry in [*listed, *await self._live_tournaments()]:
            rounds = [entry.round] if entry.round else entry.rounds
            running = [one.id for one in rounds if one.ongoing]
            if running and (group_id := await self._group_id(entry)):
                found.setdefault(Target(TargetKind.EVENT, group_id), set()).update(running)
            else:
                found |= {Target(TargetKind.ROUND, round_id): {round_id} for round_id in running}
        return found

    async def _live_tournaments(self) -> list[_Description]:
        lines = self._lichess.export(
            "/api/broadcast", params={"live": "true", "nb": "100"}, bulk=True
        )
        entries = []
        with suppress(Refused, Unavailable):  # The next search asks again.
            async with aclosing(lines):
                async for line in lines:
                    if entry := decode(line, _Description):
                        self._rounds[entry.tour.id] = entry.rounds
                        entries.append(entry)
        return entries

    async def _group_id(self, entry: _Description) -> str | None:
        """Asked only once, so that a round is never followed both alone and in its group."""
        if not isinstance(entry.group, str):
            return None
        if entry.group not in self._group_ids:
            self._group_ids[entry.group] = None
            with suppress(Refused):
                description = await self._describe(entry.tour.id)
                if description and isinstance(description.group, _Group):
                    self._group_ids[entry.group] = description.group.id
        return self._group_ids[entry.group]

    async def _describe(self, path: str) -> _Description | None:
        now, asked_at = time.monotonic(), self._asked_at
        # `pause_s` is Lichess's minute.
        spent = (
            len(asked_at) == asked_at.maxlen and now - asked_at[0] < self._lichess.settings.pause_s
        )
        if spent or now < self._ask_after:
            return None
        asked_at.append(now)
        try:
            answer = await self._lichess.fetch(f"/api/broadcast/{path}", rationed=True)
        except Throttled as advice:
            self._stop_asking(advice)
            return None
        except Unavailable:
            return None
        description = decode(answer, _Description)
        if description and isinstance(group := description.group, _Group):
            sections = [tournament.id for tournament in group.tours]
            if set(sections) != set(self._sections.get(group.id, ())):
                self._sections[group.id] = sections
        return description

    def _stop_asking(self, advice: Throttled) -> None:
        rest_s = PAUSES_AFTER_THROTTLING * self._lichess.settings.pause_s
        self._ask_after = time.monotonic() + rest_s
        if not (self._advised or self._lichess.has_token):
            self._advised = True
            log.warning(
                "Lichess will not describe broadcasts; following their games without that",
                cause=str(advice),
                fix=TOKEN_HELP,
            )
