"""Why a move is brilliant, in sentences that a commentator can read out."""

from collections.abc import Iterator
from typing import NamedTuple

import chess

from kibitzd_models.brilliance.motifs import Idea, Motif, ideas_at, preparations
from kibitzd_models.brilliance.move_analysis import MoveAnalysis
from kibitzd_models.brilliance.payoff import WINNING_MATERIAL, Payoff, payoff
from kibitzd_models.brilliance.variation import (
    MIN_PRIZE,
    Variation,
    exchange_gain,
    is_quiet,
    piece_name,
    worth,
)
from kibitzd_models.engine.judgement import INACCURACY
from kibitzd_models.engine.stockfish import EngineLine
from kibitzd_models.game import Turn

# A line that makes no point soon is cut here, which is after the mover's third move.
SHOWN_PLIES = 5
_LEVEL_CP, _DECISIVE_CP = 60, 200
_MAX_THREATENED_MATE, _MAX_THREAT_PLIES = 4, 3
_IMMINENT_MATE = 2
_COMPENSATION_PLIES = 11
_SET_UP = {
    Motif.MATE: "a mate",
    Motif.BACK_RANK_MATE: "a back-rank mate",
    Motif.SMOTHERED_MATE: "a smothered mate",
    Motif.FORK: "a fork",
    Motif.PIN: "a pin",
    Motif.SKEWER: "a skewer",
    Motif.WINDMILL: "a windmill",
    Motif.TRAPPED_PIECE: "the trapping of a piece",
    Motif.PROMOTION: "a promotion",
    Motif.PERPETUAL_CHECK: "a perpetual check",
    Motif.STALEMATE: "a stalemate",
}


class Alternative(NamedTuple):
    """Another move, searched as deeply as the brilliant one."""

    role: str  # "next best move", "natural move" or "move played"
    line: EngineLine


class Explanation(NamedTuple):
    reasons: tuple[str, ...]  # The first two can stand alone, on a banner.
    motifs: tuple[Motif, ...]
    line: tuple[str, ...]  # best play from the move itself on, as far as its point


def explain(analysis: MoveAnalysis, p: float, alternative: Alternative) -> Explanation:
    """`p` is the share of players who find the move."""
    best = Variation(analysis.board, analysis.line.moves)
    taken = Variation(analysis.board, analysis.accepted.moves) if analysis.accepted else None
    # Taking the sacrifice cannot be better for the opponent than the best defence.
    verdict = max(analysis.accepted or analysis.line, analysis.line, key=lambda one: one.mover_cp)
    best_point = payoff(best, drawn=analysis.line.mover_cp == 0)
    point = payoff(taken, drawn=verdict.mover_cp == 0) if taken else best_point
    ideas = _ideas(analysis, best, taken) or _set_up(point)
    opening = _describe_move(analysis, taken)
    sentences = [
        f"{opening}, {' and '.join(idea.phrase for idea in ideas)}." if ideas else f"{opening}.",
        f"{share_of_players(analysis.turn, p)} find it.",
    ]
    if taken:
        sentences.append(f"If it is taken: {_if_taken(taken, point, verdict)}.")
    elif point and point.plies > 1 and point.phrase != WINNING_MATERIAL:
        sentences.append(f"Best play: {line_to_point(best, 1, point)}.")
    if (result := _result(analysis)) and not sentences[-1].endswith(" is winning."):
        sentences.append(result)
    sentences += _comparison(analysis, alternative)
    motifs = [idea.motif for idea in ideas] + ([point.motif] if point and point.motif else [])
    line = analysis.line.moves[: best_point.plies if best_point else SHOWN_PLIES]
    return Explanation(tuple(sentences), tuple(dict.fromkeys(motifs)), tuple(line))


def share_of_players(turn: Turn, p: float) -> str:
    share = "Fewer than 1%" if p < 0.01 else f"{min(p, 0.99):.0%}"
    return f"{share} of players{' at this level' if turn.mover.rating else ''}"


def line_to_point(line: Variation, start: int, point: Payoff | None) -> str:
    """The moves from ply `start` up to the point, and what the point is."""
    moves = line.written(start, point.plies if point else SHOWN_PLIES)
    return f"{moves}, {point.phrase}" if point and point.phrase else moves


def _describe_move(analysis: MoveAnalysis, taken: Variation | None) -> str:
    board, move, offer, piece = analysis.board, analysis.move, analysis.offer, analysis.offered
    if move.promotion and move.promotion != chess.QUEEN:
        return f"Promotes to {_with_article(move.promotion)}"
    if piece and offer.capture and (offer.sacrifice or _is_gambit(analysis)):
        square = chess.parse_square(offer.capture[2:4])
        if taken and square != move.to_square and len(taken) > 2 and taken.gain(3) >= 0:
            # Taking it costs as much at once, so nothing is really given up.
            return f"Leaves {piece_name(taken.boards[1], square)} hanging"
        won = board.piece_type_at(move.to_square) if board.is_capture(move) else None
        if piece == chess.ROOK and won in (chess.KNIGHT, chess.BISHOP):
            return "Gives up the exchange"
        price = f" for {_with_article(won)}" if won and won < piece else ""
        return f"Gives up {_with_article(piece)}{price}"
    if board.is_capture(move):
        return f"Takes {_with_article(board.piece_type_at(move.to_square) or chess.PAWN)}"
    if not is_quiet(board, move):
        return "Promotes" if move.promotion else "A check"
    advance = chess.square_rank(move.to_square) - chess.square_rank(move.from_square)
    return "A quiet retreat" if advance * (1 if board.turn else -1) < 0 else "A quiet move"


def _is_gambit(analysis: MoveAnalysis) -> bool:
    """A pawn that happens to hang elsewhere is worth a mention only if best play takes it."""
    capture = analysis.offer.capture
    if analysis.quiet or analysis.offered != chess.PAWN or not capture:
        return False
    return capture[2:4] == analysis.uci[2:4] or analysis.line.moves[1:2] == [capture]


def _ideas(analysis: MoveAnalysis, best: Variation, taken: Variation | None) -> list[Idea]:
    """At most two: what the move does or threatens at once, and what it prepares."""
    direct = [*ideas_at(best, 0), *(ideas_at(taken, 0) if taken else ())]
    prepared = preparations(taken or best)
    if threat := _threat(analysis):
        assert analysis.threat is not None
        if 0 < (analysis.threat.mate or 0) <= _IMMINENT_MATE:
            direct.insert(0, threat)
        elif all(idea.motif is Motif.KING_EXPOSED for idea in prepared):
            direct.append(threat)
    if direct:
        # The king's cover is a last resort, and a pinned piece that takes is not also deflected.
        pins = direct[0].motif is Motif.PIN
        needless = (Motif.KING_EXPOSED, Motif.DEFLECTION) if pins else (Motif.KING_EXPOSED,)
        prepared = [idea for idea in prepared if idea.motif not in needless]
    return [*direct[:1], *prepared[:1]]


def _set_up(point: Payoff | None) -> list[Idea]:
    """For a move with no idea of its own, the one that its line leads to."""
    if point and point.motif and point.plies > 1:
        return [Idea(point.motif, f"setting up {_SET_UP[point.motif]}")]
    return []


def _threat(analysis: MoveAnalysis) -> Idea | None:
    """What the mover would do with a second move in a row, if this move made that possible."""
    threat = analysis.threat
    if threat is None or threat.chance - analysis.next_best.chance < INACCURACY:
        return None
    line = Variation(board := analysis.after_pass, threat.moves)
    first, target, mate = line.san(0), line.moves[0].to_square, threat.mate or 0
    if mate == 1 and line.boards[1].is_checkmate():
        return Idea(Motif.MATE_THREAT, f"threatening mate with {first[:-1]}")
    mates = 0 < mate <= _MAX_THREATENED_MATE and line.boards[-1].is_checkmate()
    if mates and board.piece_type_at(target) != chess.QUEEN:
        return Idea(Motif.MATE_THREAT, f"threatening mate in {mate} with {first}")
    if worth(board, target) > 1 and exchange_gain(board, target) >= MIN_PRIZE:
        is_new = exchange_gain(analysis.board, target) < MIN_PRIZE
        return Idea(Motif.THREAT, f"attacking {piece_name(board, target)}") if is_new else None
    point = payoff(line, start=0)
    if analysis.accepted or not point or point.plies > _MAX_THREAT_PLIES:
        return None
    moves = " and ".join(line.san(ply) for ply in range(0, point.plies, 2))
    if point.motif is Motif.PROMOTION:
        return Idea(point.motif, f"threatening to promote with {moves}")
    if point.motif or line.is_forcing(0):
        return Idea(point.motif or Motif.THREAT, f"threatening {moves}, {point.phrase}")
    return None


def _if_taken(taken: Variation, point: Payoff | None, verdict: EngineLine) -> str:
    """The audience wants to know why it cannot be taken, even if best play declines it."""
    if (verdict.mate or 0) > 0 and not (point and taken.boards[point.plies].is_checkmate()):
        return f"{taken.written(1, SHOWN_PLIES)}, and mate follows"
    if point or len(taken) < SHOWN_PLIES:
        return line_to_point(taken, 1, point)
    return taken.written(1, SHOWN_PLIES) + _standing(taken, verdict)


def _standing(taken: Variation, verdict: EngineLine) -> str:
    if taken.lasting_gain(SHOWN_PLIES - 1) >= 0:
        return ", winning the material back"
    side = chess.COLOR_NAMES[taken.mover].capitalize()
    if verdict.mover_cp >= _DECISIVE_CP:
        return f", and {side} is winning"
    ahead = range(SHOWN_PLIES, min(len(taken), _COMPENSATION_PLIES) + 1, 2)
    still_down = all(taken.gain(plies) < 0 for plies in ahead)
    if still_down and verdict.mover_cp > -_LEVEL_CP:
        more = "more than " if verdict.mover_cp >= _LEVEL_CP else ""
        return f", and {side} has {more}enough play for the material"
    return ""


def _result(analysis: MoveAnalysis) -> str | None:
    line = analysis.line
    if (mate := line.mate or 0) > 0:
        return "It is checkmate." if mate == 1 else f"It forces mate in {mate}."
    if line.mover_cp >= _DECISIVE_CP:
        return "It wins."
    saves = analysis.next_best.mover_cp <= -_DECISIVE_CP and line.mover_cp > -_LEVEL_CP
    return "It saves the game." if saves else None


def _comparison(analysis: MoveAnalysis, alternative: Alternative) -> Iterator[str]:
    line, other = analysis.line, alternative.line
    san = analysis.board.san(chess.Move.from_uci(other.uci))
    if line.chance - other.chance >= INACCURACY:
        yield f"The {alternative.role}, {san}, {_describe_alternative(other, line)}."
    elif not line.mate:
        yield f"Stockfish rates it about as highly as {san}."


def _describe_alternative(other: EngineLine, best: EngineLine) -> str:
    if other.mover_cp <= -_DECISIVE_CP:
        return "loses"
    if other.mover_cp <= -_LEVEL_CP:
        return "gives the opponent the edge" if best.mover_cp > -_LEVEL_CP else "is clearly worse"
    if other.mover_cp < _LEVEL_CP:
        return "only keeps the balance" if best.mover_cp >= _LEVEL_CP else "is clearly weaker"
    return "keeps a smaller advantage"


def _with_article(piece: chess.PieceType) -> str:
    return f"{'the' if piece == chess.QUEEN else 'a'} {chess.piece_name(piece)}"
