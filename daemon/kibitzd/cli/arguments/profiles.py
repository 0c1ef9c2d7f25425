from argparse import ArgumentParser

from kibitzd.cli.arguments import shared

SUMMARY = "list profiles, add the archive's new games to them, or delete"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("action", nargs="?", choices=("list", "update", "delete"))
    parser.add_argument("names", metavar="NAME", nargs="*")
    shared.add_json(parser)
