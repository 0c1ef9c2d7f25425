from argparse import ArgumentParser

from kibitzd.cli.arguments import shared, values

SUMMARY = "show how the predictions have fared"


def add_arguments(parser: ArgumentParser) -> None:
    shared.add_json(parser)
    parser.add_argument(
        "--window", choices=("hour", "day", "all"), default="day", help="a line for each"
    )
    parser.add_argument("--days", metavar="N", type=values.positive, default=7, help="how far back")
    parser.add_argument("--kafka", metavar="HOST:PORT", help="read the workers' table instead")
