from argparse import ArgumentParser

from kibitzd.cli.arguments import shared, values

SUMMARY = "build players' profiles, or add games to them"


def add_arguments(parser: ArgumentParser) -> None:
    shared.add_game_files(
        parser, default="the archive if it has ten of the player's games, or else Lichess"
    )
    shared.add_players(parser)
    shared.add_game_filters(parser)
    parser.add_argument(
        "--from", dest="source", choices=("archive", "lichess"), help="with no files"
    )
    parser.add_argument(
        "--games",
        metavar="N",
        type=values.positive,
        help="only the latest (default: 200 from Lichess; at most 1,500 are kept)",
    )
    parser.add_argument(
        "--before", metavar="DATE", type=values.iso_date, help="leave out games from this day on"
    )
    parser.add_argument(
        "--afresh", action="store_true", help="forget the games that the profile has"
    )
    parser.add_argument(
        "--fine-tune", action="store_true", help="also try training a whole network on the player"
    )
    shared.add_device(parser)
    shared.add_lichess(parser)
