"""Where sources hand in their reports."""

import time
from collections import deque
from dataclasses import replace

import structlog
from cachetools import FIFOCache

from kibitzd.analysis.batcher import Batcher
from kibitzd.runtime.stage_timer import StageTimer
from kibitzd.sources import health
from kibitzd.sources.health import SourceHealth
from kibitzd.tracking.messages import Change, Dropped, Feed, Moved, SourceUpdate
from kibitzd.tracking.recovery import Recovery
from kibitzd.tracking.tracker import Tracker
from kibitzd_models.io.pgn_reader import ParsedGame
from kibitzd_pipelines.storage.database import StorageError

log = structlog.get_logger()
_PROBLEMS_KEPT, _WARNINGS_KEPT = 1000, 3


class Ingest:
    def __init__(
        self,
        changes: Batcher[Change],
        recovery: Recovery | None = None,
        timer: StageTimer | None = None,
    ) -> None:
        self.tracker = Tracker(recovery) if recovery else Tracker()
        self.recovery, self._changes = recovery, changes
        self._timer = timer or StageTimer()
        self.source_healths: dict[str, SourceHealth] = {}  # by source
        self.failed = False
        self._problems = FIFOCache[str, None](_PROBLEMS_KEPT)
        self._warnings: deque[tuple[float, str]] = deque(maxlen=_WARNINGS_KEPT)

    def receive(self, report: SourceUpdate) -> None:
        """Never waits, so that no socket's reader does."""
        try:
            with self._timer("tracking"):
                changes = self.tracker.apply(report)
            if changes and health.is_just_back():
                changes = [
                    replace(change, backfilled=True) if isinstance(change, Moved) else change
                    for change in changes
                ]
            if changes:
                self._changes.put(changes)
                for source_health in filter(
                    None, (health.current.get(), self.source_healths.get(changes[-1].feed.source))
                ):
                    source_health.moved_at = time.time()
        except StorageError as error:
            self.warn_once(str(error), "could not track a game")
        except Exception:
            log.exception("could not track a game; the others go on", report=repr(report)[:500])

    def ignore(self, game_id: str) -> None:
        """Stops following a game, whatever its source sends."""
        self.receive(Dropped(game_id, for_good=True))

    def restore(self, game_id: str) -> Feed | None:
        """Undoes `ignore`, and announces the game again. Returns its feed, if that is known."""
        if snapshot := self.tracker.restore(game_id):
            self.receive(snapshot)
        return snapshot.feed if snapshot else None

    async def wait_for_room(self) -> None:
        """Sources that can wait do so here while the backlog is long."""
        await self._changes.wait_for_room()

    def warn_once(self, problem: str | None, event: str = "bad game") -> None:
        """A source sends a faulty game again with each poll."""
        if problem and self._is_new(problem):
            log.warning(event, problem=problem)
            self._warnings.append((time.monotonic(), problem))

    def recent_warnings(self, within_s: float) -> list[str]:
        """The last few. They can name moves and players, and so are not for viewers."""
        return [text for at, text in self._warnings if time.monotonic() - at < within_s]

    def warn_about(self, reading: ParsedGame) -> None:
        self.warn_once(reading.problem)
        for doubt in filter(self._is_new, reading.doubts):
            log.warning("unclear tag", at=reading.where, doubt=doubt)

    def _is_new(self, problem: str) -> bool:
        if problem in self._problems:
            return False
        self._problems[problem] = None
        return True

    def fail(self, target: str, cause: object) -> None:
        """Gives up on one target. The rest go on, and the exit status will say so."""
        log.error("cannot follow", target=target, cause=str(cause))
        self.failed = True
