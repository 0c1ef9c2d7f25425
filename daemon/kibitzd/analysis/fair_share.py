"""Fair play's fixed share of the engines, which no amount of live work can take from it."""

import asyncio
import concurrent.futures
import time
from contextlib import suppress

from kibitzd.analysis.scheduler import Priority, SearchScheduler
from kibitzd_models.engine.stockfish import Query, Search, Searcher

SHARE = 0.2
# The share is saved up and spent in bursts this long, so that deep steps are seldom stopped for it.
_BURST_S = 2.0


class FairShareSearcher:
    """A `Searcher` for other threads than the event loop's, on which it must be made.

    Beyond its share, it gets the time that live games leave. Once the scheduler has closed it
    raises `asyncio.CancelledError`.
    """

    def __init__(self, scheduler: SearchScheduler) -> None:
        self._scheduler, self._loop = scheduler, asyncio.get_running_loop()
        self._rate = SHARE * scheduler.engines
        self._saved_s, self._saved_at, self._spending = _BURST_S, time.monotonic(), True
        self._spent_s = 0.0

    def __call__(self, query: Query) -> Search:
        if not self._scheduler.closed:
            with suppress(concurrent.futures.CancelledError):
                return asyncio.run_coroutine_threadsafe(self._search(query), self._loop).result()
        raise asyncio.CancelledError

    async def _search(self, query: Query) -> Search:
        def search(searcher: Searcher) -> Search:
            return searcher(query)

        self._account()
        if not self._spending:
            with suppress(TimeoutError):
                async with asyncio.timeout((_BURST_S - self._saved_s) / self._rate):
                    return await self._scheduler.submit(search, Priority.EXTRA_FAIR_PLAY)
            self._spending = True
        return await self._scheduler.submit(search, Priority.FAIR_PLAY)

    def _account(self) -> None:
        now, spent_s = time.monotonic(), self._scheduler.busy_s[Priority.FAIR_PLAY]
        change_s = self._rate * (now - self._saved_at) - (spent_s - self._spent_s)
        self._saved_s = min(_BURST_S, self._saved_s + change_s)
        self._saved_at, self._spent_s = now, spent_s
        self._spending = self._saved_s == _BURST_S or (self._spending and self._saved_s > 0)
