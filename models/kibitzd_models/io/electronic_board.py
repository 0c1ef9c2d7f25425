"""An arbiter tells an electronic board the result by putting both kings in the centre.

The board sometimes records that as moves.
"""

import re
from collections.abc import Sequence
from dataclasses import replace

import chess

from kibitzd_models.game import Game, Pool

_SIGNALS = {"1-0": ("e4", "d5"), "0-1": ("d4", "e5"), "1/2-1/2": ("d4", "d5", "e4", "e5")}
_KING_TO_CENTRE = re.compile(r"Kx?[de][45]")


def without_result_signal(game: Game, unread: Sequence[str]) -> Game | None:
    """The game up to the signal, or None if it shows none. `unread` is from an illegal move on."""
    squares = _SIGNALS.get(game.result, ())
    if not squares or len(unread) > 2 or not all(map(_KING_TO_CENTRE.fullmatch, unread)):
        return None
    plies = len(game.moves)
    while len(game.moves) - plies + len(unread) < 2 and _is_suspect(game, plies - 1, squares):
        plies -= 1
    signals = len(game.moves) - plies + len(unread)
    # Without clocks, one legal king move to the centre is more likely a real one.
    if signals == 0 or (signals == 1 and not unread and not any(game.left_s)):
        return None
    return replace(game.cut(plies), result=game.result, reason=game.reason)


def may_be_signal(game: Game, ply: int) -> bool:
    """Whether the move after `ply` plies could be one, in a game whose result is not yet known."""
    return game.pool is Pool.OTHER and _is_suspect(game, ply, _SIGNALS["1/2-1/2"])


def _is_suspect(game: Game, ply: int, squares: Sequence[str]) -> bool:
    if ply < 2 or game.moves[ply][2:] not in squares:
        return False
    # A player who really moved pressed the clock.
    if game.left_s and game.left_s[ply] not in (None, game.left_s[ply - 2]):
        return False
    board, move = game.board(ply), chess.Move.from_uci(game.moves[ply])
    return board.piece_type_at(move.from_square) == chess.KING and not board.is_capture(move)
