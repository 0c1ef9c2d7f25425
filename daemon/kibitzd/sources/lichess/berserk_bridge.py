"""Lets berserk build a request and parse its answer, while our own client sends it.

berserk blocks and cannot be cancelled, so a request that it sent itself could outlast its turn.
A call is therefore made twice: once to learn the request, and once with the answer at hand.
"""

import io
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import berserk
import requests

_T = TypeVar("_T")


class Request(NamedTuple):
    path: str  # with the query
    accept: str


class _Unanswered(Exception):
    def __init__(self, request: Request) -> None:
        self.request = request


class _OfflineSession(requests.Session):
    def __init__(self, answer: bytes | None) -> None:
        super().__init__()
        self.trust_env, self._answer = False, answer

    def prepare_request(self, request: requests.Request) -> requests.PreparedRequest:
        # berserk spells a flag `True` where Lichess has `true`.
        flags = {k: str(v).lower() for k, v in request.params.items() if isinstance(v, bool)}
        request.params = request.params | flags
        return super().prepare_request(request)

    def send(self, request: requests.PreparedRequest, **_options: Any) -> requests.Response:
        if self._answer is None:
            raise _Unanswered(Request(request.path_url, str(request.headers["Accept"])))
        response = requests.Response()
        response.status_code, response.raw = 200, io.BytesIO(self._answer)
        return response


def request_of(call: Callable[[berserk.Client], object]) -> Request:
    """`call` must make one GET request, and use up any generator that it gets."""
    try:
        call(berserk.Client(_OfflineSession(None)))
    except _Unanswered as unanswered:
        return unanswered.request
    raise TypeError(f"{call} makes no request")


def result_of(call: Callable[[berserk.Client], _T], answer: bytes) -> _T:
    """Raises `ValueError` if the answer is not JSON."""
    return call(berserk.Client(_OfflineSession(answer)))
