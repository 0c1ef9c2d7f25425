"""How each side stands, for the chances of the result. Nothing here says who is to move."""

from chess import KING, PAWN

from kibitzd_models.arrays import Array
from kibitzd_models.kernels import inline, kernel
from kibitzd_models.predictors.scorer import move_features as mf
from kibitzd_models.predictors.scorer.history import History
from kibitzd_models.predictors.scorer.vocabulary import Vocabulary, graded, put
from kibitzd_models.rules.bitboards import count, first, has, mirror, rest
from kibitzd_models.rules.position import Bitboards, turned
from kibitzd_models.rules.square_control import SideControl

OUTCOME_WIDTH = 64
OUTCOME_VOCABULARY = _v = Vocabulary()
_PIECE = _v.family(12, 64)
_PIECE_COUNTS = _v.family(5, 9, 9)
_LEAD = _v.family(15, 4, 3)
_STAGE = _v.family(40, 2)
_HALFMOVES = _v.family(12)
_BISHOP_COLOURS = _v.family(4, 4, 4)
_MOBILITY = _v.family(21, 4)
_KING_DANGER = _v.family(2, 8, 4)
_WEAK_PAWNS = _v.family(6, 6)
_PASSER = _v.family(2, 8, 4)
_LIGHT_SQUARES = 0x55AA55AA55AA55AA


@kernel
def describe_sides(rows: Array, scene: mf.Scene, history: History, lead: int, pool: int) -> None:
    """A row for the mover and one for the opponent. `lead` is the mover's, once captures end."""
    p, us, them = scene
    _describe_side(rows[0], p, us, them, us.passers, them.passers, lead, pool)
    _describe_side(
        rows[1], turned(p), them, us, mirror(them.passers), mirror(us.passers), -lead, pool
    )
    for side in range(2):
        move = history.ply // 2
        put(rows[side], _STAGE, move if move < 20 else 15 + move // 4, history.black != side)
        put(rows[side], _HALFMOVES, history.halfmoves // 8)
        rows[side, -1] = 0


@kernel
def _describe_side(
    row: Array,
    p: Bitboards,
    us: SideControl,
    them: SideControl,
    passers: int,
    their_passers: int,
    lead: int,
    pool: int,
) -> None:
    phase, pieces = mf.phase(p), p.ours | p.theirs
    while pieces:
        square, pieces = first(pieces), rest(pieces)
        put(row, _PIECE, mf.piece_code_at(p, square), square)
        if has(passers | their_passers, square):
            put(row, _PASSER, has(their_passers, square), square >> 3, phase)
    for piece in range(PAWN, KING):
        kind = p[piece - 1]
        put(row, _PIECE_COUNTS, piece - 1, count(kind & p.ours), count(kind & p.theirs))
    put(row, _LEAD, graded(lead), phase, pool)
    ours, theirs = p.bishops & p.ours, p.bishops & p.theirs
    put(row, _BISHOP_COLOURS, _colours(ours), _colours(theirs), phase)
    put(row, _MOBILITY, (us.control.mobility - them.control.mobility + 31) // 3, phase)
    put(row, _KING_DANGER, 0, us.king_pressure, them.safe_checks)
    put(row, _KING_DANGER, 1, them.king_pressure, us.safe_checks)
    put(row, _WEAK_PAWNS, us.weak_pawns, them.weak_pawns)


@inline
def _colours(bishops: int) -> int:
    return (bishops & _LIGHT_SQUARES != 0) + 2 * (bishops & ~_LIGHT_SQUARES != 0)
