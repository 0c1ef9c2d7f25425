"""The training loop. A run that is stopped and resumed takes the same steps as one that is not."""

import ctypes
import pickle
import sys
import time
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import structlog
import torch
from torch import Tensor

from kibitzd_models.errors import InputError, ModelError
from kibitzd_models.io.atomic_write import atomic_path
from kibitzd_pipelines.progress import progress
from kibitzd_pipelines.training.corpus import Corpus
from kibitzd_pipelines.training.learning_curve import LearningCurve, measured_steps
from kibitzd_pipelines.training.sampling import draw_turns, vary_inputs
from kibitzd_pipelines.training.trainable import Trainable

log = structlog.get_logger()
_CHECKPOINT_EVERY_S = 60
_WARM_UP_STEPS = 50
Points = list[tuple[int, float]]  # of a learning curve: positions seen, and log loss


@dataclass(frozen=True)
class Recipe:
    positions: int
    batch: int
    balance: float = 0.5
    seed: int = 0
    pace: float = 1  # scales the learning rates

    @property
    def steps(self) -> int:
        return -(-self.positions // self.batch)

    def rate(self, step: int) -> float:
        """The share of the full learning rate: a warm-up, a plateau, then a long straight fall."""
        return self.pace * min(
            (step + 1) / _WARM_UP_STEPS, 1, (self.steps - step) / (0.8 * self.steps)
        )


@contextmanager
def _without_denormals() -> Iterator[None]:
    """They are slow. But while they count as zero, a zero passes msgspec's "above 0"."""
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)


@_without_denormals()
def train(
    trainable: Trainable,
    corpus: Corpus,
    recipe: Recipe,
    checkpoint: Path,
    device: torch.device,
    threads: int,
    curve: LearningCurve | None = None,
) -> Points:
    """Trains the network in place, going on from the checkpoint if there is one."""
    _keep_freed_memory()
    network = trainable.network.to(device).train()
    optimisers = trainable.optimisers()
    full_rates = [group["lr"] for optimiser in optimisers for group in optimiser.param_groups]
    run = repr((asdict(recipe), trainable.weights()[1], len(corpus.games), corpus.cut_off))
    parts: list[Any] = [network, *optimisers]
    done, points = _resume(checkpoint, run, parts)
    groups = [group for optimiser in optimisers for group in optimiser.param_groups]
    saved_at, log_loss = time.monotonic(), 0.0

    with progress("training", recipe.steps * recipe.batch, "positions", done * recipe.batch) as bar:
        for step, batch in enumerate(
            _batches(trainable, corpus, recipe, done, threads, device), done
        ):
            torch.manual_seed(recipe.seed + step)
            for group, full_rate in zip(groups, full_rates, strict=True):
                group["lr"] = full_rate * recipe.rate(step)
            with torch.autocast("cuda", torch.bfloat16, enabled=device.type == "cuda"):
                moves, others = trainable.losses(*(t.to(device, non_blocking=True) for t in batch))
            if not (moves + others).isfinite():
                raise ModelError(f"training diverged at step {step}; try a larger --batch")
            network.zero_grad()
            (moves + others).backward()
            for optimiser in optimisers:
                optimiser.step()
            log_loss += (moves.item() - log_loss) / min(200, step - done + 1)
            bar.set_postfix_str(f"log loss {log_loss:.3f}", refresh=False)
            bar.update(recipe.batch)
            if curve and step + 1 in measured_steps(recipe.steps):
                positions, loss = (step + 1) * recipe.batch, curve.log_loss(trainable.predictor())
                points.append((positions, loss))
                log.info("measured on the --curve games", positions=positions, log_loss=loss)
            if time.monotonic() - saved_at > _CHECKPOINT_EVERY_S or step + 1 == recipe.steps:
                _save(checkpoint, run, step + 1, parts, points)
                saved_at = time.monotonic()
    return points


def _batches(
    trainable: Trainable,
    corpus: Corpus,
    recipe: Recipe,
    first: int,
    threads: int,
    device: torch.device,
) -> Iterator[list[Tensor]]:
    order = draw_turns(corpus, recipe.steps * recipe.batch, recipe.balance, recipe.seed)

    def prepare(step: int) -> list[Tensor]:
        examples = corpus.batch(order[step * recipe.batch :][: recipe.batch])
        vary_inputs(examples, np.random.default_rng([recipe.seed, step]))
        tensors = map(torch.from_numpy, trainable.prepare(examples))
        return [tensor.pin_memory() if device.type == "cuda" else tensor for tensor in tensors]

    with ThreadPoolExecutor(threads) as pool:
        ahead: deque[Future[list[Tensor]]] = deque()
        for step in range(first, recipe.steps):
            ahead.append(pool.submit(prepare, step))
            if len(ahead) > threads:
                yield ahead.popleft().result()
        yield from (batch.result() for batch in ahead)


def _save(path: Path, run: str, steps: int, parts: list[Any], points: Points) -> None:
    states = [part.state_dict() for part in parts]
    with atomic_path(path) as draft:
        torch.save({"run": run, "steps": steps, "parts": states, "curve": points}, draft)


def _resume(path: Path, run: str, parts: list[Any]) -> tuple[int, Points]:
    if not path.exists():
        return 0, []
    try:
        saved = torch.load(path, map_location="cpu", weights_only=True)
    except (RuntimeError, EOFError, pickle.UnpicklingError) as error:
        raise InputError(f"{path} is damaged; delete it to start afresh") from error
    if saved["run"] != run:
        raise InputError(
            f"{path} is from a run with other games or options; repeat that command to resume it, "
            "delete it to start afresh, or choose another --out"
        )
    for part, state in zip(parts, saved["parts"], strict=True):
        part.load_state_dict(state)
    log.info("resuming", step=saved["steps"])
    return int(saved["steps"]), saved.get("curve", [])


def _keep_freed_memory() -> None:
    """glibc hands large blocks back to the kernel, then spends much of a step faulting them in."""
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        trim_threshold, mmap_threshold = -1, -3
        mallopt(trim_threshold, 1 << 30)
        mallopt(mmap_threshold, 1 << 25)
