"""A position that writes its FEN and its moves' SAN as python-chess does, but many times faster."""

from collections.abc import Sequence

import numpy as np
from chess import KING, PAWN

from kibitzd_models.arrays import Array
from kibitzd_models.kernels import gil_kernel, inline, kernel
from kibitzd_models.rules.bitboards import RANK_1, first, has, last, rest
from kibitzd_models.rules.notation import SETUP_HALFMOVES, SETUP_PLY, pack, read_moves_from, setup
from kibitzd_models.rules.position import (
    MAX_MOVES,
    Bitboards,
    from_row,
    from_uci_view,
    in_check,
    is_castling,
    legal_moves,
    piece_at,
    play,
    turned,
    victim,
)

_LETTERS = np.frombuffer(b" PNBRQK", np.uint8)
_A, _ZERO, _O, _K, _Q, _W, _B, _X, _SPACE, _DASH, _SLASH, _EQUALS, _PLUS, _HASH = b"a0OKQwbx -/=+#"
_LOWER = 32  # added to a capital letter
_FEN_CHARS, _SAN_CHARS = 90, 8


class FastBoard:
    """Every move that it is given must be legal, but for `read`."""

    __slots__ = ("_chess960", "_row", "fen")

    def __init__(self, start_fen: str, chess960: bool, moves: Sequence[str] = ()) -> None:
        self._row, self._chess960 = setup(start_fen, chess960).copy(), chess960
        self.play(moves)

    @property
    def white_to_move(self) -> bool:
        return bool(self._row[SETUP_PLY] % 2 == 0)

    def read(self, written: str) -> str | None:
        """A move in UCI, if it is legal."""
        return next(iter(read_moves_from(self._row, self._chess960, [written])[0]), None)

    def play(self, moves: Sequence[str]) -> None:
        self.fen = fen_after(self._row, moves)

    def after(self, uci: str) -> "FastBoard":
        later = FastBoard.__new__(FastBoard)
        later._row, later._chess960 = self._row.copy(), self._chess960
        later.play([uci])
        return later

    def san(self, uci: str) -> str:
        return self.sans(np.array([pack(uci)]))[0]

    def sans(self, packed: Array) -> list[str]:
        """Of several choices in this one position."""
        text, legal = np.empty(_SAN_CHARS * len(packed), np.uint8), np.empty(MAX_MOVES, np.int64)
        end = _write_moves(self._row, packed.astype(np.int64, copy=False), legal, text)
        return text[:end].tobytes().decode().split()

    def line(self, moves: Sequence[str]) -> list[str]:
        """Plays the moves, and returns their SAN."""
        sans = []
        for uci in moves:
            sans.append(self.san(uci))
            self.play([uci])
        return sans


def fen_after(row: Array, moves: Sequence[str] = ()) -> str:
    """Plays the moves on a row from `notation.board_row`, which it changes."""
    text, line = np.empty(_FEN_CHARS, np.uint8), np.array([*map(pack, moves)], np.int64)
    written = text[: _play(row, line, np.empty(MAX_MOVES, np.int64), text)]
    ply, halfmoves = row[SETUP_PLY:].tolist()
    return f"{written.tobytes().decode()} {halfmoves} {ply // 2 + 1}"


@inline
def _put(text: Array, at: int, character: int) -> int:
    text[at] = character
    return at + 1


@inline
def _put_square(text: Array, at: int, square: int) -> int:
    return _put(text, _put(text, at, _A + (square & 7)), _ZERO + 1 + (square >> 3))


@gil_kernel
def _play(row: Array, line: Array, legal: Array, text: Array) -> int:
    """Updates the row, and writes the FEN up to its counters."""
    p = from_row(row)
    for written in line:
        move = from_uci_view(p, written, row[SETUP_PLY] % 2 == 1)
        resets = piece_at(p, move & 63) == PAWN or victim(p, move) != 0
        row[SETUP_HALFMOVES] = 0 if resets else row[SETUP_HALFMOVES] + 1
        row[SETUP_PLY] += 1
        p = play(p, move)
    for field in range(SETUP_PLY):
        row[field] = p[field]

    black = row[SETUP_PLY] % 2 == 1
    whites = turned(p) if black else p
    at = _put(text, _write_pieces(whites, text), _SPACE)
    side = _B if black else _W
    rights = at = _put(text, _put(text, at, side), _SPACE)
    at = _write_rights(turned(whites), _LOWER, text, _write_rights(whites, 0, text, at))
    if at == rights:
        at = _put(text, at, _DASH)
    at = _put(text, at, _SPACE)
    if p.en_passant:
        for move in legal[: legal_moves(p, p.pawns, legal)]:
            if has(p.en_passant, move >> 6 & 63):
                return _put_square(text, at, first(p.en_passant) ^ 56 * black)
    return _put(text, at, _DASH)


@kernel
def _write_pieces(whites: Bitboards, text: Array) -> int:
    at = 0
    for rank in range(7, -1, -1):
        for square in range(8 * rank, 8 * rank + 8):
            piece = piece_at(whites, square)
            if piece:
                at = _put(text, at, _LETTERS[piece] + _LOWER * has(whites.theirs, square))
            elif square & 7 and not piece_at(whites, square - 1):
                text[at - 1] += 1
            else:
                at = _put(text, at, _ZERO + 1)
        at = _put(text, at, _SLASH)
    return at - 1


@kernel
def _write_rights(p: Bitboards, case: int, text: Array, at: int) -> int:
    """As X-FEN has them: a rook's file is named only if another rook stands further out."""
    rights, rooks, king = p.castling & RANK_1, p.rooks & p.ours & RANK_1, first(p.kings & p.ours)
    while rights:
        rook = last(rights)
        rights ^= 1 << rook
        outermost, wing = (last(rooks), _K) if rook > king else (first(rooks), _Q)
        letter = wing if rook == outermost else _A - _LOWER + rook
        at = _put(text, at, case + letter)
    return at


@gil_kernel
def _write_moves(row: Array, choices: Array, legal: Array, text: Array) -> int:
    p, black, at = from_row(row), row[SETUP_PLY] % 2 == 1, 0
    for written in choices:
        move = from_uci_view(p, written, black)
        if is_castling(p, move):
            at = _put(text, at, _O)
            for _ in range(1 + (move >> 6 & 63 < move & 63)):
                at = _put(text, _put(text, at, _DASH), _O)
        else:
            at = _write_move(p, move, 56 * black, legal, text, at)
        after = play(p, move)
        if in_check(after):
            mark = _PLUS if legal_moves(after, after.ours, legal) else _HASH
            at = _put(text, at, mark)
        at = _put(text, at, _SPACE)
    return at


@kernel
def _write_move(p: Bitboards, move: int, flip: int, legal: Array, text: Array, at: int) -> int:
    origin, target = move & 63, move >> 6 & 63
    piece, captures = piece_at(p, origin), victim(p, move) != 0
    rivalled = on_file = on_rank = False
    if PAWN < piece < KING and rest(p[piece - 1] & p.ours):
        for other in legal[: legal_moves(p, p[piece - 1] & ~(1 << origin), legal)]:
            if other >> 6 & 63 == target:
                rivalled = True
                on_file |= other & 7 == origin & 7
                on_rank |= other & 56 == origin & 56
    if piece != PAWN:
        at = _put(text, at, _LETTERS[piece])
    if (piece == PAWN and captures) or (rivalled and (on_rank or not on_file)):
        at = _put(text, at, _A + (origin & 7))
    if on_file:
        at = _put(text, at, _ZERO + 1 + ((origin ^ flip) >> 3))
    if captures:
        at = _put(text, at, _X)
    at = _put_square(text, at, target ^ flip)
    if move >> 12:
        at = _put(text, _put(text, at, _EQUALS), _LETTERS[move >> 12])
    return at
