"""Single games and crowds of them, against the stand-in."""

import asyncio
import json
import random

import pytest

from support.daemon import assert_played, standing_moves, until
from support.games import OPERA, chess960, needs_data, random_script, real_scripts, scripted


async def test_a_game_is_predicted_three_plies_behind_the_board(watch, lichess):
    script = scripted(OPERA, status="mate")
    lichess.start(script, played=12)
    async with watch(f"https://lichess.org/{script.id}/black#12") as daemon:
        await daemon.sees("move", 9)
        await until(lambda: lichess.open["game"])
        lichess.play(script.id, 2)
        await daemon.sees("prediction", 12)
        assert len(daemon.events("move")) == 11
        lichess.finish(script.id)
        assert_played(await daemon.exits(), [script])
    (started,) = daemon.events("game_started")
    assert (started["time_control"], started["lag_plies"], started["replayed"]) == (
        "180+2",
        3,
        False,
    )
    unknown = dict.fromkeys(("title", "team", "fide_id"))
    assert started["white"] == {"name": "Ann", "rating": 1800, **unknown}
    timely = {event["ply"] for event in daemon.events("prediction") if event["timely"]}
    assert {10, 12} <= timely and min(timely) == 10
    assert daemon.events("game_ended")[0]["reason"] == "mate"


@pytest.mark.parametrize(
    "scripts",
    [
        pytest.param(lambda: list(real_scripts(300)), marks=needs_data, id="300 real"),
        pytest.param(lambda: [random_script(seed, 30) for seed in range(30)], id="30 synthetic"),
    ],
)
async def test_a_crowd_survives_dropped_connections_and_429s(watch, lichess, scripts):
    scripts, rng = scripts(), random.Random(0)
    for script in scripts:
        lichess.start(script, played=min(rng.randrange(10), len(script.moves)))
    lichess.pause_s = 0.3
    async with watch(*(script.id for script in scripts)) as daemon:
        await daemon.sees("game_started", len(scripts))
        for tick in range(1000):
            if not (running := [i for i, game in lichess.games.items() if not game.over]):
                break
            for game_id in running:
                lichess.play(game_id, rng.randrange(6))
            if tick % 5 == 3:
                lichess.drop_connections()
            if tick in (2, 9, 30):
                lichess.refuse_next = 1
                await until(lambda: not lichess.refuse_next)
            await asyncio.sleep(0.1)
        assert_played(await daemon.exits(), scripts)
    assert len(lichess.refused_at) >= 2
    assert lichess.most_open["game"] >= 7


async def test_a_429_pauses_streams_as_well(watch, lichess):
    lichess.start(scripted(OPERA), played=8)
    lichess.start(random_script(1), played=8)
    async with watch("game0001", "g0000001", game_streams=1, pause_s=1) as daemon:
        await until(lambda: lichess.open["game"])
        lichess.refuse_next = 1
        await until(lambda: lichess.refused_at)
        await asyncio.sleep(0.2)
        lichess.drop_connections()
        await until(lambda: lichess.count("/api/stream/game") == 2)
    (refused_at,) = lichess.refused_at
    assert min(at for at, _ in lichess.requests if at > refused_at) >= refused_at + 1
    assert not daemon.service.ingest.failed


async def test_a_silent_stream_is_reopened(watch, lichess, logs):
    script = scripted(OPERA)
    lichess.start(script, played=8)
    async with watch(script.id, silence_s=0.3) as daemon:
        await until(lambda: lichess.count("/api/stream/game") >= 2)
        lichess.finish(script.id)
        assert_played(await daemon.exits(), [script])
    assert any("went silent" in entry.get("cause", "") for entry in logs)


async def test_chess960_and_set_up_positions_are_predicted_and_other_variants_skipped(
    watch, lichess, logs
):
    scripts = [
        random_script(3, 60, **chess960(99)),
        random_script(4, variant="fromPosition", fen="r3k3/pp6/8/8/8/8/5PPP/4K2R b Kq - 0 20"),
    ]
    for script in [*scripts, random_script(5, variant="crazyhouse")]:
        lichess.start(script, played=6)
    async with watch(*lichess.games) as daemon:
        await until(lambda: lichess.open["game"] == 2)
        for game_id in lichess.games:
            lichess.finish(game_id)
        assert_played(await daemon.exits(), scripts)
    assert [entry["variant"] for entry in logs if "variant" in entry] == ["crazyhouse"]


async def test_one_bad_game_never_stops_the_others(watch, lichess, logs):
    good, illegal, unplayable = (random_script(seed) for seed in range(3))
    lichess.start(good)
    lichess.start(illegal).sans[6] = "Kd5"
    lichess.start(unplayable).script.fen = "8/8/8/8/8/8/8/8 w - - 0 1"
    for game_id in lichess.games:
        lichess.finish(game_id)
    async with watch(*lichess.games, "missing1") as daemon:
        games = standing_moves(await daemon.exits())
    assert {game: len(moves) for game, moves in games.items()} == {good.id: 40, illegal.id: 6}
    assert daemon.service.ingest.failed
    text = str(logs)
    assert (
        "illegal move Kd5 at ply 7" in text
        and "cannot be played" in text
        and "no such game" in text
    )


async def test_an_aborted_game_ends_without_a_result(watch, lichess):
    lichess.start(scripted("e4", status="aborted", winner=None), played=1)
    async with watch("game0001") as daemon:
        await daemon.sees("game_started")
        lichess.games["game0001"].over = True  # No stream is told.
        await daemon.exits()
    (ended,) = daemon.events("game_ended")
    assert (ended["result"], ended["reason"]) == ("*", "aborted")


async def test_a_stream_that_is_throttled_gives_way_to_polling(watch, lichess):
    script = scripted(OPERA)
    lichess.start(script, played=8)
    lichess.canned[f"/api/stream/game/{script.id}"] = 429, b'{"error":"Please only run 8"}'
    async with watch(script.id, pause_s=1) as daemon:
        await until(lambda: lichess.count("/api/stream"))
        lichess.finish(script.id)
        assert_played(await daemon.exits(), [script])
    assert lichess.count("/api/stream") == 1


async def test_a_game_outlives_a_few_exports_that_leave_it_out(watch, lichess):
    script, path = scripted(OPERA), "/api/games/export/_ids"
    lichess.start(script, played=8)
    async with watch(script.id, game_streams=0) as daemon:
        await daemon.sees("move")
        lichess.canned[path], before = (200, b""), lichess.count(path)
        await until(lambda: lichess.count(path) > before + 5)
        lichess.canned.clear()
        lichess.finish(script.id)
        assert_played(await daemon.exits(), [script])


async def test_a_takeback_just_before_the_end_is_caught_by_a_last_export(watch, lichess):
    live = lichess.start(scripted(OPERA), played=20)
    async with watch("game0001") as daemon:
        await daemon.sees("move", 17)
        await until(lambda: lichess.open["game"])
        # The stream goes on to deliver all twenty plies; exports know of eighteen.
        export = live.export(delayed=False) | {"moves": " ".join(live.sans[:18])}
        export |= {"status": "resign", "winner": "white"}
        lichess.canned["/api/games/export/_ids"] = 200, json.dumps(export).encode()
        live.over = True
        lichess.notify()
        assert len(standing_moves(await daemon.exits())["game0001"]) == 18


async def test_a_resumed_game_that_lichess_no_longer_has_is_ended_once(watch, lichess):
    gone, other = (lichess.start(random_script(n, 8), played=8).script for n in (1, 2))
    async with watch(gone.id) as daemon:
        await daemon.sees("move", 5)
    del lichess.games[gone.id]
    lichess.finish(other.id)
    async with watch(other.id, poll_s=0.01) as daemon:
        await daemon.exits()
    (ended,) = daemon.events("game_ended", gone.id)
    assert (ended["result"], ended["reason"]) == ("*", "unknownFinish")
    assert not daemon.service.ingest.failed
