import json
import sys
from math import nan
from types import SimpleNamespace

import chess
import pytest
import torch

from kibitzd_models.errors import ModelError
from kibitzd_models.game import Game, Turn
from kibitzd_models.predictors.registry import load_model
from support.games import game_of, random_script, scripted
from support.plugins import Uniform

ITALIAN = scripted("e4 e5 Nf3 Nc6 Bc4 Bc5 O-O", rating=1700)
E4 = chess.Move.from_uci("e2e4")
EVEN = Uniform().answer(chess.Board())


@pytest.fixture
def load(monkeypatch):
    """Loads a plug-in that is made of a function and some attributes."""

    def load(predict, **attributes):
        factory = SimpleNamespace(make=lambda: SimpleNamespace(predict=predict, **attributes))
        monkeypatch.setitem(sys.modules, "mine", factory)
        return load_model("mine:make", "cpu")

    return load


def test_a_plugin_gets_batches_and_nothing_from_after_each_position(load):
    batches = []
    model = load(lambda positions: batches.append(positions) or Uniform().predict(positions))
    game = game_of(ITALIAN.pgn(Site="https://lichess.org/abcd1234", BlackElo="1650"))
    forecasts = model.predict([Turn(game, plies) for plies in range(6)])
    (positions,) = batches
    last = positions[-1]
    assert [p.board.move_stack for p in positions] == [ITALIAN.moves[:n] for n in range(6)]
    assert (last.white_rating, last.black_rating) == (1700, 1650)
    assert (last.white_clock_s, last.black_clock_s) == (ITALIAN.clocks[4], ITALIAN.clocks[3])
    assert (last.time_control, last.pool) == ("180+2", "lichess")
    assert forecasts[-1].think_s > 0 and forecasts[-1].outcome.sum() == pytest.approx(1)


@pytest.mark.parametrize(
    ("answers", "message"),
    [
        ([EVEN | {chess.Move.from_uci("e2e5"): 0.1}], "illegal move e2e5, in rnbqkbnr/"),
        ([EVEN | {chess.Move.null(): 0.1}], "illegal move 0000"),
        ([{E4: 1.0}], "left out 19 of 20 legal moves"),
        ([EVEN | {E4: nan}], "e2e4 the probability NaN"),
        ([EVEN | {E4: -2.5}], "e2e4 the probability -2.5"),
        ([EVEN | {E4: torch.ones(3)}], "e2e4 a Tensor"),
        ([EVEN | {E4: None}], "e2e4 a NoneType"),
        ([dict.fromkeys(EVEN, 0)], "add up to 0"),
        ([{"e2e4": 1}], "'e2e4', which is not a chess.Move"),
        ([E4], "answered with Move"),
        ([EVEN, EVEN], "2 answers for 1 positions"),
        (EVEN, "returned dict, not a list"),
    ],
)
def test_a_wrong_answer_is_a_clear_error(load, answers, message):
    with pytest.raises(ModelError, match=f"the plug-in mine:make .*{message}"):
        load(lambda _: answers).predict([Turn(Game(), 0)])


def test_answers_are_rescaled_and_castling_may_be_king_takes_rook(load):
    def predict(positions):
        board = positions[0].board
        others = [move for move in board.legal_moves if not board.is_castling(move)]
        board.push(others[0])
        yield dict.fromkeys(others, 0) | {
            others[0]: 1,
            chess.Move.from_uci("e1h1"): torch.tensor(3),
        }

    (forecast,) = load(predict).predict([Turn(game_of(ITALIAN.pgn()), 6)])
    assert forecast.of("e1g1") == (0.75, 1)
    with pytest.raises(LookupError):
        forecast.of("a1a8")


def test_a_crash_says_where_it_was(monkeypatch):
    monkeypatch.setenv("FAULT", "raise")
    with pytest.raises(ModelError, match=r"plugins.py:\d+: ZeroDivisionError: out of luck"):
        load_model("support.plugins:Faulty", "cpu").predict(
            [Turn(Game(start_fen="k7/8/8/8/8/8/8/KQ6 w - - 0 30"), 0)]
        )


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("no_such_package.net:make", "could not be loaded: ModuleNotFoundError"),
        ("support.plugins:Missing", "could not be loaded: AttributeError"),
        ("builtins:object", "returned object, not an object with predict"),
    ],
)
def test_a_wrong_factory_is_a_clear_error(monkeypatch, spec, message):
    monkeypatch.setattr(sys, "path", sys.path[:])
    with pytest.raises(ModelError, match=message):
        load_model(spec, "cpu")


def test_a_plugin_may_state_its_name_version_and_cut_off(load):
    first, second = (load(list, name="net", version=n, cut_off="2026-01-31") for n in (1, 2))
    assert first.name.startswith("net-") and first.name != second.name
    assert first.cut_off == "2026-01-31"
    for attribute, value in (("name", "../net"), ("cut_off", "last May")):
        with pytest.raises(ModelError, match=attribute):
            load(list, **{attribute: value})


def test_an_entry_point_is_imported_only_when_it_is_named(tmp_path, monkeypatch):
    (info := tmp_path / "lab-1.0.dist-info").mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: lab\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text("[kibitzd.models]\nlab-net = lab_net:Uniform\n")
    (tmp_path / "lab_net.py").write_text("from support.plugins import Uniform")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(ModelError, match="the installed plug-ins are lab-net"):
        load_model("lab", "cpu")
    assert "lab_net" not in sys.modules
    assert load_model("lab-net", "cpu").predict([Turn(Game(), 0)])[0].p == pytest.approx(0.05)


@pytest.mark.parametrize(
    "line",
    [
        "predict --json",
        "eval GAMES --json",
        "eval GAMES --json --model bundled",
        "replay GAMES --speed max --no-web --events -",
    ],
)
def test_what_a_plugin_prints_stays_out_of_a_command_s_output(kibitzd, tmp_path, monkeypatch, line):
    answer = Uniform.answer
    monkeypatch.setattr(Uniform, "answer", lambda *given: print("chatter") or answer(*given))
    (games := tmp_path / "games.pgn").write_text(random_script(1, 12).pgn())
    words = [games if word == "GAMES" else word for word in line.split()]
    status, out, log = kibitzd(*words, "--no-engine", "--model", "support.plugins:Uniform")
    assert status == 0 and "chatter" in log and list(map(json.loads, out.splitlines()))
