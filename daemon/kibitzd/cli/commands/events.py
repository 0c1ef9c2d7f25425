from argparse import Namespace

from kibitzd.config import Settings
from kibitzd.python_api.journal import read_batches
from kibitzd_pipelines.storage.journal import JournalCursor


def run(arguments: Namespace, settings: Settings) -> int:
    cursor = JournalCursor(settings.folder, arguments.after)
    for batch in read_batches(cursor, follow=arguments.follow):
        print("\n".join(batch), flush=True)
    return 0
