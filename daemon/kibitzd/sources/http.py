"""What every HTTP client of ours shares: the session, the two kinds of fault, bounded reading."""

from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager

import aiohttp

from kibitzd import __version__
from kibitzd.config import Settings
from kibitzd.sources import health
from kibitzd_models.errors import KibitzError

MAX_MESSAGE_BYTES = 1 << 24


class Refused(KibitzError):
    """Asking again would not help."""


class Unavailable(Exception):
    """A passing fault."""


def user_agent(settings: Settings) -> str:
    contact = f"; {settings.contact}" if settings.contact else ""
    return f"kibitzd/{__version__} (live human-move prediction{contact})"


def open_session(settings: Settings) -> aiohttp.ClientSession:
    # No total limit, which would cut every stream; silence is what shows a dead one.
    timeout = aiohttp.ClientTimeout(None, sock_connect=15, sock_read=settings.silence_s)
    return aiohttp.ClientSession(
        headers={"User-Agent": user_agent(settings)}, timeout=timeout, trust_env=True
    )


@contextmanager
def transient_errors(*, reached_before: bool = True) -> Iterator[None]:
    """A certificate that cannot be checked is a refusal, unless the server has been reached.

    If it has, the cause is more likely a network's sign-in page, which will go away.
    """
    try:
        yield
    except aiohttp.ClientConnectorCertificateError as error:
        raise (Unavailable if reached_before else Refused)(certificate_advice(error)) from error
    except TimeoutError as error:
        raise Unavailable("the connection went silent") from error
    except (aiohttp.ClientError, OSError) as error:
        # Not `repr`, which can include the request's headers and so the token.
        raise Unavailable(f"{type(error).__name__}: {error}") from error


def certificate_advice(error: aiohttp.ClientConnectorCertificateError) -> str:
    cause = getattr(error.certificate_error, "verify_message", error.certificate_error)
    return (
        f"the certificate of {error.host} is not trusted ({cause}); check this machine's date and "
        "install its root certificates (the package ca-certificates, or Install "
        "Certificates.command for Python on macOS), or name a file of them in SSL_CERT_FILE"
    )


async def read_body(response: aiohttp.ClientResponse) -> bytes:
    body = bytearray()
    async for chunk in response.content.iter_any():
        body += chunk
        if len(body) > MAX_MESSAGE_BYTES:
            raise Unavailable("the answer is larger than 16 MB")
    return bytes(body)


async def read_messages(chunks: AsyncIterator[bytes], separator: bytes) -> AsyncIterator[bytes]:
    """Without keep-alives. Each ends with the separator, but for a last one that broke off.

    Each byte is searched once, however long a message grows.
    """
    rest = bytearray()
    async for chunk in chunks:
        health.record_contact()
        unsearched = max(0, len(rest) - len(separator) + 1)
        rest += chunk
        while (end := rest.find(separator, unsearched)) >= 0:
            if message := bytes(rest[:end]).strip():
                yield message + separator
            del rest[: end + len(separator)]
            unsearched = 0
        if len(rest) > MAX_MESSAGE_BYTES:
            raise Unavailable("a message is larger than 16 MB")
    if last := bytes(rest).strip():
        yield last
