import asyncio
import json
import tempfile
import threading
from itertools import islice

import numpy as np
import pytest

from kibitzd import KibitzError, analyse, load_model, read_events
from support.games import LEGAL, random_script, scripted

STAMPS = ("origin", "at", "seen", "began")


def unstamped(events):
    return [{k: v for k, v in event.items() if k not in STAMPS} for event in events]


@pytest.fixture
def games(tmp_path):
    (path := tmp_path / "games.pgn").write_text(scripted(LEGAL).pgn() + random_script(1, 12).pgn())
    return path


def test_analyse_gives_the_events_of_replay_even_inside_an_event_loop(games, tmp_path, kibitzd):
    async def in_a_notebook():
        return list(analyse(games))

    ours = asyncio.run(in_a_notebook())
    assert kibitzd("replay", games, "--speed", "max", "--no-web")[0] == 0
    theirs = list(read_events(tmp_path / "data"))
    assert {"judgement", "prediction", "game_summary"} <= {event["type"] for event in ours}

    def split(events):
        """Evidence is gathered in the background, so its place among the others varies."""
        events = [event | {"seq": 0} for event in unstamped(events)]
        private = sorted((e for e in events if "player" in e), key=json.dumps)
        return [e for e in events if "player" not in e], private

    assert split(ours) == split(theirs)
    assert list(read_events(tmp_path / "data", after=len(theirs) - 2)) == theirs[-2:]


def test_stopping_early_leaves_no_thread_or_file(games, tmp_path, monkeypatch):
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    before = set(threading.enumerate())
    events = analyse([games] * 500, engine=False, top_moves=2)
    started, prediction = islice(events, 2)
    assert started["white"]["name"] == "Ann" and len(prediction["moves"]) == 2
    events.close()
    assert set(threading.enumerate()) <= before and not list(scratch.iterdir())


def test_a_fault_is_raised_after_the_games_before_it(games, tmp_path, monkeypatch):
    ended = []
    with pytest.raises(KibitzError, match="no file or folder"):
        for event in analyse([games, tmp_path / "missing.pgn"], engine=False):
            ended += [event] * (event["type"] == "game_ended")
    assert len(ended) == 2
    with pytest.raises(KibitzError, match="no game"):
        list(analyse([], engine=False))
    with pytest.raises(KibitzError, match="read_game"):
        list(analyse(games.read_text(), engine=False))
    monkeypatch.setenv("FAULT", "raise")
    with pytest.raises(KibitzError, match="out of luck"):
        list(analyse(games, model="support.plugins:Faulty", engine=False))


def test_a_model_s_data_folder_lends_its_profiles_and_is_not_written(games, enrolled):
    folder = enrolled.folder.parent
    events = analyse(games, model=load_model(device="cpu", data_dir=folder), engine=False)
    assert all(event["personalized"] for event in events if event["type"] == "prediction")
    assert list(folder.iterdir()) == [enrolled.folder] and list(enrolled.folder.iterdir())


def test_following_a_journal_waits_for_more(games, kibitzd, tmp_path):
    with pytest.raises(KibitzError, match="no journal"):
        read_events(tmp_path / "data")
    replay = ("replay", games, "--speed", "max", "--no-web", "--no-engine")
    kibitzd(*replay)
    last = list(read_events(tmp_path / "data"))[-1]["seq"]
    assert len(list(read_events(tmp_path / "data", after=np.int64(last - 2)))) == 2
    (later := threading.Timer(0.2, kibitzd, replay)).start()
    assert next(read_events(tmp_path / "data", after=last, follow=True))["seq"] == last + 1
    later.join()
