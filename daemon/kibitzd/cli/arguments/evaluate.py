from argparse import ArgumentParser
from pathlib import Path

from kibitzd.cli.arguments import assistance, shared, values

SUMMARY = "measure a model's predictions, or compare models"


def add_arguments(parser: ArgumentParser) -> None:
    shared.add_game_files(parser, default="the archive")
    shared.add_json(parser)
    parser.add_argument(
        "--plots", metavar="FOLDER", type=Path, help="also draw a PNG for each file"
    )
    parser.add_argument(
        "--ablation", action="store_true", help="also score with history and clocks hidden"
    )
    parser.add_argument(
        "--chess2vec",
        metavar="FILE",
        type=Path,
        action="append",
        help="also score Chess2vec, fitted to these games",
    )
    parser.add_argument(
        "--games", metavar="N", type=values.positive, help="only the first of each file"
    )
    parser.add_argument(
        "--brilliance",
        metavar="LABELS",
        type=Path,
        help="measure brilliance flags instead, here and on the games",
    )
    parser.add_argument(
        "--roster",
        metavar="TSV",
        type=Path,
        help="measure these players' profiles and identity alerts instead",
    )
    shared.add_model(parser, several=True).add_argument(
        "--predictions",
        metavar="FILE",
        type=Path,
        action="append",
        default=[],
        help="score predictions that were made elsewhere, as NDJSON or Parquet; may be repeated",
    )
    parser.add_argument(
        "--labels",
        metavar="FILE",
        type=Path,
        help="score the test for assistance against these labels instead",
    )
    parser.add_argument(
        "--assistance",
        action="store_true",
        help="measure that test on honest players and synthetic help instead",
    )
    assistance.add_sample(parser, size=500).add_argument(
        "--helped",
        metavar="N",
        type=values.non_negative,
        help="how many get synthetic help (default: a fifth)",
    )
    shared.add_effort(shared.add_engine(parser), default="normal")
