from argparse import ArgumentParser

from kibitzd.cli.arguments import values

SUMMARY = "print the journal as NDJSON"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--after", metavar="N", type=values.non_negative, default=0, help="start after this `seq`"
    )
    parser.add_argument("--follow", action="store_true", help="keep printing")
