import pytest

from kibitzd.config import Settings
from kibitzd.sources.game_filter import GameFilter, Quota
from kibitzd.sources.lichess import tournaments
from kibitzd_models.errors import InputError
from kibitzd_models.game import Game, Player
from kibitzd_models.game.time_control import TimeControl
from support.daemon import assert_played, until
from support.games import random_script


@pytest.mark.parametrize("kind", ["tournament", "swiss"])
async def test_running_and_later_games_are_followed_until_the_event_ends(watch, lichess, kind):
    earlier, running, brief = (random_script(seed) for seed in range(3))
    lichess.start(earlier)
    lichess.finish(earlier.id)
    lichess.start(running, played=10)
    event = lichess.tournaments["event001"] = {"games": [earlier.id, running.id], "round": 1}
    async with watch(f"https://lichess.org/{kind}/event001") as daemon:
        await daemon.sees("game_started")
        lichess.start(brief)
        lichess.finish(brief.id)
        lichess.finish(running.id)
        event.update(games=[*event["games"], brief.id], round=2, finished=True)
        assert_played(await daemon.exits(), [running, brief])


async def test_a_swiss_round_is_read_once(watch, lichess):
    lichess.start(random_script(1), played=10)
    lichess.tournaments["event001"] = {"games": list(lichess.games), "round": 1}
    async with watch("https://lichess.org/swiss/event001"):
        await until(lambda: lichess.count("/api/swiss") > 5)
    assert lichess.count("/api/swiss/event001/games") == 1


async def test_a_finished_arena_gives_all_its_games_in_one_export(watch, lichess):
    scripts = [random_script(seed, 10) for seed in range(6)]
    for script in scripts:
        lichess.start(script).created -= 10**7 * (6 - len(lichess.games))
        lichess.finish(script.id)
    lichess.tournaments["event001"] = {"games": list(lichess.games), "finished": True}
    async with watch("https://lichess.org/tournament/event001", max_games=2) as daemon:
        assert_played(await daemon.exits(), scripts)
    assert not lichess.count("/api/games/export")


async def test_arenas_are_found_as_they_begin_and_quotas_are_kept(watch, lichess):
    ratings = (1300, 1400, 1500, 2100, 2500)
    async with watch("arenas", once=False, quota=["blitz:1200-1599=2", "2400-=5"]) as daemon:
        await until(lambda: lichess.count("/api/tournament"))
        for seed, rating in enumerate(ratings):
            lichess.start(random_script(seed, rating=rating), played=8)
        lichess.tournaments["event001"] = {"games": list(lichess.games)}
        await daemon.sees("game_started", 3)
        await until(lambda: lichess.count("/api/tournament/event001/games") > 2)
    assert sorted(e["white"]["rating"] for e in daemon.events("game_started")) == [1400, 1500, 2500]


def test_a_quota_for_ratings_does_not_take_unrated_players():
    selection = GameFilter(Settings(quota=["rapid:1000-2000=5"]))
    game = Game(time_control=TimeControl.of(600))
    assert not selection.collect(game)
    assert selection.collect(Game(white=Player("A", 1500), time_control=TimeControl.of(600)))
    assert not selection.collects_speed("bullet")


@pytest.mark.parametrize("text", ["blitz", "fast=5", "blitz:1200=5", "=many"])
def test_a_bad_quota_is_explained(text):
    with pytest.raises(InputError, match="blitz"):
        Quota.parse(text)


@pytest.mark.parametrize("kind", ["tournament", "swiss"])
async def test_an_event_with_no_description_is_over_when_its_games_are(watch, lichess, kind):
    script = random_script(1)
    lichess.start(script, played=10)
    lichess.tournaments["event001"] = {"games": [script.id]}
    lichess.canned[f"/api/{kind}/event001"] = 404, b""
    async with watch(f"https://lichess.org/{kind}/event001") as daemon:
        await daemon.sees("game_started")
        lichess.finish(script.id)
        assert_played(await daemon.exits(), [script])


async def test_a_big_arena_s_newest_games_are_polled_before_the_rest_is_read(
    watch, lichess, monkeypatch
):
    monkeypatch.setattr(tournaments, "_FIRST_READ_GAMES", 3)
    for seed in range(10):
        lichess.start(random_script(seed, 6), played=5).created -= 1000 * (10 - seed)
    oldest, *finished, newest = lichess.games
    for game_id in finished:
        lichess.finish(game_id)
    lichess.tournaments["event001"] = {"games": list(lichess.games)}
    async with watch("https://lichess.org/tournament/event001", poll_s=1) as daemon:
        await daemon.sees("game_started", 2)
    assert [event["game"] for event in daemon.events("game_started")] == [newest, oldest]
    exports = [path.rpartition("/")[2] for _, path in lichess.requests if "/games" in path]
    assert exports[:3] == ["games", "_ids", "games"]


async def test_live_games_do_not_wait_for_a_long_run_of_finished_ones(
    watch, lichess, monkeypatch, logs
):
    monkeypatch.setattr(tournaments, "_FIRST_READ_GAMES", 2)
    monkeypatch.setattr(tournaments, "_MAX_FINISHED_IN_A_ROW", 4)
    for seed in range(200):
        lichess.start(random_script(seed, 1), played=1).over = seed < 199
    lichess.tournaments["event001"], lichess.games_per_s = {"games": list(lichess.games)}, 20
    async with watch("https://lichess.org/tournament/event001", game_streams=0):
        await until(lambda: any("older running games" in entry["event"] for entry in logs))
