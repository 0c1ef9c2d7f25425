"""Boards as planes of bits, for networks that take pictures of the position."""

from typing import NamedTuple

import numpy as np

from kibitzd_models.arrays import Array
from kibitzd_models.kernels import kernel
from kibitzd_models.predictors.turn_arrays import TurnArrays
from kibitzd_models.rules.bitboards import first, has, rest
from kibitzd_models.rules.notation import SETUP_HALFMOVES, SETUP_PLY
from kibitzd_models.rules.position import (
    MAX_MOVES,
    MIRROR_MOVE,
    fingerprint,
    from_row,
    from_uci_view,
    in_check,
    legal_moves,
    play,
    to_uci_view,
    turned,
    victim,
)

BOARDS, HISTORY_PLIES = 8, 20
ASSUMED_RATING = 1500  # None of these networks can be told that a rating is unknown.


class BoardPlanes(NamedTuple):
    """Turns as the mover sees them. Moves are packed, and mirrored for Black."""

    pieces: Array  # (turns, BOARDS, 13) bitboards, newest first: ours, theirs, all set if repeated
    castling: Array  # (turns, 2, 2): ours and theirs, long and short
    en_passant: Array  # a bitboard, empty unless the capture is legal
    black: Array
    check: Array
    halfmoves: Array
    history: Array  # (turns, HISTORY_PLIES), newest last, each as its own mover saw it; 0 pads
    legal: Array  # (turns, the most moves): castling as the king taking its rook; 0 pads
    written: Array  # the same with castling as UCI writes it in this game

    def uci_moves(self, row: int) -> Array:
        moves = self.written[row][self.legal[row] != 0]
        unmirrored: Array = moves ^ MIRROR_MOVE if self.black[row] else moves
        return unmirrored


def encode_boards(turn_arrays: TurnArrays) -> BoardPlanes:
    turns = len(turn_arrays.plies)
    shapes = ((BOARDS, 13), (2, 2), (), (), (), (), (HISTORY_PLIES,), (MAX_MOVES,), (MAX_MOVES,))
    board_planes = BoardPlanes(*(np.zeros((turns, *shape), np.int64) for shape in shapes))
    _encode(turn_arrays, np.empty(turn_arrays.plies.max() + 1, np.int64), board_planes)
    most = np.count_nonzero(board_planes.legal, axis=1).max()
    return board_planes._replace(
        legal=board_planes.legal[:, :most], written=board_planes.written[:, :most]
    )


def as_planes(bitboards: Array) -> Array:
    """Adds two axes of 8: rank from the mover's first, then file."""
    bits = np.unpackbits(bitboards.astype("<i8")[..., None].view(np.uint8), -1, bitorder="little")
    return bits.reshape(*bitboards.shape, 8, 8)


@kernel
def _encode(turn_arrays: TurnArrays, seen: Array, out: BoardPlanes) -> None:
    for turn in range(len(turn_arrays.plies)):
        setup, plies, chess960 = (
            turn_arrays.setups[turn],
            turn_arrays.plies[turn],
            turn_arrays.chess960[turn],
        )
        p, halfmoves = from_row(setup), setup[SETUP_HALFMOVES]
        for ply in range(plies + 1):
            age, black = plies - ply, (setup[SETUP_PLY] + ply) % 2 == 1
            seen[ply] = fingerprint(p)
            if age < BOARDS and age <= turn_arrays.remembered[turn]:
                view = turned(p) if age % 2 else p
                for piece in range(6):
                    out.pieces[turn, age, piece] = view[piece] & view.ours
                    out.pieces[turn, age, 6 + piece] = view[piece] & view.theirs
                for earlier in range(ply - 2, -1, -2):
                    out.pieces[turn, age, 12] |= -int(seen[earlier] == seen[ply])
            if age:
                move = from_uci_view(
                    p, int(turn_arrays.moves[turn_arrays.begins[turn] + ply]), black
                )
                if age <= min(HISTORY_PLIES, turn_arrays.remembered[turn]):
                    out.history[turn, -age] = to_uci_view(p, move, False, chess960)
                halfmoves = 0 if has(p.pawns, move & 63) or victim(p, move) else halfmoves + 1
                p = play(p, move)

        out.black[turn], out.halfmoves[turn] = (setup[SETUP_PLY] + plies) % 2, halfmoves
        out.check[turn] = in_check(p)
        rooks = p.castling
        while rooks:
            rook, rooks = first(rooks), rest(rooks)
            side = has(p.theirs, rook)
            king = first(p.kings & (p.theirs if side else p.ours))
            out.castling[turn, side, int(rook > king)] = 1
        for index in range(legal_moves(p, p.ours, out.legal[turn])):
            move = out.legal[turn, index]
            out.written[turn, index] = to_uci_view(p, move, False, chess960)
            if has(p.en_passant, move >> 6 & 63) and has(p.pawns, move & 63):
                out.en_passant[turn] = p.en_passant
