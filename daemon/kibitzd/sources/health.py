"""Whether each source is in touch with its server, which tells a dead one from a quiet one.

A source's pulse is a context variable, so that all of its tasks and requests report to it.
"""

import time
from contextvars import ContextVar
from dataclasses import dataclass, field
from math import inf
from typing import Literal

State = Literal["live", "quiet", "dead", "failed", "finished"]
_QUIET_AFTER_S = 60


@dataclass
class Pulse:
    source: str  # as events name it
    # The targets whose bookmarks it moves. People share a pulse, and each has a bookmark.
    covers: list[str] = field(default_factory=list)
    heard_at: float = field(default_factory=time.time)  # the last answer, or the start
    # While what was missed is still being fetched, when the absence began.
    missing_since: float | None = None
    moved_at: float = -inf
    trouble: str | None = None  # since then
    outcome: Literal["failed", "finished"] | None = None
    outages: list[tuple[float, float, str]] = field(default_factory=list)  # not yet recorded

    @property
    def covered_until(self) -> float:
        return self.missing_since or self.heard_at

    @property
    def state(self) -> State:
        if self.outcome or self.trouble:
            return self.outcome or "dead"
        return "quiet" if time.time() - self.moved_at > _QUIET_AFTER_S else "live"


current: ContextVar[Pulse | None] = ContextVar("pulse", default=None)


def beat() -> None:
    if pulse := current.get():
        if pulse.trouble:
            pulse.outages.append((pulse.heard_at, time.time(), pulse.trouble))
        pulse.heard_at, pulse.trouble = time.time(), None


def missing_since() -> float | None:
    return pulse.missing_since if (pulse := current.get()) else None


def caught_up() -> None:
    if pulse := current.get():
        pulse.missing_since = None


def falter(cause: object) -> None:
    if pulse := current.get():
        pulse.trouble = str(cause)
