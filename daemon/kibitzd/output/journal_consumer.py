"""A consumer that must get every event at least once, however often either end is restarted."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import closing, suppress
from pathlib import Path

from kibitzd_pipelines.storage.checkpoints import Checkpoints
from kibitzd_pipelines.storage.journal import Journal, JournalCursor, JournalRow

_DRAIN_TIMEOUT_S = 10
_READ_AT_ONCE = 500
_MAX_UNSAVED = 5000  # events passed over, which a restart has to read again


class JournalConsumer:
    """With `from_start`, a new one begins with the oldest event, and not with the next."""

    def __init__(
        self, name: str, journal: Journal, types: Sequence[str] = (), *, from_start: bool
    ) -> None:
        self.name, self._journal, self._types = name, journal, types
        self._folder: Path = journal.path.parent
        self._checkpoints, self._checkpoint = Checkpoints(self._folder), f"{name} {journal.origin}"
        saved = self._checkpoints.get(self._checkpoint)
        self.offset: int = (0 if from_start else journal.last_seq) if saved is None else saved
        self._save()
        self._new_events, self._progress = asyncio.Event(), asyncio.Event()

    @property
    def behind(self) -> int:
        return self._journal.last_seq - self.offset

    def notify(self) -> None:
        self._new_events.set()

    async def run(self, deliver: Callable[[list[JournalRow]], Awaitable[None]]) -> None:
        """If `deliver` raises, running again gives it the same events again."""
        # Filtered here and not by the cursor, which would search any distance in one step.
        with closing(JournalCursor(self._folder, self.offset)) as cursor:
            while True:
                self._new_events.clear()
                end, rows = self._journal.last_seq, cursor.rows(_READ_AT_ONCE)
                if wanted := [row for row in rows if not self._types or row.type in self._types]:
                    await deliver(wanted)
                self.offset = cursor.after = cursor.after if rows else max(end, cursor.after)
                if wanted or self.offset - self._saved >= _MAX_UNSAVED:
                    self._save()
                self._progress.set()
                await (asyncio.sleep(0) if rows else self._new_events.wait())

    async def drain(self) -> None:
        """Waits for as long as it is getting on."""
        with suppress(TimeoutError):
            while self.behind:
                self._progress.clear()
                await asyncio.wait_for(self._progress.wait(), _DRAIN_TIMEOUT_S)

    def _save(self) -> None:
        self._checkpoints.put(self._checkpoint, self.offset)
        self._saved = self.offset
