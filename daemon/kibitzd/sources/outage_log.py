"""When each source was last followed, so that what was missed can be fetched, or owned up to."""

import time
from collections.abc import Iterable
from datetime import UTC, datetime

from kibitzd.sources.health import Pulse
from kibitzd_pipelines.storage.checkpoints import Bookmarks, Gap

_LONGEST_S = 14 * 86400  # After this, following a source again is a fresh start.
_SHORTEST_S = 30  # No game comes and goes in less.
# These show only what is on now, so nothing that they showed meanwhile can be had.
_FLEETING = ("tv:", "pgn:", "arenas", "broadcasts")


class Absences:
    def __init__(self, bookmarks: Bookmarks) -> None:
        self._bookmarks = bookmarks

    def cover(self, pulse: Pulse, sources: list[str]) -> dict[str, float]:
        """From now on the pulse stands for these. Returns since when each has been missed."""
        missed = {source: since for source in sources if (since := self._since(source))}
        pulse.covers, pulse.missing_since = sources, min(missed.values(), default=None)
        return missed

    def note(self, pulses: Iterable[Pulse]) -> None:
        for pulse in pulses:
            while pulse.outages:
                outage = pulse.outages.pop(0)
                if pulse.source.startswith(_FLEETING):
                    self.admit(pulse.source, *outage)
            for source in pulse.covers:
                if pulse.outcome == "finished":
                    self._bookmarks.delete(source)
                elif pulse.outcome is None:
                    self._bookmarks.put(source, pulse.covered_until)

    def admit(self, source: str, since: float, until: float, cause: str) -> None:
        if until - since >= _SHORTEST_S:
            start, end = (datetime.fromtimestamp(int(t), UTC).isoformat() for t in (since, until))
            self._bookmarks.add_gap(Gap(source=source, since=start, until=end, cause=cause))

    def _since(self, source: str) -> float | None:
        """When an earlier run last heard from it. Ask once, on starting to follow it."""
        since: float | None = self._bookmarks.get(source)
        if since is None or time.time() - since > _LONGEST_S:
            return None
        if source.startswith(_FLEETING):
            self.admit(source, since, time.time(), "it was not being followed")
            return None
        return since
