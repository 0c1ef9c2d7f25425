from argparse import ArgumentParser

from kibitzd.cli.arguments import shared

SUMMARY = "run the monitors as a Faust worker"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--kafka", metavar="HOST:PORT", help="the cluster")
    shared.add_alert_budget(parser)
