import pytest

from kibitzd.sources import outage_log
from kibitzd_pipelines.storage.checkpoints import Checkpoints
from support.daemon import assert_played, until
from support.games import OPERA, random_script, scripted


async def test_tv_is_backfilled_at_once_and_not_delayed(watch, lichess):
    script = scripted(OPERA, status="mate")
    lichess.start(script, played=15)
    lichess.feature("best", script.id)
    async with watch("tv") as daemon:
        await daemon.sees("move", 15)
        lichess.play(script.id)
        await daemon.sees("prediction", 17)
        latest = daemon.events("prediction")[-1]
        assert (latest["ply"], latest["timely"], latest["lag_plies"]) == (17, True, 0)
        lichess.finish(script.id)
        assert_played(await daemon.exits(), [script])


async def test_a_game_missing_from_the_list_waits_for_the_delayed_export(watch, lichess):
    script = scripted(OPERA)
    lichess.start(script, played=15)
    lichess.feature("blitz", script.id)
    lichess.tv_lists_featured = False
    async with watch("tv:blitz") as daemon:
        await until(lambda: lichess.count("/api/games/export") >= 2)
        assert not daemon.events()
        lichess.play(script.id, 3)
        await daemon.sees("move", 18)
        assert not daemon.events("game_started")[0]["partial"]


async def test_a_switch_with_no_game_end_fetches_the_ending(watch, lichess):
    first, second = random_script(1), random_script(2, winner="black")
    lichess.start(first, played=10)
    lichess.start(second, played=20)
    lichess.feature("best", first.id)
    async with watch("tv", once=False) as daemon:
        await daemon.sees("move", 10)
        lichess.feature("best", second.id)
        await daemon.sees("move", 20, second.id)
        lichess.play(first.id, 10)
        await daemon.sees("move", 17, first.id)
        assert daemon.events("game_updated", first.id)[-1]["lag_plies"] == 3
        lichess.finish(first.id)
        lichess.finish(second.id)
        await daemon.sees("game_ended", 2)
        assert_played(daemon.events(), [first, second])


async def test_moves_missed_while_disconnected_are_filled_in(watch, lichess):
    script = scripted(OPERA)
    lichess.start(script, played=4)
    lichess.feature("best", script.id)
    lichess.feature("blitz", script.id)
    async with watch("tv", "https://lichess.org/tv/blitz") as daemon:
        await daemon.sees("move", 4)
        lichess.drop_connections()
        lichess.play(script.id, 9)
        await daemon.sees("move", 13)
        lichess.finish(script.id)
        assert_played(await daemon.exits(), [script])


@pytest.mark.parametrize("closed_by", ["us", "lichess"])
async def test_a_long_think_is_no_outage(watch, lichess, logs, tmp_path, monkeypatch, closed_by):
    monkeypatch.setattr(outage_log, "_SHORTEST_S", 0)
    script = lichess.start(random_script(1, 8), played=4).script
    lichess.feature("best", script.id)
    lichess.tv_idle_s, silence_s = (1, 90) if closed_by == "lichess" else (None, 1)
    async with watch("tv", silence_s=silence_s, game_streams=0) as daemon:
        await until(lambda: lichess.count("/api/tv/feed") > 2)
        lichess.finish(script.id)
        assert_played(await daemon.exits(), [script])
    assert not list(Checkpoints(tmp_path).gaps())
    assert not [entry for entry in logs if entry.get("what") == "tv:best"]


async def test_a_feed_that_cannot_be_opened_again_is_an_outage(watch, lichess):
    lichess.feature("best", lichess.start(random_script(1, 8), played=4).script.id)
    lichess.tv_idle_s = 0.3
    async with watch("tv") as daemon:
        await daemon.sees("move", 4)
        lichess.canned["/api/tv/feed"] = 502, b""
        await until(lambda: daemon.service.ingest.source_healths["tv:best"].state == "dead")
