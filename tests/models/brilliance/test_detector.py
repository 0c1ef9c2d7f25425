from dataclasses import replace
from types import SimpleNamespace

import chess
import numpy as np
import pytest

from kibitzd_models.brilliance.classifier import FlagThresholds
from kibitzd_models.brilliance.detector import BrillianceDetector
from kibitzd_models.brilliance.exclusions import engine_exclusion, static_exclusion
from kibitzd_models.brilliance.move_analysis import analyse_move
from kibitzd_models.brilliance.prefilter import AnalysedPosition, passes_prefilter
from kibitzd_models.brilliance.reasons import share_of_players
from kibitzd_models.engine.confirmation import judge_and_confirm
from kibitzd_models.engine.judgement import judge
from kibitzd_models.engine.stockfish import Query
from kibitzd_models.game import Turn
from kibitzd_models.predictors.protocol import Forecast
from kibitzd_models.predictors.registry import BUNDLED, load_classifier
from kibitzd_models.rules.notation import pack
from kibitzd_models.rules.sacrifice import offer_of
from kibitzd_pipelines.evaluation.brilliance.live_flags import review_move
from kibitzd_pipelines.training.brilliance.labels import classics
from support.games import LEGAL, game_of, scripted

FRIED_LIVER = "e4 e5 Nf3 Nc6 Bc4 Nf6 Ng5 d5 exd5 Nxd5 Nxf7"
NOAHS_ARK = "e4 e5 Nf3 Nc6 Bb5 a6 Ba4 b5 Bb3 Na5 h3 c5 h4 c4 Bxc4"
BISHOP_IN_A_NET = "r1bqkbnr/5ppp/p2p4/1pp5/4P3/1B5P/PPP2PP1/RNBQK2R b KQkq - 0 19"


def verdict(turn, pool):
    before, after = (pool.search(Query.of(Turn(turn.game, turn.plies + n))) for n in (0, 1))
    return judge_and_confirm(turn, before, after, pool.search).verdict


def last_turn(sans, **options):
    game = game_of(scripted(sans, **options).pgn(len(sans.split())))
    return Turn(game, len(game.moves) - 1)


@pytest.fixture
def detector(bundle, pool):
    return BrillianceDetector(bundle.scorer, load_classifier(), pool.engine_name)


@pytest.fixture
def flag_all(detector):
    """Flags whatever gets as far as its classifier."""
    thresholds = {detector.engine_name: FlagThresholds(0, 0)}
    return replace(detector, classifier=replace(detector.classifier, thresholds=thresholds))


@pytest.fixture
def review(bundle, pool, detector):
    return lambda turn, detector=detector: review_move(turn, bundle, detector, pool.search)


@pytest.fixture
def analysed(bundle, pool):
    return lambda turn: AnalysedPosition.of(turn, bundle, pool.search)


def with_odds(position, uci, p):
    """As if the live model gave the move that chance."""
    moves = position.forecast.moves
    others = np.where(moves == pack(uci), 0, position.forecast.p)
    odds = np.where(moves == pack(uci), p, (1 - p) * others / others.sum())
    forecast = Forecast.from_logits(moves, np.log(odds))
    return position._replace(intuition=forecast, refined=forecast)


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


def test_a_queen_sacrifice_is_flagged_with_reasons_and_its_line(review):
    turn = last_turn(f"{LEGAL} Nxe5")
    played, missed = review(turn)
    assert (played.uci, missed) == ("f3e5", None)
    assert played.reasons[0].startswith("Gives up the queen for a pawn")
    assert played.reasons[1] == f"{share_of_players(turn, played.p)} find it."
    assert played.reasons[2] == "If it is taken: 5... Bxd1 6. Bxf7+ Ke7 7. Nd5#."
    board = turn.game.board(turn.plies)
    assert board.variation_san(map(chess.Move.from_uci, played.line)).startswith("5. Nxe5 dxe5")
    assert len(played.line) <= 7 and "depth" not in " ".join(played.reasons)


def test_a_brilliancy_is_announced_before_the_move_and_missed_after(
    detector, pool, review, analysed
):
    turn = last_turn(f"{LEGAL} d3")
    waiting = Turn(turn.game.cut(turn.plies), turn.plies)
    ahead = detector.preview(analysed(waiting))(pool.search).brilliancy
    played, missed = review(turn)
    assert (ahead.uci, played) == ("f3e5", None)
    assert missed._replace(reasons=missed.reasons[:-1]) == ahead._replace(
        reasons=ahead.reasons[:-1]
    )
    assert ahead.reasons[-1].startswith("The natural move, ")
    assert missed.reasons[-1].startswith("The move played, d3, ")


def test_nothing_is_missed_unless_a_deep_search_confirms_the_gap(detector, pool, analysed):
    turn = last_turn(f"{LEGAL} d3")

    def d3_proves_as_good(query):
        if query.only != "d2d3":
            return pool.search(query)
        return ((pool.search(query._replace(only="f3e5"))[-1][0]._replace(uci="d2d3"),),)

    confirm = detector.review(analysed(turn))
    assert confirm(pool.search).missed and not confirm(d3_proves_as_good).missed


def test_a_move_that_most_players_find_is_not_brilliant(flag_all, pool, analysed):
    position = analysed(last_turn(f"{LEGAL} Nxe5"))
    assert flag_all.review(with_odds(position, "f3e5", 0.87)) is None
    assert flag_all.review(with_odds(position, "f3e5", 0.3))(pool.search).played


class FixedOdds:
    """A reference network that gives one move a fixed chance."""

    def __init__(self, scorer, uci, p):
        self.book, self._scorer, self._uci, self._p = scorer.book, scorer, uci, p

    def predict(self, turns):
        return [
            one._replace(p=np.where(one.moves == pack(self._uci), self._p, one.p))
            for one in self._scorer.predict(turns)
        ]


@pytest.mark.parametrize(("reference_p", "live_p"), [(0.01, 0.4), (0.4, 0.01)])
def test_a_quiet_move_is_flagged_if_the_reference_network_finds_it_rare(
    bundle, flag_all, pool, analysed, reference_p, live_p
):
    position = with_odds(analysed(last_turn("c4", fen=BISHOP_IN_A_NET)), "c5c4", live_p)
    detector = replace(flag_all, network=FixedOdds(bundle.scorer, "c5c4", reference_p))
    confirm = detector.review(position)
    if reference_p > live_p:
        assert confirm is None
    else:
        played = confirm(pool.search).played
        assert played.reasons[0].startswith("A quiet move, trapping the bishop on b3")


def test_a_trap_names_the_tempting_move_its_refutation_and_the_way_out(detector, pool, analysed):
    game = last_turn("e4 e5 Nf3 d6 Bc4 Nc6 Nc3 Bg4 a3 Nd4 Nxe5", rating=1000).game
    position = with_odds(analysed(Turn(game, 11)), "g4d1", 0.7)
    trap = detector.preview(position)(pool.search).trap
    assert (trap.losing_moves[0].uci, trap.best_uci, trap.p > 0.5) == ("g4d1", "d6e5", True)
    assert trap.line == ("g4d1", "c4f7", "e8e7", "c3d5")
    assert "play Bxd1, which loses" in trap.reasons[0]
    assert trap.reasons[1] == "The refutation: 7. Bxf7+ Ke7 8. Nd5#."


def test_an_ordinary_position_costs_no_deep_search(detector, analysed):
    assert detector.preview(analysed(last_turn("d4 d5 c4 e6 Nc3"))) is None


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
def test_commonplace_moves_are_never_flagged(bundle, review, flag_all, objection, sans, fen):
    turn = last_turn(sans, fen=fen)
    assert (
        static_exclusion(turn, turn.played, offer_of(turn, turn.played), bundle.book) == objection
    )
    assert review(turn, flag_all).played is None


def test_only_the_book_stops_a_famous_opening_sacrifice(bundle, pool):
    turn = last_turn(FRIED_LIVER)
    unread = SimpleNamespace(book=SimpleNamespace(games_with=lambda *_: 0))
    question = turn, pool.search(Query.of(turn)), turn.played
    assert passes_prefilter(*question, unread) and not passes_prefilter(*question, bundle.scorer)


def test_an_unsound_sacrifice_is_a_blunder_and_no_more(bundle, pool, review, flag_all):
    turn = last_turn("e4 e5 Bc4 a6 a3 Nc6 Bxf7+")
    assert (
        engine_exclusion(analyse_move(turn, turn.played, bundle.scorer, pool.search)) == "unsound"
    )
    assert (verdict(turn, pool), review(turn, flag_all).played) == ("blunder", None)


def test_a_sacrifice_in_a_game_already_won_is_not_flagged(review, flag_all):
    turn = last_turn("Qg8+", fen="5r1k/6pp/7N/8/2Q5/8/RRB2PPP/6K1 w - - 0 40")
    assert offer_of(turn, turn.played).sacrifice
    assert review(turn, flag_all).played is None


def test_a_king_put_in_the_centre_of_an_electronic_board_is_not_flagged(bundle, pool, flag_all):
    """The same move with the clock pressed is a real sacrifice, and gets its deep search."""
    script = scripted("a3 Rb8 Ke4", fen="r5k1/5pp1/8/1N6/8/4K3/P4PP1/8 w - - 0 40")
    for pressed in (True, False):
        script.clocks[2] = script.clocks[0] - 5 * pressed
        turn = Turn(game_of(script.pgn(3)), 2)
        analysed = AnalysedPosition.of(turn, bundle, pool.search)
        assert (flag_all.review(analysed) is not None) == pressed


def test_a_deep_sacrifice_is_not_called_an_error(pool, review):
    turn = next(turn for turn in classics() if turn.game.black.name == "Rubinstein")
    before, after = (pool.search(Query.of(Turn(turn.game, turn.plies + n))) for n in (0, 1))
    assert judge(turn, before, after).verdict == "blunder"
    assert verdict(turn, pool) in ("best", "good")


def test_all_the_weights_fit_in_ten_megabytes():
    assert sum(file.stat().st_size for file in BUNDLED.parent.iterdir()) <= 10_000_000
