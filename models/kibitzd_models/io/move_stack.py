"""Checks a python-chess board's history. It lets anything be pushed, and our kernels do not.

This has to cost little beside a prediction, which is why the moves are checked by a kernel.
"""

import chess
import numpy as np

from kibitzd_models.arrays import Array
from kibitzd_models.game import CHESS960
from kibitzd_models.game.start_position import parse_setup
from kibitzd_models.io.limits import MAX_PLIES
from kibitzd_models.kernels import gil_kernel
from kibitzd_models.rules.fast_board import fen_after
from kibitzd_models.rules.notation import SETUP_PLY, FenWithRow, board_row, setup, unpack
from kibitzd_models.rules.position import MAX_MOVES, from_row, legal_moves, play, to_uci_view

_STANDARD_START = chess.Board()
_FIX = "to predict without the history, pass board.copy(stack=False)"


class MoveStackReader:
    """It remembers the last line that it checked, and does not check a part of that again."""

    def __init__(self) -> None:
        self._start: tuple[str, bool] | None = None
        self._packed: list[int] = []
        self._ucis: tuple[str, ...] = ()
        self._scratch = np.empty(MAX_MOVES, np.int64)

    def read(self, board: chess.Board) -> tuple[str, tuple[str, ...]]:
        """The starting FEN and the moves. Raises `ValueError` unless a legal move can follow."""
        stack = board.move_stack
        root = board.root() if stack else board
        fen = chess.STARTING_FEN if _is_standard_start(root) else _playable_fen(root)
        if (root.turn == board.turn) != (len(stack) % 2 == 0):
            raise ValueError(f"the side to move does not follow from the move stack; {_FIX}")
        packed = [m.from_square | m.to_square << 6 | (m.promotion or 0) << 12 for m in stack]
        start, plies = (fen, board.chess960), len(stack)
        if start != self._start or plies >= len(self._packed) or packed != self._packed[:plies]:
            self._check(board, fen, packed)
            self._start, self._packed, self._ucis = start, packed, tuple(map(unpack, packed))
        return fen, self._ucis[:plies]

    def _check(self, board: chess.Board, fen: str, packed: list[int]) -> None:
        if len(packed) > MAX_PLIES:
            raise ValueError(f"the move stack has over {MAX_PLIES:,} plies")
        start, line = setup(fen, board.chess960), np.array(packed, np.int64)
        legal_plies, replies = _follow(start, board.chess960, line, self._scratch)
        if legal_plies < len(packed):
            move = board.move_stack[legal_plies]
            raise ValueError(
                f"ply {legal_plies + 1} of the move stack, {move}, is not legal; {_FIX}"
            )
        if not replies:
            raise ValueError(f"there is no legal move in {board.fen()}")


def _playable_fen(board: chess.Board) -> str:
    if board.is_valid() and max(board.fullmove_number, board.halfmove_clock) <= MAX_PLIES:
        fen = FenWithRow(fen_after(row := board_row(board)))
        fen.row = row
        return fen
    try:  # It lets some faults pass, but is too slow to ask every time.
        return parse_setup(CHESS960 if board.chess960 else None, board.fen())[1]
    except ValueError as error:
        raise ValueError(str(error).replace("the starting position", "the position")) from None


def _is_standard_start(board: chess.Board) -> bool:
    """Several times as fast as comparing boards or FENs."""
    return board.occupied == _STANDARD_START.occupied and _state(board) == _STANDARD_STATE


def _state(b: chess.Board) -> tuple[int, ...]:
    pieces = (b.pawns, b.knights, b.bishops, b.rooks, b.queens, b.occupied_co[chess.WHITE])
    return *pieces, b.turn, b.castling_rights, b.halfmove_clock, b.fullmove_number


_STANDARD_STATE = _state(_STANDARD_START)


@gil_kernel
def _follow(start: Array, chess960: bool, line: Array, legal: Array) -> tuple[int, int]:
    """How many of the packed moves are legal, and if all are, how many replies there are."""
    p, black = from_row(start), start[SETUP_PLY] % 2 == 1
    for ply in range(len(line)):
        origin, found = line[ply] & 63 ^ (56 if black else 0), 0
        for move in legal[: legal_moves(p, 1 << origin, legal)]:
            if to_uci_view(p, move, black, chess960) == line[ply]:
                found = move
        if not found:
            return ply, 0
        p, black = play(p, found), not black
    return len(line), legal_moves(p, p.ours, legal)
