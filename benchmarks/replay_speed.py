"""`replay --speed max`, end to end: against Maia-1, with profiles, and with everything on."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import closing, contextmanager
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

import torch

from kibitzd_models.game import Turn
from kibitzd_models.predictors.registry import load_model
from kibitzd_pipelines.storage.journal import JournalCursor
from support.daemon import KIBITZD, environment
from support.synthetic_players import write

GAMES, ROUNDS, GAMES_EACH = 300, 3, 20
# A process inherits its parent's peak of memory, so a small one must start it.
_METER = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


class Cost(NamedTuple):
    seconds: float
    peak_mb: float


@contextmanager
def scratch():
    with tempfile.TemporaryDirectory() as name:
        yield Path(name)


def run(folder, *arguments):
    began, line = time.perf_counter(), [sys.executable, "-c", _METER, *KIBITZD, *arguments]
    done = subprocess.run(line, env=environment(folder), capture_output=True, check=False)
    assert done.returncode == 0, done.stderr.decode()
    return Cost(time.perf_counter() - began, int(done.stdout) / 1000)


def replay(folder, games, *options):
    file = write(folder / "games.pgn", games)
    return run(folder, "replay", file, "--speed", "max", "--quiet", *options)


def rate(games, *options, profiles=None):
    """Moves a second between the journal's first batch and its last, so without the start-up."""
    with scratch() as folder:
        if profiles:
            (folder / "profiles").symlink_to(profiles)
        replay(folder, games, *options)
        with closing(JournalCursor(folder, types=["move"])) as cursor:
            stamps = [event.at for event in cursor]
    span = datetime.fromisoformat(stamps[-1]) - datetime.fromisoformat(stamps[0])
    return (len(stamps) - stamps.count(stamps[0])) / span.total_seconds()


def against_maia(games, maia1):
    maia = load_model(f"maia1:{maia1}", "cpu").predictor
    turns = [Turn(game, plies) for game in games[:20] for plies in range(len(game.moves))]

    def loop(threads):
        torch.set_num_threads(threads)
        began = time.perf_counter()
        for turn in turns:
            maia.predict([turn])
        return len(turns) / (time.perf_counter() - began)

    rounds = [(rate(games[:GAMES], "--no-engine"), max(loop(1), loop(2))) for _ in range(ROUNDS)]
    ours, theirs = map(statistics.median, zip(*rounds, strict=True))
    print(f"replay: {ours:,.0f} moves/s, {ours / theirs:.1f}x a loop over Maia-1 at {theirs:,.0f}")


def among(players, games):
    """The same games under the names of a made-up roster, who meet only each other."""
    return [
        replace(
            game,
            white=replace(game.white, name=f"player{2 * number % players}"),
            black=replace(game.black, name=f"player{(2 * number + 1) % players}"),
        )
        for number, game in enumerate(games)
    ]


def enrol(folder, players, games):
    (roster := folder / "roster.txt").write_text("".join(f"player{n}\n" for n in range(players)))
    earlier = among(players, games[-players * GAMES_EACH // 2 :])
    return run(folder, "enroll", write(folder / "earlier.pgn", earlier), "--players", roster)


def with_profiles(games, players=400):
    with scratch() as folder:
        enrol(folder, players, games)
        later, profiles = among(players, games[:GAMES]), folder / "profiles"
        rounds = [
            [rate(later, "--no-engine", profiles=some) for some in (None, profiles)]
            for _ in range(ROUNDS)
        ]
        # Paired, as the machine's own speed drifts from round to round.
        costs = sorted(plain / personal for plain, personal in rounds)
        personal = statistics.median(personal for _, personal in rounds)
        each = ", ".join(f"{cost:.2f}" for cost in costs)
        print(f"{players} profiles: {personal:,.0f} moves/s, at {each} times the cost")
        cores = os.sched_getaffinity(0)
        os.sched_setaffinity(0, {min(cores)})
        print(
            f"everything on, one core: {1000 / rate(later[:15], profiles=profiles):.0f} ms a move"
        )
        os.sched_setaffinity(0, cores)
