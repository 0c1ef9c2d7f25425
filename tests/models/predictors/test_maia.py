from importlib.util import find_spec
from types import SimpleNamespace

import pytest
import torch

from kibitzd_models.errors import ModelError
from kibitzd_models.game import Game, Player, Turn
from kibitzd_models.predictors.board_planes import encode_boards
from kibitzd_models.predictors.maia1 import input_planes
from kibitzd_models.predictors.registry import load_model
from kibitzd_models.predictors.turn_arrays import TurnArrays
from kibitzd_models.rules.notation import unpack
from support.games import DATA, OPERA, game_of, needs_data, scripted

HAS_MAIA3 = find_spec("maia3") is not None


@needs_data
def test_maia_1500_opens_as_published_and_ratings_round_down():
    maia = load_model(f"maia1:{DATA / 'maia1'}", "cpu")
    turns = [Turn(Game(white=Player("", rating)), 0) for rating in (1500, 1599, 1600)]
    e4 = [forecast.of("e2e4")[0] for forecast in maia.predict(turns)]
    assert e4[0] == pytest.approx(0.652, abs=1e-3) == e4[1] != e4[2]
    game = game_of("1. e4 e5 2. Nf3 Nc6 3. Bc4 Bc5 4. c3 Nf6 5. d3 d6 6. O-O O-O *")
    assert maia.predict([Turn(game, 11)])[0].of("e8g8")[1] <= 2


def test_maia_1_s_planes_hold_history_repetition_and_the_halfmove_clock():
    game = game_of("1. Nf3 Nf6 2. Ng1 Ng8 3. Nf3 *")
    (planes,) = input_planes(encode_boards(TurnArrays.of([Turn(game, 5)])))
    assert planes[7, 5, 5] == 1 and planes[13 + 7, 5, 5] == 0  # White's knight, as Black sees it
    assert planes[12:104:13].mean((1, 2)).tolist() == [1, 1, 0, 0, 0, 0, 0, 0]
    assert not planes[6 * 13 : 104].any()
    assert planes[104:].mean((1, 2)).tolist() == [1, 1, 1, 1, 1, 5, 0, 1]


@pytest.mark.skipif(HAS_MAIA3, reason="the optional maia3 package is installed")
def test_maia_3_says_how_to_get_its_package():
    with pytest.raises(ModelError, match="pip install"):
        load_model("maia3", "cpu")


@pytest.mark.skipif(not HAS_MAIA3, reason="the optional maia3 package is not installed")
def test_maia_3_matches_its_makers_engine_with_history_on(tmp_path):
    from maia3 import model_registry, models, uci

    path = tmp_path / "maia3-5m.pt"
    torch.manual_seed(0)
    config = SimpleNamespace(**model_registry.resolve_model_spec("5m").config)
    state = models.MAIA3Model(config).state_dict()
    torch.save({"model_state_dict": state}, path)
    options = f"--model 5m --checkpoint {path} --use-uci-history --elo 1800 --device cpu"
    engine = uci.Maia3UCIEngine(uci.parse_args(options.split()))
    engine.ensure_model_loaded()
    game = game_of(scripted(OPERA).pgn())
    turns = [Turn(game, plies) for plies in (0, 3, 22, 23)]
    for turn, forecast in zip(
        turns, load_model(f"maia3:{path}", "cpu").predict(turns), strict=True
    ):
        engine.cmd_position(f"position startpos moves {' '.join(game.moves[: turn.plies])}")
        theirs = {move["move"].uci(): move["policy"] for move in engine.score_moves()[1]}
        ours = dict(zip(map(unpack, forecast.moves[:5].tolist()), forecast.p, strict=False))
        assert ours == pytest.approx(theirs, abs=1e-5)

    state.popitem()
    for contents, message in ((state, "missing"), ({"code": print}, "plain tensors")):
        torch.save(contents, path)
        with pytest.raises(ModelError, match=message):
            load_model(f"maia3:{path}", "cpu")
