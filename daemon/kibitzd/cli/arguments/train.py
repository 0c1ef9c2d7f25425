from argparse import ArgumentParser
from pathlib import Path

from kibitzd.cli.arguments import shared, values

SUMMARY = "train a model and its refiner"


def add_arguments(parser: ArgumentParser) -> None:
    shared.add_game_files(parser, default="the archive")
    parser.add_argument(
        "--out",
        metavar="FILE",
        type=Path,
        help="where to write the model (default: KIND.safetensors)",
    )
    parser.add_argument(
        "--positions",
        metavar="N",
        type=values.positive,
        help="how many to learn from (default: 60 million, or two passes)",
    )
    parser.add_argument(
        "--batch",
        metavar="N",
        type=values.positive,
        help="positions a step (default: 1024, or 4096 in a long run; 256 for Otter)",
    )
    parser.add_argument(
        "--from",
        dest="start",
        metavar="MODEL",
        help="go on from this network instead of from random weights",
    )
    parser.add_argument(
        "--curve",
        metavar="FILE",
        type=Path,
        nargs="+",
        default=[],
        help="games to measure the log loss on as training goes along",
    )
    parser.add_argument(
        "--seed",
        metavar="N",
        type=values.non_negative,
        default=0,
        help="for the first weights and the order of positions",
    )
    parser.add_argument(
        "--threads",
        metavar="N",
        type=values.positive,
        help="for features and for torch (default: every core)",
    )
    parser.add_argument(
        "--refiner-only",
        action="store_true",
        help="keep the network of --model, and fit the rest to it",
    )
    parser.add_argument(
        "--refiner-positions",
        metavar="N",
        type=values.positive,
        default=40_000,
        help="to search for the refiner",
    )
    parser.add_argument(
        "--refiner-games",
        metavar="FILE",
        type=Path,
        nargs="+",
        default=[],
        help="fit the refiner on these, and leave them out of the network's games",
    )
    parser.add_argument(
        "--classical",
        metavar="FILE",
        type=Path,
        nargs="+",
        default=[],
        help="more over-the-board games for the refiner",
    )
    parser.add_argument(
        "--brilliance", metavar="LABELS", type=Path, help="fit the brilliance classifier instead"
    )
    shared.add_model(parser)
    shared.add_engine(parser)
