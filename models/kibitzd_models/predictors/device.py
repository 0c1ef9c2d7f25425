"""Runs a network on the CPU or a GPU: arrays in, arrays out."""

import os
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from kibitzd_models.arrays import Array
from kibitzd_models.errors import ModelError

GPU_BATCH_ROWS = (16, 64, 256, 1024)


def choose_device(name: str = "auto") -> torch.device:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    kind, _, index = name.partition(":")
    if name != "cpu" and (kind != "cuda" or not (index or "0").isdecimal()):
        raise ModelError(f"{name!r} is not a device; use auto, cpu, cuda or cuda:N")
    if kind == "cuda" and int(index or 0) >= torch.cuda.device_count():
        raise ModelError(f"PyTorch sees no {name} on this machine; use --device cpu")
    return torch.device(name)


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

    def __call__(self, *arrays: Array) -> list[Array]:
        given = [torch.from_numpy(padded(array)) for array in arrays]
        shapes = tuple(tuple(tensor.shape) for tensor in given)
        with torch.cuda.device(self._device), torch.inference_mode():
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
