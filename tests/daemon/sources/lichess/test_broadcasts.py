import threading

import pytest

from kibitzd.sources.http import read_messages
from kibitzd.sources.lichess import broadcasts
from support.daemon import standing_moves, until
from support.games import OPERA, random_script, scripted

ROUND = "https://lichess.org/broadcast/open/round-1/round001"


def lines(events):
    return {game: [move["uci"] for move in moves] for game, moves in standing_moves(events).items()}


@pytest.mark.parametrize("streams", [1, 0], ids=["streamed", "polled"])
async def test_a_round_is_followed_through_a_correction_to_its_end(watch, lichess, streams):
    misread, opera = scripted("e4 e5 Nc3 d6"), scripted(OPERA, white="Ånn, Ž")
    other = random_script(2)
    lichess.broadcast("round001", misread, 4)
    lichess.broadcast("round001", other, 10)
    async with watch(f"{ROUND}/{other.id}#boards", broadcast_streams=streams) as daemon:
        await daemon.sees("move", 14)
        lichess.broadcast("round001", opera, 20)
        await daemon.sees("correction")
        lichess.drop_connections()
        lichess.broadcast("round001", opera)
        lichess.broadcast("round001", other)
        events = await daemon.exits()
    assert lines(events) == {"round001/game0001": opera.ucis, f"round001/{other.id}": other.ucis}
    assert [event["keep_plies"] for event in daemon.events("correction")] == [2]
    assert daemon.events("game_updated")[0]["white"]["name"] == "Ånn, Ž"
    assert bool(lichess.count("/api/stream")) == bool(streams)


async def test_a_round_s_stream_is_closed_when_lichess_marks_it_finished(watch, lichess):
    lichess.broadcast("round001", random_script(1), 10)
    async with watch(ROUND, once=False) as daemon:
        await daemon.sees("move", 10)
        lichess.finished_rounds.add("round001")
        await daemon.exits()
    await until(lambda: not lichess.open["broadcast"])
    assert not daemon.service.ingest.tracker


async def test_an_event_gains_rounds_that_are_created_later(watch, lichess):
    first, second = random_script(1), random_script(2)
    lichess.broadcast("round001", first, 10)
    lichess.events["event001"] = ["round001"]
    async with watch("https://lichess.org/broadcast/open/event001") as daemon:
        await daemon.sees("move", 10)
        lichess.broadcast("round001", first)
        lichess.broadcast("round002", second)
        lichess.events["event001"].append("round002")
        await daemon.sees("game_ended", 2)
        lichess.finished_rounds |= {"round001", "round002"}
        assert list(lines(await daemon.exits()).values()) == [first.ucis, second.ucis]


async def test_more_rounds_than_streams_are_found_and_followed(watch, lichess):
    for number in range(4):
        lichess.broadcast(f"round00{number}", random_script(number), 6)
    async with watch("broadcasts", once=False) as daemon:
        await daemon.sees("move", 24)
    assert lichess.most_open["broadcast"] == 2


async def test_a_refusal_says_how_to_get_a_token(watch, lichess, logs):
    lichess.token = "lip_secret"
    async with watch(ROUND) as daemon:
        await daemon.exits()
    (error,) = [entry for entry in logs if entry["log_level"] == "error"]
    assert "study:read" in error["cause"] and "KIBITZD_TOKEN" in error["cause"]


async def test_a_token_is_sent_and_never_logged(watch, lichess, logs):
    lichess.token = "lip_secret"
    lichess.broadcast("round001", random_script(1), 4)
    async with watch(ROUND, token="lip_secret") as daemon:
        await daemon.sees("move", 4)
        lichess.drop_connections()
        await until(lambda: lichess.count("/api/stream") == 2)
    assert "retrying" in str(logs) and "lip_secret" not in str(logs)


@pytest.mark.parametrize("target", [ROUND, "https://lichess.org/broadcast/open/event001"])
@pytest.mark.parametrize("described", [True, False])
async def test_a_finished_broadcast_is_read_with_or_without_its_description(
    watch, lichess, target, described
):
    script = random_script(1)
    lichess.broadcast("round001", script)
    lichess.events["event001"], lichess.finished_rounds = ["round001"], {"round001"}
    for path in () if described else ("-/-/round001", "event001", "round/round001.pgn"):
        lichess.canned[f"/api/broadcast/{path}"] = 401, b""
    async with watch(target) as daemon:
        assert list(lines(await daemon.exits()).values()) == [script.ucis]


async def test_a_throttled_round_is_polled(watch, lichess):
    lichess.broadcast("round001", random_script(1))
    lichess.canned["/api/stream/broadcast/round/round001.pgn"] = 429, b""
    async with watch(ROUND) as daemon:
        await daemon.sees("game_ended")


@pytest.mark.parametrize("target", [ROUND, "https://lichess.org/broadcast/open/event001"])
async def test_a_mistyped_broadcast_is_an_error_even_with_no_stream_to_be_had(watch, logs, target):
    async with watch(target, broadcast_streams=0) as daemon:
        await daemon.exits()
    (error,) = [entry for entry in logs if entry["log_level"] == "error"]
    assert "check the address" in error["cause"]


async def test_a_polled_event_s_finished_round_is_left_alone(watch, lichess):
    first, rounds = random_script(1, 6), ["round001", "round002"]
    lichess.broadcast("round001", first, 2)
    lichess.broadcast("round002", random_script(2), 2)
    lichess.events["event001"] = rounds

    def downloads():
        return [lichess.count(f"/api/broadcast/round/{name}") for name in rounds]

    options = {"broadcast_streams": 0, "poll_s": 0.01, "discover_s": 0.01}
    async with watch("lichess.org/broadcast/open/event001", **options) as daemon:
        await daemon.sees("move", 4)
        lichess.broadcast("round001", first)
        lichess.finished_rounds.add("round001")
        asked = lichess.count("/api/broadcast/event001")
        await until(lambda: lichess.count("/api/broadcast/event001") > asked + 2)
        finished, running = downloads()
        await until(lambda: downloads()[1] > running + 2)
        await daemon.sees("game_ended")
    assert downloads()[0] == finished


async def test_the_games_of_a_round_that_is_given_up_are_dropped(watch, lichess):
    lichess.broadcast("round001", random_script(1), 4)
    async with watch(ROUND) as daemon:
        await daemon.sees("move", 4)
        lichess.canned["/api/stream/broadcast/round/round001.pgn"] = 404, b""
        lichess.drop_connections()
        await daemon.exits()
    assert daemon.service.ingest.failed and not daemon.service.ingest.tracker


async def test_a_whole_round_is_not_parsed_on_the_event_loop(watch, lichess, monkeypatch):
    threads, read_bytes = set(), broadcasts.read_bytes

    def spy(*arguments):
        threads.add(threading.current_thread())
        return read_bytes(*arguments)

    monkeypatch.setattr(broadcasts, "read_bytes", spy)
    lichess.broadcast("round001", random_script(1), 2)
    async with watch(ROUND, broadcast_streams=0) as daemon:
        await daemon.sees("move", 2)
    assert threads and threading.current_thread() not in threads


@pytest.mark.parametrize("size", [1, 2, 5, 100])
async def test_messages_are_the_same_wherever_the_reads_fall(size):
    text = b" one\n\n1. e4\n\n\n \n\n\ntwo\n\n\n\nthree"

    async def chunks():
        for start in range(0, len(text), size):
            yield text[start : start + size]

    messages = [message async for message in read_messages(chunks(), b"\n\n\n")]
    assert messages == [b"one\n\n1. e4", b"two", b"three"]
