"""Checks that a GPU agrees with the CPU, and measures throughput and latency by batch size.

    make gpu-check ARGS='--model bundled --model maia1:FOLDER --games GAMES.pgn'

Without --games, the positions come from the demo's famous games. It takes under a minute for each
model, and exits with 1 if the two devices disagree. `--device cpu` tries the script itself.
"""

import argparse
import sys
import time
from importlib.resources import files
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import torch

from kibitzd_models.errors import KibitzError
from kibitzd_models.game import Turn
from kibitzd_models.io.game_files import read_games
from kibitzd_models.predictors.device import choose_device
from kibitzd_models.predictors.registry import load_model

BATCHES = (1, 4, 16, 64, 256, 1024)
# Half precision keeps about three digits of each logit.
MAX_GAP = 0.01


def worst_gaps(cpu, other, turns):
    """In any move's probability, and in any result's. Odd sizes exercise the GPU's padding."""
    move_gap = result_gap = 0.0
    for size in (1, 17, 65, len(turns), 2):
        for wanted, got in zip(cpu.predict(turns[:size]), other.predict(turns[:size]), strict=True):
            gaps = wanted.p[wanted.moves.argsort()] - got.p[got.moves.argsort()]
            # Unlike Python's max, this keeps a NaN.
            move_gap = np.maximum(move_gap, np.abs(gaps).max())
            result_gap = np.maximum(result_gap, np.abs(wanted.outcome - got.outcome).max())
    return move_gap, result_gap


def timing(model, turns, size, seconds):
    """Features and copies to the device are included."""
    stream, times = cycle(turns), []
    while sum(times) < seconds:
        batch, started = list(islice(stream, size)), time.perf_counter()
        model.predict(batch)
        times.append(time.perf_counter() - started)
    median_ms, slow_ms = 1000 * np.quantile(times, (0.5, 0.99))
    return f"{size * len(times) / sum(times):12,.0f}{median_ms:11.1f}{slow_ms:9.1f}"


def check(spec, device, turns, seconds):
    cpu, other = load_model(spec, "cpu"), load_model(spec, device)
    cpu.warm_up()
    move_gap, result_gap = worst_gaps(cpu, other, turns)
    agrees = move_gap <= MAX_GAP and result_gap <= MAX_GAP
    print(
        f"\n{other.name}: {'agrees' if agrees else 'DISAGREES'} with the CPU on {len(turns):,} "
        f"positions; worst gaps {move_gap:.4f} for a move and {result_gap:.4f} for a result"
    )
    print(f"{'':6}{device:>32}{'cpu':>32}")
    print(f"{'batch':>6}" + 2 * f"{'positions/s':>12}{'median ms':>11}{'99% ms':>9}")
    for size in BATCHES:
        print(f"{size:6}" + "".join(timing(m, turns, size, seconds) for m in (other, cpu)))
    return agrees


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--model", action="append", help="may be repeated (default: bundled)")
    parser.add_argument(
        "--games", type=Path, default=files("kibitzd.cli.commands") / "famous_games.pgn"
    )
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--seconds", type=float, default=2, help="for each batch size and device")
    arguments = parser.parse_args()
    device = choose_device(arguments.device)
    name = torch.cuda.get_device_name(device) if device.type == "cuda" else "no GPU"
    print(f"{name}; PyTorch {torch.__version__}, built for CUDA {torch.version.cuda}")
    games = read_games([arguments.games])
    turns = list(islice((Turn(g, n) for g in games for n in range(len(g.moves))), 1024))
    specs = arguments.model or ["bundled"]
    agreed = [check(spec, arguments.device, turns, arguments.seconds) for spec in specs]
    return int(not all(agreed))


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KibitzError as error:
        sys.exit(f"gpu-check: {error}")
