"""Where a line makes its point, so that it can be cut there and the point named."""

from typing import NamedTuple

import chess

from kibitzd_models.brilliance.motifs import Motif, ideas_at
from kibitzd_models.brilliance.variation import MIN_PRIZE, Variation

# Counted from the move itself. Listeners follow three more moves, or four to a mate or a queen.
MAX_PLIES, MAX_DECISIVE_PLIES = 7, 9
WINNING_MATERIAL = "winning material"
_WINNING_MOTIFS = (Motif.WINDMILL, Motif.FORK, Motif.SKEWER, Motif.TRAPPED_PIECE, Motif.PIN)


class Payoff(NamedTuple):
    plies: int  # how much of the line shows it
    phrase: str  # can follow the line after a comma; empty if the moves say it all
    motif: Motif | None = None


def payoff(line: Variation, *, drawn: bool = False, start: int = 2) -> Payoff | None:
    """The first point that the mover makes from ply `start` on.

    `drawn` says that the engine scores the line as a dead draw.
    """
    if ending := _mate(line) or (_draw(line) if drawn else None):
        return ending
    for ply in range(start, min(len(line), MAX_PLIES), 2):
        if point := _promotion(line, ply) or _tactic(line, ply) or _material(line, ply):
            return point
    return _promotion(line, MAX_DECISIVE_PLIES - 1) if len(line) >= MAX_DECISIVE_PLIES else None


def _mate(line: Variation) -> Payoff | None:
    board = line.boards[-1]
    if len(line) > MAX_DECISIVE_PLIES or board.turn == line.mover or not board.is_checkmate():
        return None
    king, checkers = board.king(board.turn), board.checkers()
    assert king is not None
    flights = chess.BB_KING_ATTACKS[king] & ~board.occupied_co[board.turn]
    back_rank = chess.BB_RANK_1 if board.turn == chess.WHITE else chess.BB_RANK_8
    if checkers & board.knights and not flights:
        return Payoff(len(line), "a smothered mate", Motif.SMOTHERED_MATE)
    in_front = chess.BB_KING_ATTACKS[king] & ~back_rank
    walled_in = chess.popcount(in_front & flights) <= (chess.popcount(in_front) == 3)
    if chess.BB_SQUARES[king] & back_rank and checkers & back_rank and walled_in:
        return Payoff(len(line), "a back-rank mate", Motif.BACK_RANK_MATE)
    return Payoff(len(line), "", Motif.MATE)


def _draw(line: Variation) -> Payoff | None:
    if len(line) <= MAX_DECISIVE_PLIES and line.boards[-1].is_stalemate():
        return Payoff(len(line), "and it is stalemate", Motif.STALEMATE)
    # Some position recurs, with nothing but checks from the mover in between.
    seen: dict[str, int] = {}
    for plies in range(1, len(line) + 1):
        board = line.boards[plies]
        if board.turn != line.mover and not board.is_check():
            seen.clear()
        elif (first := seen.setdefault(board.epd(), plies)) < plies:
            shown = first + 2
            fits = shown <= MAX_DECISIVE_PLIES
            return Payoff(shown, "with perpetual check", Motif.PERPETUAL_CHECK) if fits else None
    return None


def _promotion(line: Variation, ply: int) -> Payoff | None:
    if line.moves[ply].promotion and _pays(line, ply, since=ply):
        return Payoff(ply + 1, "and the pawn promotes", Motif.PROMOTION)
    return None


def _tactic(line: Variation, ply: int) -> Payoff | None:
    # Taking the queen is a point of its own, whatever else the move does.
    if (
        ply + 2 >= len(line)
        or line.boards[ply].piece_type_at(line.moves[ply].to_square) == chess.QUEEN
    ):
        return None
    for motif, phrase in ideas_at(line, ply):
        if motif is Motif.WINDMILL or (
            motif in _WINNING_MOTIFS and _pays(line, ply + 2, since=ply)
        ):
            return Payoff(ply + 1, phrase, motif)
    return None


def _pays(line: Variation, ply: int, since: int) -> bool:
    """Whether a move has won material since an earlier ply, and all that was given up is back."""
    return line.lasting_gain(ply) >= max(0, line.gain(since) + MIN_PRIZE)


def _material(line: Variation, ply: int) -> Payoff | None:
    if not line.is_capture(ply) or line.lasting_gain(ply) < MIN_PRIZE:
        return None
    start, end = line.boards[0], line.boards[min(ply + 2, len(line))]
    lost = [
        len(start.pieces(chess.QUEEN, side)) - len(end.pieces(chess.QUEEN, side))
        for side in (line.mover, not line.mover)
    ]
    return Payoff(ply + 1, "winning the queen" if lost[1] > lost[0] else WINNING_MATERIAL)
