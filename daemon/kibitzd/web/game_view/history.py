"""Each move of a game, with the odds that were shown before it and what was said of it."""

from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache

import chess
import msgspec

from kibitzd.web.position_view import (
    EngineView,
    PredictionView,
    engine_view,
    latest,
    prediction_view,
    white_chance,
)
from kibitzd_models.engine.judgement import GLYPHS
from kibitzd_models.game import CHESS960, Game, Turn
from kibitzd_models.predictors.scorer.opening_book import BOOK_PLIES, OpeningBook
from kibitzd_pipelines import events
from kibitzd_pipelines.events.revisions import PlyEvent
from kibitzd_pipelines.events.transcript import Transcript


class HistoryRow(msgspec.Struct, kw_only=True):
    ply: int
    uci: str
    san: str
    fen: str  # after it
    clock_s: float | None
    think_s: float | None
    # In the position before it:
    prediction: PredictionView | None
    engine: EngineView | None
    legal: Sequence[str]
    p: float | None  # as `prediction` gives it; None if it is not listed there
    flags: list[PlyEvent]
    mark: str  # "!!", "?!", "?", "??" or none; only what a deeper search has confirmed
    # If it has been judged:
    white_cp: int | None = None
    white_mate: int | None = None
    white_chance: float | None = None
    win_chance_lost: float | None = None
    best_san: str | None = None


def events_by_ply(transcript: Transcript) -> dict[int, list[PlyEvent]]:
    by_ply = defaultdict(list)
    for event in transcript.plies:
        by_ply[event.ply].append(event)
    return by_ply


def played_moves(transcript: Transcript, *, with_legal_moves: bool) -> list[HistoryRow]:
    by_ply, played = events_by_ply(transcript), []
    fen, chess960 = transcript.header.start_fen, transcript.header.variant == CHESS960
    for move in transcript.moves:
        found = by_ply[move.ply]
        prediction, judgement = prediction_view(found), latest(events.Judgement, found)
        if prediction:
            prediction.if_thinking = []
        listed = {one.uci: one.p for one in prediction.moves} if prediction else {}
        if brilliancy := latest(events.Brilliance, found):
            listed[move.uci] = brilliancy.p
        is_intuition = prediction is not None and prediction.stage == "intuition"
        glyph = GLYPHS.get((judgement and judgement.mark) or "", "")
        entry = HistoryRow(
            ply=move.ply,
            uci=move.uci,
            san=move.san,
            fen=move.fen,
            clock_s=move.clock_s,
            think_s=move.think_s,
            prediction=prediction,
            engine=engine_view(found, fen, latest(events.Judgement, by_ply[move.ply - 1])),
            legal=legal_moves(fen, chess960) if with_legal_moves else (),
            p=listed.get(move.uci, move.predicted_p if is_intuition else None),
            flags=[e for e in found if isinstance(e, events.BrillianceEvent | events.Trap)],
            mark="!!" if brilliancy else glyph,
        )
        if judgement:
            _add_judgement(entry, judgement)
        played.append(entry)
        fen = move.fen
    return played


@lru_cache(maxsize=4096)
def legal_moves(fen: str, chess960: bool) -> tuple[str, ...]:
    return tuple(move.uci() for move in chess.Board(fen, chess960=chess960).legal_moves)


def first_ply_out_of_book(game: Game, book: OpeningBook) -> int | None:
    """The move after the last one in the book, so that a transposition does not count."""
    if game.start_fen != chess.STARTING_FEN:
        return None
    plies = range(min(len(game.moves), BOOK_PLIES), 0, -1)
    known = next((n for n in plies if book.games_with(Turn(game, n - 1), game.moves[n - 1])), 0)
    return known + 1 if known < min(len(game.moves), BOOK_PLIES) else None


def _add_judgement(entry: HistoryRow, judgement: events.Judgement) -> None:
    entry.white_cp, entry.white_mate = judgement.white_cp, judgement.white_mate
    entry.white_chance = white_chance(judgement, entry.fen)
    entry.win_chance_lost, entry.best_san = judgement.win_chance_lost, judgement.best_san
    # The judgement may come from a deeper search than there was time for before the move.
    if (engine := entry.engine) and (judgement.nodes or 0) >= (engine.nodes or 0):
        engine.uci, engine.san = judgement.best_uci, judgement.best_san
