"""The whole daemon under load, with real games and the journal on.

    python benchmarks/load.py ../shared/data/{games/train/lichess-clocked.pgn.zst,maia1}

Run it on an idle Linux machine. It takes about 50 minutes, of which the soak is 30. Name parts to
run only those.
"""

import argparse
import asyncio
import gc
import sys
from itertools import islice
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
import live_play as live
import replay_speed as replay
import scaling as growth

from kibitzd_models.io.game_files import read_games

_GAMES, _LEAST_PLIES = 4300, 20
_PARTS = {
    "replay": replay.against_maia,
    "one": live.one_game,
    "many": live.many_games,
    "flat-out": live.flat_out,
    "overload": live.overload,
    "profiles": replay.with_profiles,
    "file": growth.of_file_and_journal,
    "roster": growth.of_roster,
    "soak": live.soak,
}


def _clocked(game):
    whole = game.time_control and game.left_s and None not in game.left_s
    return whole and game.variant == "standard" and len(game.moves) >= _LEAST_PLIES


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("games", type=Path)
    parser.add_argument("maia1", type=Path)
    parser.add_argument("parts", nargs="*", help=", ".join(_PARTS))
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - _PARTS.keys():
        parser.error(f"there is no part {unknown.pop()}; choose from {', '.join(_PARTS)}")
    games = list(islice(filter(_clocked, read_games([arguments.games])), _GAMES))
    if len(games) < _GAMES:
        parser.error(f"the file has {len(games):,} games with clocks, and {_GAMES:,} are needed")
    gc.freeze()  # This process's pauses would be counted against the daemon.
    for name in arguments.parts or _PARTS:
        extra = [arguments.maia1] if name == "replay" else []
        if coroutine := _PARTS[name](games, *extra):
            asyncio.run(coroutine)
        sys.stdout.flush()


if __name__ == "__main__":
    main()
