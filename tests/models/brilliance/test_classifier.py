import numpy as np
import pytest

from kibitzd_models.brilliance.classifier import (
    CLASSIFIER_FILE,
    VERSION,
    Classifier,
    FlagThresholds,
    Forest,
    Regression,
)
from kibitzd_models.brilliance.features import VERSION_1_FEATURES
from kibitzd_models.errors import ModelError
from kibitzd_models.io.weights_file import write_weights
from kibitzd_models.predictors.registry import BUNDLED, load_classifier

LAST = VERSION_1_FEATURES - 1
# One tree: 0.25 if the last of 0.1.0's features is at most 1, and 0.75 otherwise.
STUMP = Forest(
    np.array([0]),
    np.array([LAST, 0, 0], np.uint8),
    np.array([1, 0.25, 0.75], np.float16),
    np.array([2, 0, 0], np.uint16),
)
EVEN = Regression(np.zeros(3), np.ones(3), np.zeros(3), np.array(0.0))
MEASURED = {"Stockfish 15.1": FlagThresholds(0.5, 0.3), "Stockfish 17.1": FlagThresholds(0.6, 0.4)}


def rows():
    features = np.zeros((2, VERSION_1_FEATURES + 20), np.float32)
    features[1, LAST] = 2
    return features


def test_a_classifier_from_0_1_0_opens_and_scores_as_it_did(tmp_path):
    arrays = STUMP._asdict() | {"threshold": np.array(0.625, np.float32)}
    write_weights(tmp_path / CLASSIFIER_FILE, arrays, {"kind": "brilliance", "format": 1})
    classifier = load_classifier(tmp_path)
    assert classifier.score(rows()).tolist() == [0.25, 0.75]
    assert classifier.thresholds_for("Stockfish 17.1") == (0.625, 0.625)


def test_a_classifier_is_read_back_with_its_network_and_engines(tmp_path):
    Classifier(STUMP, EVEN, MEASURED, "0a1b2c3d").write(path := tmp_path / CLASSIFIER_FILE)
    classifier = Classifier.read(path)
    assert (classifier.thresholds, classifier.network) == (MEASURED, "0a1b2c3d")
    assert classifier.score(rows()).tolist() == [0.375, 0.625]


@pytest.mark.parametrize(
    ("engine", "like"),
    [("15.1", "15.1"), ("14", "15.1"), ("16", "17.1"), ("18", "17.1"), ("dev-20260101", "17.1")],
)
def test_an_engine_gets_the_thresholds_of_the_nearest_version(engine, like):
    classifier = Classifier(STUMP, EVEN, MEASURED)
    assert classifier.thresholds_for(f"Stockfish {engine}") == MEASURED[f"Stockfish {like}"]


def test_another_file_is_not_taken_for_a_classifier():
    with pytest.raises(ModelError, match="is no classifier"):
        Classifier.read(BUNDLED)


def test_a_later_version_is_refused(tmp_path):
    write_weights(path := tmp_path / "later", {}, {"kind": "brilliance", "version": VERSION + 1})
    with pytest.raises(ModelError, match="newer kibitzd"):
        Classifier.read(path)
