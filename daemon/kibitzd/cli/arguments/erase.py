from argparse import ArgumentParser

SUMMARY = "remove players from everything in the data folder"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("names", metavar="NAME", nargs="+")
