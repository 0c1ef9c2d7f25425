"""The flags for fitting and measuring the detector of assistance."""

from argparse import ArgumentParser

from kibitzd.cli.arguments import shared, values


def add_sample(parser: ArgumentParser, *, size: int) -> shared.ParserOrGroup:
    group = parser.add_argument_group("with --assistance")
    group.add_argument(
        "--sample",
        metavar="N",
        type=values.positive,
        default=size,
        help="players over the board; other kinds of game take about half as many",
    )
    group.add_argument("--other-engine", metavar="PATH", help="another version of Stockfish")
    group.add_argument("--leave-out", metavar="FILE", help="players who may not be honest")
    return group
