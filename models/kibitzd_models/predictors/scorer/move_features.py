"""Describes one legal move the way a player might: what it wins, threatens, guards and follows.

The order and sizes of the families are part of the weights' format.
"""

from typing import NamedTuple

from chess import BISHOP, KING, PAWN, QUEEN

from kibitzd_models.arrays import Array
from kibitzd_models.kernels import inline, kernel
from kibitzd_models.predictors.scorer.history import (
    CAPTURED,
    HISTORY_PLIES,
    ORIGIN,
    PIECE,
    TARGET,
    History,
    repetitions,
    standing_for,
)
from kibitzd_models.predictors.scorer.vocabulary import Family, Vocabulary, graded, put, sign
from kibitzd_models.rules.bitboards import (
    FILE_A,
    WITHIN_THREE,
    WITHIN_TWO,
    ahead,
    beside,
    count,
    distance,
    first,
    has,
    last,
    pawn_attacks,
    rest,
)
from kibitzd_models.rules.position import (
    Bitboards,
    attackers,
    attacks,
    cheapest,
    destinations,
    in_check,
    is_castling,
    landing,
    most_valuable,
    piece_at,
    play,
    turned,
    victim,
)
from kibitzd_models.rules.square_control import SideControl, survey, unsafe
from kibitzd_models.rules.tactics import exchange, material, worth

MOVE_VOCABULARY = _v = Vocabulary()
# Pieces count from 0 where a piece is certain, and from 1 where 0 means none.
SETTLED_GAP = _v.family(8, 7, 2)
SETTLED_GAIN = _v.family(15, 15)
CHECKED_GAP = _v.family(9, 8)
THREAT = _v.family(9, 8, 6)
FORCED_GAIN = _v.family(9, 8, 2)
BOOK_SHARE = _v.family(2, 12, 9)
_ORIGIN = _v.family(6, 64, 2)
_TARGET = _v.family(6, 64, 2)
SQUARES_SIZE = _v.size
_STEP = _v.family(6, 225)
_KIND = _v.family(6, 7, 2)
_SPECIAL = _v.family(8, 4)
_EXCHANGE = _v.family(6, 15, 2)
_TRADE = _v.family(7, 3, 15)
_TARGET_CONTEST = _v.family(6, 7, 7)
_TARGET_NUMBERS = _v.family(6, 4, 4)
_ORIGIN_CONTEST = _v.family(6, 7, 7)
_OUR_HANGING = _v.family(6, 6, 2)
_LEFT_HANGING = _v.family(6, 6, 3)
_THEIR_HANGING = _v.family(6, 6, 3)
_DISCOVERED = _v.family(7, 2, 6)
_UNGUARDED = _v.family(6, 6, 2)
_FREEDOM = _v.family(6, 9, 9)
_MOBILITY = _v.family(2, 15)
_FILES = _v.family(6, 4, 4)
_OUTPOST = _v.family(6, 6, 6)
_WEAK_PAWNS = _v.family(5, 5, 3)
_PASSERS = _v.family(3, 3, 9)
_PASSER_RACE = _v.family(12, 8, 3)
_KING_PRESSURE = _v.family(2, 7, 7)
_SAFE_CHECKS = _v.family(2, 4, 4)
_FORKS = _v.family(2, 3, 3)
_KING_APPROACH = _v.family(6, 5, 8)
_NEAR_RECENT = _v.family(4, 8, 8)
_FOLLOWS = _v.family(4, 16, 6)
_ANSWERS = _v.family(16, 6, 6)
_RECAPTURE = _v.family(7, 7, 2)
_STANDING = _v.family(6, 11, 4)
_PASSED_UP = _v.family(5, 3, 7)
_REPEATS = _v.family(3, 15)
OVER_THE_BOARD_SHARE = _v.family(2, 12, 9)
# The shortlist is drawn up from the families above, so they come first in a row.
# The rest describe its moves only.
GLANCE_SIZE = _v.size
_KING_OFFSET = _v.family(2, 6, 225)
_ROUTE = _v.family(64, 64)
_REPLY = _v.family(64, 64)
_SEES = _v.family(6, 12, 8)
_NO_LONGER_SEES = _v.family(6, 12, 4)
_X_RAY = _v.family(6, 12, 12)
_SHIELDED = _v.family(6, 6, 2)
_NEXT_TARGETS = _v.family(6, 7, 2)
_NEAR_TARGET = _v.family(6, 12, 49)
_NEAR_ORIGIN = _v.family(6, 12, 25)
_FOLLOW_UP = _v.family(64, 64)


class Scene(NamedTuple):
    """A position from the mover's side, surveyed."""

    p: Bitboards
    us: SideControl
    them: SideControl


class _Move(NamedTuple):
    piece: int
    origin: int
    target: int
    captured: int
    exchange: int


@inline
def scene(p: Bitboards) -> Scene:
    us, them = survey(p)
    return Scene(p, us, them)


@inline
def phase(p: Bitboards) -> int:
    """0 for a pawn ending, up to 3 with nearly all the pieces on."""
    return min(3, (worth(p, ~p.pawns) + 17) // 22)


@inline
def describe_squares(row: Array, move: int, p: Bitboards) -> None:
    """These two features open every row, where the network's board patterns look for them."""
    piece, ending = piece_at(p, move & 63) - 1, phase(p) < 2
    put(row, _ORIGIN, piece, move & 63, ending)
    put(row, _TARGET, piece, landing(p, move), ending)


@kernel
def describe_move(row: Array, move: int, before: Scene, history: History) -> None:
    p = before.p
    reply = play(p, move)
    after = scene(turned(reply))
    m = _Move(
        piece_at(p, move & 63), move & 63, landing(p, move), victim(p, move), exchange(p, move)
    )
    piece = m.piece - 1
    put(row, _STEP, piece, _offset(m.origin, m.target, 7))
    put(row, _KIND, piece, m.captured, in_check(reply))
    put(row, _EXCHANGE, piece, graded(m.exchange), m.captured > 0)
    if m.captured:
        put(row, _TRADE, m.captured, sign(m.exchange), graded(material(p)))
    if is_castling(p, move):
        put(row, _SPECIAL, 6 + (m.target & 4 > 0), phase(p))
    elif move >> 12 or (m.piece == KING and p.castling & p.ours):
        put(row, _SPECIAL, move >> 12, phase(p))
    _safety(row, m, before, after)
    _placement(row, m, before, after)
    _kings(row, m, before, after)
    if history.known:
        _continuity(row, m, before, after, history)
        repeated = repetitions(history, reply)
        if repeated:
            put(row, _REPEATS, repeated, graded(material(p)))
    put(row, _KING_OFFSET, 0, piece, _offset(first(p.kings & p.ours), m.target, 7))
    put(row, _KING_OFFSET, 1, piece, _offset(first(p.kings & p.theirs), m.target, 7))
    put(row, _ROUTE, m.origin, m.target)
    if history.known:
        put(row, _REPLY, history.recent[0, TARGET], m.target)
    _lines(row, m, before, after)
    _neighbours(row, _NEAR_TARGET, after.p, piece, m.target, WITHIN_THREE[m.target], 3)
    _neighbours(row, _NEAR_ORIGIN, p, piece, m.origin, WITHIN_TWO[m.origin], 2)
    if history.known > 1:
        put(row, _FOLLOW_UP, history.recent[1, TARGET], m.target)


@inline
def _offset(origin: int, square: int, radius: int) -> int:
    ranks, files = (square >> 3) - (origin >> 3), (square & 7) - (origin & 7)
    return (ranks + radius) * (2 * radius + 1) + files + radius


@inline
def piece_code_at(p: Bitboards, square: int) -> int:
    """0 to 5 for our pieces, 6 to 11 for theirs."""
    return piece_at(p, square) - 1 + 6 * has(p.theirs, square)


@inline
def _safety(row: Array, m: _Move, before: Scene, after: Scene) -> None:
    p, q, piece = before.p, after.p, m.piece - 1
    there = attackers(q, m.target, q.ours | q.theirs)
    here = attackers(p, m.origin, p.ours | p.theirs)
    put(row, _TARGET_CONTEST, piece, cheapest(q, there & q.theirs), cheapest(q, there & q.ours))
    put(row, _TARGET_NUMBERS, piece, count(there & q.theirs), count(there & q.ours))
    put(row, _ORIGIN_CONTEST, piece, cheapest(p, here & p.theirs), cheapest(p, here & p.ours))

    was, now = before.us.hanging, after.us.hanging
    others = now & ~(1 << m.target)
    put(row, _OUR_HANGING, most_valuable(p, was), most_valuable(q, others), has(was, m.origin))
    put(
        row,
        _LEFT_HANGING,
        most_valuable(q, others & ~was),
        most_valuable(p, was & ~now),
        count(now),
    )
    fresh = after.them.hanging & ~before.them.hanging
    put(row, _THEIR_HANGING, most_valuable(q, fresh), piece, count(fresh))

    own_reach = attacks(m.piece, m.target, q.ours | q.theirs)
    unmasked = after.us.control.once & ~before.us.control.once & ~own_reach & q.theirs
    if unmasked:
        put(row, _DISCOVERED, most_valuable(q, unmasked), unmasked & fresh != 0, piece)
    loosened = before.us.control.once & ~after.us.control.once & p.ours & q.ours & ~q.kings
    if loosened:
        put(
            row,
            _UNGUARDED,
            most_valuable(q, loosened),
            piece,
            loosened & after.them.control.once != 0,
        )


@inline
def _freedom(s: Scene, piece: int, square: int) -> int:
    squares = destinations(s.p, piece, square) & ~unsafe(piece, s.us.control, s.them.control)
    return count(squares) // 2 if piece == QUEEN else count(squares)


@inline
def _file(p: Bitboards, square: int) -> int:
    pawns = p.pawns & FILE_A << (square & 7) & ~(1 << square)
    return (pawns & p.ours != 0) + 2 * (pawns & p.theirs != 0)


@inline
def _footing(p: Bitboards, square: int) -> int:
    """Whether their pawns can never, later or at once chase a piece, and whether ours guard it."""
    chasers = beside(ahead(1 << square, True)) & p.pawns & p.theirs
    chased = 0 if not chasers else 2 if chasers & WITHIN_TWO[square] else 1
    return 2 * chased + has(pawn_attacks(p.pawns & p.ours, True), square)


@inline
def _placement(row: Array, m: _Move, before: Scene, after: Scene) -> None:
    p, q, piece = before.p, after.p, m.piece - 1
    landed = piece_at(q, m.target)
    put(
        row, _FREEDOM, piece, _freedom(before, m.piece, m.origin), _freedom(after, landed, m.target)
    )
    put(row, _MOBILITY, 0, (after.us.control.mobility - before.us.control.mobility + 15) // 2)
    put(row, _MOBILITY, 1, after.them.control.mobility - before.them.control.mobility + 7)
    put(row, _FILES, piece, _file(p, m.origin), _file(q, m.target))
    put(row, _OUTPOST, piece, _footing(p, m.origin), _footing(q, m.target))
    if m.piece == PAWN or m.captured:
        ours = after.us.weak_pawns - before.us.weak_pawns
        theirs = after.them.weak_pawns - before.them.weak_pawns
        put(row, _WEAK_PAWNS, ours + 2, theirs + 2, phase(p) - 1)
        gained = sign(count(after.us.passers) - count(before.us.passers))
        conceded = sign(count(after.them.passers) - count(before.them.passers))
        put(row, _PASSERS, gained, conceded, has(after.us.passers, m.target) * (m.target >> 3))
    if before.us.passers:
        stop = last(before.us.passers) + 8
        closer = sign(distance(m.origin, stop) - distance(m.target, stop))
        put(row, _PASSER_RACE, piece, stop >> 3, closer)
    if before.them.passers:
        stop = first(before.them.passers) - 8
        closer = sign(distance(m.origin, stop) - distance(m.target, stop))
        put(row, _PASSER_RACE, 6 + piece, stop >> 3, closer)


@inline
def _kings(row: Array, m: _Move, before: Scene, after: Scene) -> None:
    p = before.p
    for side, (was, now) in enumerate(((before.us, after.us), (before.them, after.them))):
        put(row, _KING_PRESSURE, side, was.king_pressure, now.king_pressure - was.king_pressure + 3)
        put(row, _SAFE_CHECKS, side, was.safe_checks, now.safe_checks)
        put(row, _FORKS, side, count(was.forks), count(now.forks))
    theirs = first(p.kings & p.theirs)
    away = distance(m.target, theirs)
    put(row, _KING_APPROACH, m.piece - 1, distance(m.origin, theirs) - away + 2, away)


@inline
def _continuity(row: Array, m: _Move, before: Scene, after: Scene, history: History) -> None:
    p, q, piece, recent = before.p, after.p, m.piece - 1, history.recent
    for age in range(min(4, history.known)):
        origin, target = recent[age, ORIGIN], recent[age, TARGET]
        put(row, _NEAR_RECENT, age, distance(m.origin, target), distance(m.target, target))
        links = (m.target == origin) + 2 * (m.origin == target)
        links += 4 * has(attackers(p, m.target, p.ours | p.theirs), target)
        links += 8 * has(attacks(m.piece, m.target, q.ours | q.theirs), target)
        if links:
            put(row, _FOLLOWS, age, links, piece)

    arrival = recent[0, TARGET]
    attacked = before.them.control.once & p.ours
    answers = has(attackers(p, m.origin, p.ours | p.theirs), arrival)
    answers += 2 * has(after.them.hanging, arrival)
    answers += 4 * (attacks(m.piece, m.target, q.ours | q.theirs) & attacked != 0)
    answers += 8 * (before.us.hanging & ~after.us.hanging != 0)
    put(row, _ANSWERS, answers, piece, recent[0, PIECE] - 1)
    if m.captured or recent[0, CAPTURED]:
        put(row, _RECAPTURE, recent[0, CAPTURED], m.captured, m.target == arrival)
    standing = standing_for(history, m.origin) // 2 if history.known > 1 else HISTORY_PLIES
    put(row, _STANDING, piece, standing, history.ply // 14)

    # A move that was there a turn ago, and was not played, says what the player has not seen.
    if history.known > 1:
        then, status = history.turn_ago, 0
        if has(then.ours & then[piece], m.origin):
            status = 1
            if has(destinations(then, m.piece, m.origin), m.target):
                status = 2 + sign(exchange(then, m.origin | m.target << 6))
        put(row, _PASSED_UP, status, sign(m.exchange), m.captured)


@inline
def _lines(row: Array, m: _Move, before: Scene, after: Scene) -> None:
    """The pieces that the piece attacks, guards and pins, and those it lets go of."""
    p, q, piece = before.p, after.p, m.piece - 1
    occupied, was_occupied = q.ours | q.theirs, p.ours | p.theirs
    saw = attacks(m.piece, m.origin, was_occupied) & was_occupied
    reach = attacks(m.piece, m.target, occupied)
    pieces = reach & occupied
    while pieces:
        square, pieces = first(pieces), rest(pieces)
        contested = has(after.them.control.once, square) + 2 * has(after.us.control.twice, square)
        put(row, _SEES, piece, piece_code_at(q, square), contested + 4 * has(saw, square))
        if BISHOP <= m.piece <= QUEEN:
            behind = attacks(m.piece, m.target, occupied ^ 1 << square) & ~reach & occupied
            if behind:
                put(row, _X_RAY, piece, piece_code_at(q, square), piece_code_at(q, first(behind)))
    pieces = saw & ~reach & ~(1 << m.target)
    while pieces:
        square, pieces = first(pieces), rest(pieces)
        contested = has(after.them.control.once, square) + 2 * has(after.us.control.once, square)
        put(row, _NO_LONGER_SEES, piece, piece_code_at(p, square), contested)

    exposed = after.them.control.once & ~before.them.control.once & p.ours & q.ours
    if exposed:
        put(row, _SHIELDED, piece, most_valuable(q, exposed) - 1, 0)
    covered = before.them.control.once & ~after.them.control.once & p.ours & q.ours
    if covered:
        put(row, _SHIELDED, piece, most_valuable(q, covered) - 1, 1)

    if PAWN < m.piece < QUEEN:
        onward, squares = (
            0,
            reach & ~occupied & ~unsafe(m.piece, after.us.control, after.them.control),
        )
        while squares:
            onward |= attacks(m.piece, first(squares), occupied)
            squares = rest(squares)
        onward &= q.theirs
        put(
            row,
            _NEXT_TARGETS,
            piece,
            most_valuable(q, onward),
            onward & ~after.them.control.once != 0,
        )


@inline
def _neighbours(
    row: Array, family: Family, p: Bitboards, piece: int, centre: int, near: int, radius: int
) -> None:
    pieces = near & (p.ours | p.theirs)
    while pieces:
        square, pieces = first(pieces), rest(pieces)
        put(row, family, piece, piece_code_at(p, square), _offset(centre, square, radius))
