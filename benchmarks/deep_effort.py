"""The figures of `eval --effort deep`, from only the moves that each of them needs.

    python benchmarks/deep_effort.py broadcasts.pgn mistakes jump
    python benchmarks/deep_effort.py otb.pgn odds --one-game-in 2

`eval` takes a minute of one core for each game at this effort. No move's result depends on
another's, so the rest can be left out. Searches are kept in the same cache as `eval`'s.
"""

import argparse
import random
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import numpy as np

from kibitzd.cli.resources import open_model, open_searches
from kibitzd.config import Settings
from kibitzd_models.engine.judgement import MISTAKE
from kibitzd_models.engine.ladder import SearchLimit
from kibitzd_models.game import Turn
from kibitzd_models.io.game_files import read_games
from kibitzd_pipelines.evaluation.confidence_intervals import Estimate, resampled
from kibitzd_pipelines.evaluation.reference_evals import read_evals
from kibitzd_pipelines.evaluation.scoring import score_games
from kibitzd_pipelines.evaluation.searched_turns import refine_to_limit, search_turn

_DEEP = SearchLimit.of("deep")
_JUMPS_A_GAME = 3  # drawn at random


def mistakes(bundle, turn, searcher):
    found = search_turn(bundle.heads, _DEEP, (turn, *bundle.predict([turn])), searcher)
    return {"%eval's mistakes and blunders that get a mark": found.judgement.is_error}


def jump(bundle, turn, searcher):
    _, step, before = _refined(bundle, turn, searcher)
    if step.lines[0].uci != turn.played:
        return None
    *_, after = _refined(bundle, Turn(turn.game, turn.plies + 1), searcher)
    return {"jump in expected score after a best move": abs(before.lead + after.lead) / 2}


def odds(bundle, turn, searcher):
    first, _, deep = _refined(bundle, turn, searcher)
    quick = bundle.heads.refine(turn, *bundle.predict([turn]), first)
    (quick_p, quick_rank), (p, rank) = quick.of(turn.played), deep.of(turn.played)
    return {
        "top-1": rank == 1,
        "top-1, less the first search's": (rank == 1) - (quick_rank == 1),
        "log loss, less the first search's": np.log(quick_p / p),
        "top move, stated less true": deep.p[0] - (rank == 1),
    }


def _refined(bundle, turn, searcher):
    return refine_to_limit(bundle.heads, _DEEP, (turn, *bundle.predict([turn])), searcher)


def _rows_for(part, table, max_mistakes):
    if part is mistakes:
        rows = list(np.flatnonzero(table["reference_lost"] >= MISTAKE))
        return random.Random(0).sample(rows, min(len(rows), max_mistakes))
    if part is odds:
        return np.flatnonzero(table["scored"])
    rows = np.flatnonzero(table["scored"] & (np.diff(table["game"], append=-1) == 0))
    return random.Random(0).sample(list(rows), _JUMPS_A_GAME * len(set(table["game"])))


def main():
    parts = {part.__name__: part for part in (mistakes, jump, odds)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("parts", nargs="+", choices=parts)
    parser.add_argument("--games", type=int, help="only the first so many")
    parser.add_argument("--one-game-in", type=int, default=1)
    parser.add_argument("--mistakes", type=int, default=250, help="how many to draw at random")
    parser.add_argument("--engine", default=True)
    parser.add_argument("--data-dir", default=Settings().data_dir)
    options = parser.parse_args()
    settings = Settings(engine=options.engine, data_dir=options.data_dir)
    games = list(read_games([options.file]))[: options.games : options.one_game_in]
    evals = read_evals([options.file], settings.conventions, options.games)
    table = score_games(bundle := open_model(settings), games, None, evals=evals)
    turns = [Turn(game, plies) for game in games for plies in range(len(game.moves))]
    with ExitStack() as stack:
        searches = open_searches(settings, stack)
        for part in map(parts.get, options.parts):
            rows = _rows_for(part, table, options.mistakes)
            results = searches.map(partial(part, bundle), [turns[row] for row in rows])
            found = {row: one for row, one in zip(rows, results, strict=True) if one}
            for name in next(iter(found.values()), ()):
                values = np.array([one[name] for one in found.values()], float)
                mean = Estimate.of(resampled(table["game"][list(found)], values))
                print(f"{name}, in hundredths: {mean.margin(100, 1)} on {len(found):,} moves")


if __name__ == "__main__":
    main()
