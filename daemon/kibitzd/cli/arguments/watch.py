from argparse import ArgumentParser

from kibitzd.cli.arguments import shared

SUMMARY = "follow live games"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--once", action="store_true", help="exit when the games found have ended")
    parser.add_argument(
        "--stay",
        action="store_true",
        help="keep running with nothing to follow; paste targets into the page",
    )

    group = shared.add_targets(parser)
    group.add_argument(
        "--quota",
        metavar="SPEED:LOW-HIGH=N",
        action="append",
        help="games a day for `arenas` and `broadcasts`, such as blitz:1200-1599=500",
    )
    group.add_argument(
        "--max-games", metavar="N", help="the most games at once from arenas and Swiss events"
    )

    group = shared.add_lichess(parser)
    group.add_argument(
        "--game-streams", metavar="N", help="streams to open before falling back to polling"
    )
    group.add_argument(
        "--broadcast-streams",
        metavar="N",
        help="the same for broadcasts (default: 2; 7 with a token)",
    )
    group.add_argument("--poll-s", metavar="S", help="seconds between polls for moves")
    group.add_argument("--discover-s", metavar="S", help="seconds between looks for new games")
    group.add_argument("--pause-s", metavar="S", help="the pause after a 429")
    group.add_argument(
        "--silence-s", metavar="S", help="the silence after which a stream is reopened"
    )
    group.add_argument("--backoff-s", metavar="S", help="the longest wait before a retry")

    shared.add_daemon(parser)
