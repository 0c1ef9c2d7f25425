"""Keeps one client that asks too often from taking the daemon's time."""

import time
from collections.abc import Hashable

from cachetools import LRUCache

# A page takes some thirty requests to load, and hardly any after that.
REQUESTS_PER_S, BURST = 200, 3000
_CLIENTS_KEPT = 10_000


class Throttle:
    def __init__(self) -> None:
        self._paid_until = LRUCache[Hashable, float](_CLIENTS_KEPT)

    def admits(self, client: Hashable) -> bool:
        now = time.monotonic()
        paid_until = max(now, self._paid_until.get(client, now))
        admitted = (paid_until - now) * REQUESTS_PER_S < BURST
        self._paid_until[client] = paid_until + admitted / REQUESTS_PER_S
        return admitted
