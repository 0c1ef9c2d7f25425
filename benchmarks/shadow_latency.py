"""What a shadow costs the main model: its delay on 200 live games, with Maia-1 and without.

    python benchmarks/shadow_latency.py ../shared/data/{games/train/lichess-clocked.pgn.zst,maia1}

Run it on an idle Linux machine. It takes about eight minutes. The two settings take turns, so that
a drift in the machine's speed hits them alike.
"""

import argparse
import asyncio
import gc
from collections import Counter
from itertools import islice
from pathlib import Path

import numpy as np
from daemon_process import running_daemon
from live_games import LiveGames
from live_play import spread

from kibitzd_models.io.game_files import read_games

GAMES, MOVES_PER_S = 200, 50


async def run(games, seconds, shadows):
    """The main model's delays, and what the shadow did meanwhile."""
    async with running_daemon(engine=False, shadow=shadows) as daemon:
        await (live := LiveGames(daemon, games)).start(GAMES)
        await daemon.wait_for_moves(live.moves)
        before = await daemon.metrics()
        await live.play(MOVES_PER_S, seconds)
        await daemon.wait_for_moves(live.moves)
        after = await daemon.metrics()
        done = {name: after[name] - before[name] for name in after if name.startswith("shadow_")}
        return daemon.late_s["intuition"], done


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("games", type=Path)
    parser.add_argument("maia1", type=Path)
    parser.add_argument("--seconds", type=float, default=60, help="of each run")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    clocked = (g for g in read_games([arguments.games]) if g.left_s and None not in g.left_s)
    usable = (g for g in clocked if g.variant == "standard" and len(g.moves) >= 20)
    games = list(islice(usable, 3 * GAMES))
    gc.freeze()  # This process's pauses would be counted against the daemon.

    settings = {"alone": [], "with Maia-1": [f"maia1:{arguments.maia1.resolve()}"]}
    delays, counts = {name: [] for name in settings}, Counter()
    for _ in range(arguments.rounds):
        for name, shadows in settings.items():
            late_s, done = asyncio.run(run(games, arguments.seconds, shadows))
            print(f"{name}: {spread(late_s)}", flush=True)
            delays[name] += late_s
            counts.update(done)
    for name, late_s in delays.items():
        print(f"all runs, {name}: {spread(late_s)}")
    alone, shadowed = (np.quantile(late_s, 0.99) for late_s in delays.values())
    print(f"the 99th percentile changes by {shadowed / alone - 1:+.0%}")
    print(*(f"{name}: {count:,.0f}" for name, count in counts.items()), sep="\n")


if __name__ == "__main__":
    main()
