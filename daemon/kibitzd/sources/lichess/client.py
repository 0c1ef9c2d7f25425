"""All traffic to Lichess: one ordinary request at a time, and one shared pause after a 429."""

import asyncio
import random
import threading
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable
from concurrent.futures import Future
from contextlib import asynccontextmanager
from typing import Any, TypeVar

import aiohttp
import berserk
import msgspec
import requests
import structlog

from kibitzd.config import Settings
from kibitzd.sources import health
from kibitzd.sources.backoff import Backoff
from kibitzd.sources.http import (
    Refused,
    Unavailable,
    read_body,
    read_messages,
    transient_errors,
    user_agent,
)
from kibitzd.sources.lichess.rate_limiter import RateLimiter

log = structlog.get_logger()
_T = TypeVar("_T")
NDJSON = "application/x-ndjson"
PAUSES_WITHOUT_STREAMS = 5  # how long to poll instead, after a stream is throttled
TOKEN_HELP = (
    "create a token at "
    "https://lichess.org/account/oauth/token/create?scopes[]=study:read&scopes[]=team:read "
    "and put it in KIBITZD_TOKEN, or in a file given with --token-file"
)


class Denied(Refused):
    """HTTP 401 or 403: there is no token, or it is not good for this."""


class Throttled(Unavailable):
    """HTTP 429. For a stream it may mean that Lichess counts more of ours open than we do."""


def decode(data: bytes, shape: type[_T]) -> _T | None:
    """None, with a warning, if one message cannot be read; the next may be fine."""
    try:
        return msgspec.json.decode(data, type=shape)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        log.warning("unreadable message from Lichess", cause=str(error), start=data[:80])
        return None


class LichessClient:
    def __init__(
        self, session: aiohttp.ClientSession, settings: Settings, token: str | None
    ) -> None:
        self.settings, self.has_token = settings, token is not None
        self._session, self._url = session, settings.lichess_url.rstrip("/")
        self._auth = {"Authorization": f"Bearer {token}"} if token else {}
        self._rate_limiter = RateLimiter(settings.folder)
        self._caution = 1.0

    def spaced(self, interval_s: float) -> float:
        """An interval between polls, stretched for a while after a 429."""
        return interval_s * self._caution

    async def fetch(self, path: str, accept: str = "application/json", **params: str) -> bytes:
        async with self._rate_limiter.turn(), self._open(path, params, accept) as response:
            return await read_body(response)

    async def json(self, path: str, shape: type[_T], **params: str) -> _T:
        """Retries until there is an answer or a refusal."""

        async def attempt() -> _T:
            if (answer := decode(await self.fetch(path, **params), shape)) is None:
                raise Unavailable("an unreadable answer")
            return answer

        return await self.persist(path, attempt)

    async def export(
        self, path: str, body: str | None = None, **params: str
    ) -> AsyncGenerator[bytes]:
        """The lines of a download. Close it to stop early: nothing else is fetched meanwhile."""
        async with self._rate_limiter.turn(), self._open(path, params, NDJSON, body) as response:
            async for line in read_messages(response.content.iter_any(), b"\n"):
                yield line

    async def stream(self, path: str, separator: bytes = b"\n") -> AsyncGenerator[bytes]:
        """The messages of one connection, without keep-alives."""
        async with self._open(path, {}, NDJSON if separator == b"\n" else "*/*") as response:
            async for message in read_messages(response.content.iter_any(), separator):
                yield message

    async def call(
        self, what: str, function: Callable[[berserk.Client], _T], *, anonymous: bool = False
    ) -> _T:
        """A one-off call through berserk, retried. `function` must use up any generator."""
        auth = {} if anonymous else self._auth

        def blocking() -> _T:
            with _TimedSession(self.settings.silence_s) as session:
                session.headers.update({"User-Agent": user_agent(self.settings), **auth})
                return function(berserk.Client(session, base_url=self._url))

        async def attempt() -> _T:
            async with self._rate_limiter.turn():
                await self._rate_limiter.wait_out_pause()
                try:
                    with transient_errors():
                        return await asyncio.wait_for(
                            in_daemon_thread(blocking), 4 * self.settings.silence_s
                        )
                except berserk.exceptions.ResponseError as error:
                    raise self._fault(error.status_code, what) from error
                except (berserk.exceptions.ApiError, ValueError) as error:
                    raise Unavailable(str(error)) from error

        return await self.persist(what, attempt)

    async def persist(self, what: str, attempt: Callable[[], Awaitable[_T]]) -> _T:
        backoff = Backoff(self.settings.backoff_s)
        while True:
            try:
                return await attempt()
            except Unavailable as fault:
                await backoff.wait(what, fault)

    @asynccontextmanager
    async def _open(
        self, path: str, params: dict[str, str], accept: str, body: str | None = None
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        await self._rate_limiter.wait_out_pause()
        headers = {"Accept": accept, **self._auth}
        method = "GET" if body is None else "POST"
        with transient_errors():
            async with self._session.request(
                method, self._url + path, params=params, data=body, headers=headers
            ) as response:
                if response.status != 200:
                    raise self._fault(response.status, path)
                self._caution = max(1, 0.98 * self._caution)
                health.record_contact()
                yield response

    def _fault(self, status: int, what: str) -> Exception:
        if status == 429:
            if self._rate_limiter.pause_left_s <= 0:
                pause_s = self.settings.pause_s * self._caution * random.uniform(1, 1.1)
                self._rate_limiter.pause(pause_s)
                self._caution = min(8, 1.5 * self._caution)
                log.warning(
                    "Lichess asks us to slow down; pausing all requests", pause_s=round(pause_s)
                )
            return Throttled("too many requests")
        if status in (401, 403):
            cause = "did not accept the token for" if self.has_token else "wants a token for"
            return Denied(f"Lichess {cause} {what}; {TOKEN_HELP}")
        if status in (400, 404, 410):
            return Refused(f"Lichess does not know {what} (HTTP {status}); check the address")
        return Unavailable(f"HTTP {status}")


class _TimedSession(requests.Session):
    """berserk sets no timeout of its own, and spells a flag `True` where Lichess has `true`."""

    def __init__(self, timeout_s: float) -> None:
        super().__init__()
        self._timeout_s = timeout_s

    def prepare_request(self, request: requests.Request) -> requests.PreparedRequest:
        flags = {k: str(v).lower() for k, v in request.params.items() if isinstance(v, bool)}
        request.params = request.params | flags
        return super().prepare_request(request)

    def send(self, request: requests.PreparedRequest, **options: Any) -> requests.Response:
        return super().send(request, **{**options, "timeout": self._timeout_s})


async def in_daemon_thread(function: Callable[[], _T]) -> _T:
    """Like `asyncio.to_thread`, but a call that never returns does not hold up the exit."""
    future: Future[_T] = Future()

    def run() -> None:
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(function())
            except Exception as error:
                future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return await asyncio.wrap_future(future)
