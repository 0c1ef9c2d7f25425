"""The games and their events, as JSON and over WebSockets."""

import asyncio
from typing import Any

from aiohttp import web

from kibitzd.web import clock
from kibitzd.web.access_rules import Role
from kibitzd.web.auth import ROLE, json_response, require_role
from kibitzd.web.board_state import BoardState
from kibitzd.web.game_view.history import events_by_ply
from kibitzd.web.live_state import LiveState
from kibitzd.web.overlays.options import SceneOptions
from kibitzd.web.position_view import white_chance
from kibitzd.web.standings import tournament_json
from kibitzd.web.websocket_hub import MAX_CLIENTS, EventFilter, Subscription
from kibitzd_models.errors import InputError
from kibitzd_pipelines import events

_PAGE, _SLOWEST_PAGE_S = 500, 30
# Each different scene is worked out ten times a second.
_MAX_SCENES, _MAX_TOURNAMENTS = 200, 20
_RESET = '{"v":1,"type":"reset"}'


class ApiRoutes:
    def __init__(self, live_state: LiveState) -> None:
        self._live_state = live_state

    def routes(self) -> list[web.RouteDef]:
        viewer = require_role(Role.VIEWER)
        return [
            web.get("/api/games", viewer(self._games)),
            web.get("/api/games/{game:.+}", viewer(self._game)),
            web.get("/api/standings", viewer(self._standings)),
            web.get("/api/caption", viewer(self._caption)),
            web.get("/api/scene", viewer(self._scene)),
            web.get("/api/boards", viewer(self._boards)),
            web.get("/api/events", viewer(self._events)),
        ]

    async def _games(self, request: web.Request) -> web.Response:
        boards = self._live_state.board_stores[request[ROLE]].boards
        return json_response([self._game_json(request[ROLE], board) for board in boards.values()])

    async def _game(self, request: web.Request) -> web.Response:
        boards = self._live_state.board_stores[request[ROLE]].boards
        if (board := boards.get(request.match_info["game"])) is None:
            return no_such_game()
        history: list[dict[str, Any]] = [
            {_history_key(event): event for event in found}
            for _, found in sorted(events_by_ply(board.transcript()).items())
        ]
        history = [ply for ply in history if "move" in ply]
        for ply in (ply for ply in history if "judgement" in ply):
            ply["white_chance"] = white_chance(ply["judgement"], ply["move"].fen)
        game = self._game_json(request[ROLE], board)
        return json_response(game | {"start_fen": board.header.start_fen, "history": history})

    def _game_json(self, role: Role, board: BoardState) -> dict[str, Any]:
        """With its times on the system's clock, which other programs compare them with."""
        game, offset = self._live_state.game_json(role, board), clock.wall_clock_offset()
        times = ("moved_at", "thinking_since", "stalls_at", "brilliancy_at")
        return game | {name: game[name] + offset for name in times if game[name]}

    async def _standings(self, request: web.Request) -> web.Response:
        store, now = self._live_state.board_stores[request[ROLE]], clock.now()
        known = [one for one in store.tournaments.all() if one.seen_at <= now][-_MAX_TOURNAMENTS:]
        known.sort(key=lambda one: not any(game.id in store.boards for game in one.games))
        return json_response([tournament_json(one, store, now) for one in known])

    async def _caption(self, request: web.Request) -> web.Response:
        options = SceneOptions.parse(request.query)
        scene = self._live_state.scenes[request[ROLE]].scene(options, clock.now())
        return json_response([scene["text"]])

    async def _scene(self, request: web.Request) -> web.WebSocketResponse:
        options, role = SceneOptions.parse(request.query), request[ROLE]
        if len({options, *self._live_state.hubs[role].scene_options}) > _MAX_SCENES:
            raise web.HTTPServiceUnavailable(text=f"this token has {_MAX_SCENES} scenes already")
        socket = await self._open(request)
        first = self._live_state.scene_message(role, options)
        self._live_state.wake.set()
        return await self._follow(request, socket, options, first)

    async def _boards(self, request: web.Request) -> web.WebSocketResponse:
        socket = await self._open(request)
        first = self._live_state.boards_message(request[ROLE])
        return await self._follow(request, socket, "boards", first)

    async def _events(self, request: web.Request) -> web.WebSocketResponse:
        wanted, role = (
            EventFilter(_listed(request, "type"), _listed(request, "game")),
            request[ROLE],
        )
        if unknown := wanted.types - events.TYPES:
            raise InputError(f"{min(unknown)!r} is no type; use {', '.join(sorted(events.TYPES))}")
        after, socket = _integer_parameter(request, "after"), await self._open(request)
        while after is not None and (seqs := await self._missed(role, after, socket)):
            async with asyncio.timeout(_SLOWEST_PAGE_S):
                for row in self._live_state.rows_for(role, seqs):
                    if wanted.covers(row.type, row.game):
                        await socket.send_str(row.body)
            after = seqs[-1]
            await asyncio.sleep(0)
        return await self._follow(request, socket, wanted)

    async def _open(self, request: web.Request) -> web.WebSocketResponse:
        socket = web.WebSocketResponse(heartbeat=30, compress=False, max_msg_size=1024)
        if not socket.can_prepare(request):
            raise InputError("this address is a WebSocket; /api/games is plain JSON")
        if len(self._live_state.hubs[request[ROLE]]) >= MAX_CLIENTS:
            raise web.HTTPServiceUnavailable(text=f"this token has {MAX_CLIENTS} clients already")
        await socket.prepare(request)
        return socket

    async def _follow(
        self,
        request: web.Request,
        socket: web.WebSocketResponse,
        subscription: Subscription,
        first_message: str | None = None,
    ) -> web.WebSocketResponse:
        """Returns when the client has gone."""
        if request.transport:
            with self._live_state.hubs[request[ROLE]].joined(request.transport, subscription):
                # Sending does not yield until it has written, so no change can overtake it.
                if first_message:
                    await socket.send_str(first_message)
                async for _ in socket:
                    pass  # Clients have nothing to say, but reading answers their pings.
        return socket

    async def _missed(self, role: Role, after: int, socket: web.WebSocketResponse) -> list[int]:
        """The next page. A client joins the live feed in the same step that finds none left."""
        if role is Role.OPERATOR:
            first, last = self._live_state.journal.first_seq(), self._live_state.journal.after
            if 0 < after < first - 1 or after > last:
                await socket.send_str(_RESET)
                after = 0
            return list(range(start := max(first, after + 1), min(last + 1, start + _PAGE)))
        if (seqs := self._live_state.board_stores[role].seqs_since(after)) is None:
            await socket.send_str(_RESET)
            return []
        return seqs[:_PAGE]


def no_such_game() -> web.Response:
    return json_response({"error": "no such game is being shown"}, 404)


def _history_key(event: events.Event) -> str:
    """A revised judgement takes the place of the first."""
    if isinstance(event, events.Prediction):
        return event.stage
    return "judgement" if isinstance(event, events.Judgement) else event.type


def _listed(request: web.Request, name: str) -> frozenset[str]:
    texts = [*request.query.getall(name, ()), *request.query.getall(name + "s", ())]
    return frozenset(filter(None, ",".join(texts).split(",")))


def _integer_parameter(request: web.Request, name: str) -> int | None:
    if (text := request.query.get(name)) is None:
        return None
    if not (text.isascii() and text.isdecimal() and len(text) < 19):
        raise InputError(f"{name} must be a whole number")
    return int(text)
