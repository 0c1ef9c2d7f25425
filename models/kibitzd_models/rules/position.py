"""Positions and legal moves, Chess960 included.

A position is always seen by the player to move, whose pawns go up the board, so no code here
asks about colour. A move is `origin | target << 6 | promotion << 12` in that view, and castling
is the king taking its own rook.
"""

import struct
from typing import NamedTuple

import chess
from chess import BISHOP, KING, KNIGHT, PAWN, QUEEN, ROOK

from kibitzd_models.arrays import Array
from kibitzd_models.kernels import inline, kernel
from kibitzd_models.rules.bitboards import (
    KING_ATTACKS,
    KNIGHT_ATTACKS,
    RANK_1,
    RANK_3,
    bishop_attacks,
    first,
    has,
    mirror,
    pawn_attacks,
    rest,
    rook_attacks,
    shift_down,
    wrapping_product,
)

# No arrangement of pieces is known to allow even 300 moves.
MAX_MOVES = 448
MIRROR_MOVE = 56 | 56 << 6


class Bitboards(NamedTuple):
    pawns: int
    knights: int
    bishops: int
    rooks: int
    queens: int
    kings: int
    ours: int
    theirs: int
    castling: int  # the rooks that may still castle
    en_passant: int  # empty unless a pawn stands ready to capture


def from_board(board: chess.Board) -> Bitboards:
    en_passant = 1 << (board.ep_square or 0) if board.has_pseudo_legal_en_passant() else 0
    pieces = (board.pawns, board.knights, board.bishops, board.rooks, board.queens, board.kings)
    sides = (board.occupied_co[board.turn], board.occupied_co[not board.turn])
    # Each byte is a rank, so reading the bytes in the other order turns the board over.
    packed = struct.pack("<10Q", *pieces, *sides, board.clean_castling_rights(), en_passant)
    return Bitboards(*struct.unpack("<10q" if board.turn == chess.WHITE else ">10q", packed))


@inline
def from_row(row: Array) -> Bitboards:
    return Bitboards(row[0], row[1], row[2], row[3], row[4], row[5], row[6], row[7], row[8], row[9])


@inline
def turned(p: Bitboards) -> Bitboards:
    """The same pieces from the other side of the table: the position after a pass."""
    return Bitboards(
        mirror(p.pawns),
        mirror(p.knights),
        mirror(p.bishops),
        mirror(p.rooks),
        mirror(p.queens),
        mirror(p.kings),
        mirror(p.theirs),
        mirror(p.ours),
        mirror(p.castling),
        0,
    )


@kernel
def fingerprint(p: Bitboards) -> int:
    """A hash. Opening books are stored under it, so it must never change."""
    mixed = 0
    for squares in p:
        mixed = wrapping_product(mixed ^ squares, 0x2545F4914F6CDD1D)
        mixed ^= shift_down(mixed, 29)
    return mixed


@inline
def piece_at(p: Bitboards, square: int) -> int:
    """The python-chess piece type, or 0."""
    return (
        has(p.pawns, square) * PAWN
        + has(p.knights, square) * KNIGHT
        + has(p.bishops, square) * BISHOP
        + has(p.rooks, square) * ROOK
        + has(p.queens, square) * QUEEN
        + has(p.kings, square) * KING
    )


@inline
def cheapest(p: Bitboards, squares: int) -> int:
    """The type of the least valuable piece on those squares, or 0."""
    for piece in range(PAWN, KING + 1):
        if p[piece - 1] & squares:
            return piece
    return 0


@inline
def most_valuable(p: Bitboards, squares: int) -> int:
    for piece in range(KING, 0, -1):
        if p[piece - 1] & squares:
            return piece
    return 0


@inline
def attacks(piece: int, square: int, occupied: int) -> int:
    """The squares that one of our pieces attacks."""
    if piece == PAWN:
        return pawn_attacks(1 << square, True)
    if piece == KNIGHT:
        return int(KNIGHT_ATTACKS[square])
    if piece == KING:
        return int(KING_ATTACKS[square])
    diagonal = bishop_attacks(square, occupied) if piece != ROOK else 0
    return diagonal | (rook_attacks(square, occupied) if piece != BISHOP else 0)


@inline
def attackers(p: Bitboards, square: int, occupied: int) -> int:
    """The pieces of both sides, among `occupied`, that attack a square."""
    return occupied & (
        pawn_attacks(1 << square, False) & p.pawns & p.ours
        | pawn_attacks(1 << square, True) & p.pawns & p.theirs
        | int(KNIGHT_ATTACKS[square]) & p.knights
        | int(KING_ATTACKS[square]) & p.kings
        | bishop_attacks(square, occupied) & (p.bishops | p.queens)
        | rook_attacks(square, occupied) & (p.rooks | p.queens)
    )


@inline
def in_check(p: Bitboards) -> bool:
    return attackers(p, first(p.kings & p.ours), p.ours | p.theirs) & p.theirs != 0


@inline
def can_take_king(p: Bitboards) -> bool:
    """Whether the move that led here was illegal."""
    return attackers(p, first(p.kings & p.theirs), p.ours | p.theirs) & p.ours != 0


@inline
def is_castling(p: Bitboards, move: int) -> bool:
    return has(p.ours, move >> 6 & 63) != 0


@inline
def landing(p: Bitboards, move: int) -> int:
    """Where the moving piece ends up, which in castling is not the move's target."""
    target = move >> 6 & 63
    if is_castling(p, move):
        return chess.G1 if target > move & 63 else chess.C1
    return target


@inline
def victim(p: Bitboards, move: int) -> int:
    """The type of the piece that a move captures, or 0."""
    target = move >> 6 & 63
    if has(p.theirs, target):
        return piece_at(p, target)
    return PAWN if has(p.en_passant, target) and has(p.pawns, move & 63) else 0


@inline
def play(p: Bitboards, move: int) -> Bitboards:
    """The position after a move, as the opponent sees it."""
    origin, target = 1 << (move & 63), 1 << (move >> 6 & 63)
    piece = piece_at(p, move & 63)
    emptied, castled_rook, en_passant = origin | target, 0, 0
    castling = p.castling & ~emptied & ~(RANK_1 if piece == KING else 0)
    if is_castling(p, move):
        target = 1 << landing(p, move)
        castled_rook = chess.BB_F1 if target == chess.BB_G1 else chess.BB_D1
    elif piece == PAWN:
        if target == p.en_passant:
            emptied |= target >> 8
        elif target == origin << 16 and pawn_attacks(origin << 8, True) & p.pawns & p.theirs:
            en_passant = origin << 8
        piece = move >> 12 or PAWN
    return Bitboards(
        mirror(p.pawns & ~emptied | target * (piece == PAWN)),
        mirror(p.knights & ~emptied | target * (piece == KNIGHT)),
        mirror(p.bishops & ~emptied | target * (piece == BISHOP)),
        mirror(p.rooks & ~emptied | target * (piece == ROOK) | castled_rook),
        mirror(p.queens & ~emptied | target * (piece == QUEEN)),
        mirror(p.kings & ~emptied | target * (piece == KING)),
        mirror(p.theirs & ~emptied),
        mirror(p.ours & ~emptied | target | castled_rook),
        mirror(castling),
        mirror(en_passant),
    )


@inline
def destinations(p: Bitboards, piece: int, origin: int) -> int:
    """Where one of our pieces can go, castling aside, if the king's safety is ignored."""
    occupied = p.ours | p.theirs
    reach = attacks(piece, origin, occupied)
    if piece != PAWN:
        return reach & ~p.ours
    step = 1 << origin << 8 & ~occupied
    return reach & (p.theirs | p.en_passant) | step | (step & RANK_3) << 8 & ~occupied


@inline
def _span(a: int, b: int) -> int:
    return (2 << max(a, b)) - (1 << min(a, b))


@kernel
def _may_castle(p: Bitboards, king: int, rook: int) -> bool:
    king_path = _span(king, chess.G1 if rook > king else chess.C1)
    rook_path = _span(rook, chess.F1 if rook > king else chess.D1)
    occupied = (p.ours | p.theirs) & ~(1 << king)
    if (king_path | rook_path) & occupied & ~(1 << rook):
        return False
    while king_path:
        if attackers(p, first(king_path), occupied) & p.theirs:
            return False
        king_path = rest(king_path)
    return True


@kernel
def legal_moves(p: Bitboards, origins: int, moves: Array) -> int:
    """Writes the legal moves of the pieces on `origins` into `moves`, and returns how many."""
    found = 0
    pieces = p.ours & origins
    while pieces:
        origin, pieces = first(pieces), rest(pieces)
        piece = piece_at(p, origin)
        targets = destinations(p, piece, origin)
        if piece == KING:
            targets |= p.castling & p.ours
        while targets:
            target, targets = first(targets), rest(targets)
            move = origin | target << 6
            if is_castling(p, move) and not _may_castle(p, origin, target):
                continue
            if can_take_king(play(p, move)):
                continue
            if piece == PAWN and target >= chess.A8:
                for promotion in range(QUEEN, PAWN, -1):
                    moves[found] = move | promotion << 12
                    found += 1
            else:
                moves[found] = move
                found += 1
    return found


@inline
def from_uci_view(p: Bitboards, written: int, black: bool) -> int:
    """Converts a legal move from the squares that UCI gives it."""
    move = written ^ MIRROR_MOVE if black else written
    origin, target = move & 63, move >> 6 & 63
    if has(p.kings, origin) and abs(target - origin) == 2 and not is_castling(p, move):
        return origin | (chess.H1 if target > origin else chess.A1) << 6
    return move


@inline
def to_uci_view(p: Bitboards, move: int, black: bool, chess960: bool) -> int:
    if not chess960 and is_castling(p, move):
        move = move & 63 | landing(p, move) << 6
    return move ^ MIRROR_MOVE if black else move
