"""Work that has been put off until there is time for it."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable
from typing import Generic, TypeVar

_T = TypeVar("_T")


class Backlog(Generic[_T]):
    """The newest item is served first. When it is full, the oldest is dropped and counted."""

    def __init__(self, size: int) -> None:
        self._items = deque[_T](maxlen=size)
        self._some = asyncio.Event()
        self._in_hand = self.dropped = 0

    @property
    def unfinished(self) -> int:
        return len(self._items) + self._in_hand

    def add(self, item: _T) -> None:
        self.dropped += len(self._items) == self._items.maxlen
        self._items.append(item)
        self._some.set()

    async def serve(self, handle: Callable[[_T], Awaitable[None]]) -> None:
        """Runs until it is cancelled. Several may run at once."""
        while await self._some.wait():
            if not self._items:
                self._some.clear()
                continue
            self._in_hand += 1
            await handle(self._items.pop())
            self._in_hand -= 1
