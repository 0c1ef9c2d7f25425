"""Moves that are never flagged, whatever the classifier makes of them."""

import chess

from kibitzd_models.brilliance.move_analysis import MoveAnalysis
from kibitzd_models.engine.judgement import INACCURACY
from kibitzd_models.game import Turn
from kibitzd_models.predictors.scorer.opening_book import OpeningBook
from kibitzd_models.rules.sacrifice import MIN_SACRIFICE, MaterialOffer, offer_of

_THEORY_GAMES = 5
LOST, WON = 0.3, 0.9  # chances beyond which a game is decided


def static_exclusion(turn: Turn, uci: str, offer: MaterialOffer, book: OpeningBook) -> str | None:
    """What makes a move commonplace, as far as that shows without a search."""
    board, move = turn.game.board(turn.plies), chess.Move.from_uci(uci)
    objections = {
        "forced": board.legal_moves.count() == 1 or (board.is_check() and not offer.sacrifice),
        "recapture": _recaptures(board, move) and not offer.sacrifice,
        "routine promotion": move.promotion == chess.QUEEN and not offer.sacrifice,
        "lost anyway": offer.pawns >= MIN_SACRIFICE and not offer.sacrifice,
        "already on offer": _repeats_offer(turn, uci, offer),
        "theory": book.games_with(turn, uci) >= _THEORY_GAMES,
    }
    return next((name for name, holds in objections.items() if holds), None)


def engine_exclusion(analysis: MoveAnalysis) -> str | None:
    chance, rival = analysis.line.chance, analysis.next_best.chance
    if rival - chance >= INACCURACY:
        return "unsound"
    return "decided" if chance < LOST or rival > WON else None


def _recaptures(board: chess.Board, move: chess.Move) -> bool:
    if not board.move_stack or board.peek().to_square != move.to_square:
        return False
    last = (before := board.copy(stack=1)).pop()
    return before.is_capture(last)


def _repeats_offer(turn: Turn, uci: str, offer: MaterialOffer) -> bool:
    """A piece left hanging for several moves is one sacrifice."""
    if turn.plies < 2 or not (offer.sacrifice and offer.capture) or offer.capture[2:4] == uci[2:4]:
        return False
    earlier = Turn(turn.game, turn.plies - 2)
    before = offer_of(earlier, earlier.played)
    return before.sacrifice and before.capture == offer.capture
