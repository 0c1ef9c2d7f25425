"""Finds out which of a data folder's SQLite files are damaged, by reading all of them."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import msgspec
import pyzstd

from kibitzd_models.game.stored_game import StoredGame
from kibitzd_pipelines import events
from kibitzd_pipelines.fair_play.player_history import decode_player_history
from kibitzd_pipelines.monitors.scoreboard import decode_game_score
from kibitzd_pipelines.storage import analysis_queue, archive, journal, monitor_store
from kibitzd_pipelines.storage.database import connect

Row = tuple[Any, ...]
# What reading a damaged record can raise. A `DecodeError` is a `ValueError`.
RECORD_ERRORS = (ValueError, LookupError, TypeError, AttributeError, pyzstd.ZstdError)
_UNAVAILABLE = ("SQLITE_BUSY", "SQLITE_LOCKED", "SQLITE_CANTOPEN", "SQLITE_READONLY", "SQLITE_PERM")


class _Closable(Protocol):
    def close(self) -> object: ...


class StoreFormat(NamedTuple):
    version: int
    create: Callable[[Path], _Closable]  # in a folder
    table: str  # the one that holds its records
    columns: str
    check: Callable[[Row], object]  # raises if a record cannot be used


def _check_event(row: Row) -> None:
    if events.decode(row[4]).seq != row[0]:
        raise ValueError(f"event {row[0]} is out of place")


def _check_summaries(row: Row) -> None:
    summaries = msgspec.json.decode(pyzstd.decompress(row[4]), type=list[events.GameSummary])
    summaries[0].record.game()


def _check_monitor_entry(row: Row) -> None:
    decoders: dict[str, Callable[[bytes], object]] = {
        "dossiers": decode_player_history,
        "evidence": events.decode,
        "alerts": events.decode,
        "scores": decode_game_score,
        "places": int,
    }
    decoders[row[0]](row[2])


FORMATS = {
    monitor_store.FILE_NAME: StoreFormat(
        monitor_store.FORMAT,
        monitor_store.MonitorStore,
        "entries",
        "shelf, key, value",
        _check_monitor_entry,
    ),
    analysis_queue.FILE_NAME: StoreFormat(
        analysis_queue.FORMAT,
        analysis_queue.AnalysisQueue,
        "games",
        "number, id, seen, record",
        lambda row: msgspec.json.decode(row[3], type=StoredGame).game(),
    ),
    archive.FILE_NAME: StoreFormat(
        archive.FORMAT,
        archive.Archive,
        "games",
        "id, began, white, black, accounts",
        _check_summaries,
    ),
    journal.FILE_NAME: StoreFormat(
        journal.FORMAT, journal.Journal, "events", "seq, type, game, player, body", _check_event
    ),
}


def find_damage(folder: Path) -> Iterator[tuple[Path, str]]:
    """Each damaged file, with the first fault in it. The smallest files are read first."""
    for path in sorted(folder.glob("*.sqlite"), key=lambda path: path.stat().st_size):
        try:
            _check(path)
        except (sqlite3.Error, *RECORD_ERRORS) as error:
            if not getattr(error, "sqlite_errorname", "").startswith(_UNAVAILABLE):
                yield path, " ".join(str(error).split())[:100]


def _check(path: Path) -> None:
    with closing(connect(path, writable=False)) as db:
        if (verdict := db.execute("PRAGMA integrity_check(1)").fetchone()[0]) != "ok":
            raise ValueError(verdict.splitlines()[-1])
        (version,) = db.execute("PRAGMA user_version").fetchone()
        if not (known := FORMATS.get(path.name)) or not 0 < version <= known.version:
            return  # It is not ours to judge, or has only just been created.
        for row in db.execute(f"SELECT {known.columns} FROM {known.table}"):
            known.check(row)
        if path.name == journal.FILE_NAME:
            (_origin,) = db.execute("SELECT origin FROM about").fetchone()
