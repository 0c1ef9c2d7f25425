from argparse import ArgumentParser
from pathlib import Path

from kibitzd.cli.arguments import shared, values

SUMMARY = "write the archive as PGN and Parquet, in splits"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "out",
        metavar="FOLDER",
        type=Path,
        nargs="?",
        default="export",
        help="empty, or an earlier export",
    )
    parser.add_argument(
        "--cut-off",
        metavar="DATE",
        type=values.iso_date,
        help="games after this day are the `future` split",
    )
    parser.add_argument("--pseudonyms", action="store_true", help="replace names and ids")
    parser.add_argument(
        "--freeze",
        choices=("validation", "test", "future"),
        help="keep this split out of all training, promotion, calibration and profiles",
    )
    parser.add_argument(
        "--kafka", metavar="HOST:PORT", help="first add the workers' archive to this one"
    )

    parser.add_argument("--model", help="the model in use, which --freeze checks the games against")
    group = parser.add_argument_group("which games")
    group.add_argument("--since", metavar="DATE", type=values.iso_date, help="from this day")
    group.add_argument("--until", metavar="DATE", type=values.iso_date, help="to this day")
    group.add_argument(
        "--ratings", metavar="LOW-HIGH", type=values.rating_range, help="both players'"
    )
    shared.add_players(group)
    shared.add_game_filters(group)
    group.add_argument(
        "--without",
        metavar="LIST",
        action="append",
        default=[],
        help="any of incomplete, bot, variant, backfilled, replayed",
    )
