"""Tells systemd how the service is. Elsewhere it does nothing."""

import asyncio
import os
import socket
from collections.abc import Awaitable, Callable
from contextlib import suppress


def notify(state: str) -> None:
    if address := os.environ.get("NOTIFY_SOCKET"):
        # If it has stopped listening, there is nobody to tell.
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel, suppress(OSError):
            channel.setblocking(False)
            channel.sendto(
                state.encode(), address.replace("@", "\0", 1) if address[0] == "@" else address
            )


async def keep_watchdog_fed(check: Callable[[], Awaitable[object]]) -> None:
    """Only for as long as `check` keeps returning."""
    interval_s = int(os.environ.get("WATCHDOG_USEC", 0)) / 3e6
    while interval_s:
        await check()
        notify("WATCHDOG=1")
        await asyncio.sleep(interval_s)
