import os
from argparse import Namespace

from kibitzd.config import Settings, load_settings, read_token
from kibitzd.sources.manager import SourceManager


def run(arguments: Namespace, settings: Settings) -> int:
    source_manager = SourceManager(
        settings, read_token(settings, os.environ), once=arguments.once, stays=arguments.stay
    )
    from kibitzd.cli.run_daemon import run_daemon  # Only now, so that a slip is reported at once.

    return run_daemon(
        settings,
        source_manager,
        reload=lambda: source_manager.reload(load_settings(vars(arguments), os.environ)),
    )
