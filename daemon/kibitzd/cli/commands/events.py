import sys
import time
from argparse import Namespace
from contextlib import closing

import structlog

from kibitzd.config import Settings
from kibitzd_pipelines.storage.journal import JournalCursor

log = structlog.get_logger()
_FOLLOW_POLL_S = 0.1


def run(arguments: Namespace, settings: Settings) -> int:
    with closing(JournalCursor(settings.folder, arguments.after)) as cursor:
        while True:
            expected = cursor.after + 1
            if rows := cursor.rows():
                if rows[0].seq > expected:
                    log.warning(
                        "older events are no longer in the journal",
                        first=expected,
                        last=rows[0].seq - 1,
                    )
                sys.stdout.write("".join(row.body + "\n" for row in rows))
                sys.stdout.flush()
            elif arguments.follow:
                time.sleep(_FOLLOW_POLL_S)
            else:
                return 0
