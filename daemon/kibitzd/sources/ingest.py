"""Where sources hand in their reports."""

import time
from collections import OrderedDict

import structlog

from kibitzd.analysis.batcher import Batcher
from kibitzd.runtime.stage_timer import Timesheet
from kibitzd.sources import health as pulse
from kibitzd.sources.health import Pulse
from kibitzd.tracking.messages import Change, Report
from kibitzd.tracking.recovery import Recollection
from kibitzd.tracking.tracker import Tracker
from kibitzd_models.io.pgn_reader import Reading

log = structlog.get_logger()
_PROBLEMS_KEPT = 1000


class Intake:
    def __init__(
        self,
        changes: Batcher[Change],
        past: Recollection | None = None,
        busy: Timesheet | None = None,
    ) -> None:
        self.tracker = Tracker(past) if past else Tracker()
        self.past, self._changes = past, changes
        self._busy = busy or Timesheet()
        self.pulses: dict[str, Pulse] = {}  # by source
        self.failed = False
        self._problems: OrderedDict[str, None] = OrderedDict()

    def tell(self, report: Report) -> None:
        """Never waits, so that no socket's reader does."""
        try:
            with self._busy("tracking"):
                changes = self.tracker.apply(report)
            if changes:
                self._changes.put(changes)
                for heart in filter(
                    None, (pulse.current.get(), self.pulses.get(changes[-1].feed.source))
                ):
                    heart.moved_at = time.time()
        except Exception:
            log.exception("could not track a game; the others go on", report=repr(report)[:500])

    async def room(self) -> None:
        """Sources that can wait do so here while the backlog is long."""
        await self._changes.room()

    def warn_once(self, problem: str | None) -> None:
        """A source sends a faulty game again with each poll."""
        if problem and self._is_news(problem):
            log.warning("bad game", problem=problem)

    def warn_about(self, reading: Reading) -> None:
        self.warn_once(reading.problem)
        for doubt in filter(self._is_news, reading.doubts):
            log.warning("unclear tag", at=reading.where, doubt=doubt)

    def _is_news(self, problem: str) -> bool:
        if problem in self._problems:
            return False
        self._problems[problem] = None
        if len(self._problems) > _PROBLEMS_KEPT:
            self._problems.popitem(last=False)
        return True

    def fail(self, target: str, cause: object) -> None:
        """Gives up on one target. The rest go on, and the exit status will say so."""
        log.error("cannot follow", target=target, cause=str(cause))
        self.failed = True
