from dataclasses import replace

import numpy as np
import pytest
import torch

from kibitzd_models.errors import ModelError
from kibitzd_models.game import Game, Player, Pool, Turn
from kibitzd_models.game.time_control import TimeControl
from kibitzd_models.predictors.device import runner_for
from kibitzd_models.predictors.registry import BUNDLED
from kibitzd_models.predictors.scorer.cpu_inference import CpuInference
from kibitzd_models.predictors.scorer.embedding_bag import EmbeddingBag
from kibitzd_models.predictors.scorer.features import encode
from kibitzd_models.predictors.scorer.network import MoveScorer, Scores, Shape
from kibitzd_models.predictors.scorer.opening_book import BANDS, OpeningBook
from kibitzd_models.predictors.scorer.predictor import Scorer, network_inputs
from kibitzd_models.predictors.scorer.weights import ScorerWeights
from kibitzd_models.predictors.turn_arrays import TurnArrays
from kibitzd_models.rules.notation import unpack
from support.games import OPERA, chess960, game_of, random_script, scripted

NO_BOOK = OpeningBook(np.empty(0, np.int32), np.empty((0, BANDS), np.int32))
CPU = torch.device("cpu")
LICHESS = {"Site": "https://lichess.org/abcd1234"}
MAX_MOVES = "R6R/3Q4/1Q4Q1/4Q3/2Q4Q/Q4Q2/pp1Q4/kBNN1KB1 w - - 0 1"


@pytest.fixture(scope="module")
def opera():
    return game_of(scripted(OPERA).pgn(**LICHESS))


def by_move(forecast):
    return dict(zip(map(unpack, forecast.moves.tolist()), forecast.p.tolist(), strict=True))


def test_the_weights_are_under_ten_megabytes():
    assert BUNDLED.stat().st_size < 10_000_000


@pytest.mark.parametrize(
    "options", [{}, chess960(3), {"fen": "4k2r/6P1/8/8/8/8/p7/4K3 b k - 0 40"}]
)
def test_every_legal_move_gets_a_chance_from_move_one(bundle, options):
    game = game_of(random_script(7, 60, **options).pgn())
    turns = [Turn(game, plies) for plies in range(len(game.moves))]
    for turn, forecast in zip(turns, bundle.predict(turns), strict=True):
        assert set(by_move(forecast)) == {move.uci() for move in game.board(turn.plies).legal_moves}
        assert (forecast.p.sum(), forecast.outcome.sum()) == pytest.approx((1, 1), abs=1e-4)
        assert (np.diff(forecast.p) <= 0).all() and forecast.think_s >= 0


def test_a_forecast_depends_neither_on_its_batch_nor_on_later_moves(bundle, opera):
    together = bundle.predict([Turn(opera, plies) for plies in range(33)])
    for plies, expected in enumerate(together):
        (alone,) = bundle.predict([Turn(game_of(scripted(OPERA).pgn(plies, **LICHESS)), plies)])
        assert by_move(alone) == pytest.approx(by_move(expected), abs=1e-5)
        assert alone.think_s == pytest.approx(expected.think_s, rel=1e-4)


@pytest.mark.parametrize(
    "without",
    [
        lambda game: replace(game, white=Player()),
        lambda game: replace(game, black=Player()),
        lambda game: replace(game, left_s=()),
        lambda game: replace(game, time_control=None, left_s=()),
        lambda game: replace(game, start_fen=game.board().fen(), moves=(), left_s=()),
    ],
    ids=["rating", "opponent's rating", "clocks", "time control", "history"],
)
def test_each_input_counts_and_can_be_missing(bundle, opera, without):
    game = opera.cut(10)  # Black has just recaptured on e5.
    lacking = without(game)
    full, partial = bundle.predict([Turn(game, 10), Turn(lacking, len(lacking.moves))])
    assert by_move(full) != pytest.approx(by_move(partial), abs=1e-4)
    assert unpack(partial.moves[0]) == "f1c4"


def test_the_twentieth_last_move_is_seen_and_the_one_before_is_not(opera):
    def position_row(remembered):
        sheets = TurnArrays.of([Turn(opera, 30)])
        sheets.remembered[:] = remembered
        return encode(sheets, NO_BOOK).positions.tolist()

    assert position_row(19) != position_row(20) == position_row(21)


def test_the_stronger_side_is_expected_to_win_and_to_see_more(bundle):
    game = replace(game_of("1. e4 e5 2. Bc4 Nc6 3. Qh5 *"), pool=Pool.LICHESS)
    weak, strong = bundle.predict(
        [Turn(replace(game, white=Player("", 1500), black=Player("", r)), 5) for r in (700, 2400)]
    )
    assert weak.of("g8f6")[0] > strong.of("g8f6")[0]  # It allows the scholar's mate.
    assert weak.outcome[0] < 0.4 < 0.6 < strong.outcome[0]


def test_a_two_hour_game_never_gets_a_blitz_think_time(bundle, opera):
    def think_s(control, pool):
        game = replace(opera, time_control=control, left_s=(), pool=pool)
        return [
            forecast.think_s for forecast in bundle.predict([Turn(game, n) for n in range(12, 26)])
        ]

    assert np.median(think_s(TimeControl.of(180), Pool.LICHESS)) < 10
    for pool in (Pool.OTHER, Pool.LICHESS):
        assert np.median(think_s(TimeControl.of(7200), pool)) > 30
    assert set(think_s(None, Pool.OTHER)) == {None}


def test_threads_encode_the_same_features(opera):
    sheets = TurnArrays.of([Turn(opera, plies) for plies in range(33)])
    for one, many in zip(encode(sheets, NO_BOOK), encode(sheets, NO_BOOK, threads=4), strict=True):
        np.testing.assert_array_equal(one, many)


def test_the_cpu_s_embedding_sum_matches_torch_s_with_its_gradient():
    torch.manual_seed(0)
    bag, rows = EmbeddingBag(50, 48), torch.randint(1, 60, (20, 6), dtype=torch.int16)
    rows[::2, 3:] = 0
    sums = bag(rows), bag.portable(rows)
    torch.testing.assert_close(*sums)
    torch.testing.assert_close(*(torch.autograd.grad(s.square().sum(), bag.weight) for s in sums))


@pytest.mark.parametrize(
    "shape", [None, Shape(96, 16, 48, 2, 5, 80, 1)], ids=["bundled", "odd sizes"]
)
def test_the_cpu_s_kernel_gives_what_the_torch_network_does(bundle, opera, shape):
    torch.manual_seed(0)
    network = MoveScorer(shape) if shape else bundle.scorer.network
    for weight in network.parameters() if shape else ():
        torch.nn.init.normal_(weight, std=0.1)
    games = [opera, game_of(random_script(3, 200).pgn(clocks=False)), Game(start_fen=MAX_MOVES)]
    turns = [Turn(game, plies) for game in games for plies in range(max(1, len(game.moves)))]
    inputs = network_inputs(encode(TurnArrays.of(turns), bundle.book), network.shape)
    ours, theirs = CpuInference(network)(*inputs), runner_for(network, torch.device("cpu"))(*inputs)
    ours, theirs, legal = Scores(*ours), Scores(*theirs), inputs[-1] >= 0
    listed = np.take_along_axis(legal, ours.shortlist, 1)
    assert not listed.all(), "some positions should have too few moves to fill a shortlist"
    thought = np.pad(listed, ((0, 0), (0, 1)), constant_values=True)
    for name, where in {
        "logits": legal,
        "think": thought,
        "outcome": ...,
        "traits": listed,
    }.items():
        np.testing.assert_allclose(
            getattr(ours, name)[where], getattr(theirs, name)[where], atol=1e-4
        )
    np.testing.assert_array_equal(ours.shortlist[listed], theirs.shortlist[listed])


def untrained(book=NO_BOOK):
    torch.manual_seed(0)
    network = MoveScorer(Shape(32, 16, 32, 1, 4, 32, 1))
    for weight in network.parameters():
        torch.nn.init.normal_(weight, std=0.1)
    return ScorerWeights(network, book)


def test_the_result_s_chances_are_the_same_whoever_is_to_move():
    """Any weights will do, because the network cannot see whose turn it is."""
    quiet = "r2q1rk1/pp2bppp/2n1bn2/3p4/8/2N1PN2/PP2BPPP/R1BQ1RK1 {} - - 2 11"
    players = {"white": Player("", 2300), "black": Player("", 1900)}
    games = [Game(start_fen=quiet.format(side), **players) for side in "wb"]
    white, black = Scorer(untrained(), CPU).predict([Turn(game, 0) for game in games])
    np.testing.assert_allclose(white.outcome, black.outcome[::-1], atol=1e-6)
    assert abs(white.lead) > 0.001


def test_weights_come_back_from_their_file_almost_unchanged(bundle, opera):
    saved = untrained(bundle.book)
    loaded = ScorerWeights.from_arrays(saved.to_arrays(), saved.about, "the file")
    np.testing.assert_equal(loaded.book, bundle.book)
    before, after = (Scorer(w, CPU).predict([Turn(opera, 8)])[0] for w in (saved, loaded))
    assert by_move(after) == pytest.approx(by_move(before), rel=0.05)
    arrays = {name: a for name, a in saved.to_arrays().items() if name != "steps.moves.weight"}
    with pytest.raises(ModelError, match="the file: a tensor is missing"):
        ScorerWeights.from_arrays(arrays, saved.about, "the file")


def test_a_position_with_218_moves(bundle):
    game = Game(start_fen=MAX_MOVES)
    assert len(bundle.predict([Turn(game, 0), Turn(Game(), 0)])[0].moves) == 218
