"""What each kind of measurement is given, and what it hands back."""

from argparse import Namespace
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

import msgspec

from kibitzd.cli.resources import games_from
from kibitzd.config import Settings
from kibitzd_models.game import Game

GameSets = Iterable[tuple[str, Iterable[Game]]]
Results = Iterator[tuple[msgspec.Struct, Iterable[str]]]  # each for `--json`, and as lines of text


def chosen_sets(arguments: Namespace, settings: Settings) -> GameSets:
    """Each argument is a set of its own, be it a file or a folder."""
    sets = [(_name(path), games_from([path], settings)) for path in arguments.files]
    if not sets and not arguments.brilliance:
        sets = [("archive", games_from([], settings))]
    return [(name, islice(games, arguments.games)) for name, games in sets]


def _name(path: Path) -> str:
    return path.resolve().name.partition(".")[0]
