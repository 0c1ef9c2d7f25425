"""Searches queued games for signs of assistance, whenever no live position needs the engine."""

import asyncio
from collections.abc import Awaitable, Callable

import structlog
from cachetools import FIFOCache

from kibitzd_models.engine.stockfish import Searcher
from kibitzd_models.predictors.registry import reference_model
from kibitzd_pipelines.events import Evidence
from kibitzd_pipelines.fair_play.evidence import AssistanceAnalyser, PlayerGame
from kibitzd_pipelines.storage.analysis_queue import QueuedGame

log = structlog.get_logger()
_RUNNING_KEPT = 2000
_POLL_S = 0.05


class AssistanceWorker:
    def __init__(self, searcher: Searcher) -> None:
        self._searcher = searcher
        self._running = FIFOCache[str, AssistanceAnalyser](_RUNNING_KEPT)

    async def run(
        self,
        ready: Callable[[], bool],
        take: Callable[[], Awaitable[QueuedGame | None]],
        settle: Callable[[QueuedGame, list[Evidence]], Awaitable[None]],
    ) -> None:
        while True:
            if ready() and (case := await take()):
                await settle(case, await asyncio.to_thread(self._examine, case))
            else:
                await asyncio.sleep(_POLL_S)

    def _examine(self, case: QueuedGame) -> list[Evidence]:
        game = case.game
        analyser = self._running.pop(game.id, None) or AssistanceAnalyser(
            reference_model(), self._searcher
        )
        if not game.over:
            self._running[game.id] = analyser
        try:
            return [
                analyser.evidence(player_game) for player_game in PlayerGame.both(game, case.seen)
            ]
        except Exception:
            log.exception("a game could not be examined; the others go on", game=game.id)
            return []
