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
import live_play
import replay_speed
import scaling

from kibitzd_models.io.game_files import read_games

_GAMES, _MIN_PLIES = 4300, 20
_PARTS = {
    "replay": replay_speed.against_maia,
    "one": live_play.one_game,
    "many": live_play.many_games,
    "flat-out": live_play.flat_out,
    "overload": live_play.overload,
    "profiles": replay_speed.with_profiles,
    "file": scaling.of_file_and_journal,
    "roster": scaling.of_roster,
    "soak": live_play.soak,
}


def _clocked(game):
    whole = game.time_control and game.left_s and None not in game.left_s
    return whole and game.variant == "standard" and len(game.moves) >= _MIN_PLIES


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
