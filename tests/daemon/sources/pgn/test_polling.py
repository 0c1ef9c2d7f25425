import asyncio
from collections import Counter
from dataclasses import replace
from unittest.mock import Mock

import pytest

from kibitzd.config import Settings
from kibitzd.sources.pgn.source_names import name_pgns
from kibitzd.sources.targets import Target, TargetKind
from kibitzd.tracking import recovery
from kibitzd.web.viewer_delay import DelayRules
from kibitzd_pipelines.storage.checkpoints import Checkpoints
from support.daemon import standing_moves, until
from support.games import OPERA, random_script, scripted


@pytest.fixture(params=["file", "url"])
def feed(request, tmp_path, lichess):
    """A target, and a function that rewrites it."""
    path = tmp_path / "games.pgn"

    def write(text):
        path.with_suffix(".new").write_text(text)
        path.with_suffix(".new").replace(path)
        lichess.canned["/live/games.pgn"] = 200, text.encode()

    return str(path) if request.param == "file" else f"{lichess.url}/live/games.pgn", write


async def test_a_growing_file_keeps_its_games_when_they_change_places(watch, feed):
    target, write = feed
    one, two = scripted(OPERA), random_script(2, white="Cy", black="Di")
    write(one.pgn(4) + two.pgn(2))
    async with watch(target) as daemon:
        await daemon.sees("move", 6)
        write(two.pgn() + one.pgn())
        games = standing_moves(await daemon.exits())
    assert [[move["uci"] for move in moves] for moves in games.values()] == [one.ucis, two.ucis]
    assert not daemon.events("correction")


async def test_a_file_overwritten_with_the_next_round_has_new_games(watch, feed):
    target, write = feed
    write(scripted(OPERA).pgn(20, Round="1.1"))
    async with watch(target, once=False) as daemon:
        await daemon.sees("move", 20)
        write(scripted("e4 e5", black="Cy").pgn(2, Round="2.1"))
        await daemon.sees("move", 22)
        await daemon.sees("game_ended")
    first, second = daemon.events("game_started")
    (ended,) = daemon.events("game_ended")
    assert first["game"] == ended["game"] != second["game"]
    assert (ended["result"], ended["reason"]) == ("*", "overwritten")
    assert not daemon.events("correction")


async def test_a_corrected_name_keeps_the_game(watch, feed):
    target, write = feed
    write(scripted(OPERA, white="Morfy").pgn(4))
    async with watch(target) as daemon:
        await daemon.sees("move", 4)
        write(scripted(OPERA, white="Morphy").pgn())
        assert len(standing_moves(await daemon.exits())) == 1
    assert daemon.events("game_updated")[0]["white"]["name"] == "Morphy"


async def test_a_file_caught_half_written_withdraws_nothing(watch, tmp_path):
    path, script = tmp_path / "games.pgn", scripted(OPERA)
    path.write_text(script.pgn(20))
    async with watch(str(path), poll_s=4) as daemon:
        await daemon.sees("move", 20)
        path.write_text(script.pgn(22)[:400])
        await asyncio.sleep(1)
        path.write_text(script.pgn(22))
        await daemon.sees("move", 22)
    assert not daemon.events("correction")


async def test_a_file_that_does_not_exist_yet_is_waited_for(watch, tmp_path, logs):
    async with watch(str(tmp_path / "later.pgn")) as daemon:
        await until(lambda: "No such file" in str(logs))
        (tmp_path / "later.pgn").write_text("1. e4 e5")
        await daemon.sees("move", 2)


async def test_a_wrong_address_is_an_error(watch, lichess):
    async with watch(f"{lichess.url}/live/nothing.pgn") as daemon:
        await daemon.exits()
    assert daemon.service.ingest.failed


async def test_two_files_of_one_name_keep_their_own_games(watch, tmp_path):
    scripts = {"open": scripted(OPERA), "women": random_script(2, white="Cy", black="Di")}
    paths = [tmp_path / section / "games.pgn" for section in scripts]

    def write(plies):
        for path in paths:
            path.parent.mkdir(exist_ok=True)
            path.write_text(scripts[path.parent.name].pgn(plies))

    write(4)
    async with watch(*map(str, paths)) as daemon:
        await daemon.sees("move", 8)
    sources = {e["white"]["name"]: e["source"] for e in daemon.events("game_started")}
    assert sources == {"Ann": "pgn:games.pgn", "Cy": "pgn:games.pgn#2"}
    write(None)
    async with watch(*map(str, paths[::-1])) as daemon:
        await daemon.exits()
    assert not daemon.events("game_started")
    assert {
        e["record"]["white"]["name"]: e["source"] for e in daemon.events("game_summary")
    } == sources
    assert [event["result"] for event in daemon.events("game_ended")] == ["1-0", "1-0"]


async def test_a_season_s_old_games_are_not_announced_again(watch, tmp_path, monkeypatch):
    one, two, three = random_script(1, 6), random_script(2, 6, black="Cy"), random_script(3, 6)
    path = tmp_path / "season.pgn"
    path.write_text(one.pgn(2) + replace(two, white="Anne").pgn(2))
    async with watch(str(path)) as daemon:
        await daemon.sees("move", 4)
        path.write_text(one.pgn() + two.pgn())
        old = set(standing_moves(await daemon.exits()))
    monkeypatch.setattr(recovery, "_RECENT_MILESTONES", 0)
    path.write_text(three.pgn(2) + one.pgn() + two.pgn())
    async with watch(str(path)) as daemon:
        await daemon.sees("move", 2)
        path.write_text(three.pgn() + one.pgn() + two.pgn())
        (new,) = standing_moves(await daemon.exits())
    assert len(old | {new}) == 3 and not daemon.events("correction")


def test_addresses_on_one_host_keep_their_names_and_their_secrets(tmp_path):
    one, two, three = (
        Target(TargetKind.URL, f"http://127.0.0.1:9/secret{n}.pgn") for n in range(3)
    )

    def names(*targets):
        return [pgn.source for pgn in name_pgns(targets, Checkpoints(tmp_path))]

    plain, second = "pgn:127.0.0.1", "pgn:127.0.0.1#2"
    assert [names(one), names(two, one), names(two)] == [[plain], [second, plain], [second]]
    assert names(two, three) == [second, plain]
    assert not [path for path in tmp_path.rglob("*.json") if "secret" in path.read_text()]


@pytest.mark.parametrize("large", [False, True])
async def test_live_boards_come_before_the_finished_games_above_them(
    watch, tmp_path, monkeypatch, large
):
    if large:
        monkeypatch.setattr("kibitzd.sources.pgn.polling._PREVIEW_BYTES", 0)
        monkeypatch.setattr("kibitzd.sources.pgn.incremental_reader._GAMES_AT_ONCE", 2)
    finished = [random_script(n, 6, black=f"Old {n}") for n in range(5)]
    (path := tmp_path / "season.pgn").write_text(
        "".join(s.pgn() for s in finished) + scripted(OPERA).pgn(4)
    )
    async with watch(str(path)) as daemon:
        await daemon.sees("game_ended", 5)
    started = [event["black"]["name"] for event in daemon.events("game_started")]
    assert started == ["Bo", *(script.black for script in finished)]


async def test_two_files_with_the_same_tags_keep_their_games_apart(watch, tmp_path):
    scripts = {tmp_path / "a.pgn": scripted(OPERA), tmp_path / "b.pgn": scripted("d4 d5 c4 e6")}
    events = []
    for plies, paths in ((2, list(scripts)), (None, list(scripts)[::-1])):
        for path, script in scripts.items():
            path.write_text(script.pgn(plies))
        async with watch(*map(str, paths)) as daemon:
            await (daemon.sees("move", 4) if plies else daemon.exits())
        events += [e for e in daemon.events() if e["type"] != "prediction"]
    moves = Counter(event["game"] for event in events if event["type"] == "move")
    assert sorted(moves.values()) == [4, 33]
    assert Counter(event["type"] for event in events)["game_started"] == 2
    assert "correction" not in {event["type"] for event in events}


async def test_a_running_game_outlasts_its_events_in_the_journal(watch, tmp_path):
    path, script = tmp_path / "games.pgn", scripted(OPERA, tags={"WhiteTeam": "A", "Board": "2"})
    path.write_text(replace(script, white="Anne").pgn(4))
    async with watch(str(path)) as daemon:
        await daemon.sees("move", 4)
        path.write_text(script.pgn(10))
        await daemon.sees("prediction", 11)
        service = daemon.service
        service.recorder._limit_bytes = 0
        await until(lambda: service.journal.first_seq > service.journal.last_seq)
    path.write_text(script.pgn())
    async with watch(str(path)) as daemon:
        await daemon.exits()
    assert not daemon.events("game_started") + daemon.events("game_updated")
    assert [move["ply"] for move in daemon.events("move")] == list(range(11, 34))
    assert daemon.events("game_summary")[0]["calls"][0]["ply"] == list(range(1, 34))


async def test_a_game_that_came_back_goes_on_after_each_restart(watch, tmp_path):
    path, script = tmp_path / "games.pgn", scripted(OPERA)
    other, events = scripted("d4 d5", white="Cy", black="Di").pgn(), []
    for text, awaited in [
        (other + script.pgn(4), ("move", 6)),
        (other, ("game_ended",)),
        (other + script.pgn(8), ("move", 4)),
        (other + script.pgn(), ("game_ended",)),
    ]:
        path.write_text(text)
        async with watch(str(path), once=False) as daemon:
            await daemon.sees(*awaited)
        events += daemon.events()
    game_id, _ = [event["game"] for event in events if event["type"] == "game_started"]
    ours = [event for event in events if event.get("game") == game_id]
    assert [event["uci"] for event in ours if event["type"] == "move"] == script.ucis
    assert [e["result"] for e in ours if e["type"] == "game_ended"] == ["*", "1-0"]
    assert ours[-1]["calls"][0]["ply"][:4] == [1, 2, 3, 4]


async def test_a_huge_file_is_refused_once(watch, tmp_path, logs):
    with (tmp_path / "huge.pgn").open("wb") as file:
        file.truncate(65 << 20)
    async with watch(file.name, once=False) as daemon:
        await daemon.exits()
    (error,) = [entry for entry in logs if "cause" in entry]
    assert "larger than 64 MB" in error["cause"] and daemon.service.ingest.failed


def test_a_delay_holds_for_every_file_of_that_name():
    delays = DelayRules(Settings(delay=["games.pgn=900s"]))
    assert delays.of(Mock(game="one", source="pgn:games.pgn#2")).seconds == 900


@pytest.mark.parametrize("stated, read", [(None, "900+0"), ("15s+0s", "15+0")])
async def test_a_time_control_in_doubt_is_mentioned_once_and_can_be_stated(
    watch, feed, logs, stated, read
):
    target, write = feed
    script = scripted(OPERA, base=15, increment=0)
    write(script.pgn(4, clocks=False))
    async with watch(target, time_control=stated) as daemon:
        await daemon.sees("move", 4)
        write(script.pgn(clocks=False))
        await daemon.exits()
    assert daemon.events("game_started")[0]["time_control"] == read
    assert sum("--time-control" in entry.get("doubt", "") for entry in logs) == (not stated)
