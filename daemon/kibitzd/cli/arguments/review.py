from argparse import ArgumentParser
from pathlib import Path

from kibitzd.cli.arguments import shared

SUMMARY = "write the fair-play report for stored games"


def add_arguments(parser: ArgumentParser) -> None:
    shared.add_game_files(parser)
    shared.add_players(parser)
    parser.add_argument(
        "--out", metavar="FILE", type=Path, default="review.html", help="the HTML report"
    )
    shared.add_json(parser)
    shared.add_alert_budget(parser)
    shared.add_engine(parser)
