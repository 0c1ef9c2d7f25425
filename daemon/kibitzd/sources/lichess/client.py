"""All traffic to Lichess: one ordinary request at a time, and one shared pause after a 429."""

import asyncio
import random
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager, suppress
from typing import NamedTuple, TypeVar

import aiohttp
import berserk
import msgspec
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
)
from kibitzd.sources.lichess import berserk_bridge
from kibitzd.sources.lichess.rate_limiter import RateLimiter

log = structlog.get_logger()
_T = TypeVar("_T")
NDJSON = "application/x-ndjson"
PAUSES_AFTER_THROTTLING = 5  # how long to do without a stream or a description after its 429
_SILENCES_PER_CALL = 4  # the longest that a download through berserk may take
_ADVICE_BYTES, _ADVICE_WAIT_S = 500, 1
TOKEN_HELP = (
    "create a token at "
    "https://lichess.org/account/oauth/token/create?scopes[]=study:read&scopes[]=team:read "
    "and put it in KIBITZD_TOKEN, or in a file given with --token-file"
)


class Denied(Refused):
    """HTTP 401 or 403: there is no token, or it is not good for this."""


class NotFound(Refused):
    """Lichess knows nothing at that address."""


class Throttled(Unavailable):
    """HTTP 429. For a stream it may mean that Lichess counts more of ours open than we do."""


class _ErrorJson(msgspec.Struct):
    error: str = ""


class _Request(NamedTuple):
    path: str
    params: Mapping[str, str]
    accept: str = "application/json"
    body: str | None = None
    what: str | None = None  # for messages, in place of the path
    anonymous: bool = False
    pauses_all: bool = True  # if it is answered with a 429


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
        self._caution, self._reached = 1.0, False

    def spaced(self, interval_s: float) -> float:
        """An interval between polls, stretched for a while after a 429."""
        return interval_s * self._caution

    @property
    def contended(self) -> bool:
        """Whether a live request is waiting for the download now running."""
        return self._rate_limiter.contended

    async def fetch(
        self, path: str, *, rationed: bool = False, params: Mapping[str, str] = {}
    ) -> bytes:
        """A `rationed` path has its own small allowance without a token: a 429 stops no other."""
        request = _Request(path, params, pauses_all=self.has_token or not rationed)
        async with self._rate_limiter.turn(), self._open(request) as response:
            return await read_body(response)

    async def json(self, path: str, shape: type[_T], **params: str) -> _T:
        """Retries until there is an answer or a refusal."""

        async def attempt() -> _T:
            if (answer := decode(await self.fetch(path, params=params), shape)) is None:
                raise Unavailable("an unreadable answer")
            return answer

        return await self.persist(path, attempt)

    async def export(
        self,
        path: str,
        body: str | None = None,
        *,
        params: Mapping[str, str] = {},
        separator: bytes = b"\n",
        bulk: bool = False,
    ) -> AsyncGenerator[bytes]:
        """The messages of a download. Close it to stop early: nothing else is fetched meanwhile."""
        request = _Request(path, params, _accept(separator), body)
        async with self._rate_limiter.turn(bulk=bulk), self._open(request) as response:
            async for message in read_messages(response.content.iter_any(), separator):
                yield message

    async def stream(self, path: str, separator: bytes = b"\n") -> AsyncGenerator[bytes]:
        """The messages of one connection, without keep-alives."""
        async with self._open(_Request(path, {}, _accept(separator))) as response:
            async for message in read_messages(response.content.iter_any(), separator):
                yield message

    async def call(
        self, what: str, function: Callable[[berserk.Client], _T], *, anonymous: bool = False
    ) -> _T:
        """A bulk download through berserk, retried. `function` must use up any generator."""
        path, accept = berserk_bridge.request_of(function)
        request = _Request(path, {}, accept, what=what, anonymous=anonymous)

        async def attempt() -> _T:
            async with self._rate_limiter.turn(bulk=True), self._open(request) as response:
                async with asyncio.timeout(_SILENCES_PER_CALL * self.settings.silence_s):
                    answer = await read_body(response)
            try:
                return await asyncio.to_thread(berserk_bridge.result_of, function, answer)
            except ValueError as error:
                raise Unavailable("an unreadable answer") from error

        return await self.persist(what, attempt)

    async def persist(self, what: str, attempt: Callable[[], Awaitable[_T]]) -> _T:
        backoff = Backoff(self.settings.backoff_s)
        while True:
            try:
                return await attempt()
            except Unavailable as fault:
                await backoff.wait(what, fault)

    @asynccontextmanager
    async def _open(self, request: _Request) -> AsyncIterator[aiohttp.ClientResponse]:
        await self._rate_limiter.wait_out_pause()
        with transient_errors(reached_before=self._reached):
            async with self._session.request(
                "GET" if request.body is None else "POST",
                self._url + request.path,
                params=request.params,
                data=request.body,
                headers={"Accept": request.accept, **({} if request.anonymous else self._auth)},
            ) as response:
                self._reached = True
                if response.status == 429:
                    advice = await _advice(response)
                    if request.pauses_all:
                        self._slow_down(advice)
                    raise Throttled(advice)
                if response.status != 200:
                    raise self._fault(response.status, request.what or request.path)
                self._caution = max(1, 0.98 * self._caution)
                health.record_contact()
                yield response

    def _slow_down(self, advice: str) -> None:
        if self._rate_limiter.pause_left_s <= 0:
            pause_s = self.settings.pause_s * self._caution * random.uniform(1, 1.1)
            self._rate_limiter.pause(pause_s)
            self._caution = min(8, 1.5 * self._caution)
            log.warning(
                "Lichess asks us to slow down; pausing all requests",
                pause_s=round(pause_s),
                reply=advice,
            )

    def _fault(self, status: int, what: str) -> Exception:
        if status in (401, 403):
            cause = "did not accept the token for" if self.has_token else "wants a token for"
            return Denied(f"Lichess {cause} {what}; {TOKEN_HELP}")
        if status in (400, 404, 410):
            return NotFound(f"Lichess does not know {what} (HTTP {status}); check the address")
        return Unavailable(f"HTTP {status}")


def _accept(separator: bytes) -> str:
    return NDJSON if separator == b"\n" else "*/*"


async def _advice(response: aiohttp.ClientResponse) -> str:
    """What the body of a 429 says. It may be JSON, plain text, a web page or nothing."""
    text = ""
    with suppress(aiohttp.ClientError, TimeoutError):
        async with asyncio.timeout(_ADVICE_WAIT_S):
            text = (await response.content.read(_ADVICE_BYTES)).decode(errors="replace").strip()
    with suppress(msgspec.DecodeError):
        text = msgspec.json.decode(text, type=_ErrorJson).error
    return text if text and not text.startswith("<") else "too many requests"
