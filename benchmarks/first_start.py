"""How long live boards at the end of a large followed file wait on a first start, and on a restart.

    python benchmarks/first_start.py ../shared/data/games/train/otb.pgn.zst

It takes about a minute. The floor is 10 seconds, counted from the launch of the process.
"""

import argparse
import asyncio
import sys
import tempfile
import time
from dataclasses import replace
from itertools import islice
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
import msgspec

from kibitzd_models.game import Player
from kibitzd_models.io.game_files import read_games
from kibitzd_models.io.pgn_writer import as_pgn
from kibitzd_models.io.text_files import read_lines
from support.daemon import KIBITZD, environment

_FLOOR_S, _BOARDS, _PLIES, _MOVES_TIMED = 10, 10, 20, 5


def finished_games(path, size):
    lines, chars = [], 0
    for line in read_lines(path):
        if chars >= size and line.startswith("[Event "):
            break
        lines.append(line)
        chars += len(line)
    return "".join(lines)


async def measure(folder, archive, boards, plies, options):
    """Seconds from the launch, then from each new move, until every board has its prediction."""
    file, pipe = folder / "season.pgn", asyncio.subprocess.PIPE
    command = [*KIBITZD, "watch", file, "--events", "-", *options]

    def write(plies):
        text = archive + "".join(as_pgn(game.cut(plies)) for game in boards)
        file.with_suffix(".new").write_text(text, "utf-8")
        file.with_suffix(".new").replace(file)
        return time.perf_counter()

    async def predicted(plies, since):
        waiting = {game.board(plies).fen() for game in boards}
        while waiting:
            line = await daemon.stdout.readline()
            assert line, "the daemon has stopped"
            if b'"prediction"' in line and (event := msgspec.json.decode(line))["timely"]:
                waiting.discard(event["fen"])
        return time.perf_counter() - since

    began = write(plies)
    daemon = await asyncio.create_subprocess_exec(
        *command, env=environment(folder / "data"), stdout=pipe, limit=1 << 24
    )
    try:
        later = range(plies + 1, plies + 1 + _MOVES_TIMED)
        return await predicted(plies, began), [await predicted(n, write(n)) for n in later]
    finally:
        daemon.terminate()
        await daemon.communicate()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("games", type=Path)
    parser.add_argument("--mb", type=float, default=10, help="of finished games")
    arguments, options = parser.parse_known_args()
    archive = finished_games(arguments.games, arguments.mb * 1e6)
    long = (game for game in read_games([arguments.games]) if len(game.moves) > 2 * _PLIES)
    boards = [
        replace(game, id="", site=None, white=Player(f"Live {number}"))
        for number, game in enumerate(islice(long, _BOARDS))
    ]
    print(f"{archive.count('[Event '):,} finished games, then {_BOARDS} live boards")
    with tempfile.TemporaryDirectory() as folder:
        for name, plies in (("first start", _PLIES), ("restart", _PLIES + 2 * _MOVES_TIMED)):
            start_s, moves_s = asyncio.run(measure(Path(folder), archive, boards, plies, options))
            verdict = "within" if start_s <= _FLOOR_S else "OVER"
            print(f"{name}: {start_s:.1f} s, {verdict} the floor; moves up to {max(moves_s):.1f} s")


if __name__ == "__main__":
    main()
