"""Searches the queued games for signs of assistance, one at a time."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from time import monotonic

import structlog
from cachetools import FIFOCache

from kibitzd import __version__
from kibitzd.config import Settings
from kibitzd.sources.player_list import chosen_players
from kibitzd_models.engine.stockfish import Searcher
from kibitzd_models.errors import EngineError
from kibitzd_pipelines.events import Evidence
from kibitzd_pipelines.fair_play.evidence import PlayerGame
from kibitzd_pipelines.fair_play.examiner import Examiner, MoveCache
from kibitzd_pipelines.fair_play.ratings import Rating, fallback_ratings
from kibitzd_pipelines.fitted_set import FittedSet
from kibitzd_pipelines.storage.analysis_queue import AnalysisQueue, QueuedGame

log = structlog.get_logger()
_RUNNING_KEPT = 2000
_POLL_S = 0.05
RETRY_S = 30


def create_examiner(
    settings: Settings,
    fitted: FittedSet,
    searcher: Searcher,
    engine: str,
    ratings: Mapping[str, Rating] | None = None,
) -> Examiner:
    """Missing ratings come from `ratings`, or without that from the list of players."""
    if ratings is None:
        ratings = fallback_ratings(chosen_players([], settings.players), {})
    return Examiner(fitted.reference, fitted.detector, searcher, engine, __version__, ratings)


class AssistanceWorker:
    def __init__(self, examiner: Examiner, queue: AnalysisQueue) -> None:
        self._examiner, self._queue = examiner, queue
        self._running = FIFOCache[str, MoveCache](_RUNNING_KEPT)

    async def run(
        self,
        take: Callable[[], Awaitable[QueuedGame | None]],
        complete: Callable[[QueuedGame, list[Evidence] | None], Awaitable[None]],
    ) -> None:
        """`complete` is given None for a game whose search failed, which stays in the queue."""
        retry_at = 0.0
        while True:
            # After a failure, only a game that has not been tried yet is worth the engine's time.
            due = self._queue.fresh or (len(self._queue) and monotonic() >= retry_at)
            if due and (queued := await take()):
                evidence = await asyncio.to_thread(self._examine, queued)
                await complete(queued, evidence)
                retry_at = monotonic() + RETRY_S if evidence is None else 0
            else:
                await asyncio.sleep(_POLL_S)

    def _examine(self, queued: QueuedGame) -> list[Evidence] | None:
        game, cache = queued.game, self._running.pop(queued.game.id, {})
        if not game.over:
            self._running[game.id] = cache
        try:
            return [self._examiner.evidence(s, cache) for s in PlayerGame.both(game, queued.seen)]
        except EngineError as error:
            log.warning("a game stays queued for fair play", game=game.id, cause=str(error))
        except Exception:
            log.exception("a game could not be examined, and stays queued", game=game.id)
        return None
