"""What is said of a move once it has been played: its judgement, any revision, and its flags."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from kibitzd.analysis.messages import BrilliancyFlagged, FlagOverruled, Judged, place
from kibitzd.analysis.positions import FIRST, OVERRULING_NODES, PlayedMove
from kibitzd.tracking.messages import Change
from kibitzd_models.brilliance.detector import BrillianceDetector, Brilliancy
from kibitzd_models.brilliance.prefilter import AnalysedPosition
from kibitzd_models.brilliance.trap import FoundTrap
from kibitzd_models.engine.confirmation import (
    confirm,
    is_deep_enough,
    judge_and_confirm,
    plan_confirmation,
)
from kibitzd_models.engine.judgement import MoveJudgement, compare, judge
from kibitzd_models.engine.ladder import DEEP_NODES, SearchLimit
from kibitzd_models.engine.stockfish import Searcher
from kibitzd_pipelines.events import FlagType


class Assessment(NamedTuple):
    judgement: MoveJudgement
    step_nodes: int = FIRST
    played: Brilliancy | None = None
    missed: Brilliancy | None = None
    finished: bool = True  # False if a deeper search is still due


@dataclass(frozen=True)
class MoveAnalyser:
    detector: BrillianceDetector
    limit: SearchLimit

    def deep_steps(self, move: PlayedMove) -> list[int]:
        """The steps that are deep enough to judge the move again."""
        return [nodes for nodes in self.limit.steps(move.turn) if is_deep_enough(move.turn, nodes)]

    def at_first_sight(self, move: PlayedMove) -> Assessment:
        """From the first searches, which both positions must have. It does not block."""
        turn, before, after = move.turn, move.before.searches[FIRST], move.after.searches[FIRST]
        judgement, position = judge(turn, before, after), _position_before(move)
        due = self.limit.confirms and (
            plan_confirmation(turn, before, after) or (position and self.detector.review(position))
        )
        return Assessment(judgement, finished=not due)

    def assess(self, move: PlayedMove, step_nodes: int, searcher: Searcher) -> Assessment:
        """Searches both sides of the move, and confirms what they suggest. It blocks."""
        before, after = (side.search(step_nodes, searcher) for side in (move.before, move.after))
        turn = move.turn
        if not self.limit.confirms:
            return Assessment(judge(turn, before, after))
        judgement = judge_and_confirm(turn, before, after, searcher, step_nodes)
        position = _position_before(move) if move.judged_at is None else None
        if not (review := position and self.detector.review(position)):
            return Assessment(_unless_overruled(move, judgement), step_nodes)
        played, missed = review(searcher)
        disputed = played if judgement.is_error else missed
        if disputed and judgement.nodes < DEEP_NODES:
            judgement = confirm(turn, DEEP_NODES, searcher)
        return Assessment(_unless_overruled(move, judgement), step_nodes, played, missed)

    def record(self, move: PlayedMove, assessment: Assessment) -> Iterator[Change]:
        """Updates the move, and yields what is new. A flag never contradicts the mark."""
        if move.judged_at is not None and assessment.step_nodes <= move.judged_at:
            return
        where, judgement, earlier = place(move.change), assessment.judgement, move.judgement
        if earlier is None or (judgement.nodes >= earlier.nodes and judgement.overturns(earlier)):
            move.judgement = judgement
            yield Judged(*where, judgement, revised=earlier is not None)
        assert move.judgement
        if assessment.finished:
            move.judged_at = assessment.step_nodes
            move.before.intuition = move.before.latest = move.before.at_opportunity = None
        kind: FlagType = "missed_brilliance" if move.judgement.is_error else "brilliance"
        if move.flag and move.flag != kind:
            yield FlagOverruled(*where, move.change.plies, move.flag)
            move.flag = None
        is_deep = judgement.nodes >= DEEP_NODES
        for announced, prospect in move.before.flags.items():
            if is_deep and prospect and _contradicts(move.judgement, move.turn.played, prospect):
                move.before.withdraw(announced)
                yield FlagOverruled(*where, move.change.plies, announced)
        found = assessment.missed if move.judgement.is_error else assessment.played
        # Two steps can be assessed at once, and each then finds the same brilliancy.
        if found and not move.flag and found.uci != move.before.withdrawn_uci:
            move.flag = kind
            yield BrilliancyFlagged(*where, found)


def _unless_overruled(move: PlayedMove, judgement: MoveJudgement) -> MoveJudgement:
    """A move is not marked if a deeper search, made while the player thought, found it sound."""
    turn, nodes = move.turn, max(move.before.searches)
    lines = move.before.searches[nodes][-1]
    own = next((line for line in lines if line.uci == turn.played), None)
    is_deeper = nodes >= OVERRULING_NODES and nodes / len(lines) > judgement.nodes
    if not (judgement.is_error and own and is_deeper):
        return judgement
    # Once the move is made, a mate that it begins is one move nearer.
    reached = own._replace(mover_cp=own.mover_cp + ((own.mate or 0) > 0))
    rivals = [line for line in lines if line is not own]
    deeper = compare(turn, reached, own, rivals, nodes, confirmed=True)
    return judgement if deeper.is_error else deeper


def _contradicts(judgement: MoveJudgement, played: str, prospect: Brilliancy | FoundTrap) -> bool:
    """Whether the move that was announced as brilliant is an error, or a trap's move is none."""
    if isinstance(prospect, Brilliancy):
        return played == prospect.uci and judgement.is_error
    return not judgement.is_error and any(played == one.uci for one in prospect.losing_moves)


def _position_before(move: PlayedMove) -> AnalysedPosition | None:
    """If a brilliancy was announced, as it was then, so that its odds are not given twice over."""
    before = move.before
    position = before.latest and (before.at_opportunity or before.latest)
    return position and position._replace(turn=move.turn)
