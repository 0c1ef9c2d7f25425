"""Odds and the engine's view for a line that the operator tries. Nothing is journalled."""

from dataclasses import replace
from math import isnan
from typing import Annotated, Any

import chess
import msgspec

from kibitzd.service import Service
from kibitzd.tracking.messages import OFFLINE
from kibitzd.web.board_state import BoardState
from kibitzd.web.position_view import engine_view, prediction_view
from kibitzd_models.errors import InputError
from kibitzd_models.game import Game, Pool
from kibitzd_pipelines import events

_MAX_PLIES, _LAST_STEP = 100, 3


class WhatIf(msgspec.Struct, forbid_unknown_fields=True):
    game: str
    ply: Annotated[int, msgspec.Meta(ge=0)]  # how many of the game's plies come first
    moves: Annotated[list[str], msgspec.Meta(max_length=_MAX_PLIES)]
    fen: str | None = None  # after those plies, to notice a correction made meanwhile
    # How far up the ladder of searches to go. None leaves the engine out, and answers at once.
    step: Annotated[int, msgspec.Meta(ge=0, le=_LAST_STEP)] | None = None


async def answer(
    question: WhatIf, board: BoardState, service: Service, now: float
) -> dict[str, Any]:
    """Raises `InputError` for an illegal move, or a position that the game does not have."""
    game, sans, clocks = _play_out(question, board, now)
    position = game.board()
    legal = [move.uci() for move in position.legal_moves]
    found = await service.analyse_position(game, question.step) if legal else []
    step = -1 if question.step is None else question.step
    return {
        "moves": question.moves,
        "sans": sans,
        "fen": position.fen(),
        "legal": legal,
        "ending": None if legal else "Checkmate" if position.is_check() else "Stalemate",
        "clocks": {"white": clocks[chess.WHITE], "black": clocks[chess.BLACK]},
        "prediction": prediction_view(found),
        "engine": engine_view(found, position.fen()),
        "next_step": step + 1 if legal and service.has_engine and step < _LAST_STEP else None,
    }


def _play_out(
    question: WhatIf, board: BoardState, now: float
) -> tuple[Game, list[str], dict[chess.Color, float | None]]:
    """The clocks stand still through the line, at their readings where it begins."""
    played, ply = board.transcript().record(), question.ply
    if len(played.moves) != board.plies:
        raise InputError("the journal no longer has this game's first moves")
    game = replace(played.cut(ply), id=f"what-if:{played.id}", pool=_pool(board.header))
    position, sans = game.board(), []
    if ply > board.plies or (question.fen or position.fen()).split()[0] != position.board_fen():
        raise InputError("the game no longer has that position")
    readings = (None if isnan(one.left_s) else float(one.left_s) for one in game.clocks[ply:])
    clocks = dict(zip((position.turn, not position.turn), readings, strict=True))
    if ply == board.plies and board.clock_running:
        clocks[position.turn] = board.time_left(board.turn, now)
    for uci in question.moves:
        try:
            move = position.parse_uci(uci)
        except ValueError:
            move = chess.Move.null()
        if not move:
            raise InputError(f"{uci!r} is not a legal move in {position.fen()}")
        game = game.with_move(move.uci(), clocks[position.turn])
        sans.append(position.san_and_push(move))
    return game, sans, clocks


def _pool(header: events.GameHeader) -> Pool:
    """Events do not say what scale the ratings are on, but the source and the site do."""
    site = (header.site or "").lower()
    if not header.source.startswith(OFFLINE) or (
        "lichess.org" in site and "/broadcast" not in site
    ):
        return Pool.LICHESS
    return Pool.CHESS_COM if "chess.com" in site else Pool.OTHER
