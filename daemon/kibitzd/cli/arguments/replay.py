from argparse import ArgumentParser
from pathlib import Path

from kibitzd.cli.arguments import shared

SUMMARY = "play stored games as if they were live"


def add_arguments(parser: ArgumentParser) -> None:
    shared.add_game_files(parser)
    shared.add_replay_speed(parser, speed="1", boards=100)
    parser.add_argument(
        "--annotate", metavar="FILE", type=Path, help="write the games as PGN with the findings"
    )
    parser.add_argument(
        "--stay", action="store_true", help="keep the pages up after the last game, until Ctrl-C"
    )
    shared.add_daemon(parser)
