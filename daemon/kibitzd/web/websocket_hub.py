"""The WebSocket clients of one role. None is ever waited for: a slow one is dropped."""

import asyncio
import struct
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import structlog

from kibitzd.web.viewer_delay import Post

log = structlog.get_logger()
MOST_CLIENTS, MOST_UNSENT_BYTES = 1000, 8 << 20
_TEXT_FRAME = 0x81


@dataclass(frozen=True)
class Interest:
    """Empty means all."""

    types: frozenset[str] = frozenset()
    games: frozenset[str] = frozenset()

    def covers(self, kind: str, game: str | None) -> bool:
        return (not self.types or kind in self.types) and (not self.games or game in self.games)


def framed(text: str) -> bytes:
    """A server's frames are not masked, so one encoding serves every client."""
    data = text.encode()
    if len(data) < 126:
        return struct.pack("!BB", _TEXT_FRAME, len(data)) + data
    if len(data) < 1 << 16:
        return struct.pack("!BBH", _TEXT_FRAME, 126, len(data)) + data
    return struct.pack("!BBQ", _TEXT_FRAME, 127, len(data)) + data


class Audience:
    def __init__(self, counts: Counter[str]) -> None:
        self._counts = counts
        # By what they want; None is the boards' states.
        self._clients: dict[Interest | None, set[asyncio.Transport]] = {}

    def __len__(self) -> int:
        return sum(map(len, self._clients.values()))

    @property
    def wants_boards(self) -> bool:
        return None in self._clients

    @contextmanager
    def joined(self, client: asyncio.Transport, interest: Interest | None) -> Iterator[None]:
        self._clients.setdefault(interest, set()).add(client)
        try:
            yield
        finally:
            self._clients[interest].remove(client)
            if not self._clients[interest]:
                del self._clients[interest]

    def tell(self, posts: Sequence[Post]) -> None:
        for interest, clients in self._clients.items():
            if interest:
                wanted = (
                    p.body
                    for p in posts
                    if interest.covers(p.event.type, getattr(p.event, "game", None))
                )
                self._write(clients, b"".join(map(framed, wanted)))

    def show(self, boards: str) -> None:
        self._write(self._clients.get(None, ()), framed(boards))

    def disperse(self) -> None:
        for client in [client for clients in self._clients.values() for client in clients]:
            client.close()

    def _write(self, clients: Iterable[asyncio.Transport], frames: bytes) -> None:
        for client in clients if frames else ():
            if client.is_closing():
                continue
            if client.get_write_buffer_size() > MOST_UNSENT_BYTES:
                log.warning(
                    "dropping a client that cannot keep up", peer=client.get_extra_info("peername")
                )
                self._counts["dropped"] += 1
                client.abort()
            else:
                client.write(frames)
