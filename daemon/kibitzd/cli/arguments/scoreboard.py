from argparse import ArgumentParser
from pathlib import Path

from kibitzd.cli.arguments import shared, values

SUMMARY = "show how the predictions have fared"


def add_arguments(parser: ArgumentParser) -> None:
    shared.add_json(parser)
    parser.add_argument(
        "--window", choices=("hour", "day", "all"), default="day", help="a line for each"
    )
    parser.add_argument(
        "--days",
        metavar="N",
        type=values.positive,
        help="how far back (default: 7, or all with --plot)",
    )
    parser.add_argument(
        "--rank",
        metavar="SHADOW",
        nargs="*",
        help="only the ranking of the main model and its shadows, or of the shadows named",
    )
    parser.add_argument(
        "--plot",
        metavar="FILE",
        type=Path,
        nargs="?",
        const=Path("drift.png"),
        help="instead, draw accuracy and log loss against the time since each model's cut-off "
        "(default: drift.png)",
    )
    parser.add_argument("--kafka", metavar="HOST:PORT", help="read the workers' table instead")
