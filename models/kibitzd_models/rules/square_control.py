"""Who controls which squares, and what follows from that: loose pieces, safe checks, forks."""

from typing import NamedTuple

from chess import BISHOP, KING, KNIGHT, QUEEN, ROOK

from kibitzd_models.kernels import inline, kernel
from kibitzd_models.rules.bitboards import (
    FILE_A,
    FILE_H,
    KING_ATTACKS,
    KNIGHT_ATTACKS,
    advance,
    ahead,
    beside,
    bishop_attacks,
    count,
    first,
    pawn_attacks,
    rest,
    rook_attacks,
)
from kibitzd_models.rules.position import Bitboards, attacks


class Control(NamedTuple):
    """The squares that one side attacks, by kind of attacker."""

    pawns: int
    knights: int
    bishops: int
    rooks: int
    queens: int
    once: int
    twice: int
    mobility: int


class SideControl(NamedTuple):
    """How one side stands."""

    control: Control
    hanging: int  # pieces that can be taken at a profit
    passers: int
    safe_checks: int
    forks: int  # safe squares where a knight forks, or a pawn kicks a piece
    king_pressure: int  # attacks on the squares around this side's king
    weak_pawns: int  # isolated or doubled


@inline
def _reach(piece: int, pieces: int, occupied: int) -> tuple[int, int, int]:
    once, twice, mobility = 0, 0, 0
    while pieces:
        squares, pieces = attacks(piece, first(pieces), occupied), rest(pieces)
        twice |= once & squares
        once |= squares
        mobility += count(squares & ~occupied)
    return once, twice, mobility


@inline
def _control(p: Bitboards, pieces: int, upward: bool) -> Control:
    occupied = p.ours | p.theirs
    stepped = advance(p.pawns & pieces, upward)
    pawns = beside(stepped)
    knights = _reach(KNIGHT, p.knights & pieces, occupied)
    bishops = _reach(BISHOP, p.bishops & pieces, occupied)
    rooks = _reach(ROOK, p.rooks & pieces, occupied)
    queens = _reach(QUEEN, p.queens & pieces, occupied)
    once, twice, mobility = pawns, (stepped & ~FILE_H) << 1 & (stepped & ~FILE_A) >> 1, 0
    for reach in (knights, bishops, rooks, queens, _reach(KING, p.kings & pieces, occupied)):
        twice |= reach[1] | once & reach[0]
        once |= reach[0]
        mobility += reach[2]
    return Control(pawns, knights[0], bishops[0], rooks[0], queens[0], once, twice, mobility)


@inline
def unsafe(piece: int, own: Control, enemy: Control) -> int:
    """The squares that a piece of that type cannot move to without being lost."""
    squares = enemy.once & ~own.twice
    if piece == KING:
        return enemy.once
    if piece >= KNIGHT:
        squares |= enemy.pawns
    if piece >= ROOK:
        squares |= enemy.knights | enemy.bishops
    return squares | enemy.rooks if piece == QUEEN else squares


@inline
def _side(p: Bitboards, pieces: int, upward: bool, own: Control, enemy: Control) -> SideControl:
    occupied = p.ours | p.theirs
    enemies = occupied & ~pieces
    pawns, enemy_pawns = p.pawns & pieces, p.pawns & enemies
    hanging = (
        enemy.once & ~own.once
        | enemy.twice & ~own.twice & ~own.pawns
        | enemy.pawns & ~p.pawns
        | (enemy.knights | enemy.bishops) & (p.rooks | p.queens)
        | enemy.rooks & p.queens
    )

    king = first(p.kings & enemies)
    diagonal, straight = bishop_attacks(king, occupied), rook_attacks(king, occupied)
    knight_squares = own.knights & ~unsafe(KNIGHT, own, enemy) & ~pieces
    checks = (
        knight_squares & KNIGHT_ATTACKS[king]
        | own.bishops & diagonal & ~unsafe(BISHOP, own, enemy)
        | own.rooks & straight & ~unsafe(ROOK, own, enemy)
        | own.queens & (diagonal | straight) & ~unsafe(QUEEN, own, enemy)
    )
    prizes = enemies & (p.kings | p.queens | p.rooks | p.bishops & ~enemy.once)
    pushes = advance(pawns, upward) & ~occupied & (own.once | ~enemy.once)
    forks = _reach(KNIGHT, prizes, occupied)[1] & knight_squares
    forks |= pushes & pawn_attacks(enemies & ~p.pawns, not upward)

    stopped = ahead(enemy_pawns, not upward)
    files = pawns | ahead(pawns, True) | ahead(pawns, False)
    shelter = KING_ATTACKS[first(p.kings & pieces)]
    return SideControl(
        own,
        hanging & pieces & ~p.kings,
        pawns & ~(stopped | beside(stopped)),
        count(checks & ~pieces),
        forks,
        count(shelter & enemy.once) + count(shelter & enemy.twice),
        count(pawns & ~beside(files)) + count(pawns & ahead(pawns, True)),
    )


@kernel
def survey(p: Bitboards) -> tuple[SideControl, SideControl]:
    """How we stand, and how they do."""
    ours, theirs = _control(p, p.ours, True), _control(p, p.theirs, False)
    return _side(p, p.ours, True, ours, theirs), _side(p, p.theirs, False, theirs, ours)
