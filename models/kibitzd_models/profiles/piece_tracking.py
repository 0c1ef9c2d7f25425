"""Follows each piece from its starting square, and counts its moves."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import TypeVar

import chess
import numpy as np

from kibitzd_models.arrays import Array
from kibitzd_models.game import Game
from kibitzd_models.rules.notation import pack
from kibitzd_models.rules.position import MIRROR_MOVE

PIECES_PER_SIDE, MOVES = 16, 64 * 64
_PIECES = [chess.Board().piece_type_at(piece_id) or 0 for piece_id in range(PIECES_PER_SIDE)]
_KING = chess.E1
_Moves = TypeVar("_Moves", int, Array)


def own_view(moves: _Moves, white: bool) -> _Moves:
    """Packed moves as their two squares, with the mover's first rank at the bottom."""
    return (moves ^ (0 if white else MIRROR_MOVE)) % MOVES


def pieces_by_ply(game: Game, plies: int) -> Iterator[dict[int, int]]:
    """Who stands where before each ply and after the last, in one dictionary that changes.

    A piece is known by its starting square from its own side. In a game that starts elsewhere,
    none is known. A pawn taken en passant stays until its square is used.
    """
    usual = game.start_fen == chess.STARTING_FEN and not game.chess960
    pieces = {
        square: piece_id
        for piece_id in range(PIECES_PER_SIDE * usual)
        for square in (piece_id, chess.square_mirror(piece_id))
    }
    yield pieces
    for move in map(pack, game.moves[:plies]):
        origin, target = move & 63, move >> 6 & 63
        if usual:
            pieces[target] = pieces.pop(origin)
            if pieces[target] == _KING and abs(target - origin) == 2:
                pieces[(origin + target) // 2] = pieces.pop(origin + (3 if target > origin else -4))
        yield pieces


def move_counts(sides: Iterable[tuple[Game, bool]]) -> Array:
    """Rows of `piece_id * MOVES + move` and its plays. A side is a game and "had White"."""
    plays: Counter[int] = Counter()
    for game, white in sides:
        plies = len(game.moves)
        for ply, pieces in zip(range(plies), pieces_by_ply(game, plies), strict=False):
            if pieces and ply % 2 != white:
                move = pack(game.moves[ply])
                plays[pieces[move & 63] * MOVES + own_view(move, white)] += 1
    return np.array(sorted(plays.items()), np.int32).reshape(-1, 2)


def destinations(counts: Array) -> Array:
    """How often each kind of piece, pawns first, went to each square."""
    cells, plays = counts.T
    squares = np.zeros((len(chess.PIECE_TYPES), 64))
    np.add.at(squares, (np.take(_PIECES, cells // MOVES) - 1, cells % MOVES >> 6), plays)
    return squares
