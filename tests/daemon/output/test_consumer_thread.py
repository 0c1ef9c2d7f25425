import json
import re
import subprocess

from support.daemon import KIBITZD, PATIENCE_S, environment, journalled
from support.games import random_script


def test_a_reader_that_has_stopped_reading_does_not_block_sigterm(tmp_path):
    (games := tmp_path / "games.pgn").write_text("".join(random_script(n).pgn() for n in range(9)))
    line = [*KIBITZD, "replay", games, "--speed", "max", "--no-engine", "--events", "-"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(line, env=environment(tmp_path / "data"), **pipes) as daemon:
        try:
            assert any("waiting for the reader" in text for text in daemon.stderr)
            daemon.terminate()
            assert daemon.wait(PATIENCE_S) == 0
        finally:
            daemon.kill()
        *whole, _cut_off = daemon.stdout.read().split("\n")
        after = int(re.search(r"kibitzd events --after (\d+)", daemon.stderr.read())[1])
    events = journalled(tmp_path / "data")
    assert list(map(json.loads, whole)) == events[: len(whole)]
    assert after <= len(whole) < len(events)
