"""Reads a daemon's events from its data folder."""

import operator
import os
import time
from collections.abc import Iterator
from contextlib import closing
from typing import Any

import msgspec
import structlog

from kibitzd_models.io.text_files import user_path
from kibitzd_pipelines.storage.journal import JournalCursor

log = structlog.get_logger()
_FOLLOW_POLL_S = 0.1


def read_events(
    data_dir: str | os.PathLike[str], *, after: int = 0, follow: bool = False
) -> Iterator[dict[str, Any]]:
    """Yields the events in a data folder's journal whose `seq` is above `after`, in order.

    With `follow`, it then waits for more and never ends. The daemon may be running or stopped.
    Raises `KibitzError` if the folder has no journal.
    """
    after = operator.index(after)  # SQLite would take numpy's integers for bytes, and find nothing.
    batches = read_batches(JournalCursor(user_path(os.fspath(data_dir)), after), follow=follow)
    return (msgspec.json.decode(body) for batch in batches for body in batch)


def read_batches(cursor: JournalCursor, *, follow: bool) -> Iterator[list[str]]:
    """Yields events as JSON, as many at a time as are waiting, and then closes the cursor."""
    with closing(cursor):
        while True:
            expected = cursor.after + 1
            if rows := cursor.rows():
                if rows[0].seq > expected:
                    log.warning(
                        "older events are no longer in the journal",
                        first=expected,
                        last=rows[0].seq - 1,
                    )
                yield [row.body for row in rows]
            elif follow:
                time.sleep(_FOLLOW_POLL_S)
            else:
                return
