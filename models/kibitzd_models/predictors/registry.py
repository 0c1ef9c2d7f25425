"""Turns a `--model` value into a bundle."""

from functools import cache
from pathlib import Path

import torch

from kibitzd_models.brilliance.classifier import CLASSIFIER_FILE, Classifier
from kibitzd_models.errors import ModelError
from kibitzd_models.io.text_files import user_path
from kibitzd_models.io.weights_file import read_weights, section, write_weights
from kibitzd_models.predictors import maia1, maia3
from kibitzd_models.predictors.bundle import Heads, ModelBundle, digest
from kibitzd_models.predictors.device import GPU_BATCH_ROWS, choose_device
from kibitzd_models.predictors.otter import predictor as otter
from kibitzd_models.predictors.protocol import Predictor
from kibitzd_models.predictors.scorer.network import Shape
from kibitzd_models.predictors.scorer.predictor import Scorer, ScorerWeights

BUNDLED = Path(__file__).parents[1] / "weights" / "bundled.safetensors"
CHOICES = (
    "auto, bundled, a file from `kibitzd train`, otter[:FILE], maia1:FOLDER or maia3[:SIZE or FILE]"
)
# The batches at which each runs fastest on a CPU.
_CPU_BATCH = {"scorer": 128, "otter": 32, "maia1": 128, "maia3": 16}


def load_model(
    spec: str = "bundled", device: str = "auto", heads: Path | None = None
) -> ModelBundle:
    """Loads a model, or raises `ModelError`.

    `heads` is a folder in which to look for a refiner that `kibitzd train` fitted to it.
    """
    chosen = choose_device(device)
    kind, _, argument = spec.partition(":")
    place = user_path(argument)
    if spec == "bundled":
        bundle = _from_file(BUNDLED, chosen)
    elif kind == "otter":
        bundle = _from_file(place if argument else otter.download(), chosen, "otter")
    elif kind == "maia1" and argument:
        first = maia1.Maia1(place, chosen)
        bundle = _bundle(kind, digest(map(Path.read_bytes, first.files)), first, chosen)
    elif kind == "maia3":
        third = maia3.Maia3(str(place) if argument else maia3.SIZES[0], chosen)
        bundle = _bundle(kind, digest([third.file.read_bytes()]), third, chosen)
    elif user_path(spec).is_file():
        bundle = _from_file(user_path(spec), chosen)
    else:
        raise ModelError(f"{spec!r} is not a model; use {CHOICES}")
    if heads and (path := heads_path(heads, bundle)).exists():
        bundle.heads = Heads.from_arrays(read_weights(path)[0])
    return bundle


@cache
def reference_model() -> ModelBundle:
    """What brilliance, profiles and fair play measure against, whichever model predicts.

    Their classifiers, styles and thresholds were all fitted to it. Any thread may use it.
    """
    return load_model("bundled", "cpu")


def load_classifier(heads: Path | None = None) -> Classifier:
    """The one that `kibitzd train --brilliance` left in that folder, or else the bundled one."""
    if heads and (own := heads / CLASSIFIER_FILE).exists():
        return Classifier.read(own)
    return Classifier.read(BUNDLED.with_name(CLASSIFIER_FILE))


def heads_path(folder: Path, bundle: ModelBundle) -> Path:
    return folder / f"{bundle.kind}-{bundle.network_version}.safetensors"


def store_heads(path: Path, heads: Heads) -> None:
    """Writes them into a model's own file, or into a new one."""
    arrays, about = read_weights(path) if path.exists() else ({}, {})
    write_weights(path, arrays | heads.to_arrays(), about)


def _from_file(path: Path, device: torch.device, kind: str | None = None) -> ModelBundle:
    arrays, about = read_weights(path)
    kind = kind or about.get("kind")
    predictor: Predictor
    if kind == "scorer":
        weights = ScorerWeights.from_arrays(arrays, Shape(**about["shape"]), f"{path} is damaged")
        predictor = Scorer(weights, device)
    elif kind == "otter":
        predictor = otter.Otter(otter.read_network(arrays, path), device)
    else:
        raise ModelError(
            f"{path} is no network from `kibitzd train`; if it is Otter's, use otter:{path}"
        )
    bundle = _bundle(kind, digest([], section(arrays, "network") or arrays), predictor, device)
    bundle.heads, bundle.about = Heads.from_arrays(arrays), about
    return bundle


def _bundle(kind: str, version: str, predictor: Predictor, device: torch.device) -> ModelBundle:
    on_gpu = device.type == "cuda"
    fallback = None if kind == "scorer" else _from_file(BUNDLED, device).predictor
    batch = GPU_BATCH_ROWS[-1] if on_gpu else _CPU_BATCH[kind]
    return ModelBundle(kind, version, predictor, Heads(), on_gpu, batch, fallback)
