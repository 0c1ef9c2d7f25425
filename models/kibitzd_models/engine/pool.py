"""Several engines behind one queue, which search each position once."""

import threading
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing
from queue import SimpleQueue

from cachetools import LRUCache

from kibitzd_models.engine.stockfish import Query, Search
from kibitzd_models.engine.uci import Engine, UnsearchablePositionError
from kibitzd_models.errors import EngineError
from kibitzd_models.failures import FailureCounter
from kibitzd_models.game import Turn

_REMEMBERED = 4096


class EnginePool:
    """With a `spare` engine, there is always one that `search` has left free for `submit`."""

    def __init__(self, path: str, size: int, *, spare: bool = False) -> None:
        self.size, self._turns = size, threading.Semaphore(size)
        self._idle: SimpleQueue[Engine] = SimpleQueue()
        self._lock = threading.Lock()
        self._recent = LRUCache[Query, Future[Search]](_REMEMBERED)  # guarded by the lock
        self._engines: list[Engine] = []
        self.failures = FailureCounter()
        with ExitStack() as stack:
            for _ in range(size + spare):
                engine = stack.enter_context(closing(Engine(path)))
                self._engines.append(engine)
                self._idle.put(engine)
            self.engine_name = engine.name
            self._threads = ThreadPoolExecutor(size + spare, "engine")
            stack.callback(self._threads.shutdown, cancel_futures=True)
            self.close = stack.pop_all().close

    @property
    def restarts(self) -> int:
        return sum(engine.restarts for engine in self._engines)

    def submit(self, turn: Turn) -> Future[Search]:
        """The future fails with `EngineError` if the position cannot be searched."""
        return self._threads.submit(lambda: self._shared(Query.of(turn)))

    def search(self, query: Query) -> Search:
        """A `Searcher`, for any thread. A new search waits behind what has been submitted."""
        with self._lock:
            known = self._recent.get(query)
        if known:
            return known.result()
        with self._turns:
            return self._threads.submit(self._shared, query).result()

    def search_anew(self, query: Query) -> Search:
        engine = self._idle.get()
        try:
            search = engine.search(query)
        except UnsearchablePositionError:
            raise
        except EngineError as error:
            self.failures.record_failure(error)
            raise
        finally:
            self._idle.put(engine)
        self.failures.record_success()
        return search

    def _shared(self, query: Query) -> Search:
        mine: Future[Search] = Future()
        with self._lock:
            result = self._recent.setdefault(query, mine)
        if result is mine:
            try:
                mine.set_result(self.search_anew(query))
            except Exception as error:
                mine.set_exception(error)
                with self._lock:
                    self._recent.pop(query, None)
        return result.result()
