"""Named arrays and a versioned description, in one safetensors file."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save
from torch import nn

from kibitzd_models.arrays import Array
from kibitzd_models.errors import ModelError
from kibitzd_models.io.atomic_write import atomic_path

FORMAT = 2  # Version 2 has another layout for the move scorer.


def write_weights(path: Path, arrays: Mapping[str, Array], about: Mapping[str, Any]) -> None:
    """Replaces the file in one step, so that an interruption leaves the old one."""
    metadata = {"kibitzd": json.dumps({"format": FORMAT, **about}, sort_keys=True)}
    path.parent.mkdir(parents=True, exist_ok=True)
    content = save({name: np.array(a, order="C") for name, a in arrays.items()}, metadata)
    with atomic_path(path) as draft:
        draft.write_bytes(content)


def read_weights(path: Path) -> tuple[dict[str, Array], dict[str, Any]]:
    """The arrays and the description, which is empty if kibitzd did not write the file."""
    if not path.is_file():
        raise ModelError(f"there is no weights file at {path}")
    try:
        with safe_open(path, "np") as file:
            about = json.loads((file.metadata() or {}).get("kibitzd", "{}"))
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except (SafetensorError, OSError, TypeError, ValueError) as error:
        raise ModelError(
            f"{path} is not a whole safetensors file ({error}). "
            "Other formats are refused, because loading them can run code"
        ) from error
    if about.get("format", FORMAT) > FORMAT:
        raise ModelError(f"{path} was written by a newer kibitzd; upgrade to use it")
    return arrays, about


def section(arrays: Mapping[str, Array], prefix: str) -> dict[str, Array]:
    start = prefix + "."
    return {name.removeprefix(start): a for name, a in arrays.items() if name.startswith(start)}


def prefixed(arrays: Mapping[str, Array], prefix: str) -> dict[str, Array]:
    return {f"{prefix}.{name}": array for name, array in arrays.items()}


def arrays_of(network: nn.Module) -> dict[str, Array]:
    return {name: tensor.cpu().numpy() for name, tensor in network.state_dict().items()}


def load_into(network: nn.Module, arrays: Mapping[str, Array], what: str) -> None:
    """Loads every weight or raises `ModelError`: a network is never left partly random."""
    wanted = {name: tuple(tensor.shape) for name, tensor in network.state_dict().items()}
    wrong = [
        name for name, shape in wanted.items() if name not in arrays or arrays[name].shape != shape
    ]
    if wrong:
        raise ModelError(
            f"{what}: {len(wrong)} of {len(wanted)} tensors are missing or misshapen, "
            f"such as {wrong[0]}"
        )
    if not all(np.isfinite(arrays[name]).all() for name in wanted):
        raise ModelError(f"{what}: some weights are not finite numbers")
    network.load_state_dict({name: torch.tensor(arrays[name]) for name in wanted})
