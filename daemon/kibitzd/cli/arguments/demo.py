from argparse import ArgumentParser

from kibitzd.cli.arguments import shared

SUMMARY = "play famous and synthetic games through the daemon, offline"


def add_arguments(parser: ArgumentParser) -> None:
    shared.add_replay_speed(parser, speed="1", boards=12)
    parser.add_argument("--once", action="store_true", help="exit after one showing")
    shared.add_daemon(parser)
