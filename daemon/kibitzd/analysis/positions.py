"""What is kept of a position and of a move while they are being analysed.

There may be thousands of these. None refers back to itself, so the collector need not track them.
"""

from collections.abc import Iterator
from contextlib import contextmanager

import msgspec
import structlog

from kibitzd.analysis.messages import Predicted
from kibitzd.tracking.messages import Abandoned, Change, Corrected, Ended, Moved
from kibitzd_models.brilliance.detector import Brilliancy
from kibitzd_models.brilliance.prefilter import AnalysedPosition
from kibitzd_models.brilliance.trap import FoundTrap
from kibitzd_models.engine.judgement import MoveJudgement
from kibitzd_models.engine.ladder import step_query
from kibitzd_models.engine.stockfish import Query, Search, Searcher
from kibitzd_models.errors import EngineError
from kibitzd_models.game import Turn
from kibitzd_pipelines.events import FlagType

log = structlog.get_logger()
FIRST = 0  # stands for the first search, among the steps' node budgets


class PositionState(msgspec.Struct, gc=False):
    change: Change
    intuition: Predicted | None = None
    # The first search in full, and the last depth of each step.
    searches: dict[int, Search] = {}
    latest: AnalysedPosition | None = None  # the deepest search, with the odds that it gave
    at_opportunity: AnalysedPosition | None = None  # the same, when a brilliancy was announced
    # What was announced here; None once it has been withdrawn.
    flags: dict[FlagType, Brilliancy | FoundTrap | None] = {}

    def search(self, nodes: int, searcher: Searcher) -> Search:
        """Blocks, unless it has been searched with that budget."""
        if nodes not in self.searches:
            turn = self.change.turn
            search = searcher(Query.of(turn) if nodes == FIRST else step_query(turn, nodes))
            self.searches[nodes] = search if nodes == FIRST else search[-1:]
        return self.searches[nodes]


class PlayedMove(msgspec.Struct, gc=False):
    change: Moved
    before: PositionState
    after: PositionState
    judgement: MoveJudgement | None = None  # as it was last announced
    judged_at: int | None = None  # the deepest step at which judging has finished
    flag: FlagType | None = None

    @property
    def turn(self) -> Turn:
        return Turn(self.change.game, self.change.plies - 1)

    def is_searched(self, nodes: int) -> bool:
        return nodes in self.before.searches and nodes in self.after.searches


class PositionChain:
    """Follows each game's changes, to link every move with the positions on either side of it."""

    def __init__(self) -> None:
        self._latest: dict[str, PositionState] = {}

    def add(self, change: Change) -> PositionState | PlayedMove | None:
        """The position that an intuition is about, or the move that was played."""
        game_id = change.game.id
        latest = self._latest.get(game_id)
        match change:
            case Predicted(refined=False):
                if latest is None or latest.change.plies != change.plies:
                    latest = self._latest[game_id] = PositionState(change)
                latest.intuition = change
                return latest
            case Moved():
                after = self._latest[game_id] = PositionState(change)
                if latest and latest.change.plies == change.plies - 1:
                    return PlayedMove(change, latest, after)
            case Corrected() | Ended() | Abandoned():
                self._latest.pop(game_id, None)
        return None


@contextmanager
def logging_failures(change: Change) -> Iterator[None]:
    """A position that cannot be analysed stops nothing else."""
    where = {"game": change.game.id, "plies": change.plies}
    try:
        yield
    except EngineError as error:
        log.warning("no search of a position", cause=str(error), **where)
    except Exception:
        log.exception("no analysis of a position", **where)
