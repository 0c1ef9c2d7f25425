"""Searches positions, for refined predictions, judgements and brilliance.

Positions where a player is still thinking come first, and featured games before the others. A
position that play has passed is searched only to judge its moves, and only if a core comes
free soon enough; otherwise it is shed, and counted.
"""

import asyncio
import time
from collections import OrderedDict, deque
from collections.abc import Callable, Mapping

import structlog

from kibitzd.analysis.deep_search_queue import DeepSearchQueue, run_deep_search
from kibitzd.analysis.position_chain import (
    ChainedPosition,
    ChangeOrSearch,
    DeepSearch,
    PositionChain,
)
from kibitzd.tracking.messages import Change, Moved
from kibitzd.tracking.tracker import Tracker
from kibitzd_models.brilliance.classifier import Classifier
from kibitzd_models.brilliance.detector import BrillianceDetector
from kibitzd_models.engine.pool import EnginePool
from kibitzd_models.errors import EngineError
from kibitzd_models.predictors.bundle import ModelBundle
from kibitzd_models.predictors.registry import reference_model

log = structlog.get_logger()
MAX_PASSED = 2000
STALE_S = 30


class SearchQueue:
    def __init__(
        self,
        bundles: Mapping[str, ModelBundle],
        pool: EnginePool,
        classifier: Classifier,
        tracker: Tracker,
        report: Callable[[list[Change]], None],
    ) -> None:
        self._pool, self._tracker, self._report = pool, tracker, report
        detector = BrillianceDetector(reference_model().scorer, classifier, pool.engine_name)
        self._positions = PositionChain(bundles, detector, pool.search)
        self._deep_searches = DeepSearchQueue(tracker, report)
        self._featured: OrderedDict[str, ChainedPosition] = OrderedDict()
        self._current: OrderedDict[str, ChainedPosition] = OrderedDict()
        self._passed: deque[ChainedPosition] = deque()
        self._work = asyncio.Event()
        self._searching = self._shed_positions = 0
        self.searched = 0

    @property
    def outstanding(self) -> int:
        waiting = len(self._featured) + len(self._current) + len(self._passed)
        return waiting + self._searching + len(self._deep_searches)

    @property
    def has_urgent_work(self) -> bool:
        """Whether any position at which a player is thinking awaits an engine."""
        return bool(self._featured or self._current)

    @property
    def shed(self) -> int:
        return self._shed_positions + self._deep_searches.shed

    def schedule(self, changes: list[Change]) -> None:
        """Queues the positions that these changes bring. `run` reports findings as they come."""
        for change in changes:
            position, new = self._positions.place(change)
            if position and new:
                self._queue(position)
            elif position:
                self._report_on(position)

    async def complete(self, changes: list[Change]) -> list[Change]:
        """Sheds nothing: returns the changes with every finding in its place among them."""
        placed = [self._positions.place(change) for change in changes]
        await asyncio.gather(
            *(self._search(position) for position, new in placed if position and new)
        )
        findings: list[ChangeOrSearch] = []
        for change, (position, _) in zip(changes, placed, strict=True):
            findings.append(change)
            if isinstance(change, Moved):
                findings += self._positions.after_move(position)
            elif position:
                findings += self._positions.before_move(position, awaited=True)
        answers = iter(
            await asyncio.gather(
                *(run_deep_search(f) for f in findings if isinstance(f, DeepSearch))
            )
        )
        return [
            one for f in findings for one in (next(answers) if isinstance(f, DeepSearch) else [f])
        ]

    async def run(self) -> None:
        workers = (self._serve, self._deep_searches.serve)
        await asyncio.gather(*(serve() for serve in workers for _ in range(self._pool.size)))

    def _queue(self, position: ChainedPosition) -> None:
        change = position.change
        for queue in (self._featured, self._current):
            if overtaken := queue.pop(change.game.id, None):
                self._passed.append(overtaken)
        if self._tracker.is_current(change):
            queue = self._featured if self._tracker.is_featured(change) else self._current
            queue[change.game.id] = position
        else:
            self._passed.append(position)
        self._shed()
        self._work.set()

    def _shed(self) -> None:
        stale = time.monotonic() - STALE_S
        while self._passed and (len(self._passed) > MAX_PASSED or self._passed[0].since < stale):
            self._passed.popleft().abandon()
            self._shed_positions += 1

    def _next(self) -> ChainedPosition | None:
        self._shed()
        for queue in (self._featured, self._current):
            if queue:
                return queue.popitem(last=False)[1]
        return self._passed.pop() if self._passed else None

    async def _serve(self) -> None:
        while await self._work.wait():
            if (position := self._next()) is None:
                self._work.clear()
            elif self._tracker.is_withdrawn(position.change):
                position.abandon()
            else:
                self._searching += 1
                await self._search(position)
                self._report_on(position)
                self._searching -= 1

    async def _search(self, position: ChainedPosition) -> None:
        try:
            position.search = await asyncio.wrap_future(self._pool.submit(position.change.turn))
            self.searched += 1
        except EngineError as error:
            log.warning("no search of a position", game=position.change.game.id, cause=str(error))
            position.abandon()

    def _report_on(self, position: ChainedPosition) -> None:
        # The tracker is asked in the same step that queues a finding, so none can follow the move
        # or correction that outdates it.
        ahead = self._positions.before_move(
            position, awaited=self._tracker.is_current(position.change)
        )
        behind = self._positions.after_move(position) + self._positions.after_move(position.after)
        for finding in behind + ahead:
            if isinstance(finding, DeepSearch):
                self._deep_searches.add(finding)
            elif not self._tracker.is_withdrawn(finding):
                self._report([finding])
