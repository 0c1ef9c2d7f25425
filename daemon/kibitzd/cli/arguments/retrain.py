from argparse import ArgumentParser

from kibitzd.cli.arguments import shared, values

SUMMARY = "train on newly archived games, and promote the model if it is better"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--positions",
        metavar="N",
        type=values.positive,
        help="how many to learn from (default: one pass)",
    )
    parser.add_argument(
        "--back", action="store_true", help="go back to the model before the last promotion instead"
    )
    shared.add_device(parser)
