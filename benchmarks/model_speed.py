"""Positions a second on one core, features included, with every contender in one run.

    python benchmarks/model_speed.py ../shared/data/games/dev/clocked.pgn.zst ../shared/data/maia1

Run it on an idle machine. Otter has random weights here, which costs the same as real ones.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from itertools import islice
from pathlib import Path

import torch

from kibitzd_models.engine.stockfish import Query, find_stockfish
from kibitzd_models.engine.uci import Engine
from kibitzd_models.game import Turn
from kibitzd_models.io.game_files import read_games
from kibitzd_models.predictors import maia1
from kibitzd_models.predictors.board_planes import encode_boards
from kibitzd_models.predictors.registry import load_model
from kibitzd_models.predictors.turn_arrays import TurnArrays

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.otter import package_arguments, random_otter

ROUNDS = 3


def race(contenders):
    """Median rates. The contenders take turns, so that a noisy moment hits them alike."""
    rates = {name: [] for name in contenders}
    for _ in range(1 + ROUNDS):
        for name, (positions, run) in contenders.items():
            started = time.perf_counter()
            run()
            rates[name].append(positions / (time.perf_counter() - started))
    medians = {name: statistics.median(measured[1:]) for name, measured in rates.items()}
    for name, rate in medians.items():
        print(f"{name:46}{rate:9,.0f}/s")
    return medians


def against_maia(turns, folder, device):
    bundled, network = load_model(device=device), maia1.read_network(folder / "maia-1500.pb.gz")
    planes = torch.from_numpy(maia1.input_planes(encode_boards(TurnArrays.of(turns[:1024]))))

    def maia(batch):
        with torch.inference_mode():
            for part in planes.split(batch):
                network(part)

    ours, singly, *theirs = race(
        {
            "bundled": (len(turns), lambda: bundled.predict(turns)),
            "bundled, one at a time": (200, lambda: [bundled.predict([t]) for t in turns[:200]]),
            "Maia-1's network alone, batches of 32": (1024, lambda: maia(32)),
            "Maia-1's network alone, batches of 256": (1024, lambda: maia(256)),
        }
    ).values()
    print(f"bundled: {ours / max(theirs):.1f}x Maia-1's best; {1000 / singly:.1f} ms alone\n")


def against_otter(turns, folder, device):
    package = random_otter(folder / "otter.safetensors")
    otter = load_model(f"otter:{folder / 'otter.safetensors'}", device)
    calls = [package_arguments(turn) for turn in turns]
    ours, theirs = race(
        {
            "our Otter": (len(turns), lambda: otter.predict(turns)),
            "otter-chess's predict": (len(turns), lambda: [package.predict(**c) for c in calls]),
        }
    ).values()
    print(f"our Otter: {ours / theirs:.1f}x its package\n")


def refining(turns):
    bundle = load_model(device="cpu")
    forecasts = bundle.predict(turns)
    with closing(Engine(find_stockfish())) as engine:
        started = time.perf_counter()
        for turn, forecast in zip(turns, forecasts, strict=True):
            bundle.refine(turn, forecast, engine.search(Query.of(turn)))
        cost_ms = 1000 * (time.perf_counter() - started) / len(turns)
    kind = "classical" if turns[0].classical else "online"
    print(f"searching and refining, {kind}: {cost_ms:.1f} ms a position ({engine.name})")


def start_up(folder):
    (folder / "one.pgn").write_text("1. e4 *")
    replay = [sys.executable, "-m", "kibitzd", "replay", folder / "one.pgn", "--speed", "max"]
    for _ in range(2):  # The first may have to compile.
        started = time.perf_counter()
        subprocess.run([*replay, "--data-dir", folder], check=True, capture_output=True)
    print(f"start-up, one move and exit: {time.perf_counter() - started:.1f} s")


def turns_of(path, count):
    turns = (Turn(game, n) for game in read_games([path]) for n in range(len(game.moves)))
    return list(islice(turns, count))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("games", type=Path)
    parser.add_argument("maia1", type=Path)
    parser.add_argument("--classical", type=Path, help="slow games, to time their longer search")
    parser.add_argument("--device", default="cpu", help="for our models; the others use the CPU")
    arguments = parser.parse_args()
    if hasattr(os, "sched_setaffinity") and arguments.device == "cpu":
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})  # Stockfish inherits this.
    torch.set_num_threads(1)
    turns = turns_of(arguments.games, 8192)
    with tempfile.TemporaryDirectory() as folder:
        against_maia(turns, arguments.maia1, arguments.device)
        against_otter(turns[::64], Path(folder), arguments.device)
        refining(turns[::13])
        if arguments.classical:
            refining(turns_of(arguments.classical, 2000)[::13])
        start_up(Path(folder))


if __name__ == "__main__":
    main()
