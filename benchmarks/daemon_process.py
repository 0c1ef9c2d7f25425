"""The whole daemon in a process of its own, fed as Lichess's streams feed it, but through a pipe.

Lichess allows too few streams for these loads. Run as a script, this is that process.
"""

import asyncio
import gc
import json
import os
import re
import sys
import tempfile
import time
from collections import Counter, defaultdict
from contextlib import asynccontextmanager
from dataclasses import replace
from pathlib import Path

import aiohttp
import msgspec
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.parser import text_string_to_metric_families

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.kafka import free_ports


class FeedLine(msgspec.Struct):
    """A position, or else a whole export."""

    id: str
    featured: bool
    fen: str = ""
    lm: str | None = None
    wc: float | None = None
    bc: float | None = None
    export: msgspec.Raw = msgspec.Raw()


class EventHeader(msgspec.Struct):
    type: str
    game: str = ""
    ply: int = 0
    stage: str = ""
    nodes: int | None = None


class DaemonProcess:
    def __init__(self, process, site):
        self._process, self._site = process, site
        self.counts, self.late_s = Counter(), defaultdict(list)
        self.nodes = {}  # of the latest analysis, by game
        self.awaited = {}  # when each position was sent, by game, ply and stage

    def send(self, line):
        self._process.stdin.write(msgspec.json.encode(line) + b"\n")

    async def listen(self):
        decode, rest = msgspec.json.Decoder(EventHeader).decode, b""
        while chunk := await self._process.stdout.read(1 << 16):
            now = time.monotonic()
            *lines, rest = (rest + chunk).split(b"\n")
            for event in map(decode, lines):
                self.counts[event.type] += 1
                if event.type == "analysis":
                    self.nodes[event.game] = event.nodes
                if sent := self.awaited.pop((event.game, event.ply, event.stage), None):
                    self.late_s[event.stage].append(now - sent)

    async def wait_for_moves(self, moves):
        """Gives up, so that a lost move shows in the counts, when none has come for a while."""
        heard, quiet = -1, 0
        while self.counts["move"] < moves and quiet < 100:
            quiet, heard = quiet + 1 if heard == self.counts["move"] else 0, self.counts["move"]
            await asyncio.sleep(0.1)

    async def metrics(self):
        async with aiohttp.ClientSession() as session, session.get(self._site) as reply:
            families = text_string_to_metric_families(await reply.text())
        return {
            "_".join([sample.name.removeprefix("kibitzd_"), *sample.labels.values()]): sample.value
            for family in families
            for sample in family.samples
        }

    def memory_mb(self):
        """Without the libraries' pages, which the kernel reads and drops as it likes."""
        status = Path(f"/proc/{self._process.pid}/status").read_text()
        return sum(map(int, re.findall(r"(?:RssAnon|VmSwap):\s*(\d+)", status))) * 1024 / 1e6


@asynccontextmanager
async def running_daemon(**settings):
    with tempfile.TemporaryDirectory() as folder:
        listen, pipe = f"127.0.0.1:{free_ports(1)[0]}", asyncio.subprocess.PIPE
        settings = json.dumps({"data_dir": folder, "listen": listen, "events": "-", **settings})
        process = await asyncio.create_subprocess_exec(
            sys.executable, __file__, settings, stdin=pipe, stdout=pipe, stderr=pipe
        )
        while b"serving" not in (line := await process.stderr.readline()):
            assert line, "the daemon did not start"
        daemon = DaemonProcess(process, f"http://{listen}/metrics")
        tasks = [asyncio.create_task(job) for job in (daemon.listen(), _pass_on_trouble(process))]
        try:
            yield daemon
        finally:
            process.terminate()
            await asyncio.gather(process.wait(), *tasks)


async def _pass_on_trouble(process):
    async for line in process.stderr:
        if b"[info" not in line:
            os.write(2, line)


def _export_gc_metrics():
    """Adds to /metrics the longest collection since it was last read, in processor time."""
    from kibitzd.web.routes.health import HealthRoutes

    began, longest_s, collect = 0.0, 0.0, HealthRoutes.collect

    def on_collection(phase, _info):
        nonlocal began, longest_s
        if phase == "start":
            began = time.thread_time()
        else:
            longest_s = max(longest_s, time.thread_time() - began)

    def with_gc(routes):
        nonlocal longest_s
        yield from collect(routes)
        yield GaugeMetricFamily("longest_gc_seconds", "", longest_s)
        yield GaugeMetricFamily("allocated_blocks", "", sys.getallocatedblocks())
        longest_s = 0.0

    gc.callbacks.append(on_collection)
    HealthRoutes.collect = with_gc


def serve(settings):
    from kibitzd.cli.run_daemon import run_daemon
    from kibitzd.config import Settings
    from kibitzd.runtime.logs import configure_logs
    from kibitzd.tracking.messages import Feed, PositionUpdate, Snapshot
    from kibitzd_models.game import Pool
    from kibitzd_models.io.lichess_json import decode_game

    async def source(ingest):
        lines, decode = asyncio.StreamReader(), msgspec.json.Decoder(FeedLine).decode
        protocol = asyncio.StreamReaderProtocol(lines)
        await asyncio.get_running_loop().connect_read_pipe(lambda: protocol, sys.stdin)
        feeds = Feed("players", 3, pushed=True), Feed("tv:best", pushed=True)
        async for text in lines:
            feed = feeds[(line := decode(text)).featured]
            if line.fen:
                ingest.receive(PositionUpdate(feed, line.id, line.fen, line.lm, line.wc, line.bc))
            else:
                await ingest.wait_for_room()
                game = decode_game(line.export).read().game
                if game.speed == "classical":  # It then gets the first search of a broadcast game.
                    game = replace(game, pool=Pool.OTHER)
                ingest.receive(Snapshot(feed, game))

    _export_gc_metrics()
    configure_logs("text")
    run_daemon(Settings(**settings), source)


if __name__ == "__main__":
    serve(json.loads(sys.argv[1]))
