import chess
import numpy as np
import pytest

from kibitzd_models.brilliance.classifier import Classifier
from kibitzd_models.brilliance.detector import BrillianceDetector
from kibitzd_models.brilliance.exclusions import engine_exclusion, static_exclusion
from kibitzd_models.brilliance.move_analysis import analyse_move
from kibitzd_models.brilliance.prefilter import AnalysedPosition, passes_prefilter
from kibitzd_models.engine.judgement import judge
from kibitzd_models.engine.stockfish import Query
from kibitzd_models.errors import ModelError
from kibitzd_models.game import Turn
from kibitzd_models.predictors.registry import BUNDLED, load_classifier
from kibitzd_models.predictors.scorer.opening_book import OpeningBook
from kibitzd_models.rules.sacrifice import offer_of
from kibitzd_pipelines.evaluation.brilliance.live_flags import review_move
from kibitzd_pipelines.training.brilliance.labels import classics
from support.games import LEGAL, game_of, scripted

FRIED_LIVER = "e4 e5 Nf3 Nc6 Bc4 Nf6 Ng5 d5 exd5 Nxd5 Nxf7"
NOAHS_ARK = "e4 e5 Nf3 Nc6 Bb5 a6 Ba4 b5 Bb3 Na5 h3 c5 h4 c4 Bxc4"


def last_turn(sans, **options):
    game = game_of(scripted(sans, **options).pgn(len(sans.split())))
    return Turn(game, len(game.moves) - 1)


@pytest.fixture
def detector(bundle, pool):
    return BrillianceDetector(bundle.scorer, load_classifier(), pool.search)


@pytest.fixture
def gushing(bundle, pool):
    """Flags whatever gets as far as its classifier."""
    return BrillianceDetector(bundle.scorer, load_classifier()._replace(threshold=0), pool.search)


@pytest.mark.parametrize(
    ("sans", "pawns", "given"),
    [
        ("e4 e5 Nf3", 0, 0),
        ("e4 e5 f4", 1, 1),
        ("e4 e5 Qh5 Nc6 Qxe5+", 8, 8),
        ("e4 e5 Nf3 Nc6 Bb5 a6 Bxc6", 0, 0),
        ("e4 e5 Nf3 Nc6 Bb5 a6 O-O", 3, 3),
        (NOAHS_ARK, 2, 1),
    ],
)
def test_material_is_given_up_only_if_it_could_have_been_kept(sans, pawns, given):
    turn = last_turn(sans)
    offer = offer_of(turn, turn.played)
    assert (offer.pawns, offer.given) == (pawns, given)


def test_a_queen_sacrifice_is_flagged_with_reasons_and_its_line(bundle, detector):
    turn = last_turn(f"{LEGAL} Nxe5")
    judgement, played, missed = review_move(turn, bundle, detector)
    assert (judgement.verdict, played.uci, missed) == ("best", "f3e5", None)
    assert detector.classifier.threshold <= played.score <= 1
    assert played.reasons[0] == "Gives up the queen for a pawn."
    assert (
        played.reasons[1] == "Fewer than 1% of players at this level find it." and played.p < 0.01
    )
    assert played.reasons[-1] == "If it is taken: 5... Bxd1 6. Bxf7+ Ke7 7. Nd5#."
    board = turn.game.board(turn.plies)
    assert board.variation_san(map(chess.Move.from_uci, played.line)).startswith("5. Nxe5 dxe5")


def test_a_brilliancy_is_announced_before_the_move_and_regretted_after(bundle, detector):
    turn = last_turn(f"{LEGAL} d3")
    waiting = Turn(turn.game.cut(turn.plies), turn.plies)
    ahead = detector.preview(AnalysedPosition.of(waiting, bundle, detector.searcher))()
    _, played, missed = review_move(turn, bundle, detector)
    assert (ahead.brilliancy.uci, played, missed) == ("f3e5", None, ahead.brilliancy)


def test_a_trap_names_the_tempting_move_its_refutation_and_the_way_out(bundle, detector):
    game = last_turn("e4 e5 Nf3 d6 Bc4 Nc6 Nc3 Bg4 a3 Nd4 Nxe5", rating=1000).game
    trap = detector.preview(AnalysedPosition.of(Turn(game, 11), bundle, detector.searcher))().trap
    assert (trap.losing_moves[0].uci, trap.best_uci, trap.p > 0.5) == ("g4d1", "d6e5", True)
    assert trap.line == ("g4d1", "c4f7", "e8e7", "c3d5")
    assert "play Bxd1, which loses" in trap.reasons[0]


def test_a_quiet_position_costs_no_deep_look(bundle, detector):
    analysed = AnalysedPosition.of(last_turn("d4 d5 c4 e6 Nc3"), bundle, detector.searcher)
    assert detector.preview(analysed) is None


@pytest.mark.parametrize(
    ("objection", "sans", "fen"),
    [
        ("forced", "Qd1", "6k1/5ppp/8/7Q/8/8/5PPP/r5K1 w - - 0 30"),
        ("recapture", "e4 e5 Nf3 Nc6 Bb5 h6 Bxc6 dxc6", chess.STARTING_FEN),
        ("routine promotion", "a8=Q", "7r/P5k1/8/8/8/8/8/K7 w - - 0 60"),
        ("lost anyway", NOAHS_ARK, chess.STARTING_FEN),
        ("theory", FRIED_LIVER, chess.STARTING_FEN),
        ("already on offer", "a3 h6 Nf3 e5 Nd4 a6 h3", chess.STARTING_FEN),
    ],
)
def test_commonplace_moves_are_never_flagged(bundle, gushing, objection, sans, fen):
    turn = last_turn(sans, fen=fen)
    assert (
        static_exclusion(turn, turn.played, offer_of(turn, turn.played), bundle.book) == objection
    )
    assert review_move(turn, bundle, gushing).played is None


def test_only_the_book_keeps_a_famous_opening_sacrifice_from_the_gate(bundle, pool):
    turn = last_turn(FRIED_LIVER)
    question = (
        AnalysedPosition.of(turn, bundle, pool.search),
        turn.played,
        offer_of(turn, turn.played),
    )
    assert passes_prefilter(
        *question, OpeningBook(np.zeros(0, np.int32), np.zeros((0, 2), np.int32))
    )


def test_an_unsound_sacrifice_is_a_blunder_and_no_more(bundle, gushing):
    turn = last_turn("e4 e5 Bc4 a6 a3 Nc6 Bxf7+")
    assert (
        engine_exclusion(analyse_move(turn, turn.played, bundle.scorer, gushing.searcher))
        == "unsound"
    )
    judgement, played, _ = review_move(turn, bundle, gushing)
    assert (judgement.verdict, played) == ("blunder", None)


def test_a_sacrifice_in_a_game_already_won_is_not_flagged(bundle, gushing):
    turn = last_turn("Qg8+", fen="5r1k/6pp/7N/8/2Q5/8/RRB2PPP/6K1 w - - 0 40")
    assert offer_of(turn, turn.played).sacrifice
    assert review_move(turn, bundle, gushing).played is None


def test_a_king_put_in_the_centre_of_an_electronic_board_is_not_flagged(bundle, gushing):
    """The same move with the clock pressed is a real sacrifice, and gets its deep search."""
    script = scripted("a3 Rb8 Ke4", fen="r5k1/5pp1/8/1N6/8/4K3/P4PP1/8 w - - 0 40")
    for pressed in (True, False):
        script.clocks[2] = script.clocks[0] - 5 * pressed
        turn = Turn(game_of(script.pgn(3)), 2)
        analysed = AnalysedPosition.of(turn, bundle, gushing.searcher)
        quick = judge(turn, analysed.search, gushing.searcher(Query.of(Turn(turn.game, 3))))
        assert (gushing.review(analysed, quick) is not None) == pressed


def test_a_deep_sacrifice_is_not_called_an_error(bundle, detector):
    turn = next(turn for turn in classics() if turn.game.black.name == "Rubinstein")
    before, after = (detector.searcher(Query.of(Turn(turn.game, turn.plies + n))) for n in (0, 1))
    assert judge(turn, before, after).verdict == "blunder"
    assert review_move(turn, bundle, detector).judgement.verdict in ("best", "good")


def test_another_file_is_not_taken_for_a_classifier():
    with pytest.raises(ModelError, match="is no classifier"):
        Classifier.read(BUNDLED)


def test_all_the_weights_fit_in_ten_megabytes():
    assert sum(file.stat().st_size for file in BUNDLED.parent.iterdir()) <= 10_000_000
