"""The engine's work: how fast it deepens, what it delays, and what confirmation costs.

    python benchmarks/search_speed.py ../shared/data/games/dev/{clocked,otb}.pgn.zst --old FOLDER

Run it on an idle Linux machine with two cores. It takes about ten minutes. Each line ends by saying
whether its floor is met. `--old` is a checkout of version 0.1.0, which the part `cost` needs.
"""

import argparse
import asyncio
import gc
import os
import resource
import subprocess
import sys
import time
from itertools import islice
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from daemon_process import running_daemon
from live_games import LiveGames
from live_play import spread
from replay_speed import scratch

from kibitzd_models.io.game_files import read_games
from support.daemon import KIBITZD, environment
from support.synthetic_players import write

_MIN_PLIES = 40


def _verdict(met):
    return "met" if met else "NOT MET"


async def deepening(games, options):
    """Four boards are joined in mid-game, and nobody moves."""
    async with running_daemon(engine=options.engine) as daemon:
        await LiveGames(daemon, games).start(4)
        began = time.monotonic()
        while time.monotonic() < began + 120:
            await asyncio.sleep(0.1)
            if sum(nodes > 1e6 for nodes in daemon.nodes.values()) == 4:
                break
        seconds = time.monotonic() - began
        print(f"four boards past a million nodes in {seconds:.0f} s: {_verdict(seconds <= 60)}")


async def latency(games, options):
    """Eight boards, with a move a second among them."""
    intuition = {}
    for name, settings in {"quick": {"effort": "quick"}, "deepening": {}}.items():
        async with running_daemon(engine=options.engine, **settings) as daemon:
            await (live := LiveGames(daemon, games)).start(8)
            await daemon.wait_for_moves(live.moves)
            await live.play(1, 120 * options.scale, "intuition", "refined", evenly=True)
            await asyncio.sleep(1)
            intuition[name], refined = daemon.late_s["intuition"], daemon.late_s["refined"]
            never = sum(stage == "refined" for *_, stage in daemon.awaited)
            print(f"{name}: intuition {spread(intuition[name])}")
            print(f"{name}: refined {spread(refined)}; {never} never")
    print(f"refined within 250 ms: {_verdict(np.quantile(refined, 0.99) <= 0.25 and not never)}")
    extra_ms = 1000 * (np.median(intuition["deepening"]) - np.median(intuition["quick"]))
    print(f"deepening adds {extra_ms:.1f} ms to the intuition: {_verdict(extra_ms <= 0.5)}")


async def overload(games, options):
    """Far more moves than the engines can search, from games that fair play must examine."""
    async with running_daemon(engine=options.engine) as daemon:
        await (live := LiveGames(daemon, games)).start(300)
        await daemon.wait_for_moves(live.moves)
        before = await daemon.metrics()
        await live.play(500, 60 * options.scale)
        after = await daemon.metrics()
        await daemon.wait_for_moves(live.moves)
        lost = live.moves - daemon.counts["move"]
        spent_s = {name: after[name] - before[name] for name in after if "engine_seconds" in name}
        share = spent_s["engine_seconds_total_fair_play"] / sum(spent_s.values())
        print(f"overload: {lost} of {live.moves:,} moves lost: {_verdict(not lost)}")
        print(f"  fair play had {share:.0%} of the engines' time: {_verdict(share >= 0.15)}")


def cost(games, options):
    """Processor time of the daemon and its engines, less that of a run with one short game."""
    if not options.old:
        print("cost: skipped, as it needs --old")
        return
    packages = ("daemon", "pipelines", "models")
    old = {"PYTHONPATH": os.pathsep.join(str(options.old / name) for name in packages)}

    def seconds(some, variables):
        with scratch() as folder:
            line = [*KIBITZD, "replay", write(folder / "games.pgn", some), "--speed", "max"]
            line += ["--engine", options.engine] if options.engine is not True else []
            began = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
            subprocess.run(
                line, env=environment(folder, **variables), capture_output=True, check=True
            )
            return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - began

    some, warm_up = games[: max(1, round(15 * options.scale))], [games[0].cut(2)]
    costs = []
    for variables in (old, {}):
        seconds(warm_up, variables)  # It may have kernels to compile.
        costs.append(seconds(some, variables) - seconds(warm_up, variables))
    ratio = costs[1] / costs[0]
    print(
        f"{len(some)} {some[0].speed} games: {costs[1]:.0f} s against {costs[0]:.0f} s, "
        f"{ratio:.1f} times 0.1.0: {_verdict(ratio <= 3)}"
    )


def _clocked(path):
    def whole(game):
        clocks = game.time_control and game.left_s and None not in game.left_s
        return clocks and game.variant == "standard" and len(game.moves) >= _MIN_PLIES

    return list(islice(filter(whole, read_games([path])), 600))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("online", type=Path, help="fast games with clocks")
    parser.add_argument("classical", type=Path, help="games over the board with clocks")
    parser.add_argument("--parts", nargs="+", choices=("deepening", "latency", "overload", "cost"))
    parser.add_argument("--old", type=Path)
    parser.add_argument("--engine", default=True)
    parser.add_argument("--scale", type=float, default=1, help="shortens or lengthens each part")
    options = parser.parse_args()
    online, classical = _clocked(options.online), _clocked(options.classical)
    gc.freeze()  # This process's pauses would be counted against the daemon.
    for part, games in (
        (deepening, classical),
        (latency, classical),
        (overload, online),
        (cost, online),
        (cost, classical),
    ):
        if part.__name__ in (options.parts or [part.__name__]) and (run := part(games, options)):
            asyncio.run(run)
        sys.stdout.flush()


if __name__ == "__main__":
    main()
