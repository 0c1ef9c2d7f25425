from dataclasses import replace

import chess
import msgspec
import pytest

from kibitzd_models.assistance.detector import DETECTOR_FILE, AssistanceDetector
from kibitzd_models.assistance.examination import ExaminedPosition, candidate_turns
from kibitzd_models.assistance.features import Conditions
from kibitzd_models.errors import ModelError
from kibitzd_models.game import Game, Player, Turn
from support.synthetic_players import ANN, later

# Black threatens mate on h2, and White has several ways to stop it.
THREAT = "rnb2rk1/ppp2ppp/3b4/3p4/3P3q/2NB4/PPP2PPP/R1BQ1RK1 w - - 0 12"
CLASSICAL = Conditions(1800, "classical", online=False)


@pytest.fixture
def examine(bundle, pool):
    def position(fen):
        turn = Turn(Game(white=Player("Ann", 1800), start_fen=fen), 0)
        return ExaminedPosition.of(turn, bundle.predict([turn])[0], bundle.book, pool.search)

    return position


@pytest.mark.parametrize(
    "fen",
    [
        chess.STARTING_FEN,  # in the book
        "7k/8/8/8/8/8/6q1/7K w - - 0 60",  # forced
        "7k/8/8/8/8/8/QR6/7K w - - 0 60",  # decided
        "8/8/4k3/8/8/4K3/8/8 w - - 99 90",  # dead level
    ],
)
def test_a_position_that_says_nothing_is_not_examined(examine, fen):
    assert examine(fen) is None


def test_the_opening_and_a_scramble_are_left_out_but_nothing_else():
    game = later(ANN)[0]
    scramble = replace(game, left_s=(*game.left_s[:30], *[5.0] * 14))
    assert [turn.plies for turn in candidate_turns(game.turns_of(True))] == [*range(16, 44, 2)]
    assert candidate_turns(scramble.turns_of(True))[-1].plies == 30


def test_a_blunder_loses_much_and_counts_against_help(examine, pool):
    position = examine(THREAT)
    best, blunder = (position.examine(u, pool.search) for u in (position.search[-1][0].uci, "a2a3"))
    assert (best.matched, best.lost) == (True, 0) and blunder.lost > 0.3
    assert (best.risk, best.best_p) == (blunder.risk, blunder.best_p)
    scored = AssistanceDetector.load().score([best, blunder], CLASSICAL, pool.engine_name)
    assert scored.excess[0] > 0 > scored.excess[1] and scored.match_p[0] == scored.match_p[1]


def test_more_is_expected_of_a_stronger_player(examine, pool):
    move, detector = examine(THREAT).examine("g2g3", pool.search), AssistanceDetector.load()
    weak, strong = (
        detector.score([move], CLASSICAL._replace(rating=rating), pool.engine_name)
        for rating in (1400, 2600)
    )
    assert weak.expected_lost > strong.expected_lost


def test_only_the_calibrated_engines_and_speeds_claim_to_be(examine, pool):
    move, detector = examine(THREAT).examine("g2g3", pool.search), AssistanceDetector.load()

    def players(speed, engine):
        return detector.score([move], Conditions(1800, speed, True), engine).calibration_players

    assert players("blitz", "Stockfish 15.1") >= 20
    assert players("blitz", "Stockfish 11") == players("correspondence", "Stockfish 15.1") == 0


def test_a_folder_s_own_detector_is_used_or_else_refused_with_the_fix(tmp_path):
    own, path = (
        msgspec.structs.replace(AssistanceDetector.load(), sample=7),
        tmp_path / DETECTOR_FILE,
    )
    path.write_text(own.encode())
    assert AssistanceDetector.load(tmp_path) == own
    for text, fix in (
        ("{", "delete it"),
        (msgspec.structs.replace(own, format=99).encode(), "upgrade"),
    ):
        path.write_text(text)
        with pytest.raises(ModelError, match=fix):
            AssistanceDetector.load(tmp_path)
