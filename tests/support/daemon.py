"""Runs the real service in the test's event loop, and reads its journal."""

import asyncio
import json
import os
import subprocess
import sys
from collections import defaultdict
from contextlib import asynccontextmanager, closing

import pytest

from kibitzd.config import Settings
from kibitzd.maintenance import Maintenance
from kibitzd.service import Service
from kibitzd.sources.manager import SourceManager
from kibitzd_pipelines.storage.journal import Journal, JournalCursor

# Only to keep a broken test from hanging.
PATIENCE_S = int(os.environ.get("TEST_PATIENCE_S", 240))
BRISK = {"poll_s": 0.05, "discover_s": 0.03, "pause_s": 0.3, "backoff_s": 0.2}
KIBITZD = [sys.executable, "-m", "kibitzd"]


async def until(condition):
    async with asyncio.timeout(PATIENCE_S):
        while not condition():  # noqa: ASYNC110
            await asyncio.sleep(0.01)


class Daemon:
    def __init__(self, service, task, cursor):
        self.service, self._task, self.cursor, self._events = service, task, cursor, []

    def events(self, kind=None, game=None):
        while self.cursor and (bodies := self.cursor.read()):
            self._events += map(json.loads, bodies)
        return [
            e for e in self._events if kind in (None, e["type"]) and game in (None, e.get("game"))
        ]

    async def sees(self, kind, count=1, game=None):
        await until(lambda: len(self.events(kind, game)) >= count or self._task.done())
        assert len(self.events(kind, game)) >= count

    async def exits(self):
        await asyncio.wait_for(self._task, PATIENCE_S)
        return self.events()


@asynccontextmanager
async def running(settings, bundle, source, pool=None, **options):
    with closing(Journal(settings.folder)) as journal:
        service = Service(settings, bundle, pool, journal, **options)

        async def run():
            async with service.shadows.started():
                await service.run(source, Maintenance(service).background_jobs())

        task = asyncio.create_task(run())
        with closing(JournalCursor(settings.folder, journal.last_seq)) as cursor:
            daemon = Daemon(service, task, cursor)
            try:
                yield daemon
            finally:
                service.stop()
                await daemon.exits()
                daemon.cursor = None


def watching(folder, bundle, url, *targets, once=True, token=None, pool=None, **options):
    settings = Settings(
        data_dir=str(folder), lichess_url=url, targets=list(targets), **BRISK | options
    )
    return running(settings, bundle, SourceManager(settings, token, once=once), pool)


def standing_moves(events):
    """Each game's moves after corrections, checking on the way that the events are in order."""
    games, expecting = defaultdict(list), {}
    for event in events:
        if (kind := event["type"]) in ("evidence", "alert"):
            continue
        game = event["game"]
        assert (kind == "game_started") != (game in games), event
        moves = games[game]
        if kind == "prediction":
            assert event["ply"] == len(moves) + 1, event
            assert (event["stage"] == "refined") == (expecting.get(game) == event["ply"]), event
            expecting[game] = event["ply"]
        elif kind == "move":
            assert event["ply"] == len(moves) + 1 == expecting.pop(game), event
            moves.append(event)
        elif kind == "judgement":
            assert moves[event["ply"] - 1]["uci"] == event["uci"], event
        elif kind == "correction":
            del moves[event["keep_plies"] :]
            expecting.pop(game, None)
    return games


def assert_played(events, scripts):
    """Every move exactly once, in order, with its clock, and then the result."""
    games = standing_moves(events)
    endings = [(e["game"], e["result"]) for e in events if e["type"] == "game_ended"]
    assert sorted(endings) == sorted((script.id, script.result) for script in scripts)
    assert not [event for event in events if event["type"] == "correction"]
    for script in scripts:
        assert [move["uci"] for move in games[script.id]] == script.ucis
        # Streams round to the second.
        assert [m["clock_s"] for m in games[script.id]] == pytest.approx(script.clocks, abs=0.501)


def environment(folder, **variables):
    inherited = {k: v for k, v in os.environ.items() if not k.startswith(("KIBITZD_", "LICHESS_"))}
    # Loopback, so that a test which forgets its stand-in cannot reach Lichess.
    local = {"KIBITZD_DATA_DIR": str(folder), "KIBITZD_LICHESS_URL": "http://127.0.0.1:9"}
    local["KIBITZD_LISTEN"] = "127.0.0.1:0"
    return inherited | local | variables


def command(folder, *arguments, **variables):
    return subprocess.run(
        [*KIBITZD, *map(str, arguments)],
        env=environment(folder, **variables),
        capture_output=True,
        text=True,
        timeout=PATIENCE_S,
    )


class Process:
    def __init__(self, log, folder, *arguments, **variables):
        self._log = log
        with log.open("w") as out:
            line, env = [*KIBITZD, *map(str, arguments)], environment(folder, **variables)
            self.popen = subprocess.Popen(line, env=env, stdout=out, stderr=out)

    @property
    def log(self):
        return self._log.read_text()

    async def says(self, text, count=1):
        await until(lambda: self.log.count(text) >= count or self.popen.poll() is not None)
        assert self.log.count(text) >= count, self.log

    async def exits(self):
        await until(lambda: self.popen.poll() is not None)
        return self.popen.returncode

    def kill(self):
        self.popen.kill()
        self.popen.wait()


def journalled(folder, kind=None):
    with closing(JournalCursor(folder)) as cursor:
        return [e for e in map(json.loads, cursor.read(1 << 30)) if kind in (None, e["type"])]
