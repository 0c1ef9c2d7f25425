"""The real daemon with its web server, in the test's event loop."""

import asyncio
from contextlib import ExitStack, asynccontextmanager, closing
from dataclasses import replace

import aiohttp
from yarl import URL

from kibitzd.config import Settings
from kibitzd.maintenance import Maintenance
from kibitzd.output.manager import Outputs
from kibitzd.service import Service
from kibitzd.sources.manager import SourceManager
from kibitzd.tracking.messages import Feed, Snapshot
from kibitzd.web.access_rules import Tokens
from kibitzd.web.server import WebServer
from kibitzd_pipelines.storage.journal import Journal
from support.daemon import BRISK, PATIENCE_S, journalled, until
from support.games import game_of, random_script
from support.kafka import free_ports

ROUND, TV = Feed("broadcast:x", whole=True), Feed("tv:best", whole=True)


class Served:
    def __init__(self, service, site, session):
        self.service, self._site, self._session = service, site, session
        self.url, self.tokens = (
            f"http://{service.settings.listen}",
            Tokens.of(service.settings.folder),
        )

    async def show(self, game, plies=None, feed=ROUND):
        """A game or a script, as far as that. Returns when the pages know of it."""
        if hasattr(game, "pgn"):
            game = replace(game_of(game.pgn(plies)), id=game.id)
        elif plies is not None:
            game = game.cut(plies)
        self.service.ingest.receive(Snapshot(feed, game))
        await self.settle()

    async def publish(self, *events):
        """Journals made-up events. Returns when the pages know of them."""
        await self.service.in_worker(self.service.recorder.publish, events)
        await self.settle()

    def journal(self):
        return journalled(self.service.settings.folder)

    def link(self, path, role):
        return str(URL(self.url + path).extend_query(token=getattr(self.tokens, role)))

    async def settle(self):
        await until(
            lambda: (
                self.service.idle
                and self._site.live_state.journal.after == self.service.journal.last_seq
            )
        )

    def _headers(self, role):
        return {"Authorization": f"Bearer {getattr(self.tokens, role)}"} if role else {}

    async def request(self, path, role="operator", method="GET", headers=(), **options):
        """The status, and the JSON or text."""
        headers = self._headers(role) | dict(headers)
        async with self._session.request(
            method, self.url + path, headers=headers, **options
        ) as reply:
            return reply.status, await (
                reply.json() if "json" in reply.content_type else reply.text()
            )

    async def get(self, path, role="operator"):
        status, content = await self.request(path, role)
        assert status == 200, content
        return content

    async def order(self, **orders):
        return await self.request("/api/desk", method="POST", json=orders)

    def socket(self, path, role="operator", **options):
        return self._session.ws_connect(self.url + path, headers=self._headers(role), **options)


def team_round(number):
    """India against Norway on two boards. India has White on the first."""
    sides = (("I1", "India"), ("N1", "Norway")), (("N2", "Norway"), ("I2", "India"))
    return [
        random_script(
            10 * number + board,
            8,
            white=white,
            black=black,
            tags={"Round": str(number), "Board": str(board), "WhiteTeam": home, "BlackTeam": away},
        )
        for board, ((white, home), (black, away)) in enumerate(sides, 1)
    ]


def site_settings(folder, url="http://127.0.0.1:9", **options):
    listen = f"127.0.0.1:{free_ports(1)[0]}"
    options = {"effort": "normal"} | options  # Otherwise an engine would never be idle.
    return Settings(
        data_dir=str(folder), lichess_url=url, listen=listen, quiet=True, **BRISK | options
    )


@asynccontextmanager
async def serving(settings, bundle, pool=None):
    with ExitStack() as stack:
        journal = stack.enter_context(closing(Journal(settings.folder)))
        outputs, site = (
            Outputs(settings, journal, stack, brief=False),
            stack.enter_context(closing(WebServer(settings))),
        )
        service, watch = (
            Service(settings, bundle, pool, journal),
            SourceManager(settings, None, once=False, stays=True),
        )
        maintenance = Maintenance(service, outputs.offsets)
        async with (
            outputs.delivering(service),
            site.serving(service, watch, outputs, maintenance),
            aiohttp.ClientSession() as session,
        ):
            task = asyncio.create_task(
                service.run(
                    watch, [*maintenance.background_jobs(), *outputs.background_jobs(service)]
                )
            )
            try:
                yield Served(service, site, session)
            finally:
                service.stop()
                await asyncio.wait_for(task, PATIENCE_S)
