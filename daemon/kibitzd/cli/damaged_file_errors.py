"""Puts the name of a damaged file, and the way to recover, in place of an obscure error.

A damaged record can fail wherever it is used and in any way, so the data folder is checked after
the fact.
"""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import structlog

from kibitzd_models.errors import KibitzError

log = structlog.get_logger()


@contextmanager
def naming_damaged_files(folder: Path) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if not (_is_unexplained(error) and any(folder.glob("*.sqlite"))):
            raise
        # Imported late, so that commands start fast.
        from kibitzd_pipelines.storage.damage import find_damage
        from kibitzd_pipelines.storage.database import DamagedStore

        log.info("checking the data folder for damage after an error")
        for path, fault in find_damage(folder):
            raise DamagedStore(path, fault) from error
        raise


def _is_unexplained(error: BaseException) -> bool:
    if isinstance(error, BaseExceptionGroup):
        return any(map(_is_unexplained, error.exceptions))
    if not isinstance(error, KibitzError):
        return not isinstance(error, OSError)
    from kibitzd_pipelines.storage.database import DamagedStore

    if isinstance(error, DamagedStore):
        return error.path.is_dir()  # It was one of several files.
    name = getattr(error.__cause__, "sqlite_errorname", "")
    return isinstance(error.__cause__, sqlite3.Error) and not name.startswith(
        ("SQLITE_FULL", "SQLITE_IOERR_WRITE")
    )
