"""Runs a network on the CPU or a GPU: arrays in, arrays out."""

import os
import re
import threading
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import structlog
import torch
from torch import Tensor, nn

from kibitzd_models.arrays import Array
from kibitzd_models.errors import ModelError

log = structlog.get_logger()
GPU_BATCH_ROWS = (16, 64, 256, 1024)
_FIXES = {
    "driver.*(too old|insufficient)": (
        "update the NVIDIA driver, or install a PyTorch that is built for an older CUDA"
    ),
    "no kernel image": "this PyTorch has no kernels for the card; install one for an older CUDA",
    "unknown error|initialization failed": "check that the kernel module nvidia_uvm is loaded",
}


def choose_device(name: str = "auto") -> torch.device:
    """A device that has been seen to compute. `auto` is the GPU if it does, or else the CPU."""
    if not re.fullmatch(r"auto|cpu|cuda(:(0|[1-9]\d?))?", name, re.ASCII):
        raise ModelError(f"{name!r} is not a device; use auto, cpu, cuda or cuda:N")
    if name == "cpu" or (name == "auto" and not torch.cuda.device_count()):
        return torch.device("cpu")
    device = torch.device("cuda" if name == "auto" else name)
    if (device.index or 0) >= torch.cuda.device_count():
        build = "" if torch.version.cuda else ", and is a build without CUDA"
        raise ModelError(f"PyTorch sees no {name} on this machine{build}; use --device cpu")
    try:
        # A card is counted even if the driver is too old, or PyTorch has no kernels for it.
        _run_a_kernel(device)
    except Exception as error:  # CUDA fails with errors of many classes.
        cause = describe_failure(error)
        if name != "auto":
            raise ModelError(f"{name} cannot be used: {cause}. Or use --device cpu") from error
        log.warning("the GPU cannot be used, so the CPU is", cause=cause)
        return torch.device("cpu")
    return device


def describe_failure(error: Exception) -> str:
    """CUDA's first sentence, without its pages of debugging advice, and any known fix."""
    cause = re.split(r"\n|\. ", str(error).strip())[0].rstrip(".") or type(error).__name__
    fixes = (fix for pattern, fix in _FIXES.items() if re.search(pattern, cause))
    return "; ".join([cause, *fixes])


def _run_a_kernel(device: torch.device) -> None:
    torch.ones(1, device=device).add(1).item()


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def runner_for(network: nn.Module, device: torch.device) -> Callable[..., list[Array]]:
    """A function from the network's inputs to its outputs, each of which has a row per turn."""
    if device.type == "cuda":
        return _GraphRunner(network, device)
    network.eval()

    def run(*inputs: Array) -> list[Array]:
        with torch.inference_mode():
            return [output.numpy() for output in network(*map(torch.from_numpy, inputs))]

    return run


def padded(rows: Array, at_least: int = 0) -> Array:
    """Repeats the first row up to a power of four, so that a GPU meets only a few shapes."""
    size = GPU_BATCH_ROWS[0]
    while size < max(len(rows), at_least):
        size *= 4
    if size == len(rows):
        return rows
    return np.concatenate([rows, np.repeat(rows[:1], size - len(rows), 0)])


class _Recording(NamedTuple):
    pinned: list[Tensor]
    inputs: list[Tensor]
    outputs: Sequence[Tensor]
    graph: torch.cuda.CUDAGraph


class _GraphRunner:
    """Half precision, with one CUDA graph and one set of pinned buffers for each padded shape."""

    def __init__(self, network: nn.Module, device: torch.device) -> None:
        self._network, self._device = network.to(device).eval(), device
        self._recordings: dict[tuple[tuple[int, ...], ...], _Recording] = {}
        self._lock = threading.Lock()  # Every call uses the same buffers.

    def __call__(self, *arrays: Array) -> list[Array]:
        given = [torch.from_numpy(padded(array)) for array in arrays]
        shapes = tuple(tuple(tensor.shape) for tensor in given)
        with self._lock, torch.cuda.device(self._device), torch.inference_mode():
            if shapes not in self._recordings:
                try:
                    self._recordings[shapes] = self._record(given)
                except torch.OutOfMemoryError:
                    self._recordings.clear()  # They hold their memory for as long as they live.
                    raise
            pinned, inputs, outputs, graph = self._recordings[shapes]
            for tensor, staging, target in zip(given, pinned, inputs, strict=True):
                target.copy_(staging.copy_(tensor), non_blocking=True)
            graph.replay()
            results = [output[: len(arrays[0])].float().cpu().numpy() for output in outputs]
        if not all(np.isfinite(result).all() for result in results):
            raise ArithmeticError("half precision overflowed")
        return results

    def _record(self, given: list[Tensor]) -> _Recording:
        inputs = [tensor.to(self._device) for tensor in given]
        graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
        # Autocast's cache of converted weights would be freed while the graph still reads it.
        with torch.autocast("cuda", torch.float16, cache_enabled=False):
            stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(stream):
                for _ in range(3):  # Libraries choose kernels and allocate on their first calls.
                    self._network(*inputs)
            torch.cuda.current_stream().wait_stream(stream)
            # Graphs can share memory, because each one's outputs are copied out at once.
            earlier = next(iter(self._recordings.values()), None)
            with torch.cuda.graph(graph, pool=earlier.graph.pool() if earlier else None):
                outputs = self._network(*inputs)
        return _Recording([tensor.pin_memory() for tensor in given], inputs, outputs, graph)
