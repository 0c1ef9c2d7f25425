"""When each source was last followed, so that what was missed can be fetched, or owned up to."""

import time
from collections.abc import Iterable
from datetime import UTC, datetime

from kibitzd.sources.health import SourceHealth
from kibitzd_pipelines.storage.checkpoints import Checkpoints, Gap

_LONGEST_S = 14 * 86400  # After this, following a source again is a fresh start.
_SHORTEST_S = 30  # No game comes and goes in less.
# These show only what is on now, so nothing that they showed meanwhile can be had.
_LIVE_ONLY = ("tv:", "pgn:", "arenas", "broadcasts")


class OutageLog:
    def __init__(self, checkpoints: Checkpoints) -> None:
        self._checkpoints = checkpoints

    def cover(self, source_health: SourceHealth, sources: list[str]) -> dict[str, float]:
        """Lets one health record stand for these. Returns since when each has been missed."""
        missed = {source: since for source in sources if (since := self._since(source))}
        source_health.covers, source_health.missing_since = (
            sources,
            min(missed.values(), default=None),
        )
        return missed

    def record(self, source_healths: Iterable[SourceHealth]) -> None:
        for source_health in source_healths:
            while source_health.outages:
                outage = source_health.outages.pop(0)
                if source_health.source.startswith(_LIVE_ONLY):
                    self.record_gap(source_health.source, *outage)
            for source in source_health.covers:
                if source_health.outcome == "finished":
                    self._checkpoints.delete(source)
                elif source_health.outcome is None:
                    self._checkpoints.put(source, source_health.covered_until)

    def record_gap(self, source: str, since: float, until: float, cause: str) -> None:
        if until - since >= _SHORTEST_S:
            start, end = (datetime.fromtimestamp(int(t), UTC).isoformat() for t in (since, until))
            self._checkpoints.add_gap(Gap(source=source, since=start, until=end, cause=cause))

    def _since(self, source: str) -> float | None:
        """When an earlier run last heard from it. Ask once, on starting to follow it."""
        since: float | None = self._checkpoints.get(source)
        if since is None or time.time() - since > _LONGEST_S:
            return None
        if source.startswith(_LIVE_ONLY):
            self.record_gap(source, since, time.time(), "it was not being followed")
            return None
        return since
