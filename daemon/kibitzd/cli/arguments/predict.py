import re
from argparse import ArgumentParser, ArgumentTypeError

from kibitzd.cli.arguments import shared, values

SUMMARY = "predict the move in one position"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("fen", metavar="FEN", nargs="*", help="(default: the starting position)")
    parser.add_argument(
        "--moves", metavar="MOVES", default="", help='played from there, such as "1. e4 c5 2. Nf3"'
    )
    parser.add_argument("--top-moves", metavar="N", help="how many to show")
    shared.add_json(parser)

    group = parser.add_argument_group("the players (any of this may be left out)")
    group.add_argument("--rating", metavar="N", type=values.positive, help="of both")
    for colour in ("white", "black"):
        group.add_argument(f"--{colour}-rating", metavar="N", type=values.positive)
    group.add_argument(
        "--pool",
        choices=("lichess", "chess.com", "otb"),
        default="lichess",
        help="where they play, and so the ratings' scale; otb is over the board",
    )
    # Not the setting of that name, which is for PGN files and reads `60+0` as ambiguous.
    group.add_argument(
        "--time-control", dest="control", metavar="CONTROL", help="such as 300+3 or 90min+30s"
    )
    for colour in ("white", "black"):
        group.add_argument(
            f"--{colour}-clock", metavar="TIME", type=_clock_s, help="in seconds, or as 1:02:30"
        )
    group.add_argument("--player", metavar="NAME", help="the enrolled player who is to move")
    shared.add_model(parser)
    shared.add_effort(shared.add_engine(parser, processes=False), default="normal")


def _clock_s(text: str) -> float:
    if not re.fullmatch(r"\d{1,7}(:[0-5]\d){0,2}(\.\d+)?", text, re.ASCII):
        raise ArgumentTypeError(f"{text!r} is not a time; write 95, 1:35 or 0:01:35")
    return sum(float(part) * 60.0**place for place, part in enumerate(text.split(":")[::-1]))
