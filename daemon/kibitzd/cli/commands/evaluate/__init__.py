"""`kibitzd eval`. Each kind of measurement is a module, imported only if it is wanted."""

import sys
from argparse import Namespace
from contextlib import ExitStack

import msgspec

from kibitzd.cli.commands.evaluate.game_sets import chosen_sets
from kibitzd.cli.resources import stray_prints_to_stderr
from kibitzd.config import Settings
from kibitzd.runtime.logs import printable


def run(arguments: Namespace, settings: Settings) -> int:
    if arguments.models:
        settings = msgspec.structs.replace(settings, model=arguments.models[-1])
    sets = chosen_sets(arguments, settings)
    if arguments.brilliance:
        from kibitzd.cli.commands.evaluate.brilliance import measure
    elif arguments.assistance or arguments.labels:
        from kibitzd.cli.commands.evaluate.assistance import measure
    elif arguments.roster:
        from kibitzd.cli.commands.evaluate.fair_play import measure
    elif arguments.predictions or len(arguments.models) > 1:
        from kibitzd.cli.commands.evaluate.comparison import measure
    else:
        from kibitzd.cli.commands.evaluate.predictions import measure
    out = sys.stdout
    with stray_prints_to_stderr(), ExitStack() as stack:
        for findings, lines in measure(arguments, settings, sets, stack):
            if arguments.json:
                print(msgspec.json.encode(findings).decode(), file=out, flush=True)
            else:
                print(*map(printable, lines), "", sep="\n", file=out, flush=True)
    return 0
