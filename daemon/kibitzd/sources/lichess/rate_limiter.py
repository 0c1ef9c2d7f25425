"""Lichess limits an address, not a process, so those that share a data folder take turns."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext, suppress
from pathlib import Path

from filelock import AsyncFileLock

_RETRY_S = 0.02


class RateLimiter:
    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._ours, self._bulk = asyncio.Lock(), asyncio.Lock()
        self._everyones = AsyncFileLock(folder / "lichess.lock", run_in_executor=False)
        self._pause_file = folder / "lichess.pause"
        self._resume_at = 0.0
        self._in_line = 0

    @property
    def contended(self) -> bool:
        """Whether a request of this process, other than a bulk one, waits for the turn."""
        return self._in_line > 1

    @asynccontextmanager
    async def turn(self, *, bulk: bool = False) -> AsyncIterator[None]:
        """`bulk` downloads get in line one at a time, so a live poll waits for one at most."""
        async with self._bulk if bulk else nullcontext():
            self._in_line += 1
            try:
                async with self._ours:
                    await self.wait_out_pause()
                    async with await self._everyones.acquire(poll_interval=_RETRY_S):
                        yield
            finally:
                self._in_line -= 1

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
