"""Moves as text, and as the 15-bit numbers that the kernels use."""

import re
from collections.abc import Sequence
from functools import lru_cache

import chess
import numpy as np

from kibitzd_models.arrays import Array
from kibitzd_models.kernels import gil_kernel
from kibitzd_models.rules.position import (
    MAX_MOVES,
    from_board,
    from_row,
    from_uci_view,
    is_castling,
    landing,
    legal_moves,
    piece_at,
    play,
    to_uci_view,
)

_SAN = re.compile(r"([PNBRQK])?([a-h])?([1-8])?[-x:]?([a-h][1-8])[=/]?\(?([NBRQnbrq])?\)?")
_CASTLING = re.compile(r"[O0o]-?[O0o](-?[O0o])?")
# A pattern is a packed move whose origin may be partly unknown, with these above it.
_PIECE_SHIFT, _HAS_FILE, _HAS_RANK, _SHORT, _LONG = 15, 1 << 18, 1 << 19, 1 << 20, 1 << 21
_UNREADABLE = -1
_PROBLEMS = ("", "unreadable", "illegal", "ambiguous")


@lru_cache(maxsize=1 << 15)
def pack(uci: str) -> int:
    move = chess.Move.from_uci(uci)
    return move.from_square | move.to_square << 6 | (move.promotion or 0) << 12


@lru_cache(maxsize=1 << 15)
def unpack(move: int) -> str:
    return chess.Move(move & 63, move >> 6 & 63, move >> 12 or None).uci()


class FenWithRow(str):
    """A FEN that keeps the row it was written from. Parsing costs a third of a prediction."""

    row: Array


def setup(fen: str, chess960: bool) -> Array:
    return fen.row if isinstance(fen, FenWithRow) else _parsed_row(fen, chess960)


@lru_cache(maxsize=1024)
def _parsed_row(fen: str, chess960: bool) -> Array:
    return board_row(chess.Board(fen, chess960=chess960))


def board_row(board: chess.Board) -> Array:
    """A position as a row: `Bitboards`, then plies played and the halfmove clock."""
    return np.array([*from_board(board), board.ply(), board.halfmove_clock], dtype=np.int64)


SETUP_PLY, SETUP_HALFMOVES = 10, 11


def read_moves(fen: str, chess960: bool, written: Sequence[str]) -> tuple[tuple[str, ...], str]:
    """Reads algebraic notation, short or long, as far as it is legal.

    Returns the moves in UCI, and what is wrong with the next one: `unreadable`, `illegal`,
    `ambiguous`, or nothing.
    """
    return read_moves_from(setup(fen, chess960), chess960, written)


def read_moves_from(
    row: Array, chess960: bool, written: Sequence[str]
) -> tuple[tuple[str, ...], str]:
    moves = np.fromiter(map(_pattern, written), np.int64, len(written))
    read, problem = _resolve(row, chess960, moves, np.empty(MAX_MOVES, np.int64))
    return tuple(map(unpack, moves[:read].tolist())), _PROBLEMS[problem]


@lru_cache(maxsize=1 << 16)
def _pattern(san: str) -> int:
    san = san.rstrip("+#")
    if castling := _CASTLING.fullmatch(san):
        return chess.KING << _PIECE_SHIFT | (_LONG if castling[1] else _SHORT)
    if not (parts := _SAN.fullmatch(san)):
        return _UNREADABLE
    piece, file, rank, target, promotion = parts.groups()
    pattern = chess.parse_square(target) << 6
    if promotion:
        pattern |= chess.PIECE_SYMBOLS.index(promotion.lower()) << 12
    if piece or not (file and rank):
        pattern |= chess.PIECE_SYMBOLS.index((piece or "p").lower()) << _PIECE_SHIFT
    if file or piece in (None, "P"):  # A pawn with no file named stays on its own.
        pattern |= _HAS_FILE | chess.FILE_NAMES.index(file or target[0])
    if rank:
        pattern |= _HAS_RANK | chess.RANK_NAMES.index(rank) << 3
    return pattern


@gil_kernel
def _resolve(start: Array, chess960: bool, moves: Array, legal: Array) -> tuple[int, int]:
    """Replaces each pattern in `moves` with the one legal move that fits it."""
    p, black = from_row(start), start[SETUP_PLY] % 2 == 1
    for ply in range(len(moves)):
        pattern = moves[ply]
        if pattern == _UNREADABLE:
            return ply, 1
        piece = pattern >> _PIECE_SHIFT & 7
        compared = 0x7FC0 | (7 if pattern & _HAS_FILE else 0) | (56 if pattern & _HAS_RANK else 0)
        fitting, chosen = 0, 0
        for move in legal[: legal_moves(p, p[piece - 1] if piece else p.ours, legal)]:
            if pattern & (_SHORT | _LONG):
                wing = chess.G1 if pattern & _SHORT else chess.C1
                fits = is_castling(p, move) and landing(p, move) == wing
            else:
                fits = (to_uci_view(p, move, black, chess960) ^ pattern) & compared == 0
                if piece_at(p, move & 63) == chess.KING and not piece:
                    fits |= (to_uci_view(p, move, black, True) ^ pattern) & compared == 0
            if fits:
                fitting, chosen = fitting + 1, move
        if fitting != 1:
            return ply, 3 if fitting else 2
        moves[ply] = to_uci_view(p, chosen, black, chess960)
        p, black = play(p, chosen), not black
    return len(moves), 0


def has_legal_move(fen: str, chess960: bool, moves: Sequence[str]) -> bool:
    """Whether the side to move after those moves is neither mated nor stalemated."""
    line = np.fromiter(map(pack, moves), np.int64, len(moves))
    return _count_moves(setup(fen, chess960), line, np.empty(MAX_MOVES, np.int64)) > 0


@gil_kernel
def _count_moves(start: Array, line: Array, legal: Array) -> int:
    p = from_row(start)
    for ply in range(len(line)):
        p = play(p, from_uci_view(p, line[ply], (start[SETUP_PLY] + ply) % 2 == 1))
    return legal_moves(p, p.ours, legal)
