import json
from math import log

import numpy as np
import pytest

from kibitzd_pipelines.evaluation.chess2vec_baseline import PieceVectors
from kibitzd_pipelines.evaluation.scoring import ABLATIONS, TURN, score_games
from kibitzd_pipelines.evaluation.summary import summarise
from support.games import DATA, OPERA, game_of, needs_data, scripted
from support.synthetic_players import ANN, earlier, later


def table(games, ranks, top_p=0.9):
    turns = np.zeros(len(ranks), TURN)
    for name in ("refined", *ABLATIONS):
        turns[name]["rank"] = np.nan
    turns["game"], turns["scored"], turns["clock_s"] = games, True, 100
    turns["intuition"] = [(rank, 0.5, top_p, np.nan) for rank in ranks]
    return summarise("set", "model", turns).stages["intuition"]


def test_figures_are_what_their_definitions_give():
    stage = table([0, 0, 1, 1], [1, 1, 5, 6])
    figures = stage.scored
    assert (figures.top1.value, figures.top5.value) == (0.5, 0.75)
    assert (figures.log_loss.value, figures.calibration_error.value) == pytest.approx((log(2), 0.4))
    assert [(some.stated, some.observed) for some in stage.reliability] == [(0.9, 0.5)]


def test_intervals_resample_games_and_not_moves():
    ranks = [1] * 200 + [2] * 200
    by_game, mixed = table(np.arange(400) // 40, ranks), table(np.arange(400) % 10, ranks)
    assert by_game.scored.top1.high - by_game.scored.top1.low > 0.4
    assert np.isnan(table(np.arange(400) // 100, ranks).scored.top1.low)
    assert mixed.scored.top1.high == mixed.scored.top1.low == 0.5


def test_openings_and_time_trouble_are_not_scored(bundle):
    script = scripted(OPERA)
    script.clocks[20] = 29.9  # White has this before ply 23.
    turns = score_games(bundle, [game_of(script.pgn())], None)
    assert turns["ply"][~turns["scored"]].tolist() == [*range(1, 11), 23]


def test_eval_gives_tables_json_and_plots(kibitzd, tmp_path):
    games = tmp_path / "opera.pgn"
    games.write_text(2 * scripted(OPERA).pgn())
    status, text, _ = kibitzd("eval", games, "--ablation", "--plots", tmp_path / "plots")
    assert status == 0 and "plus history" in text and "move quality" in text
    assert (tmp_path / "plots/opera.png").read_bytes().startswith(b"\x89PNG")
    summary = json.loads(kibitzd("eval", games, "--json", "--ablation")[1])
    assert (summary["games"], summary["stages"]["refined"]["scored"]["positions"]) == (2, 46)
    assert {"rating", "phase", "clock", "move quality"} <= summary["stages"]["intuition"][
        "by"
    ].keys()
    assert len({figures["log_loss"]["value"] for figures in summary["ablation"].values()}) == 3


def test_a_position_that_stockfish_cannot_search_is_left_out(kibitzd, tmp_path):
    odds = '[FEN "4k3/8/8/8/8/8/PPPPPPPP/NNN1K3 w - - 0 20"]\n\n20. a3 Kd8 *\n\n'
    (tmp_path / "games.pgn").write_text(odds + scripted(OPERA).pgn())
    stages = json.loads(kibitzd("eval", tmp_path / "games.pgn", "--json")[1])["stages"]
    assert [stage["scored"]["positions"] for stage in stages.values()] == [23, 23]


def test_eval_says_when_there_is_nothing_to_score(kibitzd, tmp_path):
    (tmp_path / "short.pgn").write_text("1. e4 e5 *")
    status, _, log_text = kibitzd("eval", tmp_path / "short.pgn")
    assert status == 1 and "no move to score" in log_text


@needs_data
@pytest.mark.parametrize(
    ("name", "positions", "floor"),
    [("club", 38_886, 0.505), ("clocked", 33_309, 0.50), ("titled", 36_529, 0.50)],
)
def test_the_bundled_model_keeps_its_floors(kibitzd, name, positions, floor):
    summary = json.loads(
        kibitzd("eval", DATA / f"games/dev/{name}.pgn.zst", "--json", "--no-engine")[1]
    )
    figures = summary["stages"]["intuition"]["scored"]
    assert figures["positions"] == positions
    assert figures["top1"]["value"] >= floor and figures["calibration_error"]["value"] <= 0.02
    assert name != "clocked" or summary["think_time"]["log_r"] >= 0.6


@pytest.mark.parametrize("method", ["pca", "nmf"])
@pytest.mark.parametrize("buckets", [1, 64])
def test_chess2vec_predicts_better_than_chance(method, buckets):
    vectors = PieceVectors(earlier(ANN), method, buckets)
    turns = [turn for game in later(ANN, 10) for turn in game.turns_of(game.white.key == "ann")[:6]]
    pairs = zip(turns, vectors.predict(turns), strict=True)
    # A guess would put the move halfway down, give or take 0.04.
    assert np.mean([f.of(t.played)[1] / len(f.moves) for t, f in pairs]) < 0.42
