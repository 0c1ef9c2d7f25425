"""`review` of one round of classical games, and then of two: python review_round.py PGN [GAMES]."""

import subprocess
import sys
import tempfile
import time
from itertools import islice
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from kibitzd_models.io.game_files import read_games
from support.daemon import KIBITZD
from support.synthetic_players import write

ROUND_GAMES = 50


def review(games, folder):
    command = ["review", write(folder / "games.pgn", games), "--out", folder / "report.html"]
    began = time.monotonic()
    subprocess.run(
        [*KIBITZD, *command, "--data-dir", folder], stdout=subprocess.DEVNULL, check=True
    )
    return time.monotonic() - began


def main(file, size=ROUND_GAMES):
    games = list(islice(read_games([Path(file)]), 2 * int(size)))
    with tempfile.TemporaryDirectory() as folder:
        runs = ("one round", games[: int(size)]), ("two rounds", games), ("the same again", games)
        for name, some in runs:
            print(f"{name}, {len(some)} games: {review(some, Path(folder)):.0f} s", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
