"""Gathers items into batches: full, or as many as came by the deadline."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Iterable
from contextlib import suppress
from typing import Generic, TypeVar

_T = TypeVar("_T")


class Batcher(Generic[_T]):
    """Nothing is ever dropped. Producers that await `wait_for_room` keep it within a few batches.

    The deadline runs from the last batch, so an item that comes after a lull waits for nothing.
    """

    def __init__(self, size: int, wait_s: float) -> None:
        self._size, self._wait_s = size, wait_s
        self._items: deque[_T] = deque()
        self._some, self._full, self._roomy = asyncio.Event(), asyncio.Event(), asyncio.Event()
        self._closed = False
        self._signal()

    def __len__(self) -> int:
        return len(self._items)

    def put(self, items: Iterable[_T]) -> None:
        self._items.extend(items)
        self._signal()

    def close(self) -> None:
        """Ends the iteration once what is waiting has been handed out."""
        self._closed = True
        self._signal()

    async def wait_for_room(self) -> None:
        await self._roomy.wait()

    async def __aiter__(self) -> AsyncIterator[list[_T]]:
        clock, deadline = asyncio.get_running_loop().time, 0.0
        while await self._some.wait() and self._items:
            if clock() < deadline and not self._full.is_set():
                with suppress(TimeoutError):
                    async with asyncio.timeout_at(deadline):
                        await self._full.wait()
            deadline = clock() + self._wait_s
            batch = [self._items.popleft() for _ in range(min(self._size, len(self._items)))]
            self._signal()
            yield batch

    def _signal(self) -> None:
        waiting = len(self._items)
        for event, holds in (
            (self._some, waiting > 0 or self._closed),
            (self._full, waiting >= self._size or self._closed),
            (self._roomy, waiting < 3 * self._size),
        ):
            event.set() if holds else event.clear()
