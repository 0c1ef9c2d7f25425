from argparse import Namespace

import structlog

from kibitzd.config import Settings
from kibitzd_models.errors import InputError
from kibitzd_pipelines.storage.repair import repair

log = structlog.get_logger()


def run(_arguments: Namespace, settings: Settings) -> int:
    if not settings.folder.is_dir():
        raise InputError(f"there is no data folder at {settings.folder}; check --data-dir")
    log.info("reading every record", folder=str(settings.folder))
    repaired = 0
    for path, fault, kept, original in repair(settings.folder):
        log.warning(
            "repaired", file=path.name, fault=fault, records_kept=kept, original=str(original)
        )
        repaired += 1
    if not repaired:
        log.info("nothing is damaged")
    return 0
