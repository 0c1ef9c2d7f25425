"""Replays a game up to a turn, and keeps what a player would remember of it."""

from typing import NamedTuple

from chess import PAWN

from kibitzd_models.arrays import Array
from kibitzd_models.kernels import kernel
from kibitzd_models.rules.notation import SETUP_HALFMOVES, SETUP_PLY
from kibitzd_models.rules.position import (
    Bitboards,
    fingerprint,
    from_row,
    from_uci_view,
    landing,
    piece_at,
    play,
    victim,
)

HISTORY_PLIES = 20
# Columns of `History.recent`. Squares are as the player now to move sees them.
ORIGIN, TARGET, PIECE, CAPTURED, FINGERPRINT = range(5)


class History(NamedTuple):
    now: Bitboards
    turn_ago: Bitboards  # at this player's previous turn, if `known` is 2 or more
    black: bool
    ply: int  # counted from the start of the game, even for a set-up position
    halfmoves: int
    known: int  # how many rows of `recent` are filled
    recent: Array  # the last plies, newest first, each with the position it was played in


@kernel
def recall(setup: Array, moves: Array, remembered: int, recent: Array) -> History:
    p = turn_ago = from_row(setup)
    halfmoves = setup[SETUP_HALFMOVES]
    known = min(remembered, len(moves), HISTORY_PLIES)
    for ply in range(len(moves)):
        move = from_uci_view(p, int(moves[ply]), (setup[SETUP_PLY] + ply) % 2 == 1)
        piece, captured = piece_at(p, move & 63), victim(p, move)
        halfmoves = 0 if piece == PAWN or captured else halfmoves + 1
        age = len(moves) - 1 - ply
        if age < known:
            flip = 0 if age % 2 else 56
            recent[age, ORIGIN], recent[age, TARGET] = move & 63 ^ flip, landing(p, move) ^ flip
            recent[age, PIECE], recent[age, CAPTURED] = piece, captured
            recent[age, FINGERPRINT] = fingerprint(p)
        if age == 1:
            turn_ago = p
        p = play(p, move)
    ply = setup[SETUP_PLY] + len(moves)
    return History(p, turn_ago, ply % 2 == 1, ply, halfmoves, known, recent)


@kernel
def standing_for(history: History, square: int) -> int:
    """How many plies ago a piece arrived on a square; `HISTORY_PLIES` if longer than is known."""
    for age in range(history.known):
        if history.recent[age, TARGET] == square:
            return age
    return HISTORY_PLIES


@kernel
def repetitions(history: History, after: Bitboards) -> int:
    """How often the position after a move has stood on the board before."""
    seen, wanted = 0, fingerprint(after)
    for age in range(0, min(history.known, history.halfmoves), 2):
        seen += history.recent[age, FINGERPRINT] == wanted
    return seen
