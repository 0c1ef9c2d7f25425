"""What all of the stand-in's endpoints share: Lichess's rules, its pools, and streaming."""

import asyncio
import json
import time
from collections import Counter
from contextlib import contextmanager

from aiohttp import web

POOLS = {"game": 8, "download": 2, "broadcast": 2}


class Server:
    def __init__(self):
        self.games_per_s = None  # of downloads
        self.tv_idle_s = None  # after which a quiet feed is dropped
        self.canned = {}  # a path's status and body, served before anything else
        self.requests, self.faults = [], []
        self.open, self.most_open = Counter(), Counter()
        self.refuse_next, self.pause_s, self.refused_at = 0, 0.0, []
        self.token, self.scopes, self.silent = None, {"study:read"}, False
        self._changed = asyncio.Event()
        self._connections = set()

    async def open_server(self):
        app = web.Application(middlewares=[self._gate])
        app.add_routes(self._routes())
        self._runner = web.AppRunner(app, handler_cancellation=True, shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"

    async def close(self):
        await self._runner.cleanup()

    def drop_connections(self):
        for transport in self._connections:
            transport.abort()

    def notify(self):
        self._changed.set()
        self._changed = asyncio.Event()

    def count(self, prefix):
        return sum(path.startswith(prefix) for _, path in self.requests)

    def _routes(self):
        return []

    @web.middleware
    async def _gate(self, request, handler):
        path, now = request.path, time.monotonic()
        self.requests.append((now, path))
        if not request.headers.get("User-Agent", "").startswith("kibitzd/"):
            self.faults.append(f"{path} without our User-Agent")
        if "lastFen" in request.query:
            self.faults.append("asked for the withheld position")
        if "/stream/" not in path and not path.endswith("/feed"):
            if self.refused_at and now - self.refused_at[-1] < self.pause_s:
                self.faults.append(f"{path} during the pause")
            if self.refuse_next:
                self.refuse_next -= 1
                self.refused_at.append(now)
                return web.Response(status=429, text="<html>Too many requests</html>")
        authorised = request.headers.get("Authorization") == f"Bearer {self.token}"
        if self.token and "broadcast" in path and not authorised:
            return web.json_response({"error": "Missing scope"}, status=401)
        if path in self.canned:
            return web.Response(status=self.canned[path][0], body=self.canned[path][1])
        try:
            return await handler(request)
        except KeyError:
            return web.Response(status=404, text="<html>Not found</html>")
        except ConnectionError:
            return web.Response()

    @contextmanager
    def _slot(self, pool, request):
        limit = 8 if pool == "broadcast" and self.token else POOLS.get(pool, 1000)
        if self.open[pool] >= limit:
            self.faults.append(f"more than {limit} at once in the {pool} pool")
            raise web.HTTPTooManyRequests(text=f'{{"error":"Please only run {limit} request(s)"}}')
        self.open[pool] += 1
        self.most_open[pool] = max(self.most_open[pool], self.open[pool])
        self._connections.add(transport := request.transport)
        try:
            yield
        finally:
            self.open[pool] -= 1
            self._connections.discard(transport)

    async def _push(self, request, pool, messages, keep_alive):
        """`messages` yields bytes to send, or None to wait for the next change."""
        with self._slot(pool, request):
            response = web.StreamResponse()
            await response.prepare(request)
            changed = self._changed
            for message in messages:
                if message is None:
                    try:
                        await asyncio.wait_for(
                            changed.wait(), self.tv_idle_s if pool == "tv" else None
                        )
                    except TimeoutError:
                        request.transport.abort()
                        break
                    changed = self._changed
                elif not self.silent:
                    # In two pieces, so that messages and characters straddle reads.
                    await response.write(keep_alive + message[: len(message) // 2])
                    await response.write(message[len(message) // 2 :])
                    if pool == "download" and self.games_per_s:
                        await asyncio.sleep(1 / self.games_per_s)
            return response

    async def _download(self, request, games):
        if request.headers["Accept"] != "application/x-ndjson":
            self.faults.append(f"{request.path} would have answered in PGN")
        return await self._push(request, "download", [json_line(game) for game in games], b"")


def json_line(message):
    return json.dumps(message).encode() + b"\n"
