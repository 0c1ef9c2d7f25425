from argparse import ArgumentParser

SUMMARY = "print the pages' addresses, with their tokens"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--listen", metavar="HOST:PORT", help="as the daemon has it")
