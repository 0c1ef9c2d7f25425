"""What the Python API costs: its import, and a batch through it against the model alone.

    python benchmarks/python_api.py ../shared/data/games/dev/clocked.pgn.zst

It takes under a minute. Rates are by processor time, so other work disturbs them little.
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


def compare(name, count, alone, through_api, rounds):
    """The two take turns, so that a noisy moment hits them alike. The first round is a warm-up."""
    seconds = []
    for _ in range(1 + rounds):
        for run in (alone, through_api):
            started = time.process_time()
            run()
            seconds.append(time.process_time() - started)
    bare, wrapped = seconds[2::2], seconds[3::2]
    share = statistics.median(a / b for a, b in zip(bare, wrapped, strict=True))
    rates = (count / statistics.median(some) for some in (bare, wrapped))
    print("{}: alone {:,.0f}/s, through the API {:,.0f}/s; {:.0%}".format(name, *rates, share))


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
