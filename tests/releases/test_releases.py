"""What each release stored must open whole. The folders beside this file are never changed."""

import json
import shutil
import sqlite3
import tomllib
from contextlib import closing
from pathlib import Path

import msgspec
import pandas as pd
import pytest

from kibitzd import __version__
from kibitzd.config import load_settings
from kibitzd_models.profiles.store import ProfileStore
from kibitzd_pipelines import events
from kibitzd_pipelines.datasets.splits import HoldOut
from kibitzd_pipelines.storage.analysis_queue import AnalysisQueue
from kibitzd_pipelines.storage.archive import Archive
from support.daemon import journalled, standing_moves
from support.games import OPERA, reference_games, scripted
from support.web_server import serving, site_settings

CENTURY_DAYS = 36500
RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/journal.sqlite"))


@pytest.fixture(params=RELEASES, ids=lambda path: path.name)
def folder(request, tmp_path):
    return Path(shutil.copytree(request.param, tmp_path / "data"))


@pytest.fixture
def stored(folder):
    """Its events, read without any of our code."""
    with closing(sqlite3.connect(folder / "journal.sqlite")) as db:
        return [json.loads(body) for (body,) in db.execute("SELECT body FROM events ORDER BY seq")]


def holds(new, old):
    """Whether nothing is missing or changed. Fields may have been added."""
    if isinstance(old, dict):
        return all(key in new and holds(new[key], old[key]) for key in old)
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds, new, old))
    return new == old


def test_this_version_has_left_a_folder():
    assert __version__ in [path.name for path in RELEASES], "run `make sample`"


def test_every_event_is_printed_and_understood(stored, kibitzd):
    status, out, _ = kibitzd("events")
    assert status == 0 and holds(list(map(json.loads, out.splitlines())), stored)
    understood = [json.loads(msgspec.json.encode(events.decode(e))) for e in out.splitlines()]
    assert holds(understood, stored)
    assert {"brilliance", "correction", "alert"} < {event["type"] for event in stored}


def test_the_archive_exports_every_game_with_its_clocks_and_predictions(stored, kibitzd, tmp_path):
    played = standing_moves(stored)
    ended = [played[event["game"]] for event in stored if event["type"] == "game_ended"]
    out = tmp_path / "out"
    assert kibitzd("export", out)[0] == 0
    games = [game for file in out.glob("*.pgn") for game in reference_games(file)]
    exported = [[(node.uci(), node.clock()) for node in game.mainline()] for game in games]
    assert sorted(exported) == sorted([(m["uci"], m["clock_s"]) for m in some] for some in ended)
    moves = pd.concat(map(pd.read_parquet, out.glob("*-moves.parquet")))
    chances = sorted(move["predicted_p"] for some in ended for move in some)
    assert sorted(moves.intuition_played_p) == pytest.approx(chances)
    board = kibitzd("scoreboard", "--json", "--window", "all", "--days", CENTURY_DAYS)[1]
    scored = sum(json.loads(line)["moves"] for line in board.splitlines())
    assert scored == moves.intuition_model.count() + moves.refined_model.count()


async def test_a_daemon_goes_on_with_its_game_its_profile_and_its_alert(folder, stored, bundle):
    async with serving(site_settings(folder), bundle) as site:
        assert site.service.ingest.tracker.featured == "running1"
        assert "Dismiss" in await site.get("/review?player=Ann")
        await site.show(scripted(OPERA, "running1", white="Di"))
        await site.show(scripted("d4", "another1"), 0)
    new = journalled(folder)[len(stored) :]
    assert [event["ply"] for event in new if event["type"] == "move"] == list(range(11, 34))
    assert new[-1]["personalized"] and new[0]["origin"] == stored[0]["origin"]
    assert len(ProfileStore(folder / "profiles").games("Ann")) == 60


def test_the_analysis_queue_the_hold_out_and_the_settings_are_read(folder):
    with closing(AnalysisQueue(folder)) as analysis_queue:
        game = analysis_queue.next().game
    assert (game.id, len(game.moves)) == ("awaiting", 44)
    with closing(Archive(folder)) as archive:
        free = {game.id for game in HoldOut.load(folder).without(archive.games())}
        assert {game.id for game in archive.games()} - free == {"stranger0"}
    for name in ("broadcaster", "reviewer", "researcher"):
        written = tomllib.loads((file := folder / "configs" / f"{name}.toml").read_text())
        assert holds(msgspec.to_builtins(load_settings({"config": str(file)}, {})), written)
