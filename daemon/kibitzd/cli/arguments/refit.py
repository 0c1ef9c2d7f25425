from argparse import ArgumentParser
from pathlib import Path

from kibitzd.cli.arguments import assistance, shared, values

SUMMARY = "fit again whatever was fitted to another network or engine"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--refiner-games",
        metavar="FILE",
        type=Path,
        nargs="+",
        help="for the refiners: games that --model was not trained on",
    )
    parser.add_argument(
        "--refiner-positions",
        metavar="N",
        type=values.positive,
        default=40_000,
        help="to search for the refiners",
    )
    parser.add_argument(
        "--brilliance", metavar="LABELS", type=Path, help="for the brilliance classifier"
    )
    parser.add_argument(
        "--identity",
        metavar="FILE",
        type=Path,
        nargs="+",
        help="for the identity thresholds: later games of enrolled players",
    )
    parser.add_argument(
        "--assistance",
        metavar="FILE",
        type=Path,
        nargs="+",
        help="for the assistance detector: games of players who are presumed honest",
    )
    parser.add_argument(
        "--force", action="store_true", help="also fit the parts that match, if their data is given"
    )
    assistance.add_sample(parser, size=200)
    shared.add_model(parser)
    shared.add_engine(parser)
