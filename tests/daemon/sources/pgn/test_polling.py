import asyncio
from dataclasses import replace
from unittest.mock import Mock

import pytest

from kibitzd.config import Settings
from kibitzd.sources.pgn import incremental_reader
from kibitzd.sources.pgn.game_index import PgnGameIndex
from kibitzd.sources.pgn.incremental_reader import IncrementalPgnReader
from kibitzd.sources.pgn.source_names import name_pgns
from kibitzd.sources.targets import Target, TargetKind
from kibitzd.tracking import recovery
from kibitzd.web.viewer_delay import DelayRules
from kibitzd_models.game import Game
from kibitzd_models.io.pgn_reader import read_bytes
from kibitzd_pipelines.storage.checkpoints import Checkpoints
from support.daemon import standing_moves, until
from support.games import OPERA, game_of, random_script, scripted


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
    monkeypatch.setattr(recovery, "_DAYS", 0)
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


def ids(pairings, *texts):
    pairings.update([game_of(text) for text in texts])
    return list(pairings.games)


def test_the_same_players_starting_again_without_round_tags_is_a_new_game():
    pairings, script = PgnGameIndex(), scripted(OPERA)
    before = ids(pairings, script.pgn(2))
    assert ids(pairings, script.pgn()) == before
    assert set(ids(pairings, script.pgn(2))).isdisjoint(before)


def test_a_new_opponent_without_round_tags_is_a_new_game():
    pairings, script = PgnGameIndex(), scripted(OPERA)
    before = ids(pairings, script.pgn())
    assert set(ids(pairings, replace(script, black="Cy").pgn(0))).isdisjoint(before)


def test_two_games_with_the_same_tags_are_told_apart_by_their_moves():
    pairings, one, two = PgnGameIndex(), scripted(OPERA), scripted("d4 d5 c4 e6")
    first, second = ids(pairings, one.pgn(2), two.pgn(2))
    ids(pairings, two.pgn(4), one.pgn(4))
    assert (pairings.games[first].moves[0], pairings.games[second].moves[0]) == ("e2e4", "d2d4")


def test_an_archived_game_is_not_taken_for_a_running_one_that_began_alike():
    old, now = game_of(scripted(OPERA).pgn()), game_of(scripted("e4 e5 f4").pgn(3))
    pairings = PgnGameIndex([replace(now.cut(2), id="now")], lambda _: [replace(old, id="old")])
    assert [game.id for game in pairings.update([old, now])] == ["old", "now"]


def test_a_date_filled_in_later_keeps_the_game():
    pairings, script = PgnGameIndex(), scripted(OPERA)
    assert ids(pairings, script.pgn(2)) == ids(pairings, script.pgn(4, Date="2026.01.02"))


def test_a_missing_game_is_ended_only_once_the_file_has_settled():
    pairings, one, two = PgnGameIndex(), scripted(OPERA), scripted("d4 d5", white="Cy", black="Di")
    ids(pairings, one.pgn(2), two.pgn(2))
    assert pairings.update([game_of(one.pgn(2))]) == []
    (gone,) = pairings.update([game_of(one.pgn(2))], settled=True)
    assert (gone.white.name, gone.reason) == ("Cy", "overwritten")


def test_text_that_breaks_off_adds_moves_and_takes_none_away():
    pairings, game = PgnGameIndex(), game_of(scripted(OPERA).pgn(10))
    sizes = [[len(g.moves) for g in pairings.update([], game.cut(plies))] for plies in (4, 2, 6)]
    assert sizes == [[4], [], [6]]


class Move(str):
    """Counts how often any is compared or looked up."""

    looks = 0

    def __eq__(self, other):
        Move.looks += 1
        return super().__eq__(other)

    def __hash__(self):
        Move.looks += 1
        return super().__hash__()


@pytest.mark.parametrize("event", [None, "Renamed"])
def test_a_long_match_is_recognised_without_comparing_every_pair_of_games(event):
    def match(event):
        lines = (tuple(map(Move, f"{number:020b}"[::-1])) for number in range(300))
        return [Game(moves=line, result="1-0", event=event) for line in lines]

    pairings = PgnGameIndex()
    before = {game.moves: game.id for game in pairings.update(match(None))}
    Move.looks = 0
    pairings.update(match(event)[::-1], settled=True)
    assert Move.looks < 5 * 300 * 20
    assert {game.moves: game.id for game in pairings.games.values()} == before


@pytest.mark.parametrize(
    "encode", [str.encode, lambda text: text.replace("\n", "\r\n").encode("utf-8-sig")]
)
def test_only_games_whose_text_has_changed_are_parsed_again(monkeypatch, encode):
    one, two = random_script(1), scripted(OPERA)
    faulty = two.pgn().replace("Nf3", "Nf4")
    reader, content = (
        IncrementalPgnReader("x:1.pgn"),
        encode(one.pgn(6) + two.pgn() + faulty + one.pgn()[:300]),
    )
    reader.read(encode(one.pgn(2) + two.pgn() + faulty))
    monkeypatch.setattr(incremental_reader, "read_bytes", parse := Mock(wraps=read_bytes))
    readings = reader.read(content)
    assert readings == read_bytes(content, "x:1.pgn") and readings[2].problem
    assert parse.call_count == 2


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
