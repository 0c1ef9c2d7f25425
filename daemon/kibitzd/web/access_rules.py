"""Who may see and do what: the two tokens, and the checks that keep other sites out."""

import hmac
import ipaddress
import secrets
import socket
from collections.abc import Collection
from enum import IntEnum
from pathlib import Path
from urllib.parse import urlsplit

import msgspec

from kibitzd_models.errors import InputError
from kibitzd_pipelines.storage.versioned_json import Versioned, read_versioned

DEFAULT_HOST, DEFAULT_PORT = "127.0.0.1", 8765
_FILE_NAME = "tokens.json"


class Role(IntEnum):
    NOBODY = 0
    VIEWER = 1
    OPERATOR = 2


class Tokens(Versioned):
    operator: str
    viewer: str

    @classmethod
    def of(cls, folder: Path) -> "Tokens":
        """Made on first use. Deleting their file revokes them at the next start."""
        path = folder / _FILE_NAME
        fix = "delete it to get new tokens"
        if path.exists() and path.stat().st_size and (kept := read_versioned(path, cls, fix)):
            return kept
        tokens = cls(secrets.token_hex(16), secrets.token_hex(16))
        folder.mkdir(parents=True, exist_ok=True)
        path.touch(0o600)
        path.write_bytes(msgspec.json.encode(tokens))
        return tokens

    def role(self, offered: str) -> Role:
        for role, token in ((Role.OPERATOR, self.operator), (Role.VIEWER, self.viewer)):
            if token and hmac.compare_digest(offered.encode(errors="replace"), token.encode()):
                return role
        return Role.NOBODY


def parse_listen(text: str | None) -> tuple[str, int]:
    host, colon, port = (text or str(DEFAULT_PORT)).rpartition(":")
    if not (colon or port.isdecimal()):
        host, port = port, str(DEFAULT_PORT)
    if not (port.isascii() and port.isdecimal() and int(port) < 1 << 16):
        raise InputError(f"--listen needs HOST:PORT, such as 127.0.0.1:8765; not {text!r}")
    return host.strip("[]") or DEFAULT_HOST, int(port)


def address(host: str, port: int) -> str:
    if host in ("0.0.0.0", "::"):
        host = socket.gethostname()
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def links(host: str, port: int, tokens: Tokens) -> list[str]:
    server = address(host, port)
    return [
        f"Boards    {server}/?token={tokens.operator}",
        f"Review    {server}/review?token={tokens.operator}",
        f"Viewers   {server}/?token={tokens.viewer}  (the boards, delayed and read-only)",
        f"Overlays  {server}/overlay/?token={tokens.viewer}  (delayed and read-only)",
    ]


def is_our_host(header: str, names: Collection[str]) -> bool:
    """A site that points its own name at us is turned away. It cannot do that with a number."""
    try:
        host = urlsplit(f"//{header}").hostname or ""
        return host in names or ipaddress.ip_address(host) is not None
    except ValueError:
        return False


def is_our_origin(origin: str | None, host: str) -> bool:
    return origin is None or origin.lower() in (f"http://{host.lower()}", f"https://{host.lower()}")


def is_loopback(peer: str | None) -> bool:
    try:
        return ipaddress.ip_address(peer or "").is_loopback
    except ValueError:
        return False
