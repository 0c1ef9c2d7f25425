import os
from argparse import Namespace

from kibitzd.config import Settings, load_settings, read_token
from kibitzd.sources.manager import Watch


def run(arguments: Namespace, settings: Settings) -> int:
    watch = Watch(
        settings, read_token(settings, os.environ), once=arguments.once, stays=arguments.stay
    )
    from kibitzd.cli.run_daemon import serve  # Only now, so that a slip is reported at once.

    return serve(
        settings, watch, reload=lambda: watch.reload(load_settings(vars(arguments), os.environ))
    )
