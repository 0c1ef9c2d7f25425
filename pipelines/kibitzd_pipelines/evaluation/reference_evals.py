"""The `%eval` comments of PGN files, kept apart from the games so that no model can see them."""

import re
from collections.abc import Iterable, Mapping
from itertools import islice
from math import nan
from pathlib import Path

import numpy as np

from kibitzd_models.arrays import Array
from kibitzd_models.engine.stockfish import win_chance
from kibitzd_models.game import Game
from kibitzd_models.io.conventions import Conventions
from kibitzd_models.io.game_files import read_file

_EVAL = re.compile(r"(#?)([+-]?\d+(?:\.\d+)?)(?:,\d+)?")
_MAX_CP = 1000  # Lichess counts a larger lead, or a mate, as this much.

# By a game's starting position and moves: White's win chance after each ply, or NaN.
ReferenceEvals = Mapping[tuple[str, tuple[str, ...]], Array]


def read_evals(
    files: Iterable[Path], conventions: Conventions, games: int | None
) -> ReferenceEvals:
    """Of the first so many games."""
    parsed = (one for file in files for one in read_file(file, conventions))
    playable = ((one.game, one.evals) for one in parsed if one.game and one.game.moves)
    return {
        (game.start_fen, game.moves): np.array(
            [nan, *(_white_chance(evals.get(index, "")) for index in range(len(game.moves)))]
        )
        for game, evals in islice(playable, games)
        if evals
    }


def white_chances(evals: ReferenceEvals, game: Game) -> Array:
    """Before each move of the game, and after the last."""
    return evals.get((game.start_fen, game.moves), np.full(len(game.moves) + 1, nan))


def _white_chance(text: str) -> float:
    if not (match := _EVAL.fullmatch(text)):
        return nan
    if match[1]:
        return win_chance(np.sign(float(match[2])) * _MAX_CP) if float(match[2]) else nan
    return win_chance(np.clip(100 * float(match[2]), -_MAX_CP, _MAX_CP))
