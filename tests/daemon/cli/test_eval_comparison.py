import json
from math import log

import pandas as pd
import pytest

from support.games import random_script

SCRIPTS = [random_script(seed, 24) for seed in range(6)]
UNIFORM = "support.plugins:Uniform"
SCORED = [(script, plies) for script in SCRIPTS for plies in range(10, 24)]


@pytest.fixture
def evaluate(kibitzd, tmp_path):
    texts = (script.pgn(Site=f"https://lichess.org/{script.id}") for script in SCRIPTS)
    (tmp_path / "set.pgn").write_text("".join(texts))
    return lambda *flags: kibitzd("eval", tmp_path / "set.pgn", "--no-engine", *flags)


def write_rows(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def test_several_models_are_compared_on_the_same_positions(evaluate):
    flags = ("--model", UNIFORM, "--model", "bundled", "--model", UNIFORM)
    comparison = json.loads(evaluate(*flags, "--json")[1])
    first, bundled, again = comparison["stages"]["intuition"]
    alone = json.loads(evaluate("--model", "bundled", "--json")[1])["stages"]["intuition"]["scored"]
    even = sum(log(script.board(n).legal_moves.count()) for script, n in SCORED) / len(SCORED)
    assert comparison["positions"] == len(SCORED) and first["top1_difference"] is None
    assert first["log_loss"]["value"] == pytest.approx(even)
    assert bundled["log_loss_difference"]["value"] == pytest.approx(
        alone["log_loss"]["value"] - even
    )
    # The moves are random, so a model of people does clearly worse.
    assert bundled["log_loss_difference"]["low"] > 0
    assert again["log_loss_difference"] == {"value": 0, "low": 0, "high": 0}
    text = evaluate(*flags)[1]
    assert text.count("intuition") == 3 and "+0.000 ±0.000" in text


@pytest.mark.parametrize("suffix", [".ndjson", ".parquet"])
def test_a_file_is_scored_where_it_has_predictions(evaluate, tmp_path, suffix):
    rows = [
        {"game": script.id, "ply": n + 1, "fen": script.board(n).fen()}
        | {"moves": {script.ucis[n]: 0.25}}
        for script, n in SCORED[14:]
    ]
    rows.append(rows[0] | {"game": "elsewhere"})
    path = write_rows(tmp_path / f"mine{suffix}", rows)
    if suffix == ".parquet":
        pd.DataFrame(rows).to_parquet(path)
    _, out, logged = evaluate("--model", UNIFORM, "--predictions", path, "--json")
    comparison = json.loads(out)
    mine = comparison["stages"]["intuition"][1]
    assert (comparison["games"], comparison["positions"], comparison["left_out"]) == (5, 70, 14)
    assert mine["top1"]["value"] == 1 and mine["log_loss"]["value"] == pytest.approx(log(4), 0.05)
    assert "match no position" in logged


@pytest.mark.parametrize("place", [2, "2"])
def test_a_move_that_is_not_listed_is_a_miss(evaluate, tmp_path, place):
    board = SCRIPTS[1].board(10)
    other = next(move.uci() for move in board.legal_moves if move != SCRIPTS[1].moves[10])
    path = write_rows(tmp_path / "mine", [{"game": place, "ply": 11, "moves": {other: 0.01}}])
    _, out, logged = evaluate("--predictions", path, "--json")
    figures = json.loads(out)["summaries"][0]["stages"]["intuition"]["scored"]
    assert figures["top1"]["value"] == figures["top5"]["value"] == 0 and "not listed" in logged
    assert figures["log_loss"]["value"] == pytest.approx(
        log((board.legal_moves.count() - 1) / 0.99)
    )


def test_kibitzd_s_own_events_score_as_their_model_does(evaluate, kibitzd, tmp_path):
    flags = ("--speed", "max", "--no-web", "--no-engine", "--top-moves", 300)
    kibitzd("replay", tmp_path / "set.pgn", *flags, "--events", path := tmp_path / "events.ndjson")
    comparison = json.loads(evaluate("--model", "bundled", "--predictions", path, "--json")[1])
    stored = comparison["stages"]["intuition"][1]
    assert comparison["positions"] == len(SCORED) and stored["top1_difference"]["value"] == 0
    assert stored["log_loss_difference"]["value"] == pytest.approx(0, abs=1e-3)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ([{"moves": {"e2e5": 1}}], "mine:1: 'e2e5' is not a legal move"),
        ([{"moves": {"e2e4": float("nan")}}], "mine:1 is not a prediction: it has a NaN"),
        ([{"moves": {"e2e4": -1.5}}], "mine:1 is not a prediction"),
        ([{"moves": {"e2e4": 0.9, "d2d4": 0.9}}], "add up to 1.8"),
        ([{"fen": SCRIPTS[0].board(1).fen()}], "not the position before ply 1"),
        ([{}, {}], "mine:2 predicts the same game and ply as"),
        ([{"game": "nope"}], "no prediction of mine is for a game of set"),
        ([{}], "no move to score"),
        ([], "holds no predictions"),
    ],
)
def test_a_faulty_file_is_a_clear_error(evaluate, tmp_path, changes, message):
    rows = [{"game": 1, "ply": 1, "moves": {"e2e4": 1}} | change for change in changes]
    status, _, logged = evaluate("--predictions", write_rows(tmp_path / "mine", rows))
    assert status == 1 and message in logged
