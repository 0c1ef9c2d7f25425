"""Lichess limits an address, not a process, so those that share a data folder take turns."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

_RETRY_S = 0.02


class RateLimiter:
    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._ours = asyncio.Lock()
        self._everyones = FileLock(folder / "lichess.lock", 0, thread_local=False)
        self._pause_file = folder / "lichess.pause"
        self._resume_at = 0.0

    @asynccontextmanager
    async def turn(self) -> AsyncIterator[None]:
        async with self._ours:
            await self.wait_out_pause()
            while not self._enter():  # noqa: ASYNC110
                await asyncio.sleep(_RETRY_S)
            try:
                yield
            finally:
                self._everyones.release()

    @property
    def pause_left_s(self) -> float:
        with suppress(OSError, ValueError):  # No process has been told to pause.
            self._resume_at = max(self._resume_at, float(self._pause_file.read_text()))
        return self._resume_at - time.time()

    def pause(self, pause_s: float) -> None:
        self._resume_at = time.time() + pause_s
        with suppress(OSError):  # This process pauses all the same.
            self._pause_file.write_text(str(self._resume_at))

    async def wait_out_pause(self) -> None:
        while (wait_s := self.pause_left_s) > 0:  # noqa: ASYNC110
            await asyncio.sleep(wait_s)

    def _enter(self) -> bool:
        try:
            self._everyones.acquire()
        except Timeout:
            return False
        return True
