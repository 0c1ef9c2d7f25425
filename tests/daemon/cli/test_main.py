import asyncio
import json
import signal
import subprocess
import sys
from collections import defaultdict

import pytest

from support.daemon import KIBITZD, command, environment, standing_moves
from support.games import OPERA, scripted


@pytest.fixture
def opera(tmp_path):
    (tmp_path / "opera.pgn").write_text(scripted(OPERA).pgn())
    return tmp_path / "opera.pgn"


async def start(folder, *arguments):
    pipe = subprocess.PIPE
    return await asyncio.create_subprocess_exec(
        *KIBITZD, *map(str, arguments), env=environment(folder), stdout=pipe, stderr=pipe
    )


def test_the_demo_shows_a_brilliancy_and_both_alerts_on_labelled_synthetic_players(
    kibitzd, tmp_path
):
    status, out, log = kibitzd("demo", "--speed", "max", "--boards", "1", "--events", "-")
    assert status == 0 and "warning" not in log and "/review?token=" in log
    told = defaultdict(list)
    for event in map(json.loads, out.splitlines()):
        told[event["type"]].append(event)
    assert len(told["game_started"]) == len(told["game_ended"]) == 25
    assert sum(e["event"] == "Synthetic self-play" for e in told["game_started"]) == 24
    assert len(told["prediction"]) >= 2 * len(told["move"]) == 2 * len(told["judgement"])
    assert (34, "Be6") in {(flag["ply"], flag["san"]) for flag in told["brilliance"]}
    assert {(alert["player"], alert["kind"]) for alert in told["alert"]} == {
        ("Synthetic Helped", "assistance"),
        ("Synthetic Owner", "identity"),
    }
    assert not (tmp_path / "data").exists()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
async def test_a_signal_stops_the_daemon_cleanly(tmp_path, lichess, number):
    lichess.start(scripted(OPERA), played=20)
    lichess.feature("best", "game0001")
    daemon = await start(tmp_path, "watch", "tv", "--lichess-url", lichess.url, "--events", "-")
    first = await daemon.stdout.readline()
    daemon.send_signal(number)
    rest, log = await daemon.communicate()
    assert daemon.returncode == 0 and b"Traceback" not in log and b"finished" in log
    assert len(standing_moves(map(json.loads, (first + rest).splitlines()))["game0001"]) == 20
    assert command(tmp_path, "events").stdout == (first + rest).decode()


def test_events_follows_the_journal_from_a_place_in_it(kibitzd, tmp_path, opera):
    replay = ("replay", opera, "--speed", "max", "--no-engine", "--quiet")
    kibitzd(*replay)
    follower = subprocess.Popen(
        [*KIBITZD, "events", "--after", "67", "--follow"],
        env=environment(tmp_path / "data"),
        stdout=subprocess.PIPE,
    )
    try:
        assert json.loads(follower.stdout.readline())["type"] == "game_ended"
        kibitzd(*replay)
        assert json.loads(follower.stdout.readline())["seq"] == 69
    finally:
        follower.terminate()
        follower.communicate()


async def test_a_closed_pipe_ends_the_run_quietly(tmp_path, opera):
    line = f"{' '.join(KIBITZD)} replay {opera} --speed 5 --no-engine | head -n 1"
    shell = await asyncio.create_subprocess_shell(
        line, env=environment(tmp_path), stdout=subprocess.PIPE, stderr=subprocess.PIPE
    )
    out, log = await shell.communicate()
    assert b"started: Ann" in out and b"Broken" not in log and b"moves=33" not in log


def test_light_commands_do_not_import_torch(tmp_path):
    script = "import sys, kibitzd.cli as c; c.main(['events']); print('torch' in sys.modules)"
    run = subprocess.run(
        [sys.executable, "-c", script], env=environment(tmp_path), capture_output=True
    )
    assert run.stdout.strip() == b"False" and b"no journal" in run.stderr


def test_without_an_engine_the_daemon_says_once_what_is_off(kibitzd, opera, monkeypatch):
    monkeypatch.setattr("shutil.which", lambda *_, **__: None)
    status, out, log = kibitzd("replay", opera, "--speed", "max", "--events", "-")
    assert status == 0 and '"move"' in out and '"judgement"' not in out
    assert log.count("no Stockfish") == 1 and "apt install stockfish" in log


def test_a_failed_download_is_a_clear_error(tmp_path, opera):
    hub = {"HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path)}
    run = command(tmp_path, "eval", opera, "--model", "otter", **hub)
    assert (
        run.returncode == 1 and "--model otter:PATH" in run.stderr and "Traceback" not in run.stderr
    )


def test_a_name_cannot_steer_the_terminal(kibitzd, tmp_path):
    (tmp_path / "game.pgn").write_text('[White "\x1b[2JAnn\x07"]\n\n1. e4 Ke7 *')
    _, out, log = kibitzd("replay", tmp_path / "game.pgn", "--speed", "max", "--no-engine")
    assert "Ann" in out and "Ann" in log and not {"\x1b", "\x07"} & set(out + log)


def test_events_go_to_a_file_beside_the_terminal_view_and_logs_can_be_json(
    kibitzd, opera, tmp_path
):
    options = ["--speed", "max", "--no-engine", "--log-format", "json", "--no-web"]
    for _ in range(2):
        _, out, log = kibitzd("replay", opera, "--events", tmp_path / "out", *options)
    assert len((tmp_path / "out").read_text().splitlines()) == 2 * 69
    assert "17. Rd8#" in out and json.loads(log.splitlines()[-1])["moves"] == 33


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("watch", "say what to watch"),
        ("watch tv:atomic", "not a TV channel"),
        ("watch tv --speeds quick", "not a speed"),
        ("watch tv --poll-s 0", "--poll-s cannot be '0'"),
        ("watch --players /no/such", "cannot read /no/such"),
        ("replay /no/such.pgn", "no file or folder"),
        ("replay /dev/null --no-engine", "no game to play"),
        ("replay /dev/null --events /no/such/out", "cannot write events"),
        ("replay /dev/null --data-dir /dev/null/x", "check --data-dir"),
        ("train /dev/null --no-engine", "no games between people"),
    ],
)
def test_a_slip_gets_its_cause_and_no_traceback(kibitzd, arguments, message):
    status, _, log = kibitzd(*arguments.split())
    assert status == 1 and message in log
