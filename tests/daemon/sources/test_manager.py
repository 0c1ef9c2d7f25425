"""What the operator can do to a running daemon's targets."""

from contextlib import asynccontextmanager

import pytest

from kibitzd.config import Settings
from kibitzd.sources.manager import SourceManager
from kibitzd.sources.targets import parse_target
from support.daemon import BRISK, running, until
from support.games import random_script

ROUND = "lichess.org/broadcast/open/round-1/round001"


def target(text):
    return parse_target(text, "https://lichess.org")


@pytest.fixture
def pasting(tmp_path, bundle, lichess):
    @asynccontextmanager
    async def start(*texts):
        settings = Settings(data_dir=str(tmp_path), lichess_url=lichess.url, **BRISK)
        manager = SourceManager(settings, None, once=False, stays=True)
        manager.set_pasted(list(map(target, texts)))
        async with running(settings, bundle, manager) as daemon:
            yield daemon, manager

    return start


@pytest.mark.parametrize("text", ["g0000001", "@Ann", ROUND, "broadcasts"])
async def test_a_stopped_target_leaves_no_game_running_and_can_be_followed_again(
    pasting, lichess, text
):
    script = lichess.start(random_script(1), played=8).script
    lichess.broadcast("round001", script, 5)
    async with pasting(text) as (daemon, manager):
        await daemon.sees("move", 5)
        assert manager.stop(target(text)) == [daemon.events("game_started")[0]["game"]]
        await until(lambda: not lichess.open.total())
        assert not daemon.service.ingest.tracker
        manager.set_pasted([target(text)])
        await daemon.sees("game_started", 2)


async def test_a_restart_does_not_resume_a_stopped_game(pasting, lichess):
    stopped, other = (lichess.start(random_script(n), played=8).script for n in (1, 2))
    async with pasting(stopped.id, other.id) as (daemon, manager):
        await daemon.sees("move", 10)
        manager.stop(target(stopped.id))
    lichess.finish(stopped.id)
    lichess.finish(other.id)
    async with pasting() as (daemon, _):
        await daemon.sees("game_ended")
    assert {event["game"] for event in daemon.events() if "game" in event} == {other.id}


@pytest.mark.parametrize("text", ["g0000001", ROUND])
async def test_a_dropped_game_is_restored_with_the_moves_played_meanwhile(pasting, lichess, text):
    script = lichess.start(random_script(1), played=8).script
    lichess.broadcast("round001", script, 5)
    async with pasting(text) as (daemon, manager):
        await daemon.sees("move", 5)
        game = daemon.events("game_started")[0]["game"]
        for _ in range(2):
            daemon.service.ingest.ignore(game)
        lichess.finish(script.id)
        lichess.broadcast("round001", script)
        lichess.broadcast("round001", random_script(2), 0)
        await until(lambda: not lichess.open["game"])
        await daemon.sees("game_started", 1 + (text == ROUND))
        assert len(daemon.events("move")) == 5
        manager.restore(game)
        await daemon.sees("game_ended")
    assert [move["uci"] for move in daemon.events("move")[5:]] == script.ucis


async def test_each_mistyped_target_has_its_cause_until_it_is_removed(pasting, lichess):
    lichess.start(random_script(1), played=8)
    mistyped = ["nothing1", "@Nobody", "lichess.org/team/none", "lichess.org/swiss/nothing1"]
    async with pasting("@Ann", *mistyped) as (daemon, manager):
        await until(lambda: len(manager.failures) == len(mistyped))
        assert manager.failures.keys() == set(map(target, mistyped))
        assert "no such user: Nobody" in manager.failures[target("@Nobody")]
        await daemon.sees("move", 5)
        manager.set_pasted([target("@Ann")])
        await until(lambda: not manager.failures)
