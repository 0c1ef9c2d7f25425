from argparse import ArgumentParser

from kibitzd.cli.arguments import shared

SUMMARY = "check this machine, and list the games that any targets have"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--kafka", metavar="HOST:PORT", help="check this cluster too")
    shared.add_targets(parser)
    shared.add_lichess(parser)
    shared.add_model(parser)
    shared.add_engine(parser)
