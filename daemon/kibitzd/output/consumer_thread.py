"""A consumer of the journal on a thread of its own, so that a slow one holds up nothing."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import closing
from typing import TextIO

from kibitzd_pipelines.storage.journal import JournalCursor


class ConsumerThread:
    """Writes `render`'s lines for each new run of events."""

    def __init__(
        self, cursor: JournalCursor, render: Callable[[list[str]], list[str]], out: TextIO
    ) -> None:
        self._cursor, self._render, self._out = cursor, render, out
        self._new_events = threading.Event()
        self._closing = False
        self.offset = cursor.after  # the last event that has been written whole
        self.lines_written = 0
        self.done: Future[None] = Future()
        self.done.set_running_or_notify_cancel()
        threading.Thread(target=self._run, name="stream writer", daemon=True).start()

    def notify(self) -> None:
        self._new_events.set()

    def close(self) -> None:
        """Lets the thread end once it has caught up."""
        self._closing = True
        self._new_events.set()

    def _run(self) -> None:
        try:
            with closing(self._cursor):
                last = False
                while not last:
                    self._new_events.wait()
                    self._new_events.clear()
                    last = self._closing
                    while events := self._cursor.read():
                        for line in self._render(events):
                            self._out.write(line + "\n")
                            self.lines_written += 1
                        self._out.flush()
                        self.offset = self._cursor.after
        except Exception as error:
            self.done.set_exception(error)
        else:
            self.done.set_result(None)
