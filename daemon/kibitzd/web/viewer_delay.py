"""Holds a viewer's feed back, in order, so that it cannot help a player."""

import heapq
import re
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import count
from typing import NamedTuple

import msgspec

from kibitzd.config import Settings
from kibitzd.sources.targets import TargetKind, parse_target
from kibitzd.tracking.messages import OFFLINE, REPLAY
from kibitzd_models.errors import InputError
from kibitzd_pipelines import events

ONLINE_PLIES = 3
_UNDELAYED_PLIES = 5  # Lichess's exports show these at once.
_DELAY = re.compile(r"(\d{1,5}(?:\.\d+)?) *(s|m|min|h|ply|plies)", re.ASCII)
_SECONDS = {"s": 1, "m": 60, "min": 60, "h": 3600}
_PREFIXES = {TargetKind.ARENAS: "arena:", TargetKind.BROADCASTS: "broadcast:"}


class Delay(NamedTuple):
    seconds: float = 0
    plies: int = 0


class DelayRules:
    """Seconds and plies add up. For each, a rule that names a target beats one that does not."""

    def __init__(self, settings: Settings) -> None:
        self._rules: list[tuple[str, str, float]] = []
        for text in sorted(settings.delay, key=lambda text: "=" in text):
            target, _, amount = text.rpartition("=")
            if not (parts := _DELAY.fullmatch(amount.strip().lower())):
                raise InputError(f"{text!r} is not a delay; write 90s, 15m, 4plies or tv=6plies")
            unit = "seconds" if parts[2] in _SECONDS else "plies"
            rule = (
                _pattern(target.strip(), settings),
                unit,
                float(parts[1]) * _SECONDS.get(parts[2], 1),
            )
            self._rules.append(rule)

    def of(self, header: events.GameHeader) -> Delay:
        chosen = {
            "seconds": 0.0,
            "plies": 0 if header.source.startswith(OFFLINE) else ONLINE_PLIES,
        }
        for pattern, unit, amount in self._rules:
            if pattern == header.game or re.fullmatch(pattern, header.source, re.IGNORECASE):
                chosen[unit] = amount
        return Delay(chosen["seconds"], round(chosen["plies"]))


def _pattern(text: str, settings: Settings) -> str:
    if text in ("", "players", REPLAY):
        return text or ".*"
    target = parse_target(text, settings.lichess_url)
    if target.kind in _PREFIXES:
        return _PREFIXES[target.kind] + ".*"
    # Files of one name, or addresses on one host, are numbered, and share their rules.
    return target.name if target.kind is TargetKind.GAME else re.escape(target.source) + r"(#\d+)?"


class TimedEvent(NamedTuple):
    event: events.Event
    body: str  # as JSON
    at: float  # on the steady clock


@dataclass(slots=True)
class _Held:
    delay: Delay
    lag_plies: int
    real_plies: int = 0  # at least this many have been played on the real board
    over: bool = False
    timed_events: deque[TimedEvent] = field(default_factory=deque)


class ViewerDelay:
    """Private events never come out, nor do those of a game whose beginning it has not seen."""

    def __init__(self, delays: DelayRules) -> None:
        self._delays = delays
        self._games: dict[str, _Held] = {}
        self._due: list[tuple[float, int, str]] = []
        self._order = count()

    def delay_of(self, game: str) -> Delay:
        return held.delay if (held := self._games.get(game)) else Delay()

    def hold(self, timed: TimedEvent) -> None:
        if not isinstance(event := timed.event, events.GameEvent):
            return
        if isinstance(event, events.GameHeader):
            delay = self._delays.of(event)
            first = self._games.setdefault(event.game, _Held(delay, event.lag_plies))
            first.lag_plies = event.lag_plies
            first.delay = Delay(
                max(first.delay.seconds, delay.seconds), max(first.delay.plies, delay.plies)
            )
        if (held := self._games.get(event.game)) is None:
            return
        if isinstance(event, events.Move):
            held.real_plies = event.ply + held.lag_plies * (event.ply > _UNDELAYED_PLIES)
        elif isinstance(event, events.Correction | events.GameStarted):
            held.real_plies, held.over = getattr(event, "keep_plies", 0), False
        elif isinstance(event, events.GameEnded):
            held.over = True
        if held.delay.plies and isinstance(event, events.Correction):
            # They would come out once the game had got that far again, and only then be undone.
            standing = (old for old in held.timed_events if not _is_withdrawn(old.event, event))
            held.timed_events = deque(standing)
        if (shown := self.redacted(event)) is not event:
            timed = TimedEvent(shown, msgspec.json.encode(shown).decode(), timed.at)
        held.timed_events.append(timed)
        heapq.heappush(self._due, (timed.at + held.delay.seconds, next(self._order), event.game))

    def redacted(self, event: events.Event) -> events.Event:
        """The name of the opening would give away moves that are being held back."""
        if isinstance(event, events.GameHeader) and self._delays.of(event).plies:
            return msgspec.structs.replace(event, opening=None, eco=None)
        return event

    def forget(self, game: str) -> None:
        self._games.pop(game, None)

    @property
    def next_due(self) -> float | None:
        return self._due[0][0] if self._due else None

    def release(self, now: float) -> Iterator[TimedEvent]:
        """Each event's `at` becomes the time of its release."""
        while self._due and self._due[0][0] <= now:
            due, _, game = heapq.heappop(self._due)
            while (held := self._games.get(game)) and held.timed_events and _is_free(held, due):
                yield held.timed_events.popleft()._replace(at=due)


def _is_free(held: _Held, now: float) -> bool:
    event, _, at = held.timed_events[0]
    if at + held.delay.seconds > now:
        return False
    if held.over or not held.delay.plies:
        return True
    # Every other event about a position comes after one of these, and so waits behind it.
    if isinstance(event, events.Move):
        return event.ply + held.delay.plies <= held.real_plies
    if isinstance(event, events.Prediction):
        return event.ply - 1 + held.delay.plies <= held.real_plies
    return True


def _is_withdrawn(event: events.Event, correction: events.Correction) -> bool:
    if isinstance(event, events.GameEnded | events.GameSummary):
        return True
    return bool(getattr(event, "ply", 0) > correction.keep_plies)
