"""Shares the engines among all the work that needs them, the most urgent first."""

import asyncio
import time
from bisect import bisect_left, insort
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from enum import IntEnum, auto
from functools import partial
from itertools import count
from operator import attrgetter
from typing import Any, TypeVar

from kibitzd_models.engine.pool import EnginePool
from kibitzd_models.engine.stockfish import Searcher
from kibitzd_models.engine.stop_signal import SearchStopped, StopSignal

_T = TypeVar("_T")
# Fair play sends one short query after another. Its engine waits this long for the next one,
# rather than begin a long search that would be stopped at once.
_HOLD_S = 0.03


class Priority(IntEnum):
    FAIR_PLAY = auto()  # within its share of the engines' time
    FIRST = auto()  # the first search of a position that is on a board now
    OVERTAKEN = auto()  # the same, if the player moved before it was made
    CONFIRM = auto()  # a mark or a flag
    FEATURED = auto()  # the next step of a featured game
    BOARDS = auto()  # the next step of any other
    PASSED = auto()  # moves from before we joined, or for which there was no time
    EXTRA_FAIR_PLAY = auto()
    IDLE = auto()  # steps that take minutes, and a deeper look at earlier moves


@dataclass(slots=True, eq=False)
class _Job:
    rank: tuple[Priority, float]
    number: int
    work: Callable[[Searcher], Any]
    result: asyncio.Future[Any]
    stop: StopSignal | None = None  # once it is running
    began: float = 0
    thread: asyncio.Future[Any] = field(init=False)


_place = attrgetter("rank", "number")


class SearchScheduler:
    """For the event loop only. The work itself runs on a thread for each engine."""

    def __init__(self, pool: EnginePool) -> None:
        self._pool, self.engines = pool, pool.size
        self._threads = ThreadPoolExecutor(pool.size, "engine")
        self._waiting: list[_Job] = []  # the most urgent first
        self._running: list[_Job] = []  # the latest to start last
        self._holds: dict[Priority, asyncio.TimerHandle] = {}
        self._numbers = count()
        self.closed = False
        self.busy_s = dict.fromkeys(Priority, 0.0)  # by the clock, summed over the engines

    def submit(
        self, work: Callable[[Searcher], _T], priority: Priority, order: float = 0
    ) -> asyncio.Future[_T]:
        """Within a priority, the lowest `order` goes first. Cancel the future to stop the work.

        When more urgent work needs the engine, the searcher raises `SearchStopped`, and `work` is
        called again later. The searches that it had finished are then answered from memory.
        """
        result: asyncio.Future[_T] = asyncio.get_running_loop().create_future()
        if self.closed:
            result.cancel()
            return result
        job = _Job((priority, order), next(self._numbers), work, result)
        result.add_done_callback(lambda _: self._withdraw(job))
        insort(self._waiting, job, key=_place)
        self._dispatch()
        return result

    async def close(self) -> None:
        """Cancels all work, and waits until the engines are idle."""
        self.closed = True
        for job in (*self._waiting, *self._running):
            job.result.cancel()
        await asyncio.gather(*(job.thread for job in self._running), return_exceptions=True)
        self._threads.shutdown()

    def _withdraw(self, job: _Job) -> None:
        if job.stop:
            job.stop.set()
        else:
            index = bisect_left(self._waiting, _place(job), key=_place)
            if self._waiting[index : index + 1] == [job]:
                del self._waiting[index]

    def _dispatch(self) -> None:
        while self._waiting and not self.closed:
            priority = self._waiting[0].rank[0]
            held = priority > Priority.FIRST and any(priority > hold for hold in self._holds)
            if len(self._running) + held >= self.engines:
                self._preempt()
                return
            if not (job := self._waiting.pop(0)).result.done():
                self._start(job)

    def _preempt(self) -> None:
        """Stops as many running jobs as there are more urgent ones waiting."""
        going = [job for job in self._running if job.stop and not job.stop.is_set]
        # Among those of one priority, the latest to start has the least to lose.
        victims = sorted(going, key=lambda job: job.rank[0])
        for waiting in self._waiting[len(self._running) - len(going) : self.engines]:
            victim = next((job for job in reversed(victims) if job.rank > waiting.rank), None)
            if victim and victim.stop and not waiting.result.done():
                victim.stop.set()
                victims.remove(victim)

    def _start(self, job: _Job) -> None:
        self._release(job.rank[0])
        job.stop, job.began = StopSignal(), time.monotonic()
        searcher = partial(self._pool.search, stop=job.stop)
        job.thread = asyncio.get_running_loop().run_in_executor(self._threads, job.work, searcher)
        job.thread.add_done_callback(lambda _: self._finish(job))
        self._running.append(job)

    def _finish(self, job: _Job) -> None:
        self._running.remove(job)
        self.busy_s[job.rank[0]] += time.monotonic() - job.began
        job.stop, error = None, job.thread.exception()
        if job.result.done():
            pass
        elif isinstance(error, SearchStopped):
            insort(self._waiting, job, key=_place)
        elif error:
            job.result.set_exception(error)
        else:
            job.result.set_result(job.thread.result())
        loop, priority = asyncio.get_running_loop(), job.rank[0]
        if priority in (Priority.FAIR_PLAY, Priority.EXTRA_FAIR_PLAY):
            self._release(priority)
            self._holds[priority] = loop.call_later(_HOLD_S, self._expire, priority)
        # Not at once, so that whoever awaited this job can submit the one that follows from it.
        loop.call_soon(self._dispatch)

    def _release(self, priority: Priority) -> None:
        if hold := self._holds.pop(priority, None):
            hold.cancel()

    def _expire(self, priority: Priority) -> None:
        del self._holds[priority]
        self._dispatch()
