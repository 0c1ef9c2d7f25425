"""Searches kept on disk, for training, evaluation and review."""

import sqlite3
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import structlog

from kibitzd_models.engine.pool import EnginePool
from kibitzd_models.engine.stockfish import Query, Search, Searcher
from kibitzd_models.errors import EngineError, InputError
from kibitzd_models.game import Turn

log = structlog.get_logger()
_CHUNK = 128
_decode = msgspec.json.Decoder(Search).decode
_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


class SearchCache:
    """Answers from the file where it can, and from the engines where it cannot."""

    def __init__(self, folder: Path, pool: EnginePool) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.engines, self.engine_name = pool.size, pool.engine_name
        self._path, self._pool, self._lock = folder / "searches-1.sqlite", pool, threading.Lock()
        self._db = sqlite3.connect(
            self._path, timeout=60, isolation_level=None, check_same_thread=False
        )
        try:
            self._execute("PRAGMA journal_mode = WAL")
            self._execute("PRAGMA synchronous = NORMAL")
            self._execute("CREATE TABLE IF NOT EXISTS searches (query TEXT PRIMARY KEY, result)")
        except InputError:
            self.close()
            raise

    def search(self, query: Query) -> Search:
        """A `Searcher`, for any thread. A row that does not answer the query is replaced."""
        # Version 0.1.0 gave every search a hash of 1 MB, and its keys do not mention it.
        hash_mb = [query.hash_mb] if query.hash_mb > 1 else []
        key = msgspec.json.encode([self.engine_name, *query, *hash_mb]).decode()
        if row := self._execute("SELECT result FROM searches WHERE query = ?", key):
            with suppress(msgspec.DecodeError):
                if query.is_answered_by(search := _decode(row[0])):
                    return search
        search = self._pool.search(query)
        self._execute(
            "INSERT OR REPLACE INTO searches VALUES (?, ?)", key, msgspec.json.encode(search)
        )
        return search

    def search_all(self, turns: Sequence[Turn]) -> Iterator[Search | None]:
        """The first search of each turn, or None if Stockfish cannot search it."""
        return self.map(lambda turn, searcher: searcher(Query.of(turn)), turns)

    def map(
        self, work: Callable[[_Item, Searcher], _Result], items: Sequence[_Item]
    ) -> Iterator[_Result | None]:
        """Does the work for each item on all engines. None stands for one whose search failed."""
        # One thread more than there are engines, so that none waits for the next query.
        with ThreadPoolExecutor(self.engines + 1) as threads:
            for start in range(0, len(items), _CHUNK):
                yield from threads.map(partial(self._attempt, work), items[start : start + _CHUNK])

    def afresh(self) -> Searcher:
        """One that starts with no memory, for timing."""
        return cache(self._pool.search_anew)

    def close(self) -> None:
        self._db.close()

    def _attempt(self, work: Callable[[_Item, Searcher], _Result], item: _Item) -> _Result | None:
        try:
            return work(item, self.search)
        except EngineError as error:
            log.warning("no search of a position", cause=str(error))
            return None

    def _execute(self, sql: str, *parameters: object) -> Any:
        try:
            with self._lock:
                return self._db.execute(sql, parameters).fetchone()
        except sqlite3.DatabaseError as error:
            raise InputError(
                f"cannot use the search cache {self._path} ({error}); it is safe to delete"
            ) from error
