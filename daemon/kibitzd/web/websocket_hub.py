"""The WebSocket clients of one role. None is ever waited for: a slow one is dropped."""

import asyncio
import struct
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import structlog

from kibitzd.web.viewer_delay import TimedEvent

log = structlog.get_logger()
MAX_CLIENTS, MAX_UNSENT_BYTES = 1000, 8 << 20
_TEXT_FRAME = 0x81


@dataclass(frozen=True)
class Subscription:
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


class WebSocketHub:
    def __init__(self, counts: Counter[str]) -> None:
        self._counts = counts
        # By what they want; None is the boards' states.
        self._clients: dict[Subscription | None, set[asyncio.Transport]] = {}

    def __len__(self) -> int:
        return sum(map(len, self._clients.values()))

    @property
    def wants_boards(self) -> bool:
        return None in self._clients

    @contextmanager
    def joined(
        self, client: asyncio.Transport, subscription: Subscription | None
    ) -> Iterator[None]:
        self._clients.setdefault(subscription, set()).add(client)
        try:
            yield
        finally:
            self._clients[subscription].remove(client)
            if not self._clients[subscription]:
                del self._clients[subscription]

    def publish(self, timed_events: Sequence[TimedEvent]) -> None:
        for subscription, clients in self._clients.items():
            if subscription:
                wanted = (
                    p.body
                    for p in timed_events
                    if subscription.covers(p.event.type, getattr(p.event, "game", None))
                )
                self._write(clients, b"".join(map(framed, wanted)))

    def publish_boards(self, boards: str) -> None:
        self._write(self._clients.get(None, ()), framed(boards))

    def close_all(self) -> None:
        for client in [client for clients in self._clients.values() for client in clients]:
            client.close()

    def _write(self, clients: Iterable[asyncio.Transport], frames: bytes) -> None:
        for client in clients if frames else ():
            if client.is_closing():
                continue
            if client.get_write_buffer_size() > MAX_UNSENT_BYTES:
                log.warning(
                    "dropping a client that cannot keep up", peer=client.get_extra_info("peername")
                )
                self._counts["dropped"] += 1
                client.abort()
            else:
                client.write(frames)
