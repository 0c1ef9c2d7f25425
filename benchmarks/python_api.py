"""What the Python API costs: its import, and a batch through it against the model alone.

    python benchmarks/python_api.py ../shared/data/games/dev/clocked.pgn.zst

Run it on an idle machine. It takes under a minute. The API spreads a large batch over the cores, so
the two are compared by processor time as well as by the clock.
"""

import argparse
import statistics
import subprocess
import sys
import time
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
import torch

import kibitzd
from kibitzd_models.game import Turn
from kibitzd_models.io.game_files import read_games
from kibitzd_models.predictors.plugin import position_at
from kibitzd_models.predictors.registry import load_model


def import_ms():
    code = "import time; t = time.perf_counter(); import kibitzd; print(time.perf_counter() - t)"
    runs = [float(subprocess.check_output([sys.executable, "-c", code])) for _ in range(5)]
    return 1000 * statistics.median(runs)


def seconds(run):
    """By the clock, and of processor time."""
    clock, processor = time.perf_counter(), time.process_time()
    run()
    return time.perf_counter() - clock, time.process_time() - processor


def compare(name, count, alone, through_api, rounds):
    """The two take turns, so that a noisy moment hits them alike. The first round is a warm-up."""
    bare, wrapped = np.array(
        [(seconds(alone), seconds(through_api)) for _ in range(1 + rounds)][1:]
    ).swapaxes(0, 1)
    by_clock, by_processor = np.median(bare / wrapped, 0)
    alone_rate, api_rate = (count / np.median(some[:, 0]) for some in (bare, wrapped))
    print(
        f"{name}: alone {alone_rate:,.0f}/s, through the API {api_rate:,.0f}/s; "
        f"{by_clock:.0%} by the clock, and {by_processor:.0%} by processor time"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("games", type=Path)
    parser.add_argument("--model", default="bundled")
    parser.add_argument("--positions", type=int, default=4096)
    parser.add_argument("--rounds", type=int, default=7)
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    print(f"import kibitzd: {import_ms():.0f} ms")

    every = (Turn(g, n) for g in read_games([arguments.games]) for n in range(len(g.moves)))
    turns = list(islice(every, arguments.positions))
    positions = list(map(position_at, turns))
    from_fens = [replace(one, board=one.board.copy(stack=False)) for one in positions]
    fen_turns = [
        Turn(replace(turn.game, start_fen=one.board.fen(), moves=(), left_s=(), elapsed_s=()), 0)
        for turn, one in zip(turns, positions, strict=True)
    ]
    bundle, model = (
        load_model(arguments.model, "cpu"),
        kibitzd.load_model(arguments.model, device="cpu"),
    )
    for name, ours, theirs in (("with history", turns, positions), ("FENs", fen_turns, from_fens)):
        runs = partial(bundle.predict, ours), partial(model.predict, theirs)
        compare(name, len(turns), *runs, arguments.rounds)


if __name__ == "__main__":
    main()
