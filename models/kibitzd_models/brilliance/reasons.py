"""Why a move is brilliant, in sentences that a commentator can read out."""

from collections.abc import Iterator, Sequence

import chess

from kibitzd_models.brilliance.features import depth_needed, offered_piece
from kibitzd_models.brilliance.move_analysis import Look
from kibitzd_models.engine.judgement import INACCURACY
from kibitzd_models.engine.stockfish import Line
from kibitzd_models.game import Turn

SHOWN_PLIES = 9
_LEVEL_CP, _DECISIVE_CP = 60, 200
_NOTABLE_DEPTH = 6


def reasons(look: Look, p: float, accepted: Sequence[str]) -> list[str]:
    """`accepted` is how play goes if the sacrifice is taken, where that is not the best line."""
    sentences = [*_gesture(look), f"{share_of_players(look.turn, p)} find it.", *_merit(look)]
    if (depth := depth_needed(look)) >= _NOTABLE_DEPTH:
        sentences.append(f"Stockfish underrates it until depth {depth}.")
    if accepted:
        after = look.board.copy(stack=False)
        after.push(look.move)
        sentences.append(f"If it is taken: {written(after, accepted)}.")
    return sentences


def share_of_players(turn: Turn, p: float) -> str:
    share = "Fewer than 1%" if p < 0.01 else f"{min(p, 0.99):.0%}"
    return f"{share} of players{' at this level' if turn.mover.rating else ''}"


def written(board: chess.Board, moves: Sequence[str]) -> str:
    return board.variation_san(map(chess.Move.from_uci, moves[:SHOWN_PLIES]))


def _gesture(look: Look) -> Iterator[str]:
    board, move, piece = look.board, look.move, offered_piece(look)
    if piece and look.offer.given > 0 and (look.offer.sacrifice or piece == chess.PAWN):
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


def _merit(look: Look) -> Iterator[str]:
    line, rival = look.line, look.next_best
    if (mate := line.mate or 0) > 1:
        yield f"It forces mate in {mate}."
    elif line.mover_cp >= _DECISIVE_CP:
        yield "It wins."
    elif rival.mover_cp <= -_DECISIVE_CP and line.mover_cp > -_LEVEL_CP:
        yield "It saves the game."
    other = look.board.san(chess.Move.from_uci(rival.uci))
    if line.chance - rival.chance >= INACCURACY:
        yield f"The next best move, {other}, {_fate(rival)}."
    elif not mate:
        yield f"Stockfish rates it about as highly as {other}."


def _fate(line: Line) -> str:
    if line.mover_cp <= -_LEVEL_CP:
        return "loses" if line.mover_cp <= -_DECISIVE_CP else "gives the opponent the edge"
    if line.mover_cp < _LEVEL_CP:
        return "only draws"
    return "keeps a smaller advantage"


def _named(piece: chess.PieceType) -> str:
    return f"{'the' if piece == chess.QUEEN else 'a'} {chess.piece_name(piece)}"
