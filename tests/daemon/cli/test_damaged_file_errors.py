"""Commands on damaged copies of the data folder that 0.1.0 left."""

import random
import shutil
from pathlib import Path

import pytest

from kibitzd.cli.commands import events
from kibitzd_pipelines.storage.damage import FORMATS
from support.games import random_script

SAMPLE = Path(__file__).parents[2] / "releases" / "0.1.0"


@pytest.fixture
def folder(tmp_path):
    (folder := tmp_path / "data").mkdir()
    for name in FORMATS:
        shutil.copy(SAMPLE / name, folder)
    return folder


def damage(path, seed):
    content, rng = bytearray(path.read_bytes()), random.Random(seed)
    size = rng.choice([8, 200, 4096])
    for _ in range(1 + len(content) // 20_000):
        start = rng.randrange(100, len(content) - size)
        content[start : start + size] = rng.randbytes(size)
    path.write_bytes(content)


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize("seed", range(2))
def test_an_error_names_the_damaged_file_and_repair_ends_it(kibitzd, folder, tmp_path, name, seed):
    (games := tmp_path / "games.pgn").write_text(random_script(1, 4).pgn())
    commands = [
        ("events",),
        ("scoreboard", "--days", 10_000),
        ("export", tmp_path / "out"),
        ("erase", "Nobody"),
        ("replay", games, "--speed", "max", "--no-engine", "--no-web"),
    ]
    damage(folder / name, seed)
    for command in commands:
        status, _, err = kibitzd(*command)
        assert "Traceback" not in err
        if status:
            assert f"{folder / name} is damaged" in err and "kibitzd repair" in err
    assert kibitzd("repair")[0] == 0
    for made in (tmp_path / "out", folder / "damaged"):
        shutil.rmtree(made, ignore_errors=True)
    for command in reversed(commands):
        status, _, err = kibitzd(*command)
        assert status == 0, err


def test_an_error_with_no_damage_behind_it_is_not_hidden(kibitzd, folder, monkeypatch):
    monkeypatch.setattr(events, "run", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        kibitzd("events")
