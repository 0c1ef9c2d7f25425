"""What the boards page asks for: one game in full, a what-if, and the operator's commands."""

import asyncio
from typing import Any

from aiohttp import web
from cachetools import LRUCache

from kibitzd.service import Service
from kibitzd.web import clock
from kibitzd.web.access_rules import Role
from kibitzd.web.auth import ROLE, json_response, read_json, require_role
from kibitzd.web.board_state import BoardState
from kibitzd.web.game_view import what_if
from kibitzd.web.game_view.history import first_ply_out_of_book, legal_moves, played_moves
from kibitzd.web.game_view.recap import recap
from kibitzd.web.live_state import LiveState
from kibitzd.web.operator_state import Command
from kibitzd.web.routes.api import no_such_game
from kibitzd_models.game import CHESS960

_HISTORIES_KEPT, _CLIENT_CHECK_S = 32, 0.1


class BoardsRoutes:
    def __init__(self, service: Service, live_state: LiveState) -> None:
        self._service, self._live_state = service, live_state
        # By role and last event, as everyone who watches a game asks for it at the same moment.
        self._histories = LRUCache[tuple[Role, int], dict[str, Any]](_HISTORIES_KEPT)

    def routes(self) -> list[web.RouteDef]:
        viewer, operator = require_role(Role.VIEWER), require_role(Role.OPERATOR)
        return [
            web.get("/api/game-view/{game:.+}", viewer(self._game_view)),
            web.post("/api/what-if", operator(self._what_if)),
            web.post("/api/desk", operator(self._command)),
        ]

    async def _game_view(self, request: web.Request) -> web.Response:
        role = request[ROLE]
        board = self._live_state.board_stores[role].boards.get(request.match_info["game"])
        if board is None:
            return no_such_game()
        if (key := (role, board.seqs[-1])) not in self._histories:
            self._histories[key] = self._history(board, can_move=role is Role.OPERATOR)
        return json_response(self._live_state.game_json(role, board) | self._histories[key])

    def _history(self, board: BoardState, *, can_move: bool) -> dict[str, Any]:
        transcript, header = board.transcript(), board.header
        moves = played_moves(transcript, with_legal_moves=can_move)
        start_fen, left_book_ply = header.start_fen, None
        if len(moves) < board.plies:  # The journal has trimmed the first moves.
            start_fen, moves = moves[0].fen if moves else board.fen, moves[1:]
        else:
            left_book_ply = first_ply_out_of_book(transcript.record(), self._service.bundle.book)
        return {
            "start_fen": start_fen,
            "history": moves,
            "left_book_ply": left_book_ply,
            "legal": legal_moves(board.fen, header.variant == CHESS960) if can_move else (),
            "recap": recap(moves, left_book_ply) if board.ending else None,
        }

    async def _what_if(self, request: web.Request) -> web.Response:
        question = await read_json(request, what_if.WhatIf)
        if (
            board := self._live_state.board_stores[Role.OPERATOR].boards.get(question.game)
        ) is None:
            return no_such_game()
        answer = asyncio.create_task(what_if.answer(question, board, self._service, clock.now()))
        try:
            # The page hangs up when the operator moves on, and the engine should move on too.
            while request.transport and not answer.done():
                await asyncio.wait([answer], timeout=_CLIENT_CHECK_S)
            return json_response(answer.result() if answer.done() else None)
        finally:
            answer.cancel()

    async def _command(self, request: web.Request) -> web.Response:
        self._live_state.execute(await read_json(request, Command))
        return json_response(self._live_state.controls.state)
