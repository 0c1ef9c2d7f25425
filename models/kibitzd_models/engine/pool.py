"""Several engines, for any number of threads, with a memory of their recent searches."""

import threading
from contextlib import ExitStack, closing
from queue import SimpleQueue

from cachetools import LRUCache

from kibitzd_models.engine.stockfish import Query, Search
from kibitzd_models.engine.stop_signal import StopSignal
from kibitzd_models.engine.uci import Engine, UnsearchablePositionError
from kibitzd_models.errors import EngineError
from kibitzd_models.failures import FailureCounter

_REMEMBERED_LINES = 100_000


class EnginePool:
    def __init__(self, path: str, size: int) -> None:
        self.size, self.failures = size, FailureCounter()
        self._idle: SimpleQueue[Engine] = SimpleQueue()
        self._lock = threading.Lock()  # guards the memory
        self._recent = LRUCache[Query, Search](
            _REMEMBERED_LINES, lambda search: 1 + sum(map(len, search))
        )
        with ExitStack() as stack:
            self._engines = [stack.enter_context(closing(Engine(path))) for _ in range(size)]
            self.close = stack.pop_all().close
        self.engine_name = self._engines[0].name
        for engine in self._engines:
            self._idle.put(engine)

    @property
    def restarts(self) -> int:
        return sum(engine.restarts for engine in self._engines)

    def search(self, query: Query, stop: StopSignal | None = None) -> Search:
        """A `Searcher`. Raises `SearchStopped` if `stop` is set before there is a result."""
        with self._lock:
            search = self._recent.get(query)
        if search is None:
            if stop:
                stop.check()
            # A short search would save too little by stopping.
            search = self.search_anew(query, None if query.is_short else stop)
            with self._lock:
                self._recent[query] = search
        return search

    def search_anew(self, query: Query, stop: StopSignal | None = None) -> Search:
        engine = self._idle.get()
        try:
            search = engine.search(query, stop)
        except UnsearchablePositionError:
            raise
        except EngineError as error:
            self.failures.record_failure(error)
            raise
        finally:
            self._idle.put(engine)
        self.failures.record_success()
        return search
