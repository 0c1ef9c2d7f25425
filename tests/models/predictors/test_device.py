from dataclasses import replace

import numpy as np
import pytest
import torch

from kibitzd_models.errors import ModelError
from kibitzd_models.game import Turn
from kibitzd_models.io.weights_file import read_weights
from kibitzd_models.predictors import device as device_module
from kibitzd_models.predictors.device import choose_device, padded, runner_for
from kibitzd_models.predictors.registry import BUNDLED, load_model
from kibitzd_models.predictors.scorer.features import encode
from kibitzd_models.predictors.scorer.predictor import gpu_inputs, network_inputs
from kibitzd_models.predictors.scorer.weights import ScorerWeights
from kibitzd_models.predictors.turn_arrays import TurnArrays
from support.games import DATA, game_of, needs_data, random_script
from support.otter import random_otter

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
GAME = game_of(random_script(5, 90).pgn())
TURNS = [Turn(GAME, plies) for plies in range(len(GAME.moves))]


def test_a_gpu_s_padding_changes_no_score():
    weights = ScorerWeights.from_arrays(*read_weights(BUNDLED), "bundled")
    run = runner_for(weights.network, torch.device("cpu"))
    features = encode(TurnArrays.of(TURNS[:21]), weights.book)
    shape = weights.network.shape
    wide = [padded(array) for array in gpu_inputs(features, shape)]
    assert (len(wide[0]), len(wide[3]), wide[5].shape) == (64, 4096, (64, 64))
    for plain, roomy in zip(run(*network_inputs(features, shape)), run(*wide), strict=True):
        np.testing.assert_allclose(plain, roomy[:21, : plain.shape[1]], atol=1e-3)


def test_batches_shrink_after_running_out_of_memory(bundle, logs):
    class Cramped:
        limit = 10

        def predict(self, turns):
            if len(turns) > self.limit:
                raise torch.OutOfMemoryError
            return bundle.predictor.predict(turns)

    cramped = replace(bundle, predictor=Cramped())
    assert [f.moves[0] for f in cramped.predict(TURNS)] == [
        f.moves[0] for f in bundle.predict(TURNS)
    ]
    assert cramped.max_batch <= 10 and logs
    cramped.predictor.limit = 0
    with pytest.raises(ModelError, match="--device cpu"):
        cramped.predict(TURNS)


@pytest.mark.parametrize("name", ["tpu", "cuda:x", "cuda:99"])
def test_a_wrong_device_is_a_clear_error(name):
    with pytest.raises(ModelError, match="cpu"):
        choose_device(name)


OLD_DRIVER = "The NVIDIA driver on your system is too old (found version 11040). Please update"
OLD_CARD = "CUDA error: no kernel image is available for execution on the device\nFor debugging"


def simulate_gpu(monkeypatch, first_kernel_error=None):
    """PyTorch counts a card. The first kernel may fail; otherwise the network does."""

    def fail(*_):
        raise RuntimeError(first_kernel_error or "CUBLAS_STATUS_NOT_SUPPORTED")

    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(device_module, "_run_a_kernel", fail if first_kernel_error else id)
    monkeypatch.setattr(device_module, "_GraphRunner", lambda *_: fail)


@pytest.mark.parametrize(
    ("error", "cause"),
    [(OLD_DRIVER, "update the NVIDIA driver"), (OLD_CARD, "older CUDA"), (None, "CUBLAS_STATUS")],
)
def test_a_failing_gpu_is_a_warning_for_auto_and_an_error_for_cuda(monkeypatch, logs, error, cause):
    simulate_gpu(monkeypatch, error)
    model = load_model(device="auto")
    assert not model.on_gpu and model.predict(TURNS[:1])[0].p.sum() == pytest.approx(1)
    assert [(cause in entry["cause"], entry["log_level"]) for entry in logs] == [(True, "warning")]
    with pytest.raises(ModelError, match=f"{cause}.*--device cpu$"):
        load_model(device="cuda")


def test_a_wrong_model_is_not_blamed_on_the_gpu(monkeypatch, logs):
    simulate_gpu(monkeypatch)
    with pytest.raises(ModelError, match=r"^'leela' is not a model"):
        load_model("leela", "auto")
    assert not logs


@needs_gpu
@pytest.mark.parametrize("kind", ["bundled", "otter", pytest.param("maia1", marks=needs_data)])
def test_the_gpu_agrees_with_the_cpu(kind, tmp_path):
    spec = {
        "bundled": kind,
        "otter": f"otter:{tmp_path}/w.safetensors",
        "maia1": f"maia1:{DATA}/maia1",
    }
    if kind == "otter":
        random_otter(tmp_path / "w.safetensors")
    cpu, gpu = (load_model(spec[kind], device) for device in ("cpu", "cuda"))
    gpu.warm_up()
    for turns in (TURNS[:1], TURNS[:17], TURNS, TURNS[1:2]):
        for turn, expected, got in zip(turns, cpu.predict(turns), gpu.predict(turns), strict=True):
            assert got.of(turn.played)[0] == pytest.approx(expected.of(turn.played)[0], abs=0.01)
            assert got.outcome == pytest.approx(expected.outcome, abs=0.01)


@needs_gpu
@pytest.mark.parametrize("model", ["bundled", "otter"])
def test_training_runs_on_the_gpu(kibitzd, tmp_path, model):
    (tmp_path / "games.pgn").write_text(random_script(1).pgn())
    options = f"--model {model} --device cuda --no-engine --batch 16 --out {tmp_path}/out"
    assert kibitzd("train", tmp_path / "games.pgn", *options.split())[0] == 0
