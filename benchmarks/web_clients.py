"""What 200 WebSocket clients add to the way from journal to client, and how smooth the grid is.

    python benchmarks/web_clients.py ../shared/data/games/dev/clocked.pgn.zst

A hundred real blitz and rapid games are replayed at their own pace, with the engine off. The
clients run in one other process on the same machine, so their own work counts against the daemon.
"""

import argparse
import asyncio
import shutil
import sys
import tempfile
import time
from datetime import datetime
from pathlib import Path

import aiohttp
import numpy as np
from playwright.async_api import async_playwright

from kibitzd.web.access_rules import Tokens

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.daemon import Process
from support.kafka import free_ports

FRAMES = """seconds => new Promise((done) => {
  const times = [];
  function step(now) {
    times.push(now);
    if (now - times[0] < 1000 * seconds) requestAnimationFrame(step);
    else done(times);
  }
  requestAnimationFrame(step);
})"""


async def listen(session, url, seconds):
    heard = []
    async with session.ws_connect(url) as socket:
        end = time.time() + seconds
        while time.time() < end:
            heard.append((await socket.receive_str(), time.time()))
    return heard


async def latencies(url, clients, seconds):
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session:
        each = await asyncio.gather(*(listen(session, url, seconds) for _ in range(clients)))
    late_ms = [
        1000 * (at - datetime.fromisoformat(text.partition('"at":"')[2][:24]).timestamp())
        for heard in each
        for text, at in heard
    ]
    median, slow = np.quantile(late_ms, (0.5, 0.99))
    rate = len(each[0]) / seconds
    print(
        f"{clients} clients, {rate:.0f} events/s each: median {median:.1f} ms, 99% in {slow:.1f} ms"
    )


async def frames(url, seconds):
    async with async_playwright() as playwright:
        flags = ["--disable-background-networking", "--disable-component-update"]
        browser = await playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=flags
        )
        page = await browser.new_page(viewport={"width": 1920, "height": 1080})
        await page.goto(url)
        await page.locator(".card").nth(99).wait_for(state="attached")
        await asyncio.sleep(2)
        gaps_ms = np.diff(await page.evaluate(FRAMES, seconds))
        cards = await page.locator(".card").count()
        await browser.close()
    rate, slow_ms = 1000 / gaps_ms.mean(), np.quantile(gaps_ms, 0.99)
    print(f"grid of {cards}: {rate:.0f} frames/s, 99% within {slow_ms:.0f} ms")


async def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("games", type=Path)
    parser.add_argument("--seconds", type=int, default=15)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder, site = Path(name), f"127.0.0.1:{free_ports(1)[0]}"
        options = ("--no-engine", "--quiet", "--listen", site)
        daemon = Process(folder / "log", folder, "replay", arguments.games, *options)
        try:
            await daemon.says("ready")
            await asyncio.sleep(3)
            token = Tokens.of(folder).viewer
            for clients in (1, 200):
                await latencies(
                    f"http://{site}/api/events?token={token}", clients, arguments.seconds
                )
            await frames(f"http://{site}/?token={token}", arguments.seconds)
        finally:
            daemon.kill()


if __name__ == "__main__":
    asyncio.run(main())
