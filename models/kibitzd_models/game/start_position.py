"""Variants and starting positions, as Lichess and PGN files name them."""

import re

import chess

from kibitzd_models.game import CHESS960, STANDARD
from kibitzd_models.io.limits import MAX_PLIES

_STANDARD_NAMES = ("", "standard", "chess", "normal", "classical", "fromposition", "odds")
_CHESS960_NAMES = re.compile(r"960|fischer|freestyle|wild/?fr")
# A set-up position may have odd counts of pieces; it may not have what no move generator expects.
_HARMLESS = chess.STATUS_INVALID_CASTLING_RIGHTS | chess.STATUS_INVALID_EP_SQUARE
_HARMLESS |= chess.STATUS_TOO_MUCH_MATERIAL | chess.STATUS_IMPOSSIBLE_CHECK


def parse_setup(variant: str | None, fen: str | None) -> tuple[str, str]:
    """The variant's name and a clean starting FEN. Raises `ValueError` for an unplayable FEN."""
    name = re.sub(r"[\s?-]", "", (variant or "").lower())
    chess960 = bool(_CHESS960_NAMES.search(name))
    if variant and not chess960 and name not in _STANDARD_NAMES:
        return variant, chess.STARTING_FEN
    if not fen or fen == chess.STARTING_FEN:
        return CHESS960 if chess960 else STANDARD, chess.STARTING_FEN
    try:
        board = chess.Board(fen, chess960=True)
    except ValueError as error:
        raise ValueError(f"the starting position is not a FEN: {error}") from error
    if max(board.fullmove_number, board.halfmove_clock) > MAX_PLIES:
        raise ValueError(f"the starting position counts over {MAX_PLIES:,} moves")
    if faults := board.status() & ~_HARMLESS:
        cause = str(faults.name).lower().replace("_", " ").replace("|", ", ")
        raise ValueError(f"the starting position {fen} cannot be played: {cause}")
    if board.status() & chess.STATUS_INVALID_EP_SQUARE:
        board.ep_square = None
    board.chess960 = chess960 or _needs_chess960(board, fen)
    return CHESS960 if board.chess960 else STANDARD, board.fen()


def _needs_chess960(board: chess.Board, fen: str) -> bool:
    """Stale `KQkq` is common, so it takes file letters or one of the 960 starting positions."""
    lettered = re.search(r"[A-Ha-h]", [*fen.split(), "", ""][2])
    shuffled = board.chess960_pos(ignore_turn=True, ignore_castling=True) is not None
    return bool(lettered or shuffled) and board.has_chess960_castling_rights()
