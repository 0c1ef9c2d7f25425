"""The one backoff that every reconnect loop uses."""

import asyncio
import random
import time

import structlog

from kibitzd.sources import health

log = structlog.get_logger()


class Backoff:
    """Waits a random time of up to four times the last, so that retries spread out."""

    def __init__(self, cap_s: float) -> None:
        self._cap_s = cap_s
        self._least_s = self._last_s = cap_s / 60
        self._retried_at = time.monotonic()

    def next_s(self) -> float:
        if time.monotonic() - self._retried_at > self._cap_s:  # The last retry worked for a while.
            self._last_s = self._least_s
        self._last_s = min(self._cap_s, random.uniform(self._last_s / 2, 4 * self._last_s))
        self._retried_at = time.monotonic() + self._last_s
        return self._last_s

    async def wait(self, what: str, cause: object, *, at_least_s: float = 0) -> None:
        wait_s = max(self.next_s(), at_least_s)
        health.record_error(cause)
        log.warning("retrying", what=what, cause=str(cause), wait_s=round(wait_s, 1))
        await asyncio.sleep(wait_s)
