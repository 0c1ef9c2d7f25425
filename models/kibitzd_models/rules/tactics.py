"""What a player sees at a glance: exchanges, checks and threats, counted in pawns."""

import numba
import numpy as np
from chess import A8, BB_RANK_7, BISHOP, KING, KNIGHT, PAWN, QUEEN, ROOK

from kibitzd_models.kernels import inline, kernel, typed_kernel
from kibitzd_models.rules.bitboards import (
    KING_ATTACKS,
    KNIGHT_ATTACKS,
    RANK_8,
    bishop_attacks,
    count,
    first,
    pawn_attacks,
    rest,
    rook_attacks,
)
from kibitzd_models.rules.position import (
    Bitboards,
    attackers,
    attacks,
    can_take_king,
    cheapest,
    destinations,
    in_check,
    is_castling,
    most_valuable,
    piece_at,
    play,
    victim,
)

VALUES = np.array([0, 1, 3, 3, 5, 9, 40])
MATE = 120
# Depths to search to. Each is five plies of captures; the last two add other moves to the first.
CAPTURES, CHECKS, EVERYTHING = 5, 6, 7


@inline
def worth(p: Bitboards, pieces: int) -> int:
    minor = p.knights | p.bishops
    officers = (
        3 * count(minor & pieces) + 5 * count(p.rooks & pieces) + 9 * count(p.queens & pieces)
    )
    return count(p.pawns & pieces) + officers


@inline
def material(p: Bitboards) -> int:
    return worth(p, p.ours) - worth(p, p.theirs)


@kernel
def exchange(p: Bitboards, move: int) -> int:
    """What a move wins or loses if both sides go on capturing on its square while that pays."""
    if is_castling(p, move):
        return 0
    target = move >> 6 & 63
    occupied = (p.ours | p.theirs) & ~(1 << (move & 63))
    standing = move >> 12 or piece_at(p, move & 63)
    balance = int(VALUES[victim(p, move)] + VALUES[standing] - VALUES[piece_at(p, move & 63)])
    # Each side may stop instead of capturing, which bounds the outcome from its side.
    floor, ceiling, theirs = -MATE, MATE, True
    while True:
        if theirs:
            ceiling = min(ceiling, balance)
        else:
            floor = max(floor, balance)
        takers = attackers(p, target, occupied) & (p.theirs if theirs else p.ours)
        if not takers or floor >= ceiling:
            return max(floor, ceiling) if theirs else min(floor, ceiling)
        balance += -VALUES[standing] if theirs else VALUES[standing]
        standing = cheapest(p, takers)
        occupied &= ~(1 << first(takers & p[standing - 1]))
        theirs = not theirs


@inline
def checking_squares(p: Bitboards, piece: int) -> int:
    """The squares from which one of our pieces of that type would give check."""
    king, occupied = first(p.kings & p.theirs), p.ours | p.theirs
    if piece == PAWN:
        return pawn_attacks(1 << king, False)
    if piece == KNIGHT:
        return int(KNIGHT_ATTACKS[king])
    diagonal = bishop_attacks(king, occupied) if piece in (BISHOP, QUEEN) else 0
    return diagonal | (rook_attacks(king, occupied) if piece in (ROOK, QUEEN) else 0)


@inline
def _reach(p: Bitboards) -> int:
    """Every square that we attack."""
    occupied = p.ours | p.theirs
    squares = pawn_attacks(p.pawns & p.ours, True) | int(KING_ATTACKS[first(p.kings & p.ours)])
    for piece, pieces in (
        (KNIGHT, p.knights),
        (BISHOP, p.bishops | p.queens),
        (ROOK, p.rooks | p.queens),
    ):
        pieces &= p.ours
        while pieces:
            squares |= attacks(piece, first(pieces), occupied)
            pieces = rest(pieces)
    return squares


@inline
def _queening(piece: int, origin: int, target: int) -> int:
    return origin | target << 6 | (QUEEN << 12 if piece == PAWN and target >= A8 else 0)


# numba can cache a recursive function only if it has one signature, declared in advance.
@typed_kernel(numba.int64(numba.typeof(Bitboards(*[0] * 10)), *[numba.int64] * 3))
def search(p: Bitboards, alpha: int, beta: int, depth: int) -> int:
    """The material balance once the forcing play is over, by alpha-beta."""
    standing = material(p)
    if depth == 0:
        return standing
    check = in_check(p)
    forced = check or depth == EVERYTHING
    best = -MATE if forced else standing
    if best >= beta:
        return best
    deeper = min(depth, CAPTURES) - 1

    victims = _reach(p) & p.theirs
    while victims:
        prey = most_valuable(p, victims)
        if standing + VALUES[prey] <= max(alpha, best) and not forced and depth != CHECKS:
            best = max(best, standing + VALUES[prey])
            break
        target = first(victims & p[prey - 1])
        victims ^= 1 << target
        takers = attackers(p, target, p.ours | p.theirs) & p.ours
        while takers:
            piece = cheapest(p, takers)
            origin = first(takers & p[piece - 1])
            takers ^= 1 << origin
            move = _queening(piece, origin, target)
            if not forced and VALUES[prey] < VALUES[piece] and exchange(p, move) < 0:
                break
            after = play(p, move)
            if not can_take_king(after):
                best = max(best, -search(after, -beta, -max(alpha, best), deeper))
                if best >= beta:
                    return best
                if depth < CAPTURES and not forced:
                    break  # Deep in an exchange, the cheapest piece takes.

    pieces = p.ours
    if not forced and depth != CHECKS:
        pieces &= p.pawns & (BB_RANK_7 | pawn_attacks(p.en_passant, False))
    while pieces:
        origin, pieces = first(pieces), rest(pieces)
        piece = piece_at(p, origin)
        targets = destinations(p, piece, origin) & ~p.theirs
        if not forced:
            wanted = RANK_8 | p.en_passant if piece == PAWN else 0
            targets &= wanted | checking_squares(p, piece) if depth == CHECKS else wanted
        elif check and piece != KING:
            targets &= attacks(QUEEN, first(p.kings & p.ours), p.ours | p.theirs) | p.en_passant
        while targets:
            move, targets = _queening(piece, origin, first(targets)), rest(targets)
            if not forced and exchange(p, move) < 0:
                continue
            after = play(p, move)
            if not can_take_king(after):
                best = max(best, -search(after, -beta, -max(alpha, best), deeper))
                if best >= beta:
                    return best
    return 0 if best == -MATE and not check else best
