from argparse import Namespace

import structlog

from kibitzd.config import Settings
from kibitzd.sources.player_list import chosen_names
from kibitzd_models.errors import InputError
from kibitzd_models.profiles.store import ProfileStore
from kibitzd_pipelines.datasets.erasure import erase

log = structlog.get_logger()


def run(arguments: Namespace, settings: Settings) -> int:
    """Only names on the command line count: a config file's `players` is a list to follow."""
    if not settings.folder.is_dir():
        raise InputError(f"there is no data folder at {settings.folder}; check --data-dir")
    # `@name` is a Lichess user, but a PGN file may also have a name that begins with `@`.
    as_written = [name.strip() for name in arguments.names if name.strip().startswith("@")]
    for name in dict.fromkeys([*chosen_names(arguments.names, None).values(), *as_written]):
        gone = +erase(name, settings.folder, ProfileStore(settings.profiles), settings.cache)
        log.info("erased" if gone else "nothing was stored of this player", player=name, **gone)
    log.info("Kafka's topics, and exports, reports and event files made earlier, are not changed")
    return 0
