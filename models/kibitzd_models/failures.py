"""Counts the failures of a repeated job, to tell one bad input from a part that is broken."""

import threading

_FAILING_AFTER = 3


class FailureCounter:
    """Thread-safe."""

    def __init__(self) -> None:
        self.total = self.in_a_row = 0
        self.last_cause: str | None = None
        self._lock = threading.Lock()

    @property
    def failing(self) -> bool:
        """Whether the last few attempts have all failed."""
        return self.in_a_row >= _FAILING_AFTER

    def record_success(self) -> None:
        with self._lock:
            self.in_a_row = 0

    def record_failure(self, cause: object) -> None:
        with self._lock:
            self.total += 1
            self.in_a_row += 1
            self.last_cause = str(cause) or type(cause).__name__
