"""Analysis that keeps up with play: it deepens while a player thinks, and catches up when idle."""

import asyncio
from collections.abc import Callable, Coroutine, Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from kibitzd.analysis.backlog import Backlog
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
from kibitzd.tracking.messages import Abandoned, Change, Corrected, Ended, Moved, Resumed
from kibitzd.tracking.tracker import Tracker
from kibitzd_models.engine.ladder import LADDER
from kibitzd_models.engine.stockfish import Search

MAX_BACKLOG = 8000
# A judgement waits this long to be confirmed. Then it is given unconfirmed, and revised later.
CONFIRM_WITHIN_S = 20
# Beyond this many moves awaiting a judgement, or awaiting confirmation for each engine, those of
# games that are not featured are put off.
_MAX_JUDGING, _MAX_CONFIRMING_EACH = 200, 8
# Deeper steps take minutes, so they wait until there is nothing else to do.
_MAX_PROMPT_NODES = LADDER[2]


@dataclass(slots=True)
class _Board:
    """The work on a position at which a player is thinking."""

    first_search: asyncio.Future[Search]
    thinking: asyncio.Task[None]

    def cancel(self) -> None:
        self.first_search.cancel()
        self.thinking.cancel()


class LiveAnalysis:
    def __init__(
        self,
        scheduler: SearchScheduler,
        positions: PositionAnalyser,
        moves: MoveAnalyser,
        tracker: Tracker,
        report: Callable[[list[Change]], None],
    ) -> None:
        self._scheduler, self._positions, self._moves = scheduler, positions, moves
        self._tracker, self._report = tracker, report
        self._chain = PositionChain()
        self._boards: dict[str, _Board] = {}
        self._last_moves: dict[str, PlayedMove] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._unjudged = Backlog[PlayedMove](MAX_BACKLOG)
        self._judged_shallowly = Backlog[PlayedMove](MAX_BACKLOG)
        self._unrefined: set[str] = set()
        self._judging: set[asyncio.Task[None]] = set()
        self._confirming = self.searched = 0

    @property
    def outstanding(self) -> int:
        """Positions and moves of which the first word is still to be said."""
        return len(self._unrefined) + len(self._judging) + self._unjudged.unfinished

    @property
    def shed(self) -> int:
        return self._unjudged.dropped

    def schedule(self, changes: list[Change]) -> None:
        """Starts the work that these changes bring. What it finds is reported as it comes."""
        for change in changes:
            game_id = change.game.id
            if isinstance(change, Moved | Corrected | Ended | Abandoned):
                self._leave_position(game_id)
            elif isinstance(change, Resumed) and not change.game.over:
                for left_over in self._chain.left_over(change):
                    self._unjudged.add(left_over)
            match self._chain.add(change):
                case PositionState() as position if self._tracker.is_current(change):
                    self._enter_position(position)
                case PlayedMove() as move:
                    self._last_moves[game_id] = move
                    self._take_move(move)

    async def run(self) -> None:
        """Works through the backlogs. Cancelling it ends all the work that was scheduled."""
        try:
            async with asyncio.TaskGroup() as workers:
                for _ in range(self._scheduler.engines):
                    workers.create_task(self._unjudged.serve(self._judge_late))
                    workers.create_task(self._judged_shallowly.serve(self._judge_deeply))
        finally:
            for task in self._tasks:
                task.cancel()

    def _leave_position(self, game_id: str) -> None:
        self._last_moves.pop(game_id, None)
        self._unrefined.discard(game_id)
        if board := self._boards.pop(game_id, None):
            board.cancel()

    def _enter_position(self, position: PositionState) -> None:
        change = position.change
        search, order = partial(position.search, FIRST), not self._tracker.is_featured(change)
        first = self._scheduler.submit(search, Priority.FIRST, order)
        self._boards[change.game.id] = _Board(first, self._start(self._think(position, first)))
        self._unrefined.add(change.game.id)

    async def _think(self, position: PositionState, first_search: asyncio.Future[Search]) -> None:
        analyser, change = self._positions, position.change
        with logging_failures(change):
            await first_search
            self.searched += 1
            self._say_before_move(change, analyser.refine(position))
            await self._preview(position)
        self._unrefined.discard(change.game.id)
        for nodes in analyser.limit.steps(change.turn) if position.latest else ():
            with logging_failures(change):
                await self._deepen(position, nodes)

    async def _deepen(self, position: PositionState, nodes: int) -> None:
        analyser, change = self._positions, position.change
        featured = self._tracker.is_featured(change)
        priority = Priority.FEATURED if featured else Priority.BOARDS
        rank = priority if nodes <= _MAX_PROMPT_NODES else Priority.IDLE, nodes - featured
        work = partial(analyser.search_step, position, nodes)
        analysed = await self._scheduler.submit(work, *rank)
        self._say_before_move(change, analyser.record_step(position, analysed))
        await self._preview(position)
        move = self._last_moves.get(change.game.id)
        if move and move.is_searched(nodes) and nodes in self._moves.deep_steps(move):
            await self._assess(move, nodes, *rank)

    async def _preview(self, position: PositionState) -> None:
        if preview := self._positions.preview(position):
            order = not self._tracker.is_featured(position.change)
            found = await self._scheduler.submit(preview, Priority.CONFIRM, order)
            self._say_before_move(position.change, self._positions.record_preview(position, found))

    def _take_move(self, move: PlayedMove) -> None:
        has_room = len(self._judging) < _MAX_JUDGING or self._tracker.is_featured(move.change)
        if has_room and not move.change.backfilled:
            self._judging.add(task := self._start(self._judge_promptly(move)))
            task.add_done_callback(self._judging.discard)
        else:
            self._unjudged.add(move)

    async def _judge_promptly(self, move: PlayedMove) -> None:
        with logging_failures(move.change):
            with logging_failures(move.change), suppress(TimeoutError):
                async with asyncio.timeout(CONFIRM_WITHIN_S):
                    if board := self._boards.get(move.change.game.id):
                        await asyncio.wait([board.first_search])  # It follows this move, as a rule.
                    await self._search_both_sides(move, Priority.OVERTAKEN)
                    await self._confirm_if_there_is_room(move)
            self._judge_at_first_sight(move)
            self._put_off(move)

    def _judge_at_first_sight(self, move: PlayedMove) -> None:
        """For a move that could not be confirmed, because the engines are busy or failed."""
        if move.judged_at is None and move.is_searched(FIRST):
            self._say_after_move(move, self._moves.record(move, self._moves.at_first_sight(move)))

    async def _confirm_if_there_is_room(self, move: PlayedMove) -> None:
        if not move.is_searched(FIRST):
            return
        featured = self._tracker.is_featured(move.change)
        if (assessment := self._moves.at_first_sight(move)).finished:
            self._say_after_move(move, self._moves.record(move, assessment))
        elif featured or self._confirming < _MAX_CONFIRMING_EACH * self._scheduler.engines:
            self._confirming += 1
            try:
                await self._assess(move, FIRST, Priority.CONFIRM, not featured)
            finally:
                self._confirming -= 1

    async def _search_both_sides(self, move: PlayedMove, priority: Priority) -> None:
        for position in (move.after, move.before):
            if FIRST not in position.searches and not self._is_withdrawn(move):
                await self._scheduler.submit(partial(position.search, FIRST), priority)
                self.searched += 1
        self._positions.add_odds(move.before)  # Too late to predict, but a flag needs them.

    async def _judge_late(self, move: PlayedMove) -> None:
        with logging_failures(move.change):
            await self._search_both_sides(move, Priority.PASSED)
            with logging_failures(move.change):
                await self._assess(move, FIRST, Priority.PASSED)
            self._judge_at_first_sight(move)
            if move.judged_at is not None:  # Otherwise a failure would be tried for ever.
                self._put_off(move)

    def _put_off(self, move: PlayedMove) -> None:
        """Leaves whatever is still to be done for the move to a backlog."""
        if self._is_withdrawn(move):
            return
        if move.judged_at is None:
            self._unjudged.add(move)
        elif self._moves.deep_steps(move):
            self._judged_shallowly.add(move)

    async def _judge_deeply(self, move: PlayedMove) -> None:
        with logging_failures(move.change):
            await self._assess(move, self._moves.deep_steps(move)[0], Priority.IDLE)

    async def _assess(
        self, move: PlayedMove, nodes: int, priority: Priority, order: float = 0
    ) -> None:
        due = move.judged_at is None or move.judged_at < nodes
        if due and not self._is_withdrawn(move):
            work = partial(self._moves.assess, move, nodes)
            assessment = await self._scheduler.submit(work, priority, order)
            self._say_after_move(move, self._moves.record(move, assessment))

    # The tracker is asked in the same step that reports, so nothing can follow the move or the
    # correction that outdates it.

    def _say_before_move(self, position: Change, changes: Iterable[Change]) -> None:
        if self._tracker.is_current(position):
            self._report(list(changes))

    def _say_after_move(self, move: PlayedMove, changes: Iterable[Change]) -> None:
        if not self._is_withdrawn(move):
            self._report(list(changes))

    def _is_withdrawn(self, move: PlayedMove) -> bool:
        return move.withdrawn or self._tracker.is_withdrawn(move.change)

    def _start(self, work: Coroutine[None, None, None]) -> asyncio.Task[None]:
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._tasks.discard)
        return task
