"""What a move cost, on Lichess's scale."""

from typing import NamedTuple

from kibitzd_models.engine.stockfish import MATE_CP, EngineLine, Search
from kibitzd_models.game import Turn

INACCURACY, _BLUNDER = 0.05, 0.15
_ERRORS = (("blunder", _BLUNDER), ("mistake", 0.10), ("inaccuracy", INACCURACY))
ERRORS = tuple(verdict for verdict, _ in reversed(_ERRORS))
VERDICTS = ("best", "good", *ERRORS)


class Judgement(NamedTuple):
    white_cp: int | None  # after the move; None if there is a mate
    white_mate: int | None  # moves to mate, negative if Black gives it, 0 if it is on the board
    best_uci: str
    win_chance_lost: float
    verdict: str


def judge(turn: Turn, before: Search, after: Search) -> Judgement:
    """Judges the move played at a turn, from the searches on either side of it."""
    mates = not after and turn.game.board(turn.plies + 1).is_checkmate()
    reached = EngineLine(turn.played, -after[-1][0].mover_cp if after else MATE_CP if mates else 0)
    # Two scores from one search compare better than two from two, unless it missed a refutation.
    played = next((line for line in before[-1] if line.uci == turn.played), reached)
    if played.chance - reached.chance >= _BLUNDER:
        played = reached
    rivals = [line for line in before[-1] if line.uci != turn.played]
    best = max([played, *rivals], key=lambda line: line.mover_cp)
    judgement = _compare(turn, reached, played, best)
    return judgement._replace(verdict="best") if mates else judgement


def judge_deeply(turn: Turn, played: EngineLine, rival: EngineLine) -> Judgement:
    """The same from probes of the move and of all the others."""
    # Once the move is made, a mate that it begins is one move nearer.
    reached = played._replace(mover_cp=played.mover_cp + ((played.mate or 0) > 0))
    return _compare(turn, reached, played, max(played, rival, key=lambda line: line.mover_cp))


def _compare(turn: Turn, reached: EngineLine, played: EngineLine, best: EngineLine) -> Judgement:
    lost = max(0.0, best.chance - played.chance)
    verdict = next((verdict for verdict, least in _ERRORS if lost >= least), "good")
    return Judgement(
        *reached.for_white(turn.game.white_to_move(turn.plies)),
        best.uci,
        lost,
        "best" if played.uci == best.uci else verdict,
    )
