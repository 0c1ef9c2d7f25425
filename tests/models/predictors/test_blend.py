import shutil

import numpy as np
import pytest

from kibitzd_models.errors import ModelError
from kibitzd_models.game import Game, Player, Pool, Turn
from kibitzd_models.predictors.blend import context_of
from kibitzd_models.predictors.registry import BUNDLED, load_model
from kibitzd_models.predictors.scorer.opening_book import OpeningBook
from kibitzd_models.rules.notation import unpack
from support.games import game_of, random_script, scripted

FIRST, UNIFORM = "support.plugins:Alphabetical", "support.plugins:Uniform"


def test_an_unfitted_blend_is_the_geometric_mean_and_borrows_a_refiner(bundle):
    turn = Turn(game_of(random_script(3).pgn()), 15)
    blend = load_model(f"bundled+{FIRST}", "cpu")
    mixed, own, other = (m.predict([turn])[0] for m in (blend, bundle, load_model(FIRST, "cpu")))
    ucis = map(unpack, mixed.moves.tolist())
    mean = np.sqrt([max(own.of(uci)[0], np.exp(-12)) * other.of(uci)[0] for uci in ucis])
    np.testing.assert_allclose(mixed.p, mean / mean.sum(), rtol=1e-3)
    assert (np.diff(mixed.p) <= 0).all() and mixed.think_s == own.think_s
    assert blend.heads.refiner is not None and blend.cut_off == bundle.cut_off


@pytest.mark.parametrize("spec", [f"bundled+{UNIFORM}", f"{UNIFORM}+bundled"])
def test_a_blend_has_the_opening_book_that_the_game_page_needs(spec):
    assert isinstance(load_model(spec, "cpu").book, OpeningBook)


@pytest.mark.parametrize(
    ("pool", "rating", "context"),
    [
        (Pool.LICHESS, 900, (1, 0, 0, 0)),
        (Pool.CHESS_COM, 2250, (0.25, 0.75, 0, 0)),
        (Pool.OTHER, None, (0, 0, 0.5, 0.5)),
    ],
)
def test_weights_follow_the_pool_and_the_rating(pool, rating, context):
    assert tuple(context_of(Turn(Game(white=Player(rating=rating), pool=pool), 0))) == context


def test_a_plus_in_a_path_does_not_split_it(tmp_path, bundle):
    path = shutil.copy(BUNDLED, tmp_path / "3+2.safetensors")
    assert load_model(str(path), "cpu").name == bundle.name
    assert load_model(f"{path}+{UNIFORM}", "cpu").kind == "scorer+uniform"
    with pytest.raises(ModelError, match=r"has no files named like maia-1500"):
        load_model(f"bundled+maia1:{tmp_path}", "cpu")
    with pytest.raises(ModelError, match="'' is not a model"):
        load_model("bundled+", "cpu")


def test_fitting_trusts_the_model_that_is_right(kibitzd, tmp_path):
    """In these synthetic games, both players always choose the first move in UCI's order."""
    games = []
    for seed in range(12):
        board = random_script(seed, 4).board()
        while board.ply() < 44 and not board.is_game_over():
            board.push(min(board.legal_moves, key=str))
        line = board.root()
        sans = " ".join(line.san_and_push(move) for move in board.move_stack)
        games.append(scripted(sans).pgn(Site=f"https://lichess.org/game{seed:04}"))
    (tmp_path / "games.pgn").write_text("".join(games))
    spec = f"bundled+{FIRST}"
    line = ("train", tmp_path / "games.pgn", "--model", spec, "--refiner-only", "--no-engine")
    assert kibitzd(*line)[0] == 0
    unfitted, fitted = (load_model(spec, "cpu", f) for f in (None, tmp_path / "data" / "refiners"))
    (ours, theirs), over_the_board = fitted.predictor.weights[:, 0], fitted.predictor.weights[:, 2:]
    assert ours < 0.4 and theirs > 1 and over_the_board == pytest.approx(0.5)
    assert fitted.name != unfitted.name
