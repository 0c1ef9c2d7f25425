"""Keeps a worker from getting ahead of its changelogs, which Faust does not see to.

Faust writes a table's change to RocksDB at once and to the changelog later. If that send fails, it
only logs a warning, and commits the message that caused the change all the same.
"""

import asyncio
import shutil
from pathlib import Path
from typing import Any

import faust

from kibitzd_pipelines.kafka.cluster import ClusterError

_CHECK_EVERY_S = 0.01


class ChangelogGuard(faust.Sensor):
    """Make it once the app has its tables, and before it starts."""

    def __init__(self, app: Any) -> None:
        super().__init__()
        self._app, self._begun, self._unconfirmed = app, 0, set[int]()
        self._crashing: asyncio.Future[None] | None = None
        self._seal = Path(app.conf.datadir) / "in-step"
        self._discard_unless_sealed()
        app.sensors.add(self)
        # A crash stops neither a commit that is under way nor the one on stopping, and Faust has
        # no hook between its flush and its commit.
        self._commit, app.consumer._commit = app.consumer._commit, self._commit_once_logged

    def seal(self) -> None:
        """Call when the app has stopped. Its local tables are kept only if all was logged."""
        if not (self._failed or self._unconfirmed or self._app.producer.buffer.size):
            self._seal.write_text(self._app.conf.id)

    def on_send_initiated(self, *_arguments: Any, **_options: Any) -> int:
        self._begun += 1
        self._unconfirmed.add(self._begun)
        return self._begun

    def on_send_completed(self, producer: Any, state: int, metadata: Any) -> None:
        self._unconfirmed.discard(state)

    def on_send_error(self, producer: Any, exc: BaseException, state: int) -> None:
        fault = ClusterError(
            f"Kafka did not take a change to a table ({type(exc).__name__}); if this goes on, "
            "check the broker, and the changelog topics' permissions and max.message.bytes"
        )
        self._crashing = self._crashing or asyncio.ensure_future(self._app.crash(fault))

    @property
    def _failed(self) -> bool:
        return bool(self._crashing or self._app.crashed)

    async def _commit_once_logged(self, offsets: Any) -> bool:
        due = self._begun + self._app.producer.buffer.size
        while not self._failed:
            if min(self._unconfirmed, default=self._begun + 1) > due:
                return bool(await self._commit(offsets))
            await asyncio.sleep(_CHECK_EVERY_S)
        return False

    def _discard_unless_sealed(self) -> None:
        """A table that had a change already would not log it when its message came again."""
        sealed = self._seal.exists() and self._seal.read_text() == self._app.conf.id
        self._seal.unlink(missing_ok=True)
        if not sealed and self._app.conf.tabledir.exists():
            shutil.rmtree(self._app.conf.tabledir)
