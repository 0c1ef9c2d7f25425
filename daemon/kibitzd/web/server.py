"""The web server."""

import asyncio
import socket
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from functools import partial
from pathlib import Path

import chess
import chess.svg
import structlog
from aiohttp import web

from kibitzd.config import Settings
from kibitzd.maintenance import Maintenance
from kibitzd.output.manager import Outputs
from kibitzd.service import Service
from kibitzd.sources.manager import SourceManager
from kibitzd.web.access_rules import Role, Tokens, address, links, parse_listen
from kibitzd.web.auth import add_headers, auth_middleware, json_response, require_role
from kibitzd.web.live_state import LiveState
from kibitzd.web.routes.api import ApiRoutes
from kibitzd.web.routes.boards import BoardsRoutes
from kibitzd.web.routes.health import HealthRoutes
from kibitzd.web.routes.review import ReviewRoutes
from kibitzd.web.saved_address import SavedAddress
from kibitzd.web.viewer_delay import DelayRules
from kibitzd_models.errors import InputError

log = structlog.get_logger()
_STATIC = Path(__file__).parent / "static"
_MAX_REQUEST_BYTES = 1 << 16


class WebServer:
    """It takes its port when it is made, so that a clash is reported before a model is loaded."""

    def __init__(self, settings: Settings) -> None:
        self._delays, self._tokens = DelayRules(settings), Tokens.of(settings.folder)
        self._host, port = parse_listen(settings.listen)
        family = socket.AF_INET6 if ":" in self._host else socket.AF_INET
        try:
            self._socket = socket.create_server((self._host, port), family=family, backlog=512)
        except OSError as error:
            if settings.listen:
                cause = f"cannot listen on {settings.listen}: {error.strerror}"
                raise InputError(f"{cause}; choose another --listen, or pass --no-web") from error
            log.warning("the usual port is taken, so the pages are on another", port=port)
            self._socket = socket.create_server((self._host, 0))
        self._port = self._socket.getsockname()[1]
        self._saved_address = SavedAddress(settings)
        self._saved_address.save(self._host, self._port)
        own = socket.gethostname()
        self._names = {
            n.lower() for n in ("localhost", own, f"{own}.local", self._host, *settings.hosts)
        }

    def close(self) -> None:
        self._socket.close()
        self._saved_address.clear()

    def announce_address(self, *, with_tokens: bool) -> None:
        """Tokens are kept out of logs."""
        if with_tokens:
            lines = links(self._host, self._port, self._tokens)
            print("", *lines, "", sep="\n", file=sys.stderr, flush=True)
        else:
            log.info(
                "serving; `kibitzd links` prints the tokens",
                address=address(self._host, self._port),
            )

    @asynccontextmanager
    async def serving(
        self,
        service: Service,
        source_manager: SourceManager | None,
        outputs: Outputs,
        maintenance: Maintenance,
    ) -> AsyncIterator[None]:
        self.live_state = live_state = LiveState(service, source_manager, self._delays)
        service.listeners.append(
            partial(asyncio.get_running_loop().call_soon_threadsafe, live_state.wake.set)
        )
        admit = auth_middleware(self._tokens, self._names, cookie=f"kibitzd-{self._port}")
        app = web.Application(middlewares=[admit], client_max_size=_MAX_REQUEST_BYTES)
        app.on_response_prepare.append(add_headers)
        parts = (
            ApiRoutes(live_state),
            BoardsRoutes(service, live_state),
            HealthRoutes(service, live_state, outputs, maintenance),
            ReviewRoutes(service, live_state),
        )
        app.add_routes([*(route for part in parts for route in part.routes()), *self._routes()])
        # No access log: addresses carry tokens.
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
        await runner.setup()
        with closing(live_state.journal):
            try:
                await web.SockSite(runner, self._socket, backlog=512).start()
                async with asyncio.TaskGroup() as tasks:
                    following = tasks.create_task(live_state.run())
                    yield
                    following.cancel()
            finally:
                for hub in live_state.hubs.values():
                    hub.close_all()
                await runner.cleanup()

    def _routes(self) -> list[web.AbstractRouteDef]:
        viewer = require_role(Role.VIEWER)
        return [
            web.get("/", viewer(partial(_page, "boards"))),
            web.get("/overlay{slash:/?}", viewer(partial(_page, "composer"))),
            web.get(
                "/overlay/{kind:prediction|board|bar|banner|match|standings}",
                viewer(partial(_page, "overlay")),
            ),
            web.get("/api/viewer-token", viewer(self._viewer_token)),
            web.get("/static/pieces/{symbol:[pnbrqkPNBRQK]}.svg", _piece),
            web.static("/static", _STATIC),
        ]

    async def _viewer_token(self, _request: web.Request) -> web.Response:
        return json_response(self._tokens.viewer)


async def _page(name: str, _request: web.Request) -> web.FileResponse:
    return web.FileResponse(_STATIC / f"{name}.html")


async def _piece(request: web.Request) -> web.Response:
    drawing = chess.svg.piece(chess.Piece.from_symbol(request.match_info["symbol"]))
    return web.Response(text=drawing, content_type="image/svg+xml")
