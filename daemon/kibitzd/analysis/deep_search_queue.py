"""Runs the deep searches, which take a second or so each: featured games first, then the newest."""

import asyncio
import time
from collections import deque
from collections.abc import Callable

import structlog

from kibitzd.analysis.position_chain import DeepSearch
from kibitzd.tracking.messages import Change
from kibitzd.tracking.tracker import Tracker
from kibitzd_models.errors import EngineError

log = structlog.get_logger()
MAX_WAITING = 100
STALE_S = 60


class DeepSearchQueue:
    def __init__(self, tracker: Tracker, report: Callable[[list[Change]], None]) -> None:
        self._tracker, self._report = tracker, report
        self._featured: deque[tuple[float, DeepSearch]] = deque()
        self._others: deque[tuple[float, DeepSearch]] = deque()
        self._work = asyncio.Event()
        self._running = 0
        self.shed = 0

    def __len__(self) -> int:
        return len(self._featured) + len(self._others) + self._running

    def add(self, deep_search: DeepSearch) -> None:
        queue = self._featured if self._tracker.is_featured(deep_search.about) else self._others
        queue.append((time.monotonic(), deep_search))
        self._shed()
        self._work.set()

    async def serve(self) -> None:
        while await self._work.wait():
            self._shed()
            if not (queue := self._featured or self._others):
                self._work.clear()
            elif self._wanted(deep_search := queue.pop()[1]):
                self._running += 1
                findings = await run_deep_search(deep_search)
                # Asked in the same step that queues them, so none can follow what outdates it.
                self._report(findings if self._wanted(deep_search) else [])
                self._running -= 1

    def _wanted(self, deep_search: DeepSearch) -> bool:
        if deep_search.expires_with_move:
            return self._tracker.is_current(deep_search.about)
        return not self._tracker.is_withdrawn(deep_search.about)

    def _shed(self) -> None:
        stale = time.monotonic() - STALE_S
        for queue in (self._featured, self._others):
            while queue and (len(queue) > MAX_WAITING or queue[0][0] < stale):
                self.shed += self._wanted(queue.popleft()[1])


async def run_deep_search(deep_search: DeepSearch) -> list[Change]:
    where = {"game": deep_search.about.game.id, "plies": deep_search.about.plies}
    try:
        return await asyncio.to_thread(deep_search.run)
    except EngineError as error:
        log.warning("no deep look at a position", cause=str(error), **where)
    except Exception:
        log.exception("no deep look at a position", **where)
    return []
