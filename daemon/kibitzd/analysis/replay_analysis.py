"""Analysis that waits for every search, so that the same games always give the same events."""

import asyncio
from collections.abc import Callable
from functools import partial
from typing import TypeVar

from kibitzd.analysis.move_analyser import MoveAnalyser
from kibitzd.analysis.position_analyser import PositionAnalyser
from kibitzd.analysis.positions import (
    FIRST,
    PlayedMove,
    PositionChain,
    PositionState,
    logging_failures,
)
from kibitzd.analysis.scheduler import Priority, SearchScheduler
from kibitzd.tracking.messages import Change
from kibitzd_models.engine.stockfish import Searcher

_T = TypeVar("_T")


class ReplayAnalysis:
    """It goes straight to the last step that the limit allows, so it never has to revise."""

    outstanding = shed = 0

    def __init__(
        self, scheduler: SearchScheduler, positions: PositionAnalyser, moves: MoveAnalyser
    ) -> None:
        self._scheduler, self._positions, self._moves = scheduler, positions, moves
        self._chain = PositionChain()
        self.searched = 0

    async def complete(self, changes: list[Change]) -> list[Change]:
        """The changes, each followed by all that there is to say about it."""
        subjects = [self._chain.add(change) for change in changes]
        said = {index: [change] for index, change in enumerate(changes)}
        # When the scheduler closes it cancels their work, and the changes go on without it.
        # Positions first, as a move is judged from the positions on either side of it.
        async with asyncio.TaskGroup() as tasks:
            for index, subject in enumerate(subjects):
                if isinstance(subject, PositionState):
                    tasks.create_task(self._analyse(subject, said[index]))
        async with asyncio.TaskGroup() as tasks:
            for index, subject in enumerate(subjects):
                if isinstance(subject, PlayedMove):
                    tasks.create_task(self._judge(subject, said[index]))
        return [change for some in said.values() for change in some]

    async def _analyse(self, position: PositionState, said: list[Change]) -> None:
        analyser = self._positions
        with logging_failures(position.change):
            await self._run(partial(position.search, FIRST))
            self.searched += 1
            said += analyser.refine(position)
            for nodes in analyser.limit.steps(position.change.turn)[-1:]:
                analysed = await self._run(partial(analyser.search_step, position, nodes))
                said += analyser.record_step(position, analysed)
            if preview := analyser.preview(position):
                said += analyser.record_preview(position, await self._run(preview))

    async def _judge(self, move: PlayedMove, said: list[Change]) -> None:
        with logging_failures(move.change):
            nodes = max(self._moves.deep_steps(move), default=FIRST)
            assessment = await self._run(partial(self._moves.assess, move, nodes))
            said += self._moves.record(move, assessment)
        if move.judgement is None and move.is_searched(FIRST):
            with logging_failures(move.change):
                said += self._moves.record(move, self._moves.at_first_sight(move))

    def _run(self, work: Callable[[Searcher], _T]) -> asyncio.Future[_T]:
        return self._scheduler.submit(work, Priority.FIRST)  # All alike, so that none is stopped.
