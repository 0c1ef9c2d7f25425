"""Searches kept on disk, for training, evaluation and review."""

import sqlite3
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

import msgspec
import structlog

from kibitzd_models.engine.pool import EnginePool
from kibitzd_models.engine.stockfish import Query, Search, Searcher
from kibitzd_models.errors import EngineError
from kibitzd_models.game import Turn

log = structlog.get_logger()
_CHUNK = 128
_decode = msgspec.json.Decoder(Search).decode


class SearchCache:
    """Answers from the file where it can, and from the engines where it cannot."""

    def __init__(self, folder: Path, pool: EnginePool) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.engines = pool.size
        self._pool, self._lock = pool, threading.Lock()
        self._db = sqlite3.connect(
            folder / "searches-1.sqlite", timeout=60, isolation_level=None, check_same_thread=False
        )
        self._db.execute("PRAGMA journal_mode = WAL")
        self._db.execute("PRAGMA synchronous = NORMAL")
        self._db.execute("CREATE TABLE IF NOT EXISTS searches (query TEXT PRIMARY KEY, result)")

    def search(self, query: Query) -> Search:
        """A `Searcher`, for any thread."""
        key = msgspec.json.encode([self._pool.engine_name, *query]).decode()
        with self._lock:
            row = self._db.execute("SELECT result FROM searches WHERE query = ?", [key]).fetchone()
        if row:
            return _decode(row[0])
        search = self._pool.search(query)
        with self._lock:
            self._db.execute(
                "INSERT OR REPLACE INTO searches VALUES (?, ?)", [key, msgspec.json.encode(search)]
            )
        return search

    def search_all(self, turns: Sequence[Turn]) -> Iterator[Search | None]:
        """The usual search of each turn, or None if Stockfish cannot search it."""
        # One thread more than there are engines, so that none waits for the next question.
        with ThreadPoolExecutor(self.engines + 1) as threads:
            for start in range(0, len(turns), _CHUNK):
                yield from threads.map(self._attempt, turns[start : start + _CHUNK])

    def afresh(self) -> Searcher:
        """One that starts with no memory, for timing."""
        return cache(self._pool.search_anew)

    def close(self) -> None:
        self._db.close()

    def _attempt(self, turn: Turn) -> Search | None:
        try:
            return self.search(Query.of(turn))
        except EngineError as error:
            log.warning("no search of a position", cause=str(error))
            return None
