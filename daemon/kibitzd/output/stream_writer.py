"""A consumer of the journal on a thread of its own, so that a slow one holds up nothing."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import closing
from typing import TextIO

from kibitzd_pipelines.storage.journal import Cursor


class Subscriber:
    """Writes `render`'s lines for each new run of events."""

    def __init__(
        self, cursor: Cursor, render: Callable[[list[str]], list[str]], out: TextIO
    ) -> None:
        self._cursor, self._render, self._out = cursor, render, out
        self._news = threading.Event()
        self._closing = False
        self.done: Future[None] = Future()
        self.done.set_running_or_notify_cancel()
        threading.Thread(target=self._run, name="subscriber", daemon=True).start()

    @property
    def place(self) -> int:
        return self._cursor.after

    def notify(self) -> None:
        self._news.set()

    def close(self) -> None:
        """Lets the thread end once it has caught up."""
        self._closing = True
        self._news.set()

    def _run(self) -> None:
        try:
            with closing(self._cursor):
                last = False
                while not last:
                    self._news.wait()
                    self._news.clear()
                    last = self._closing
                    while events := self._cursor.read():
                        self._out.write("".join(line + "\n" for line in self._render(events)))
                        self._out.flush()
        except Exception as error:
            self.done.set_exception(error)
        else:
            self.done.set_result(None)
