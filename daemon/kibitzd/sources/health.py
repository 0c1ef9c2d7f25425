"""Whether each source is in touch with its server, which tells a dead one from a quiet one.

A source's health record is a context variable, so that all of its tasks and requests report to it.
"""

import time
from contextvars import ContextVar
from dataclasses import dataclass, field
from math import inf
from typing import Literal

SourceState = Literal["live", "quiet", "dead", "failed", "finished"]
_QUIET_AFTER_S = 60
# After an outage this long, what arrives within the next few seconds is old news.
_LONG_OUTAGE_S, _CATCH_UP_S = 20, 3


@dataclass
class SourceHealth:
    source: str  # as events name it
    # The targets whose checkpoints it moves. Followed players share one record of health.
    covers: list[str] = field(default_factory=list)
    heard_at: float = field(default_factory=time.time)  # the last answer, or the start
    # While what was missed is still being fetched, when the absence began.
    missing_since: float | None = None
    moved_at: float = -inf
    back_at: float = -inf  # when the last long outage ended
    trouble: str | None = None  # since then
    outcome: Literal["failed", "finished"] | None = None
    outages: list[tuple[float, float, str]] = field(default_factory=list)  # not yet recorded

    @property
    def covered_until(self) -> float:
        return self.missing_since or self.heard_at

    @property
    def state(self) -> SourceState:
        if self.outcome or self.trouble:
            return self.outcome or "dead"
        return "quiet" if time.time() - self.moved_at > _QUIET_AFTER_S else "live"


current: ContextVar[SourceHealth | None] = ContextVar("source_health", default=None)


def record_contact() -> None:
    if source_health := current.get():
        if source_health.trouble:
            source_health.outages.append(
                (source_health.heard_at, time.time(), source_health.trouble)
            )
            if time.time() - source_health.heard_at > _LONG_OUTAGE_S:
                source_health.back_at = time.time()
        source_health.heard_at, source_health.trouble = time.time(), None


def is_just_back() -> bool:
    source_health = current.get()
    return source_health is not None and time.time() - source_health.back_at < _CATCH_UP_S


def missing_since() -> float | None:
    return source_health.missing_since if (source_health := current.get()) else None


def caught_up() -> None:
    if source_health := current.get():
        source_health.missing_since = None


def record_error(cause: object) -> None:
    if source_health := current.get():
        source_health.trouble = str(cause)
