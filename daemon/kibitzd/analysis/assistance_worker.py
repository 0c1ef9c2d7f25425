"""Works through the docket whenever no position at which a player is thinking awaits an engine."""

import asyncio
from collections import OrderedDict
from collections.abc import Awaitable, Callable

import structlog

from kibitzd_models.engine.stockfish import Searcher
from kibitzd_models.predictors.registry import reference_model
from kibitzd_pipelines.events import Evidence
from kibitzd_pipelines.fair_play.evidence import Examination, Seat
from kibitzd_pipelines.storage.analysis_queue import Case

log = structlog.get_logger()
_RUNNING_KEPT = 2000
_LOOK_EVERY_S = 0.05


class Examiner:
    def __init__(self, searcher: Searcher) -> None:
        self._searcher = searcher
        self._running: OrderedDict[str, Examination] = OrderedDict()

    async def run(
        self,
        ready: Callable[[], bool],
        take: Callable[[], Awaitable[Case | None]],
        settle: Callable[[Case, list[Evidence]], Awaitable[None]],
    ) -> None:
        while True:
            if ready() and (case := await take()):
                await settle(case, await asyncio.to_thread(self._examine, case))
            else:
                await asyncio.sleep(_LOOK_EVERY_S)

    def _examine(self, case: Case) -> list[Evidence]:
        game = case.game
        examination = self._running.pop(game.id, None) or Examination(
            reference_model(), self._searcher
        )
        if not game.over:
            self._running[game.id] = examination
            if len(self._running) > _RUNNING_KEPT:
                self._running.popitem(last=False)
        try:
            return [examination.evidence(seat) for seat in Seat.both(game, case.seen)]
        except Exception:
            log.exception("a game could not be examined; the others go on", game=game.id)
            return []
