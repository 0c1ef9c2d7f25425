"""What a move cost on Lichess's scale."""

from typing import NamedTuple

from kibitzd_models.engine.stockfish import (
    MATE_CP,
    EngineLine,
    Search,
    first_effort,
    win_chance,
)
from kibitzd_models.game import Turn

INACCURACY, MISTAKE, BLUNDER = 0.05, 0.10, 0.15
_ERRORS = (("blunder", BLUNDER), ("mistake", MISTAKE), ("inaccuracy", INACCURACY))
ERRORS = tuple(verdict for verdict, _ in reversed(_ERRORS))
VERDICTS = ("best", "good", *ERRORS)
GLYPHS = dict(zip(ERRORS, ("?!", "?", "??"), strict=True))
# A deeper search that differs by less than this changes nothing, so that marks do not flicker.
_LOSS_TOLERANCE, _EVAL_TOLERANCE = 0.01, 0.025


class MoveJudgement(NamedTuple):
    white_cp: int | None  # after the move; None if there is a mate
    white_mate: int | None  # moves to mate, negative if Black gives it, 0 if it is on the board
    best_uci: str
    win_chance_lost: float
    verdict: str
    nodes: int  # the budget on each side of the move
    confirmed: bool  # whether it rests on more than the first searches

    @property
    def is_error(self) -> bool:
        return self.verdict in ERRORS

    def overturns(self, earlier: "MoveJudgement") -> bool:
        """Whether it differs enough from an earlier judgement of the move to replace it."""
        if self.confirmed and not earlier.confirmed and (self.is_error or earlier.is_error):
            return True
        moved = abs(self.win_chance_lost - earlier.win_chance_lost) >= _LOSS_TOLERANCE
        return (
            (self.verdict != earlier.verdict and moved)
            or (self.is_error and earlier.is_error and self.best_uci != earlier.best_uci)
            or abs(self.white_chance - earlier.white_chance) >= _EVAL_TOLERANCE
        )

    @property
    def white_chance(self) -> float:
        return win_chance((self.white_cp or 0) + MATE_CP * (self.white_mate or 0))


def judge(turn: Turn, before: Search, after: Search, step_nodes: int = 0) -> MoveJudgement:
    """Judges the move played at a turn, from searches of several lines on either side of it.

    They are the first searches, or else steps of `step_nodes`.
    """
    reached = reached_line(turn, after)
    # Two scores from one search compare better than two from two, unless it missed a refutation.
    played = next((line for line in before[-1] if line.uci == turn.played), reached)
    if played.chance - reached.chance >= BLUNDER:
        played = reached
    rivals = [line for line in before[-1] if line.uci != turn.played]
    nodes = step_nodes or first_effort(turn).nodes
    return compare(turn, reached, played, rivals, nodes, confirmed=step_nodes > 0)


def reached_line(turn: Turn, after: Search) -> EngineLine:
    """The move played, scored by the search of the position that it leads to."""
    if after:
        return EngineLine(turn.played, -after[-1][0].mover_cp)
    return EngineLine(turn.played, MATE_CP if turn.game.board(turn.plies + 1).is_checkmate() else 0)


def compare(
    turn: Turn,
    reached: EngineLine,
    played: EngineLine,
    rivals: list[EngineLine],
    nodes: int,
    *,
    confirmed: bool,
) -> MoveJudgement:
    best = played if reached.mate == 0 else max([played, *rivals], key=lambda line: line.mover_cp)
    lost = best.chance - played.chance
    white_cp, white_mate = reached.for_white(turn.game.white_to_move(turn.plies))
    verdict = "best" if best is played else verdict_for(lost)
    return MoveJudgement(white_cp, white_mate, best.uci, lost, verdict, nodes, confirmed)


def verdict_for(lost: float) -> str:
    """Of a move that is not the best."""
    return next((verdict for verdict, least in _ERRORS if lost >= least), "good")
