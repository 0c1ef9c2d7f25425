import io
import json
import subprocess
import sys

import chess
import chess.pgn
import chess.variant
import numpy as np
import pytest

import kibitzd
from kibitzd import KibitzError, Position
from kibitzd_models.io.move_stack import MoveStackReader
from kibitzd_models.rules.notation import setup
from support import synthetic_players
from support.games import OPERA, chess960, random_script, scripted

LICHESS = "https://lichess.org/abcd1234"
MATE_IN_ONE = "6k1/5ppp/8/8/8/8/r4PPP/6K1 b - - 0 30"


@pytest.fixture(scope="module")
def model():
    return kibitzd.load_model(device="cpu")


def pushed(*ucis):
    board = chess.Board()
    for uci in ucis:
        board.push(chess.Move.from_uci(uci))
    return board


def assert_same(prediction, event):
    top = list(prediction.moves.items())[:5]
    assert [move.uci() for move, _ in top] == [move["uci"] for move in event["moves"]]
    assert [p for _, p in top] == pytest.approx([move["p"] for move in event["moves"]], rel=2e-3)
    assert prediction.outcome == pytest.approx(event["outcome"], rel=2e-3)
    assert prediction.think_s == pytest.approx(event["think_s"], abs=0.02)
    assert prediction.stage == event["stage"]


def test_importing_the_package_imports_nothing_heavy():
    code = "import sys, kibitzd; print({'torch', 'numba', 'numpy', 'chess'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
    assert all(getattr(kibitzd, name).__name__ == name for name in kibitzd.__all__)


@pytest.mark.parametrize("options", [{}, chess960(17), {"fen": MATE_IN_ONE}])
def test_every_legal_move_is_given_likeliest_first(model, options):
    script = random_script(2, 70, **options)
    boards = [script.board(plies) for plies in range(len(script.moves))]
    boards += [board.copy(stack=False) for board in boards]
    for board, prediction in zip(boards, model.predict(iter(boards)), strict=True):
        p = list(prediction.moves.values())
        assert set(prediction.moves) == set(board.legal_moves)
        assert p == sorted(p, reverse=True) and sum(p) == pytest.approx(1, abs=1e-4)
    assert model.predict([]) == []


def test_a_batch_that_several_threads_share_gives_the_single_answers_in_order(model):
    scripts = [random_script(seed, 60) for seed in range(6)]
    boards = [script.board(plies) for script in scripts for plies in range(len(script.moves))]
    assert len(boards) > 256
    for board, prediction in zip(boards, model.predict(boards), strict=True):
        assert prediction.moves == pytest.approx(model.predict(board).moves, abs=1e-5)


@pytest.mark.parametrize("options", [{}, chess960(17)])
def test_a_board_is_read_as_its_fen_would_be(options):
    script = random_script(3, 70, **options)
    for plies in range(1, len(script.moves)):
        board = script.board(plies).copy(stack=False)
        fen, _ = MoveStackReader().read(board)
        assert setup(fen, board.chess960).tolist() == setup(board.fen(), board.chess960).tolist()


def test_a_game_s_nodes_are_predicted_as_the_daemon_predicts_them(model):
    text = scripted(" ".join(OPERA.split()[:12])).pgn(Site=LICHESS, BlackElo="1400")
    game = chess.pgn.read_game(io.StringIO(text))
    events = [e for e in kibitzd.analyse(game, model=model) if e["type"] == "prediction"]
    nodes = [game, *game.mainline()][:-1]
    for stage, engine in (("intuition", False), ("refined", True)):
        wanted = [event for event in events if event["stage"] == stage]
        for prediction, event in zip(model.predict(nodes, engine=engine), wanted, strict=True):
            assert_same(prediction, event)
    # Lichess's first moves are free, so a board and its clocks say all that the game does.
    details = {"white_rating": 1800, "black_rating": 1400, "time_control": "180+2"}
    assert_same(model.predict(chess.Board(), **details), events[0])
    assert_same(model.predict(Position(pushed("e2e4"), white_clock_s=180, **details)), events[2])
    side_line = nodes[3].add_variation(chess.Move.from_uci("h7h5"))
    assert set(model.predict(side_line).moves) == set(side_line.board().legal_moves)


def test_a_plugin_is_handed_the_position_that_was_asked_about(monkeypatch):
    from support.plugins import Uniform

    seen = []
    monkeypatch.setattr(Uniform, "predict", lambda s, p: seen.extend(p) or [s.answer(p[0].board)])
    position = Position(
        pushed("e2e4", "c7c5", "g1f3"),
        white_rating=2100,
        black_rating=np.int64(1900),
        time_control="5400+30",
        white_clock_s=5000.5,
        black_clock_s=12,
        pool="otb",
    )
    kibitzd.load_model("support.plugins:Uniform").predict(position)
    assert seen == [position] and seen[0].board.move_stack == position.board.move_stack


@pytest.mark.parametrize(("site", "control"), [(LICHESS, "60+15"), ("Oslo", "60s+0s")])
def test_a_plugin_can_pass_its_positions_on_to_another_model(model, monkeypatch, site, control):
    from support.plugins import Uniform

    monkeypatch.setattr(Uniform, "predict", lambda _, some: [p.moves for p in model.predict(some)])
    text = f'[Site "{site}"]\n[TimeControl "{control}"]\n\n1. e4 *'
    game = chess.pgn.read_game(io.StringIO(text))
    wrapper = kibitzd.load_model("support.plugins:Uniform")
    assert wrapper.predict(game).moves == pytest.approx(model.predict(game).moves)
    with pytest.raises(KibitzError, match="minutes or seconds"):
        model.predict(chess.Board(), time_control="60+15")


def test_the_clock_of_the_player_to_move_sets_the_think_time(model):
    board = scripted(OPERA).board(17)
    short, long = (
        model.predict(board, time_control="600+0", white_clock_s=white, black_clock_s=black).think_s
        for white, black in ((500, 8), (8, 500))
    )
    assert short < long and model.predict(board).think_s is None
    unknown = model.predict(board, white_rating=np.nan, black_clock_s=np.nan, time_control=np.nan)
    assert unknown == model.predict(board)


def test_the_engine_s_view_comes_as_python_chess_objects(model):
    prediction = model.predict(chess.Board(MATE_IN_ONE), engine=True)
    assert prediction.engine_move == chess.Move.from_uci("a2a1") == next(iter(prediction.moves))
    assert prediction.engine_score.white().mate() == -1
    assert prediction.outcome["black"] > 0.5


def test_an_enrolled_player_is_predicted_by_their_profile(model, enrolled):
    persona = synthetic_players.ANN
    games = synthetic_players.earlier(persona)[:10]
    turns = [turn for game in games for turn in game.turns_of(game.white.name == persona.name)]
    boards = [game.board(plies) for game, plies in turns]
    own = kibitzd.load_model("auto", device="cpu", data_dir=enrolled.folder.parent)

    def loss(**options):
        predictions = zip(own.predict(boards, **options), turns, strict=True)
        return -np.mean([np.log(p.moves[chess.Move.from_uci(t.played)]) for p, t in predictions])

    assert loss(player=persona.name.upper()) < loss()
    with pytest.raises(KibitzError, match="Cy has no profile"):
        own.predict(boards, player="Cy")
    with pytest.raises(KibitzError, match="data_dir"):
        model.predict(boards, player=persona.name)


@pytest.mark.parametrize(
    ("position", "options", "message"),
    [
        (scripted(OPERA).board(), {}, "no legal move"),
        ([chess.Board(), chess.Board(None)], {}, "at index 1: .*missing king"),
        (pushed("e2e5"), {}, "ply 1 of the move stack, e2e5, is not legal"),
        (pushed("e2e4", "0000"), {}, r"0000, is not legal; .*copy\(stack=False\)"),
        (chess.variant.AtomicBoard(), {}, "atomic is neither"),
        (chess.Board(), {"white_rating": "1500"}, "a rating cannot be '1500'"),
        (chess.Board(), {"black_clock_s": -1}, "a clock cannot be -1"),
        (chess.Board(), {"pool": "fide"}, "lichess, chess.com, otb"),
        (chess.Board(), {"time_control": "blitz"}, "write it as '300"),
        (chess.Board(), {"time_control": "3+2"}, r"'3min\+2s' or '3s\+2s'"),
        (chess.Board(), {"time_control": "10+0"}, "minutes or seconds"),
        (chess.Board(), {"time_control": "90+30", "pool": "otb"}, "minutes or seconds"),
        (Position(chess.Board()), {"white_rating": 1500}, "brings its own"),
        (chess.Board(), {"engine": "/no/such"}, "no program at /no/such"),
    ],
)
def test_bad_input_is_a_clear_error(model, position, options, message):
    with pytest.raises(KibitzError, match=message):
        model.predict(position, **options)


def test_a_fen_is_not_mistaken_for_a_batch(model):
    with pytest.raises(TypeError, match=r"pass chess.Board\(fen\)"):
        model.predict(chess.STARTING_FEN)


def test_the_command_prints_what_the_api_returns(model, request):
    run = request.getfixturevalue("kibitzd")
    flags = "--rating 1500 --black-rating 2000 --time-control 60+0 --black-clock 0:45 --no-engine"
    status, out, _ = run("predict", "--moves", "1. e4 c5 2.Nf3!", "--json", *flags.split())
    options = {"white_rating": 1500, "black_rating": 2000, "time_control": "60+0"}
    assert status == 0
    assert_same(
        model.predict(pushed("e2e4", "c7c5", "g1f3"), black_clock_s=45, **options), json.loads(out)
    )
    out = run("predict", *MATE_IN_ONE.split())[1]
    assert out.startswith("Black to move") and "Stockfish: Ra1#, #-1" in out
    for line, message in ((["e4"], "not a FEN"), (["--moves", "e4 e4"], "illegal san: 'e4'")):
        status, _, log = run("predict", *line)
        assert status == 1 and message in log
