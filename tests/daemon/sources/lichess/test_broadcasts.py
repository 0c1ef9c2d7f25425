import threading
import time
from contextlib import closing

import pytest

from kibitzd.sources.http import read_messages
from kibitzd.sources.lichess import broadcast_games
from kibitzd.sources.lichess.broadcast_directory import BroadcastRound, event_is_over
from kibitzd_models.game import Pool
from kibitzd_models.io.conventions import NO_CONVENTIONS
from kibitzd_pipelines.storage.archive import Archive
from support.daemon import standing_moves, until
from support.games import OPERA, random_script, scripted

ROUND = "https://lichess.org/broadcast/open/round-1/round001"
EVENT, GROUP = (f"https://lichess.org/broadcast/open/{id_}" for id_ in ("event001", "group001"))
QUICK_CHECKS = {"discover_s": 0.01}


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
    lichess.round_dates["round001"] = {"finishedAt": days_ago(0.01)}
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
    threads, read_bytes = set(), broadcast_games.read_bytes

    def spy(*arguments):
        threads.add(threading.current_thread())
        return read_bytes(*arguments)

    monkeypatch.setattr(broadcast_games, "read_bytes", spy)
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
    assert messages == [b"one\n\n1. e4\n\n\n", b"two\n\n\n", b"three"]


@pytest.mark.parametrize(("written", "result"), [("=", "1/2-1/2"), ("?", "*"), ("adjourned", "*")])
def test_a_game_is_read_whatever_its_result_looks_like_unless_it_broke_off(written, result):
    pgn = f'[White "Ann"]\n[Result "{written}"]\n\n1. e4 e5 {written}'.encode()
    (parsed,) = broadcast_games.parse_games(pgn + b"\n\n\n", "round", NO_CONVENTIONS)
    assert (parsed.game.moves, parsed.game.result) == (("e2e4", "e7e5"), result)
    assert not broadcast_games.parse_games(pgn, "round", NO_CONVENTIONS)


def days_ago(days):
    return round(1000 * (time.time() - 86400 * days))


@pytest.fixture
def festival(lichess):
    """A group of two sections, each with one running game."""
    scripts = {f"round00{n}": random_script(n, 8) for n in (1, 2)}
    for round_id, script in scripts.items():
        lichess.broadcast(round_id, script, 4)
    lichess.events = {"event001": ["round001"], "event002": ["round002"]}
    lichess.groups["group001"] = list(lichess.events)
    return scripts


async def test_a_group_is_followed_on_one_stream_until_its_last_round_ends(
    watch, lichess, festival
):
    async with watch(GROUP, **QUICK_CHECKS) as daemon:
        await daemon.sees("move", 8)
        lichess.broadcast("round003", late := random_script(3, 8))
        lichess.events["event002"].append("round003")
        await daemon.sees("game_ended")
        for round_id, script in festival.items():
            lichess.broadcast(round_id, script)
        lichess.finished_rounds |= set(lichess.rounds)
        events = await daemon.exits()
    assert list(lines(events).values()) == [s.ucis for s in (*festival.values(), late)]
    assert lichess.most_open["broadcast"] == 1 and not daemon.service.ingest.failed


async def test_a_group_gains_rounds_though_lichess_describes_nothing(watch, lichess, festival):
    lichess.descriptions_left = 0
    async with watch(GROUP, once=False, **QUICK_CHECKS) as daemon:
        await daemon.sees("move", 8)
        lichess.broadcast("round003", random_script(3, 8))
        lichess.events["event002"].append("round003")
        for round_id, script in festival.items():
            lichess.broadcast(round_id, script)
        await daemon.sees("game_ended", 3)


@pytest.mark.parametrize(
    ("descriptions", "streams", "sources"),
    [(100, 2, {"group001"}), (100, 0, {"group001"}), (0, 2, {"round001", "round002"})],
)
async def test_every_section_of_a_group_is_found(
    watch, lichess, festival, descriptions, streams, sources
):
    lichess.descriptions_left = descriptions
    async with watch("broadcasts", broadcast_streams=streams) as daemon:
        await daemon.sees("move", 8)
        for round_id, script in festival.items():
            lichess.broadcast(round_id, script)
        await daemon.exits()
    assert len(daemon.events("game_ended")) == 2
    assert {
        e["source"].removeprefix("broadcast:") for e in daemon.events("game_started")
    } == sources


async def test_a_mistyped_event_is_an_error(watch, logs):
    async with watch(EVENT) as daemon:
        await daemon.exits()
    (error,) = [entry for entry in logs if entry["log_level"] == "error"]
    assert "event001" in error["cause"] and "check the address" in error["cause"]


async def test_a_round_that_lichess_will_not_describe_is_streamed_and_stops_no_other_target(
    watch, lichess, logs
):
    lichess.descriptions_left, script = 0, random_script(1, 8)
    lichess.broadcast("round001", script, 4)
    other = lichess.start(random_script(2, 8), played=5).script
    async with watch(ROUND, other.id, once=False, pause_s=3600, **QUICK_CHECKS) as daemon:
        await daemon.sees("move", 9)
        await until(lambda: lichess.count("/api/broadcast/-/-/"))
        lichess.broadcast("round001", script)
        lichess.finish(other.id)
        await daemon.exits()
    assert len(daemon.events("game_ended")) == 2 and lichess.count("/api/broadcast/-/-/") == 1
    assert [e["cause"] for e in logs if "describe" in e["event"]] == [
        "Use an oauth token to get more requests."
    ]


@pytest.mark.parametrize("target", [ROUND, EVENT])
@pytest.mark.parametrize("finished", [True, False], ids=["on leaving", "while it stands still"])
async def test_a_result_that_is_typed_in_is_found(watch, lichess, target, finished):
    script = random_script(1, 8)
    lichess.broadcast("round001", script, 8)
    lichess.events["event001"] = ["round001"]
    async with watch(target, once=False, **QUICK_CHECKS) as daemon:
        await daemon.sees("move", 8)
        lichess.type_result("round001", script)
        lichess.finished_rounds = {"round001"} if finished else set()
        await (daemon.exits() if finished else daemon.sees("game_ended"))
    assert [event["result"] for event in daemon.events("game_ended")] == ["1-0"]
    assert lichess.count("/api/stream") == 1


async def test_a_download_that_the_stream_has_overtaken_takes_no_move_back(watch, lichess):
    script, path = random_script(1, 8), "/api/broadcast/round/round001.pgn"
    lichess.broadcast("round001", script, 4)
    lichess.canned[path] = 200, lichess.rounds["round001"][script.id].encode()
    lichess.broadcast("round001", script, 6)
    async with watch(ROUND, **QUICK_CHECKS) as daemon:
        await until(lambda: lichess.count(path) > 1)
    assert len(daemon.events("move")) == 6 and not daemon.events("correction")


async def test_a_past_event_with_an_unplayed_round_gives_its_games(watch, lichess):
    lichess.broadcast("round001", script := random_script(1, 8))
    lichess.rounds["tiebreak"], lichess.events["event001"] = {}, ["round001", "tiebreak"]
    lichess.round_dates = {"round001": {"finishedAt": days_ago(30)}, "tiebreak": {}}
    async with watch(EVENT, once=False) as daemon:
        assert lines(await daemon.exits()) == {f"round001/{script.id}": script.ucis}


@pytest.mark.parametrize(
    ("ended", "last_round", "over"),
    [
        (30, BroadcastRound(starts_at=days_ago(29)), True),
        (30, BroadcastRound(), True),
        (30, BroadcastRound(starts_at=days_ago(-1)), False),
        (30, BroadcastRound(starts_at=days_ago(0.1)), False),
        (30, BroadcastRound(starts_at=days_ago(29), ongoing=True), False),
        (1.8, BroadcastRound(), False),
    ],
)
def test_a_round_is_waited_for_unless_it_is_long_overdue(ended, last_round, over):
    assert event_is_over([BroadcastRound(finished_at=days_ago(ended)), last_round]) == over


async def test_a_new_round_s_empty_chapter_is_no_game_but_a_pairing_is(watch, lichess):
    lichess.rounds["round001"] = {}
    async with watch(ROUND) as daemon:
        await until(lambda: lichess.count("/api/broadcast/-/-/") > 1)
        lichess.broadcast("round001", random_script(1), 0)
        await daemon.sees("game_started")
    assert [event["white"]["name"] for event in daemon.events("game_started")] == ["Ann"]


async def test_a_broadcast_of_lichess_games_survives_a_restart(watch, lichess, tmp_path):
    script, site, moves = random_script(1, 12), "https://lichess.org/aB3dE6gH", []
    for plies in (6, 8, None):
        lichess.broadcast("round001", script, plies, Site=site)
        async with watch(ROUND) as daemon:
            await daemon.sees("move", (plies or 12) - len(moves))
        moves += [move["uci"] for move in daemon.events("move")]
        assert len(daemon.events("game_started")) == (plies == 6)
    assert moves == script.ucis and not lichess.count("/api/games")
    with closing(Archive(tmp_path)) as archive:
        assert [game.pool for game in archive.games()] == [Pool.LICHESS]


@pytest.mark.parametrize(("target", "fix"), [(EVENT, "create a token"), (GROUP, "each section")])
async def test_a_past_event_that_cannot_be_read_says_what_to_do(
    watch, lichess, festival, logs, target, fix
):
    lichess.finished_rounds, lichess.descriptions_left = set(festival), 0
    async with watch(target, **QUICK_CHECKS):
        await until(lambda: any(fix in entry.get("problem", "") for entry in logs))


async def test_descriptions_keep_within_the_allowance(watch, lichess):
    lichess.broadcast("round001", random_script(1), 2)
    async with watch(ROUND, pause_s=3600, discover_s=0.001):
        await until(lambda: lichess.count("/api/broadcast/round/") > 5)
    assert lichess.count("/api/broadcast/-/-/") == 9


async def test_a_finished_round_whose_stream_fails_is_downloaded(watch, lichess):
    lichess.broadcast("round001", script := random_script(1, 8))
    lichess.finished_rounds = {"round001"}
    lichess.canned["/api/stream/broadcast/round/round001.pgn"] = 502, b""
    async with watch(ROUND, **QUICK_CHECKS) as daemon:
        assert list(lines(await daemon.exits()).values()) == [script.ucis]
