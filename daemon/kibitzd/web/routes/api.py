"""The JSON and WebSocket routes."""

import asyncio
from collections import defaultdict
from typing import Any

import msgspec
from aiohttp import web

from kibitzd.web.access_rules import Role
from kibitzd.web.auth import ROLE, json_response, read_json, require_role
from kibitzd.web.board_state import BoardState, white_chance
from kibitzd.web.caption import caption
from kibitzd.web.live_state import LiveState
from kibitzd.web.websocket_hub import MAX_CLIENTS, Subscription
from kibitzd_models.errors import InputError
from kibitzd_pipelines import events

_PAGE, _SLOWEST_PAGE_S = 500, 30
_RESET = '{"v":1,"type":"reset"}'


class _OperatorCommand(msgspec.Struct, forbid_unknown_fields=True):
    follow: str | None = None
    unfollow: str | None = None
    feature: str | msgspec.UnsetType | None = msgspec.UNSET
    drop: str | None = None
    hidden: bool | None = None


class ApiRoutes:
    def __init__(self, live_state: LiveState) -> None:
        self._live_state = live_state

    def routes(self) -> list[web.RouteDef]:
        viewer, operator = require_role(Role.VIEWER), require_role(Role.OPERATOR)
        return [
            web.get("/api/games", viewer(self._games)),
            web.get("/api/games/{game:.+}", viewer(self._game)),
            web.get("/api/caption", viewer(self._caption)),
            web.get("/api/boards", viewer(self._boards)),
            web.get("/api/events", viewer(self._events)),
            web.post("/api/desk", operator(self._operator_state)),
        ]

    async def _games(self, request: web.Request) -> web.Response:
        return json_response(self._live_state.snapshot(request[ROLE])["games"])

    async def _game(self, request: web.Request) -> web.Response:
        board_store = self._live_state.board_stores[request[ROLE]]
        if (board := board_store.boards.get(request.match_info["game"])) is None:
            return json_response({"error": "no such game is being shown"}, 404)
        transcript = board_store.transcript(board)
        plies: dict[int, dict[str, Any]] = defaultdict(dict)
        for event in transcript.plies if transcript else ():
            kind = event.stage if isinstance(event, events.Prediction) else event.type
            plies[event.ply][kind] = event
        history = [ply for _, ply in sorted(plies.items()) if "move" in ply]
        for ply in (ply for ply in history if "judgement" in ply):
            ply["white_chance"] = white_chance(ply["judgement"], ply["move"].fen)
        return json_response(
            self._live_state.state(board)
            | {"start_fen": board.header.start_fen, "history": history}
        )

    async def _caption(self, request: web.Request) -> web.Response:
        board = None if self._live_state.operator_state.hidden else self._chosen(request)
        return json_response([caption(board.state() if board else None)])

    def _chosen(self, request: web.Request) -> BoardState | None:
        board_store, game = self._live_state.board_stores[request[ROLE]], request.query.get("game")
        if number := _integer_parameter(request, "board"):
            game = next(iter(board_store.current_round()[number - 1 : number]), "")
        return board_store.boards.get(
            (self._live_state.featured(request[ROLE]) or "") if game is None else game
        )

    async def _boards(self, request: web.Request) -> web.WebSocketResponse:
        socket = await self._opened(request)
        # Sending does not yield until it has written, so no change falls between the two.
        assert request.transport
        with self._live_state.hubs[request[ROLE]].joined(request.transport, None):
            await socket.send_str(
                msgspec.json.encode(self._live_state.snapshot(request[ROLE])).decode()
            )
            return await _until_closed(socket)

    async def _events(self, request: web.Request) -> web.WebSocketResponse:
        subscription = Subscription(_listed(request, "type"), _listed(request, "game"))
        if unknown := subscription.types - events.TYPES:
            raise InputError(f"{min(unknown)!r} is no type; use {', '.join(sorted(events.TYPES))}")
        after, socket = _integer_parameter(request, "after"), await self._opened(request)
        while after is not None and (seqs := await self._missed(request[ROLE], after, socket)):
            async with asyncio.timeout(_SLOWEST_PAGE_S):
                for row in self._live_state.journal.pick(seqs):
                    if subscription.covers(row.type, row.game):
                        await socket.send_str(row.body)
            after = seqs[-1]
            await asyncio.sleep(0)
        if request.transport:
            with self._live_state.hubs[request[ROLE]].joined(request.transport, subscription):
                await _until_closed(socket)
        return socket

    async def _opened(self, request: web.Request) -> web.WebSocketResponse:
        socket = web.WebSocketResponse(heartbeat=30, compress=False, max_msg_size=1024)
        if not socket.can_prepare(request):
            raise InputError("this address is a WebSocket; /api/games is plain JSON")
        if len(self._live_state.hubs[request[ROLE]]) >= MAX_CLIENTS:
            raise web.HTTPServiceUnavailable(text=f"this token has {MAX_CLIENTS} clients already")
        await socket.prepare(request)
        return socket

    async def _missed(self, role: Role, after: int, socket: web.WebSocketResponse) -> list[int]:
        """The next page. A client joins the live feed in the same step that finds none left."""
        if role is Role.OPERATOR:
            first, last = self._live_state.journal.first_seq(), self._live_state.journal.after
            if 0 < after < first - 1 or after > last:
                await socket.send_str(_RESET)
                after = 0
            return list(range(start := max(first, after + 1), min(last + 1, start + _PAGE)))
        if (seqs := self._live_state.board_stores[role].since(after)) is None:
            await socket.send_str(_RESET)
            return []
        return seqs[:_PAGE]

    async def _operator_state(self, request: web.Request) -> web.Response:
        command, operator_state = (
            await read_json(request, _OperatorCommand),
            self._live_state.operator_state,
        )
        changes: dict[str, Any] = {
            "pasted": [text for text in operator_state.pasted if text != command.unfollow]
        }
        if command.follow is not None:
            target = self._live_state.parse(text := command.follow.strip())
            changes["pasted"] = [*(old for old in changes["pasted"] if old != text), text]
            changes["dropped"] = [game for game in operator_state.dropped if game != target.name]
        if command.feature is not msgspec.UNSET:
            changes["featured"] = command.feature
        if command.drop:
            changes["dropped"] = [*operator_state.dropped, command.drop]
        if command.hidden is not None:
            changes["hidden"] = command.hidden
        self._live_state.update_operator_state(**changes)
        return json_response(self._live_state.operator_state)


async def _until_closed(socket: web.WebSocketResponse) -> web.WebSocketResponse:
    async for _ in socket:
        pass  # Clients have nothing to say, but reading answers their pings.
    return socket


def _listed(request: web.Request, name: str) -> frozenset[str]:
    texts = [*request.query.getall(name, ()), *request.query.getall(name + "s", ())]
    return frozenset(filter(None, ",".join(texts).split(",")))


def _integer_parameter(request: web.Request, name: str) -> int | None:
    if (text := request.query.get(name)) is None:
        return None
    if not (text.isascii() and text.isdecimal() and len(text) < 19):
        raise InputError(f"{name} must be a whole number")
    return int(text)
