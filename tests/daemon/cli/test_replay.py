import json
from collections import Counter

import chess
import pytest

from support.daemon import standing_moves
from support.fake_lichess import Live
from support.games import DATA, OPERA, needs_data, random_script, reference_games, scripted

OCCASIONAL = ("opportunity", "brilliance", "missed_brilliance", "trap", "evidence")


@pytest.fixture
def replayed(kibitzd, tmp_path):
    def run(text, *options, speed="max"):
        (tmp_path / "games").write_text(text)
        status, out, _ = kibitzd(
            "replay", tmp_path / "games", "--speed", speed, "--events", "-", *options
        )
        assert status == 0
        return list(map(json.loads, out.splitlines()))

    return run


def predictions(events):
    return {(e["ply"], e["stage"]): e for e in events if e["type"] == "prediction"}


def test_full_speed_sheds_nothing_and_keeps_each_finding_in_its_place(replayed):
    events = replayed(scripted(OPERA).pgn(), "--batch-size", 7)
    each_ply = ["prediction", "prediction", "move", "judgement"]
    kinds = [event["type"] for event in events if event["type"] not in OCCASIONAL]
    assert kinds == ["game_started", *each_ply * 33, "game_ended", "game_summary"]
    assert [event["seq"] for event in events] == list(range(1, len(events) + 1))
    assert len({event["id"] for event in events}) == len(events)
    assert events[0]["replayed"] and not any(event.get("timely") for event in events)
    (moves,) = standing_moves(events).values()
    assert [move["san"] for move in moves] == OPERA.split()
    first = predictions(events)[1, "intuition"]
    assert (first["fen"], len(first["moves"])) == (chess.STARTING_FEN, 5)
    assert moves[0]["predicted_p"] == first["moves"][moves[0]["predicted_rank"] - 1]["p"]
    assert predictions(events)[32, "refined"]["outcome"]["white"] > 0.6  # with Black to move


@pytest.mark.parametrize("tags", [{}, {"TimeControl": "?"}, {"TimeControl": "25+10"}])
@pytest.mark.parametrize("cut", [1, 19])
def test_cutting_a_game_short_changes_no_prediction_before_the_cut(replayed, tags, cut):
    script = scripted(OPERA, base=900, increment=10, tags=tags)
    whole, short = (predictions(replayed(script.pgn(plies))) for plies in (None, cut))
    assert len(short) == 2 * (cut + 1)
    for key, early in short.items():
        assert [move["uci"] for move in early["moves"]] == [
            move["uci"] for move in whole[key]["moves"]
        ]
        # Batches of other sizes round differently, in the last figure shown.
        assert [m["p"] for m in early["moves"]] == pytest.approx(
            [m["p"] for m in whole[key]["moves"]], rel=1e-3
        )
        assert early["outcome"] == pytest.approx(whole[key]["outcome"], rel=1e-3)
        assert early["think_s"] == pytest.approx(whole[key]["think_s"], abs=0.011)


def test_replaying_again_emits_the_same_facts_again(replayed):
    text = scripted(OPERA).pgn()
    first, second = replayed(text, "--no-engine"), replayed(text, "--no-engine", speed="100000")
    assert [event["id"] for event in first] == [event["id"] for event in second]
    assert second[0]["seq"] == first[-1]["seq"] + 1


def test_paced_games_are_played_side_by_side(replayed):
    events = replayed(
        random_script(1, 12).pgn() + random_script(2, 12).pgn(), "--no-engine", speed="500"
    )
    kinds = [event["type"] for event in events if event["type"] in ("game_started", "game_ended")]
    assert kinds == ["game_started"] * 2 + ["game_ended"] * 2


def test_unfinished_games_without_tags_stay_apart(replayed):
    assert list(
        map(len, standing_moves(replayed("1. e4 e5 *\n\n1. d4 *", "--no-engine")).values())
    ) == [2, 1]


def test_flags_settle_a_time_control_and_a_date_that_are_in_doubt(replayed):
    text = scripted(OPERA, base=15, increment=0).pgn(clocks=False, Date="01/02/2026")
    flags = ("--time-control", "15s+0s", "--date-order", "mdy")
    guessed, told = (replayed(text, "--no-engine", *some)[0] for some in ((), flags))
    assert (guessed["time_control"], guessed["date"]) == ("900+0", None)
    assert (told["time_control"], told["date"]) == ("15+0", "2026-01-02")


def test_a_lichess_export_is_replayed_past_a_broken_line(replayed):
    live = Live(scripted(OPERA, status="mate"), 33, 0)
    live.over = True
    events = replayed('{"id": \n' + json.dumps(live.export(clocks=True)), "--no-engine")
    moves = standing_moves(events)["game0001"]
    assert [move["think_s"] for move in moves[:5]] == [None, None, 0.5, 0.5, 0.75]
    assert moves[-1]["think_s"] == 17 / 4 - 2  # A mating move earns no increment.


@needs_data
def test_every_broadcast_replays_to_the_moves_that_python_chess_reads(kibitzd):
    files = sorted((DATA / "broadcasts").rglob("*.pgn"))
    status, out, _ = kibitzd("replay", *files, "--speed", "max", "--no-engine", "--events", "-")
    ours = []
    for event in map(json.loads, out.splitlines()):
        if event["type"] == "game_started":
            ours.append([])
        elif event["type"] == "move":
            ours[-1].append(event["uci"])
    left_out = Counter()
    for line, game in zip(ours, (g for file in files for g in reference_games(file)), strict=True):
        nodes = list(game.mainline())
        assert line == [node.uci() for node in nodes[: len(line)]]
        left_out.update(node.san() for node in nodes[len(line) :])
    assert status == 0 and len(ours) > 1100
    assert set(left_out) <= {"Kd4", "Kd5", "Ke4", "Ke5"} and 0 < left_out.total() < 10


def test_staying_needs_the_pages(kibitzd, tmp_path):
    status, _, log = kibitzd("replay", tmp_path / "games.pgn", "--stay", "--no-web")
    assert status and "drop --stay or --no-web" in log
