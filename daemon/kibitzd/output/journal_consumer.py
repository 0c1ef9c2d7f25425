"""A consumer that must get every event at least once, however often either end is restarted."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import closing, suppress
from pathlib import Path

from kibitzd_pipelines.storage.checkpoints import Bookmarks
from kibitzd_pipelines.storage.journal import Cursor, Journal, Row

_PATIENCE_S = 10
_READ_AT_ONCE = 500
_MOST_UNSAVED = 5000  # events passed over, which a restart has to read again


class Courier:
    """With `from_start`, a new one begins with the oldest event, and not with the next."""

    def __init__(
        self, name: str, journal: Journal, types: Sequence[str] = (), *, from_start: bool
    ) -> None:
        self.name, self._journal, self._types = name, journal, types
        self._folder: Path = journal.path.parent
        self._bookmarks, self._bookmark = Bookmarks(self._folder), f"{name} {journal.origin}"
        saved = self._bookmarks.get(self._bookmark)
        self.place: int = (0 if from_start else journal.last_seq) if saved is None else saved
        self._save()
        self._news, self._progress = asyncio.Event(), asyncio.Event()

    @property
    def behind(self) -> int:
        return self._journal.last_seq - self.place

    def notify(self) -> None:
        self._news.set()

    async def run(self, deliver: Callable[[list[Row]], Awaitable[None]]) -> None:
        """If `deliver` raises, running again gives it the same events again."""
        # Filtered here and not by the cursor, which would search any distance in one step.
        with closing(Cursor(self._folder, self.place)) as cursor:
            while True:
                self._news.clear()
                end, rows = self._journal.last_seq, cursor.rows(_READ_AT_ONCE)
                if wanted := [row for row in rows if not self._types or row.type in self._types]:
                    await deliver(wanted)
                self.place = cursor.after = cursor.after if rows else max(end, cursor.after)
                if wanted or self.place - self._saved >= _MOST_UNSAVED:
                    self._save()
                self._progress.set()
                await (asyncio.sleep(0) if rows else self._news.wait())

    async def drain(self) -> None:
        """Waits for as long as it is getting on."""
        with suppress(TimeoutError):
            while self.behind:
                self._progress.clear()
                await asyncio.wait_for(self._progress.wait(), _PATIENCE_S)

    def _save(self) -> None:
        self._bookmarks.put(self._bookmark, self.place)
        self._saved = self.place
