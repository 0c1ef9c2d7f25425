"""Turns a `--model` value into a bundle."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

import structlog
import torch

from kibitzd_models.arrays import Array
from kibitzd_models.brilliance.classifier import CLASSIFIER_FILE, Classifier
from kibitzd_models.errors import ModelError
from kibitzd_models.io.text_files import user_path
from kibitzd_models.io.weights_file import read_weights, section, write_weights
from kibitzd_models.predictors import maia1, maia3
from kibitzd_models.predictors.blend import Blend, default_weights
from kibitzd_models.predictors.bundle import ModelBundle, digest
from kibitzd_models.predictors.device import GPU_BATCH_ROWS, choose_device, describe_failure
from kibitzd_models.predictors.heads import SECTIONS, Heads
from kibitzd_models.predictors.otter import predictor as otter
from kibitzd_models.predictors.plugin import Plugin, find_plugin, installed_plugins
from kibitzd_models.predictors.protocol import Predictor
from kibitzd_models.predictors.scorer.predictor import Scorer
from kibitzd_models.predictors.scorer.weights import ScorerWeights

BUNDLED = Path(__file__).parents[1] / "weights" / "bundled.safetensors"
CHOICES = (
    "auto, bundled, a file from `kibitzd train`, otter[:FILE], maia1:FOLDER, maia3[:SIZE or FILE], "
    "a plug-in's package.module:factory, or several of these joined by +"
)
# The batches at which each runs fastest on a CPU.
_CPU_BATCH = {"scorer": 128, "otter": 32, "maia1": 128, "maia3": 16}
_PLUGIN_BATCH = 128
# The last days of the games that the published weights were trained on, according to their makers.
_MAIA1_CUT_OFF, _OTTER_CUT_OFF = "2019-11-30", "2024-12-31"

log = structlog.get_logger()


def load_model(
    spec: str = "bundled", device: str = "auto", heads: Path | None = None
) -> ModelBundle:
    """Loads a model, or raises `ModelError`.

    `heads` is a folder in which to look for what `kibitzd train` fitted to it. A model on a GPU
    has been warmed up; if anything fails there, the device `auto` falls back to the CPU.
    """
    chosen = choose_device(device)
    if chosen.type == "cpu":
        return _load(spec, chosen, heads)
    try:
        (bundle := _load(spec, chosen, heads)).warm_up()
    except Exception as error:  # CUDA, cuDNN and cuBLAS fail with errors of many classes.
        cause = describe_failure(error)
    else:
        return bundle
    # If the fault is the model's own, this raises it, and the GPU is not blamed.
    (bundle := _load(spec, torch.device("cpu"), heads)).warm_up()
    if device != "auto":
        raise ModelError(f"{spec} does not run on {device}: {cause}. Use --device cpu")
    log.warning("the model does not run on the GPU, so it uses the CPU", cause=cause)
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
    """Writes them into a model's own file, in place of any that it has, or into a new one."""
    arrays, about = read_weights(path) if path.exists() else ({}, {})
    kept = {name: array for name, array in arrays.items() if name.split(".")[0] not in SECTIONS}
    write_weights(path, kept | heads.to_arrays(), about)


def store_blend_weights(folder: Path, blend: Blend, weights: Array) -> Path:
    """Where `load_model` will find them, for as long as none of the blend's models changes."""
    path = _blend_path(folder, blend.members)
    about = {"kind": "blend", "models": [member.name for member in blend.members]}
    write_weights(path, {"weights": weights}, about)
    return path


def _load(spec: str, device: torch.device, heads: Path | None) -> ModelBundle:
    if len(parts := _split_blend(spec)) > 1:
        bundle = _blend([_load(part, device, heads) for part in parts], heads)
    else:
        bundle = _single(spec, device)
    if heads and (path := heads_path(heads, bundle)).exists():
        bundle.heads = Heads.from_arrays(read_weights(path)[0])
    return bundle


def _split_blend(spec: str) -> list[str]:
    """A + inside the path of an existing file or folder, such as `3+2.safetensors`, stays."""
    pieces, parts = spec.split("+"), []
    while pieces:
        end = next((n for n in range(len(pieces), 1, -1) if _names_path("+".join(pieces[:n]))), 1)
        parts.append("+".join(pieces[:end]).strip())
        del pieces[:end]
    return parts


def _names_path(spec: str) -> bool:
    kind, _, argument = spec.partition(":")
    return user_path(argument if kind in ("otter", "maia1", "maia3") else spec).exists()


def _single(spec: str, device: torch.device) -> ModelBundle:
    kind, _, argument = spec.partition(":")
    place = user_path(argument)
    if spec == "bundled":
        return _from_file(BUNDLED, device)
    if kind == "otter":
        bundle = _from_file(place if argument else otter.download(), device, "otter")
        return bundle if argument else _with_cut_off(bundle, _OTTER_CUT_OFF)
    if kind == "maia1" and argument:
        first = maia1.Maia1(place, device)
        bundle = _bundle(kind, digest(map(Path.read_bytes, first.files)), first, device)
        return _with_cut_off(bundle, _MAIA1_CUT_OFF)
    if kind == "maia3":
        third = maia3.Maia3(str(place) if argument else maia3.SIZES[0], device)
        return _bundle(kind, digest([third.file.read_bytes()]), third, device)
    if user_path(spec).is_file():
        return _from_file(user_path(spec), device)
    if entry := find_plugin(spec):
        return _from_plugin(Plugin(entry))
    installed = f"; the installed plug-ins are {', '.join(p)}" if (p := installed_plugins()) else ""
    raise ModelError(f"{spec!r} is not a model; use {CHOICES}{installed}")


def _from_plugin(plugin: Plugin) -> ModelBundle:
    """A plug-in chooses its own device."""
    version, fallback = digest([plugin.version.encode()]), reference_model().predictor
    bundle = ModelBundle(plugin.name, version, plugin, Heads(), False, _PLUGIN_BATCH, fallback)
    return _with_cut_off(bundle, plugin.cut_off)


def _blend(members: list[ModelBundle], folder: Path | None) -> ModelBundle:
    """Until a refiner is fitted to the blend, it borrows the first that its models have."""
    kinds = [member.kind for member in members]
    weights = default_weights(kinds)
    if folder and (path := _blend_path(folder, members)).exists():
        stored = read_weights(path)[0].get("weights")
        if stored is None or stored.shape != weights.shape:
            raise ModelError(f"{path} is damaged; delete it, and fit the blend again")
        weights = stored
    lender = next((member for member in members if member.heads.refiner), members[0])
    bundle = ModelBundle(
        "+".join(kinds),
        digest([member.name.encode() for member in members], {"weights": weights}),
        Blend([members[0], *(replace(m, fallback=None) for m in members[1:])], weights),
        replace(lender.heads, calibration=None),  # Each model has applied its own.
        any(member.on_gpu for member in members),
        max(member.max_batch for member in members),
        first_member=members[0],
    )
    cut_offs = [member.cut_off for member in members if member.cut_off]
    return _with_cut_off(bundle, max(cut_offs, default=None))


def _blend_path(folder: Path, members: Sequence[ModelBundle]) -> Path:
    return folder / f"blend-{digest(m.network_version.encode() for m in members)}.safetensors"


def _with_cut_off(bundle: ModelBundle, cut_off: str | None) -> ModelBundle:
    return replace(bundle, about={"corpus": {"cut_off": cut_off}})


def _from_file(path: Path, device: torch.device, kind: str | None = None) -> ModelBundle:
    arrays, about = read_weights(path)
    kind = kind or about.get("kind")
    predictor: Predictor
    if kind == "scorer":
        weights = ScorerWeights.from_arrays(arrays, about, f"{path} is damaged")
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
