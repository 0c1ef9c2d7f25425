import asyncio
import json
import re
import resource
import shutil
import signal
import socket
import sqlite3
import subprocess
import sys
from contextlib import closing
from dataclasses import replace

import jsonschema
import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from kibitzd.cli.commands import doctor
from kibitzd.config import Settings
from kibitzd.output import journal_consumer
from kibitzd.output.recorder import LOST
from kibitzd.sources import outage_log
from kibitzd.sources.lichess.rate_limiter import RateLimiter
from kibitzd.web import access_rules
from kibitzd.web.server import WebServer
from kibitzd_pipelines import events
from kibitzd_pipelines.storage.archive import Archive
from kibitzd_pipelines.storage.checkpoints import Checkpoints
from kibitzd_pipelines.storage.journal import Journal
from support.daemon import BRISK, KIBITZD, environment, journalled, until
from support.evidence import evidence
from support.games import LEGAL, OPERA, random_script, scripted
from support.kafka import ROOT
from support.synthetic_players import CY, later, write
from support.web_server import serving, site_settings

HASTE = {f"KIBITZD_{name.upper()}": str(value) for name, value in BRISK.items()}


def archived(folder):
    with closing(Archive(folder)) as archive:
        return {summary.game: summary for summary in archive.summaries()}


def moves_of(folder, game):
    return [move["uci"] for move in journalled(folder, "move") if move["game"] == game]


async def test_after_a_kill_games_resume_and_no_move_is_told_twice(spawn, lichess, tmp_path):
    folder, file = tmp_path / "data", tmp_path / "round.pgn"
    going, ending, missed = (random_script(n, white="Ann", black=f"P{n}") for n in range(3))
    board, done = (random_script(n, white=f"W{n}") for n in (3, 4))
    lichess.start(going, played=20)
    lichess.start(replace(ending, white="Cy"), played=15)
    file.write_text(board.pgn(10) + done.pgn(10))
    line = ("watch", "@Ann", ending.id, file, "--no-engine", "--lichess-url", lichess.url)
    daemon = spawn(folder, *line, **HASTE)
    await daemon.says("ready")
    await until(lambda: len(journalled(folder, "move")) == 17 + 12 + 20)
    file.write_text(board.pgn(10) + done.pgn())
    await until(lambda: journalled(folder, "game_summary") and Checkpoints(folder).get("@Ann"))
    daemon.kill()
    before = journalled(folder)

    lichess.start(missed)
    lichess.play(going.id, 5)
    for script in (ending, missed):
        lichess.finish(script.id)
    file.write_text(board.pgn() + done.pgn())
    daemon = spawn(folder, *line, **HASTE)
    await until(lambda: len(moves_of(folder, going.id)) == 22)
    lichess.finish(going.id)
    await until(lambda: len(archived(folder)) == 5)

    assert journalled(folder)[: len(before)] == before
    games = archived(folder)
    assert len(journalled(folder, "game_started")) == len(journalled(folder, "game_ended")) == 5
    assert sorted(moves_of(folder, game) for game in games) == sorted(
        s.ucis for s in (going, ending, missed, board, done)
    )
    assert [game for game, summary in games.items() if summary.backfilled] == [missed.id]
    (calls,) = games[going.id].calls
    assert calls.ply == list(range(1, 41)) and games[going.id].seen <= before[-1]["at"]
    assert not journalled(folder, "correction")


async def test_an_arena_s_missed_games_are_fetched_and_tv_s_are_owned_up_to(
    watch, lichess, tmp_path, monkeypatch
):
    monkeypatch.setattr(outage_log, "_SHORTEST_S", 0)
    old, shown, missed = (random_script(n, 12) for n in range(3))
    lichess.start(old).created -= 3_600_000
    lichess.finish(old.id)
    lichess.start(shown, played=8)
    lichess.feature("best", shown.id)
    lichess.tournaments["arena001"] = {"games": [old.id, shown.id]}
    targets = ("tv", f"{lichess.url}/tournament/arena001")
    async with watch(*targets, once=False) as daemon:
        await daemon.sees("move", 8)
        await until(lambda: lichess.count("/api/tournament/arena001/games") > 1)
    lichess.start(missed)
    lichess.finish(missed.id)
    lichess.tournaments["arena001"]["games"].append(missed.id)
    async with watch(*targets, once=False) as daemon:
        await daemon.sees("game_summary", game=missed.id)
    assert [(game, summary.backfilled) for game, summary in archived(tmp_path).items()] == [
        (missed.id, True)
    ]
    assert [gap.source for gap in Checkpoints(tmp_path).gaps()] == ["tv:best"]


async def test_sighup_reloads_the_targets_and_systemd_is_kept_informed(spawn, lichess, tmp_path):
    folder, config = tmp_path / "data", tmp_path / "kibitzd.toml"
    for number, name in enumerate(("Ann", "Cy")):
        lichess.start(random_script(number, white=name, black=f"P{number}"), played=8)
    config.write_text('targets = ["@Ann"]')
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(address := str(tmp_path / "notify"))
        systemd.setblocking(False)
        line = ("watch", "--config", config, "--no-engine", "--lichess-url", lichess.url)
        daemon = spawn(folder, *line, **HASTE, NOTIFY_SOCKET=address, WATCHDOG_USEC="300000")
        await daemon.says("started: Ann")
        told = [await asyncio.get_running_loop().sock_recv(systemd, 100) for _ in range(3)]
    assert told == [b"READY=1", b"WATCHDOG=1", b"WATCHDOG=1"]

    for text, reply in (
        ('target = ["@Cy"]', "did you mean 'targets'"),
        ('targets = ["@Cy"]', "started: Cy"),
    ):
        config.write_text(text)
        daemon.popen.send_signal(signal.SIGHUP)
        await daemon.says(reply)
    lichess.finish("g0000000")
    lichess.start(random_script(5, white="Ann", black="P5"), played=8)
    await daemon.says("ended 1-0")
    asked = lichess.count("/api/users/status")
    await until(lambda: lichess.count("/api/users/status") > asked + 3)
    assert len(journalled(folder, "game_started")) == 2

    second = spawn(folder, "replay", config)
    assert await second.exits() == 1 and "another kibitzd is using" in second.log
    daemon.popen.terminate()
    assert await daemon.exits() == 0


@pytest.mark.parametrize("path", ["@/Ann", "team/knights", "tournament/arena001", "g0000001"])
async def test_a_target_that_failed_is_tried_again_when_pasted_again(
    lichess, tmp_path, bundle, path
):
    async with serving(site_settings(tmp_path / "data", lichess.url), bundle) as site:
        await site.order(follow=f"lichess.org/{path}")
        await until(lambda: site.service.ingest.failed)
        script = lichess.start(random_script(1), played=8).script
        lichess.teams["knights"], lichess.tournaments["arena001"] = ["bo"], {"games": [script.id]}
        await site.order(follow=f"lichess.org/{path}")
        await until(lambda: site.service.recorder.counts["game_started"])
        assert (await site.request("/healthz"))[0] == 200


def test_a_full_disk_is_a_clear_error_and_harms_nothing(kibitzd, tmp_path):
    """A limit on file size stands in for the disk: writes past it fail in the same way."""
    (games := tmp_path / "games.pgn").write_text(
        "".join(random_script(n, 80).pgn() for n in range(30))
    )
    full = subprocess.run(
        [*KIBITZD, "replay", games, "--speed", "max", "--no-engine", "--quiet"],
        env=environment(tmp_path / "data"),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20)),
        capture_output=True,
        text=True,
    )
    assert (
        full.returncode == 1 and "free some space" in full.stderr and "Traceback" not in full.stderr
    )
    kept = journalled(tmp_path / "data")
    assert kept and kibitzd("replay", games, "--speed", "max", "--no-engine")[0] == 0
    assert (
        journalled(tmp_path / "data")[: len(kept)] == kept
        and len(archived(tmp_path / "data")) == 30
    )
    with closing(sqlite3.connect(tmp_path / "data/journal.sqlite")) as db:
        assert db.execute("PRAGMA integrity_check").fetchone() == ("ok",)


async def test_the_journal_keeps_to_its_limit_and_loses_nothing_undelivered_in_silence(
    tmp_path, bundle, logs
):
    async with serving(site_settings(tmp_path / "data", journal_mb=1, poll_s=1000), bundle) as site:
        service, recorder = site.service, site.service.recorder

        async def grow_and_trim(megabytes, place):
            while await service.in_worker(lambda: service.journal.used_bytes) < megabytes * 1e6:
                await site.show(random_script(service.journal.last_seq, 80))
            while await service.in_worker(recorder.trim, {"kafka": place}):
                pass
            return await service.in_worker(lambda: service.journal.first_seq)

        assert await grow_and_trim(1.5, 100) == 101 and not recorder.counts[LOST]
        first = await grow_and_trim(2.1, 100)
    (lost,) = [entry for entry in logs if entry["log_level"] == "error"]
    assert (lost["first"], lost["count"], lost["to"]) == (101, first - 101, "kafka")


async def test_alerts_reach_a_webhook_despite_errors_and_a_restart(
    tmp_path, bundle, enrolled, monkeypatch
):
    monkeypatch.setattr(journal_consumer, "_DRAIN_TIMEOUT_S", 0.1)
    attempts, failing = [], True

    async def hook(request):
        attempts.append(await request.json())
        return web.Response(status=503 if failing else 204)

    app = web.Application()
    app.router.add_post("/hook", hook)
    async with TestServer(app) as server:
        settings = site_settings(tmp_path / "data", webhook=str(server.make_url("/hook")))
        async with serving(settings, bundle) as site:
            for number, game in enumerate(later(CY, under="Ann")):
                await site.show(replace(game, id=f"g{number}"))
            await until(lambda: len(attempts) > 2)
        failing, refused = False, len(attempts)
        for _ in range(2):
            async with serving(settings, bundle):
                await until(lambda: len(attempts) > refused)
    assert attempts == journalled(tmp_path / "data", "alert") * (refused + 1)


async def test_a_consumer_with_nothing_to_deliver_gives_way_and_saves_its_place(tmp_path):
    with closing(Journal(tmp_path)) as journal:
        webhook = journal_consumer.JournalConsumer("webhook", journal, ["alert"], from_start=False)
        journal.append([evidence(0, 0) for _ in range(6000)])
        running = asyncio.create_task(webhook.run(pytest.fail))
        await asyncio.sleep(0)
        assert 0 < webhook.offset < 6000
        await webhook.drain()
        running.cancel()
        await asyncio.wait([running])
        assert (
            journal_consumer.JournalConsumer("webhook", journal, ["alert"], from_start=False).offset
            >= 5000
        )


async def test_doctor_checks_each_part_and_lists_a_target_s_games(kibitzd, lichess, monkeypatch):
    lichess.start(scripted(OPERA), played=13)
    for name, value in (HASTE | {"KIBITZD_TOKEN": "abc", "KIBITZD_DISCOVER_S": "1"}).items():
        monkeypatch.setenv(name, value)
    for scopes, verdict in (("study:read", "ok"), ("email:read", "FAIL")):
        lichess.canned["/api/token/test"] = (
            200,
            json.dumps({"abc": {"userId": "ann", "scopes": scopes}}).encode(),
        )
        status, out, _ = await asyncio.to_thread(
            kibitzd, "doctor", "@Ann", "--lichess-url", lichess.url
        )
        checks = dict(line.split()[1::-1] for line in out.splitlines())
        assert checks.pop("token") == verdict and status == (verdict == "FAIL") and "abc" not in out
        assert (
            checks.keys() == {"device", "model", "engine", "disk", "games"}
            and "FAIL" not in checks.values()
        )
        assert "Ann - Bo, 10 plies" in out


async def test_doctor_keeps_a_daemon_s_pause_and_leaves_its_checkpoints(lichess, tmp_path):
    lichess.start(scripted(OPERA), played=13)
    settings = Settings(data_dir=str(tmp_path), lichess_url=lichess.url, targets=["@Ann"], **BRISK)
    RateLimiter(tmp_path).pause(1000)
    with pytest.raises(doctor._Advice, match="asked for a pause"):
        await asyncio.to_thread(doctor._games, settings)
    assert not lichess.requests and not (tmp_path / "bookmarks").exists()


def test_doctor_notes_an_engine_that_nothing_was_fitted_with(pool, monkeypatch):
    monkeypatch.setattr(doctor, "open_engines", lambda *_: pool)
    pool.engine_name = "Stockfish 15.1"
    assert doctor._engine(Settings()).startswith("Stockfish 15.1, ")
    pool.engine_name = "Stockfish 17"
    with pytest.raises(doctor._Advice, match=r"measured with Stockfish 15\.1"):
        doctor._engine(Settings())


def test_links_have_the_port_that_the_daemon_fell_back_to(kibitzd, tmp_path, monkeypatch):
    monkeypatch.delenv("KIBITZD_LISTEN")

    def printed_port():
        return int(re.findall(r"127.0.0.1:(\d+)/", kibitzd("links")[1])[0])

    with socket.create_server(("127.0.0.1", 0)) as other:
        monkeypatch.setattr(access_rules, "DEFAULT_PORT", usual := other.getsockname()[1])
        with closing(WebServer(Settings(data_dir=str(tmp_path / "data")))) as site:
            assert printed_port() == site._socket.getsockname()[1] != usual
    assert printed_port() == usual


def test_the_published_schema_is_current_and_fits_real_output(kibitzd, enrolled, tmp_path):
    schema = json.loads((ROOT / "docs/events.schema.json").read_text())
    assert schema == events.json_schema(), "run `make schema`"
    trap = "e4 e5 Nf3 d6 Bc4 Nc6 Nc3 Bg4 a3 Nd4 Nxe5 Bxd1"
    (file := tmp_path / "games.pgn").write_text(
        "".join(scripted(f"{LEGAL} {san}", rating=1000).pgn() for san in ("Nxe5", "d3"))
        + scripted(trap, rating=700, white="Di", black="Ed").pgn()
    )
    kibitzd("replay", file, "--speed", "max")
    kibitzd("replay", write(file, later(CY, under="Ann")), "--speed", "max", "--no-engine")
    validator, told = jsonschema.Draft202012Validator(schema), journalled(tmp_path / "data")
    rarer = {"correction", "game_updated", "analysis", "judgement_revised", "flag_withdrawn"}
    rarer |= {"clock_corrected", "game_abandoned"}
    assert events.TYPES - {event["type"] for event in told} == rarer
    for event in told[:200] + [event for event in told[200:] if "player" in event]:
        validator.validate(event)
    assert not validator.is_valid(told[1] | {"stage": "guess"})


@pytest.mark.skipif(sys.platform != "linux", reason="systemd is for Linux")
def test_the_units_are_valid_and_hardened(tmp_path):
    for unit in (ROOT / "systemd").glob("*.[st][ei]*"):
        text = unit.read_text().replace("/opt/kibitzd/bin/kibitzd", shutil.which("true"))
        (tmp_path / unit.name.replace("@", "")).write_text(text)
    units = sorted(tmp_path.iterdir())
    assert len(units) == 6
    checks = [["verify", "--recursive-errors=no", unit] for unit in units]
    checks += [
        ["security", "--offline=true", "--threshold=20", u] for u in units if u.suffix == ".service"
    ]
    for check in checks:
        done = subprocess.run(["systemd-analyze", *check], capture_output=True, text=True)
        assert done.returncode == 0 and not re.search(r"\.(service|timer):\d", done.stderr), (
            done.stdout + done.stderr
        )
