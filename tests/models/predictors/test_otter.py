from itertools import islice

import numpy as np
import pytest
import torch

from kibitzd_models.errors import ModelError
from kibitzd_models.game import Turn
from kibitzd_models.io.game_files import read_games
from kibitzd_models.io.weights_file import read_weights
from kibitzd_models.predictors.board_planes import encode_boards
from kibitzd_models.predictors.otter import predictor as otter
from kibitzd_models.predictors.registry import load_model
from kibitzd_models.predictors.turn_arrays import TurnArrays
from kibitzd_models.rules.notation import unpack
from support.games import DATA, game_of, needs_data, random_script
from support.otter import package_arguments, random_otter


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    path = tmp_path_factory.mktemp("otter") / "random.safetensors"
    return random_otter(path), path


def real_turns():
    games = islice(read_games([DATA / "games/dev/clocked.pgn.zst"]), 0, None, 7)
    turns = (Turn(game, plies) for game in games for plies in range(0, len(game.moves), 5))
    return list(islice(turns, 1000))


def synthetic_turns():
    en_passant = game_of("1. e4 a6 2. e5 d5 3. exd6 *")
    game = game_of(random_script(11, 150, rating=1099).pgn())
    return [Turn(en_passant, 4), *(Turn(game, plies) for plies in range(0, len(game.moves), 7))]


@pytest.mark.parametrize("turns", [synthetic_turns, pytest.param(real_turns, marks=needs_data)])
def test_inputs_and_outputs_match_the_package(reference, turns):
    (package, path), turns = reference, turns()
    network = otter.read_network(read_weights(path)[0], path).eval()
    calls = []
    hook = package.model.register_forward_hook(lambda _, *call: calls.append(call))
    for start in range(0, len(turns), 32):
        batch = turns[start : start + 32]
        calls.clear()
        for turn in batch:
            package.predict(**package_arguments(turn))
        inputs, outputs = (
            [torch.cat(part) for part in zip(*side, strict=True)]
            for side in zip(*calls, strict=True)
        )
        planes, history, mask, *buckets, clock = inputs
        sheets = TurnArrays.of(batch)
        ours = list(map(torch.from_numpy, otter.network_inputs(sheets, encode_boards(sheets))))
        torch.testing.assert_close(ours, [planes, history, torch.stack(buckets, 1), clock])
        assert torch.equal(mask, history != 0)
        with torch.inference_mode():
            torch.testing.assert_close(list(network(*ours)), outputs, atol=1e-4, rtol=0)
    hook.remove()


def test_move_probabilities_match_the_package(reference):
    package, path = reference
    turns = synthetic_turns()
    for turn, forecast in zip(
        turns, load_model(f"otter:{path}", "cpu").predict(turns), strict=True
    ):
        theirs = package.predict(**package_arguments(turn), top_k=300)["moves"]
        ours = dict(zip(map(unpack, forecast.moves.tolist()), forecast.p, strict=True))
        assert ours == pytest.approx({m["move"]: m["probability"] for m in theirs}, abs=1e-4)
        assert np.isclose(forecast.outcome.sum(), 1)


def test_the_checkpoint_comes_from_the_hub(reference, monkeypatch):
    asked = []
    monkeypatch.setattr(
        "huggingface_hub.hf_hub_download", lambda *a: asked.append(a) or reference[1]
    )
    assert load_model("otter", "cpu").kind == "otter"
    assert asked == [("peargentlabs/otter-chess", "model.safetensors")]


def test_a_checkpoint_with_a_layer_missing_is_never_served(reference, tmp_path):
    arrays, _ = read_weights(reference[1])
    del arrays["policy_proj.4.weight"]
    with pytest.raises(ModelError, match=r"1 of \d+ tensors"):
        otter.read_network(arrays, tmp_path)
