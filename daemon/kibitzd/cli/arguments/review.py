from argparse import SUPPRESS, ArgumentParser
from pathlib import Path

from kibitzd.cli.arguments import shared, values

SUMMARY = "write the fair-play report for stored games, or for games on Lichess"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "sources",
        metavar="SOURCE",
        nargs="+",
        help="a file or folder of games, @USER, or the Lichess address of a game, arena, Swiss "
        "or broadcast",
    )
    shared.add_pgn_conventions(parser)
    parser.add_argument(
        "--out", metavar="FILE", type=Path, default="review.html", help="the HTML report"
    )
    parser.add_argument("--csv", metavar="FILE", type=Path, help="also write its table as CSV")
    shared.add_json(parser)
    group = parser.add_argument_group("which games")
    shared.add_players(group)
    group.add_argument("--since", metavar="DATE", type=values.iso_date, help="from this day")
    group.add_argument(
        "--games",
        metavar="N",
        type=values.positive,
        help="an account's latest (default: 100, or all with --since)",
    )
    shared.add_game_filters(group)
    shared.add_alert_budget(parser)
    # Other commands take it, but the error rates hold only at one budget.
    shared.add_engine(parser).add_argument("--effort", help=SUPPRESS)
    shared.add_lichess(parser)
