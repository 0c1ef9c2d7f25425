"""Why a move is brilliant, in sentences that a detector can read out."""

from collections.abc import Iterator, Sequence

import chess

from kibitzd_models.brilliance.features import depth_needed, offered_piece
from kibitzd_models.brilliance.move_analysis import MoveAnalysis
from kibitzd_models.engine.judgement import INACCURACY
from kibitzd_models.engine.stockfish import EngineLine
from kibitzd_models.game import Turn

SHOWN_PLIES = 9
_LEVEL_CP, _DECISIVE_CP = 60, 200
_NOTABLE_DEPTH = 6


def reasons(analysis: MoveAnalysis, p: float, accepted: Sequence[str]) -> list[str]:
    """`accepted` is how play goes if the sacrifice is taken, where that is not the best line."""
    sentences = [
        *_describe_move(analysis),
        f"{share_of_players(analysis.turn, p)} find it.",
        *_describe_result(analysis),
    ]
    if (depth := depth_needed(analysis)) >= _NOTABLE_DEPTH:
        sentences.append(f"Stockfish underrates it until depth {depth}.")
    if accepted:
        after = analysis.board.copy(stack=False)
        after.push(analysis.move)
        sentences.append(f"If it is taken: {variation_text(after, accepted)}.")
    return sentences


def share_of_players(turn: Turn, p: float) -> str:
    share = "Fewer than 1%" if p < 0.01 else f"{min(p, 0.99):.0%}"
    return f"{share} of players{' at this level' if turn.mover.rating else ''}"


def variation_text(board: chess.Board, moves: Sequence[str]) -> str:
    return board.variation_san(map(chess.Move.from_uci, moves[:SHOWN_PLIES]))


def _describe_move(analysis: MoveAnalysis) -> Iterator[str]:
    board, move, piece = analysis.board, analysis.move, offered_piece(analysis)
    if piece and analysis.offer.given > 0 and (analysis.offer.sacrifice or piece == chess.PAWN):
        taken = board.piece_type_at(move.to_square) if board.is_capture(move) else None
        if piece == chess.ROOK and taken in (chess.KNIGHT, chess.BISHOP):
            yield "Gives up the exchange."
        else:
            bought = f" for {_named(taken)}" if taken and taken < piece else ""
            yield f"Gives up {_named(piece)}{bought}."
    elif not (board.is_capture(move) or board.gives_check(move) or move.promotion):
        yield "A quiet move."
    if move.promotion and move.promotion != chess.QUEEN:
        yield f"Promotes to {_named(move.promotion)}."


def _describe_result(analysis: MoveAnalysis) -> Iterator[str]:
    line, rival = analysis.line, analysis.next_best
    if (mate := line.mate or 0) > 1:
        yield f"It forces mate in {mate}."
    elif line.mover_cp >= _DECISIVE_CP:
        yield "It wins."
    elif rival.mover_cp <= -_DECISIVE_CP and line.mover_cp > -_LEVEL_CP:
        yield "It saves the game."
    other = analysis.board.san(chess.Move.from_uci(rival.uci))
    if line.chance - rival.chance >= INACCURACY:
        yield f"The next best move, {other}, {_describe_alternative(rival)}."
    elif not mate:
        yield f"Stockfish rates it about as highly as {other}."


def _describe_alternative(line: EngineLine) -> str:
    if line.mover_cp <= -_LEVEL_CP:
        return "loses" if line.mover_cp <= -_DECISIVE_CP else "gives the opponent the edge"
    if line.mover_cp < _LEVEL_CP:
        return "only draws"
    return "keeps a smaller advantage"


def _named(piece: chess.PieceType) -> str:
    return f"{'the' if piece == chess.QUEEN else 'a'} {chess.piece_name(piece)}"
