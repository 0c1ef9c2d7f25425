import gzip
import pickle
from pathlib import Path

import numpy as np
import pytest

from kibitzd_models.errors import ModelError
from kibitzd_models.io.weights_file import FORMAT, read_weights, write_weights
from kibitzd_models.predictors.registry import BUNDLED, load_model


class Booby:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


@pytest.mark.parametrize("prefix", ["", "otter:"])
def test_a_pickle_is_refused_unopened(tmp_path, prefix):
    (tmp_path / "best.pt").write_bytes(pickle.dumps(Booby(tmp_path / "opened")))
    with pytest.raises(ModelError, match="not a whole safetensors file"):
        load_model(f"{prefix}{tmp_path / 'best.pt'}", "cpu")
    assert not (tmp_path / "opened").exists()


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("leela", "is not a model; use auto, bundled"),
        ("maia1", "maia1:FOLDER"),
        ("maia1:/no/such", "maia-1500.pb.gz"),
        ("otter:/no/such", "no weights file"),
        (f"otter:{BUNDLED}", "is not Otter"),
    ],
)
def test_a_wrong_model_is_a_clear_error(spec, message):
    with pytest.raises(ModelError, match=message):
        load_model(spec, "cpu")


@pytest.mark.parametrize(
    "content", [b"<html>", gzip.compress(b""), gzip.compress(b"\x52\x7fshort")]
)
def test_a_wrong_maia_file_is_a_clear_error(tmp_path, content):
    (tmp_path / "maia-1500.pb.gz").write_bytes(content)
    with pytest.raises(ModelError, match="not a Maia-1 network"):
        load_model(f"maia1:{tmp_path}", "cpu")


def test_broken_or_newer_weights_are_refused(tmp_path):
    (arrays, about), path = read_weights(BUNDLED), tmp_path / "model.safetensors"
    write_weights(path, arrays, about | {"format": FORMAT + 1})
    with pytest.raises(ModelError, match="newer kibitzd"):
        load_model(str(path), "cpu")
    arrays["network.board.weight"] = arrays["network.board.weight"] * np.nan
    write_weights(path, arrays, about)
    with pytest.raises(ModelError, match="not finite"):
        load_model(str(path), "cpu")


def test_a_bundle_s_name_changes_with_its_refiner(tmp_path, bundle):
    arrays, about = read_weights(BUNDLED)
    arrays["refiner.last"] = 2 * arrays["refiner.last"]
    write_weights(tmp_path / "model", arrays, about)
    assert load_model(str(tmp_path / "model"), "cpu").name != bundle.name
