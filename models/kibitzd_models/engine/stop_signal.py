"""Lets one thread stop a search that another is waiting for."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager


class SearchStopped(Exception):
    """Not an `EngineError`, so that code which survives a failed search lets this one pass."""


class StopSignal:
    def __init__(self) -> None:
        self.is_set = False
        self._lock = threading.Lock()
        self._callback: Callable[[], None] | None = None

    def set(self) -> None:
        with self._lock:
            if self._callback and not self.is_set:
                self._callback()
            self.is_set = True

    @contextmanager
    def calling(self, callback: Callable[[], None]) -> Iterator[None]:
        """Calls back once if the signal is set before the block ends, and never after it."""
        with self._lock:
            self._callback = callback
            if self.is_set:
                callback()
        try:
            yield
        finally:
            with self._lock:
                self._callback = None

    def check(self) -> None:
        with self._lock:
            if self.is_set:
                raise SearchStopped
