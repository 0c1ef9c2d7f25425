"""The WebSocket clients of one role. None is ever waited for: a slow one is dropped."""

import asyncio
import struct
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal

import structlog

from kibitzd.web.overlays.options import SceneOptions
from kibitzd.web.viewer_delay import TimedEvent

log = structlog.get_logger()
MAX_CLIENTS, MAX_UNSENT_BYTES = 1000, 8 << 20
_TEXT_FRAME = 0x81


@dataclass(frozen=True)
class EventFilter:
    """An empty set lets everything through."""

    types: frozenset[str] = frozenset()
    games: frozenset[str] = frozenset()

    def covers(self, kind: str, game: str | None) -> bool:
        return (not self.types or kind in self.types) and (not self.games or game in self.games)


Subscription = EventFilter | SceneOptions | Literal["boards"]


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
        self._clients: dict[Subscription, set[asyncio.Transport]] = {}
        self._last_scenes: dict[SceneOptions, str] = {}

    def __len__(self) -> int:
        return sum(map(len, self._clients.values()))

    @property
    def wants_boards(self) -> bool:
        return "boards" in self._clients

    @property
    def scene_options(self) -> list[SceneOptions]:
        return [wanted for wanted in self._clients if isinstance(wanted, SceneOptions)]

    @contextmanager
    def joined(self, client: asyncio.Transport, subscription: Subscription) -> Iterator[None]:
        self._clients.setdefault(subscription, set()).add(client)
        try:
            yield
        finally:
            self._clients[subscription].remove(client)
            if not self._clients[subscription]:
                del self._clients[subscription]

    def publish_events(self, timed_events: Sequence[TimedEvent]) -> None:
        for subscription, clients in self._clients.items():
            if isinstance(subscription, EventFilter):
                wanted = (
                    body
                    for event, body, _ in timed_events
                    if subscription.covers(event.type, getattr(event, "game", None))
                )
                self._write(clients, b"".join(map(framed, wanted)))

    def publish_boards(self, boards: str) -> None:
        self._write(self._clients.get("boards", ()), framed(boards))

    def publish_scenes(self, build: Callable[[SceneOptions], str], *, unchanged_too: bool) -> None:
        scenes = {options: build(options) for options in self.scene_options}
        for options, scene in scenes.items():
            if unchanged_too or scene != self._last_scenes.get(options):
                self._write(self._clients[options], framed(scene))
        self._last_scenes = scenes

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
