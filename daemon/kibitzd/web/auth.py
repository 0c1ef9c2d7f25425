"""What every request passes through, and every answer."""

from collections.abc import Awaitable, Callable, Collection
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

from kibitzd.web.access_rules import Role, Tokens, is_our_host, is_our_origin
from kibitzd.web.throttle import REQUESTS_PER_S, Throttle
from kibitzd_models.errors import InputError

ROLE = web.RequestKey("role", Role)
_T = TypeVar("_T")
_REFUSAL_PAGE = (Path(__file__).parent / "static" / "refused.html").read_bytes()
_HEADERS = {
    # python-chess's pieces have style attributes; nothing else inline is allowed.
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; style-src-attr 'unsafe-inline'; "
        "img-src 'self'; connect-src 'self'; frame-src 'self'; frame-ancestors 'self'; "
        "form-action 'self'; base-uri 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}


def auth_middleware(tokens: Tokens, hosts: Collection[str], cookie: str) -> Middleware:
    throttle = Throttle()

    @web.middleware
    async def admit(request: web.Request, handler: Handler) -> web.StreamResponse:
        if not is_our_host(request.host, hosts):
            return json_response({"error": "unknown host name; add it to the setting `hosts`"}, 403)
        if not is_our_origin(request.headers.get("Origin"), request.host):
            return json_response({"error": "requests from other sites are refused"}, 403)
        bearer = request.headers.get("Authorization", "").removeprefix("Bearer ")
        # The address comes first, so that a viewer's link is one even in the operator's browser.
        request[ROLE] = tokens.role(
            request.query.get("token", bearer or request.cookies.get(cookie, ""))
        )
        # By role too, so that a flood from an overlay's machine leaves the operator in control.
        if not throttle.admits((request.remote, request[ROLE])):
            refusal = json_response(
                {"error": f"over {REQUESTS_PER_S} requests a second; slow down"}, 429
            )
            refusal.headers["Retry-After"] = "1"
            return refusal
        page = request.path in ("/", "/review") and _wants_page(request)
        if page and request[ROLE] is Role.OPERATOR and "token" in request.query:
            return _move_token_to_cookie(request, cookie)
        try:
            return await handler(request)
        except InputError as error:
            return json_response({"error": str(error)}, 400)

    return admit


def _move_token_to_cookie(request: web.Request, cookie: str) -> web.Response:
    """Takes the operator's token out of the address bar, which is often on screen."""
    plain = request.rel_url.without_query_params("token")
    response = web.Response(status=303, headers={"Location": str(plain)})
    response.set_cookie(cookie, request.query["token"], httponly=True, samesite="Lax")
    return response


async def add_headers(_request: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_HEADERS)


def require_role(role: Role) -> Callable[[Callable[[web.Request], Awaitable[Any]]], Handler]:
    def guard(handler: Callable[[web.Request], Awaitable[Any]]) -> Handler:
        async def guarded(request: web.Request) -> Any:
            if request[ROLE] >= role:
                return await handler(request)
            status = 403 if request[ROLE] else 401
            if _wants_page(request):
                return web.Response(body=_REFUSAL_PAGE, status=status, content_type="text/html")
            error = f"this needs the {role.name.lower()}'s token; `kibitzd links` prints it"
            return json_response({"error": error}, status)

        return guarded

    return guard


def _wants_page(request: web.Request) -> bool:
    return "text/html" in request.headers.get("Accept", "")


def json_response(content: object, status: int = 200) -> web.Response:
    return web.Response(
        body=msgspec.json.encode(content), status=status, content_type="application/json"
    )


async def read_json(request: web.Request, shape: type[_T]) -> _T:
    try:
        return msgspec.json.decode(await request.read(), type=shape)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(f"the request is not understood: {error}") from error
