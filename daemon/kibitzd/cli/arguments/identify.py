from argparse import ArgumentParser

from kibitzd.cli.arguments import shared, values

SUMMARY = "rank the profiles by how like them a player's games are"


def add_arguments(parser: ArgumentParser) -> None:
    shared.add_game_files(parser)
    shared.add_players(parser)
    parser.add_argument(
        "--games", metavar="N", type=values.positive, help="only each player's first"
    )
    shared.add_json(parser)
