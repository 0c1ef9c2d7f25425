"""What is kept of a position and of a move while they are being analysed."""

from collections.abc import Iterator
from contextlib import contextmanager
from weakref import WeakValueDictionary

import msgspec
import structlog

from kibitzd.analysis.messages import Predicted
from kibitzd.tracking.messages import Abandoned, Change, Corrected, Ended, Moved, Resumed
from kibitzd_models.brilliance.detector import Brilliancy
from kibitzd_models.brilliance.prefilter import AnalysedPosition
from kibitzd_models.brilliance.trap import FoundTrap
from kibitzd_models.engine.judgement import ERRORS, MoveJudgement
from kibitzd_models.engine.ladder import step_query
from kibitzd_models.engine.stockfish import Query, Search, Searcher
from kibitzd_models.errors import EngineError
from kibitzd_models.game import Turn
from kibitzd_pipelines.events import FlagType

log = structlog.get_logger()
FIRST = 0  # stands for the first search, among the steps' node budgets
# Marks and flags are confirmed by searches of their own, which only a step this deep overrules.
OVERRULING_NODES = 2_000_000


# There may be thousands of these. None refers back to itself, so the collector need not track them.
class PositionState(msgspec.Struct, gc=False):
    change: Change
    intuition: Predicted | None = None
    # The first search in full, and the last depth of each step.
    searches: dict[int, Search] = {}
    latest: AnalysedPosition | None = None  # the deepest search, with the odds that it gave
    at_opportunity: AnalysedPosition | None = None  # the same, when a brilliancy was announced
    # What was announced here; None once it has been withdrawn.
    flags: dict[FlagType, Brilliancy | FoundTrap | None] = {}
    withdrawn_uci: str | None = None  # the move of an opportunity that was withdrawn

    def search(self, nodes: int, searcher: Searcher) -> Search:
        """Blocks, unless it has been searched with that budget."""
        if nodes not in self.searches:
            turn = self.change.turn
            search = searcher(Query.of(turn) if nodes == FIRST else step_query(turn, nodes))
            self.searches[nodes] = search if nodes == FIRST else search[-1:]
        return self.searches[nodes]

    def withdraw(self, kind: FlagType) -> None:
        flag, self.flags[kind] = self.flags[kind], None
        if isinstance(flag, Brilliancy):
            self.at_opportunity, self.withdrawn_uci = None, flag.uci


class PlayedMove(msgspec.Struct, weakref=True):
    change: Moved
    before: PositionState
    after: PositionState
    judgement: MoveJudgement | None = None  # as it was last announced
    judged_at: int | None = None  # the deepest step at which judging has finished
    flag: FlagType | None = None
    withdrawn: bool = False  # for good: if the same move is played again, it is a new one

    @property
    def turn(self) -> Turn:
        return Turn(self.change.game, self.change.plies - 1)

    def is_searched(self, nodes: int) -> bool:
        return nodes in self.before.searches and nodes in self.after.searches


class PositionChain:
    """Follows each game's changes, to link every move with the positions on either side of it."""

    def __init__(self) -> None:
        self._latest: dict[str, PositionState] = {}
        # By game and ply, for as long as there is work on them.
        self._moves = WeakValueDictionary[tuple[str, int], PlayedMove]()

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
                    return self._link(change, latest, after)
            case Corrected():
                self._latest.pop(game_id, None)
                for ply in range(change.plies + 1, len(change.game.moves) + 1):
                    self._withdraw(game_id, ply)
            case Ended() | Abandoned():
                self._latest.pop(game_id, None)
        return None

    def left_over(self, resumed: Resumed) -> Iterator[PlayedMove]:
        """The moves that an earlier run did not judge, or whose error it did not confirm."""
        game, feed = resumed.game, resumed.feed
        judged = {said.ply: said for said in resumed.findings.in_order()[0]}
        for ply in range(1, resumed.plies + 1):
            said = judged.get(ply)
            if said is None or (said.confirmed is False and said.verdict in ERRORS):
                before, after = (PositionState(Change(game, feed, n)) for n in (ply - 1, ply))
                move = self._link(Moved(game, feed, ply, backfilled=True), before, after)
                if said:
                    move.judgement = MoveJudgement(
                        *(said.white_cp, said.white_mate, said.best_uci),
                        *(said.win_chance_lost, said.verdict),
                        nodes=FIRST,
                        confirmed=False,
                    )
                yield move

    def _link(self, change: Moved, before: PositionState, after: PositionState) -> PlayedMove:
        self._withdraw(change.game.id, change.plies)  # A game can be announced twice.
        move = self._moves[change.game.id, change.plies] = PlayedMove(change, before, after)
        return move

    def _withdraw(self, game_id: str, ply: int) -> None:
        if move := self._moves.pop((game_id, ply), None):
            move.withdrawn = True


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
