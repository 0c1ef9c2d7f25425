"""Scores a model on every turn of some games."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice
from math import nan

import chess
import numpy as np

from kibitzd_models.arrays import Array
from kibitzd_models.engine.judgement import judge
from kibitzd_models.engine.search_cache import SearchCache
from kibitzd_models.game import Game, Turn
from kibitzd_models.predictors.bundle import ModelBundle
from kibitzd_models.predictors.protocol import Forecast
from kibitzd_pipelines.progress import progress

# The protocol of the Maia papers, which leave out memorised openings and time scrambles.
FIRST_SCORED_PLY, MIN_CLOCK_S = 11, 30
STAGES = ("intuition", "refined")
ABLATIONS = ("board only", "plus history")
_GAMES_AT_ONCE = 16

_MARKS = np.dtype([(name, np.float64) for name in ("rank", "p", "top_p", "outcome_p")])
TURN = np.dtype(
    [
        ("game", np.int64),
        ("ply", np.int64),
        ("scored", np.bool_),
        ("old", np.bool_),  # the game is from before the model's cut-off
        ("pieces", np.int64),  # neither kings nor pawns
        ("rating", np.float64),
        ("clock_s", np.float64),
        ("think_s", np.float64),
        ("expected_think_s", np.float64),
        ("verdict", "U10"),
        *((name, _MARKS) for name in (*STAGES, *ABLATIONS)),  # NaN where not measured
    ]
)


def score_games(
    bundle: ModelBundle,
    games: Iterable[Game],
    searches: SearchCache | None,
    *,
    ablation: bool = False,
) -> Array:
    """A `TURN` row for each move. The engine and the ablation cover the scored ones only."""
    played = (game for game in games if game.moves)
    tables: list[Array] = [np.empty(0, TURN)]
    with progress("scoring", None, "positions") as bar:
        while some := list(islice(played, _GAMES_AT_ONCE)):
            tables.append(_score(bundle, some, searches, ablation))
            bar.update(len(tables[-1]))
    table = np.concatenate(tables)
    table["game"] = np.cumsum(table["game"]) - 1
    return table


def _score(
    bundle: ModelBundle, games: list[Game], searches: SearchCache | None, ablation: bool
) -> Array:
    turns = [Turn(game, plies) for game in games for plies in range(len(game.moves))]
    boards = [board for game in games for board in _boards(game)]
    forecasts = bundle.predict(turns)
    table = np.zeros(len(turns), TURN)
    for name in (*STAGES, *ABLATIONS):
        table[name] = (nan, nan, nan, nan)
    table["game"] = [turn.plies == 0 for turn in turns]  # summed into numbers by the caller
    table["old"] = [bundle.may_have_seen(turn.game) for turn in turns]
    table["ply"] = [board.ply() + 1 for board in boards]
    table["pieces"] = [chess.popcount(b.occupied & ~b.pawns & ~b.kings) for b in boards]
    table["rating"] = [turn.mover.rating or nan for turn in turns]
    table["clock_s"] = [
        game.clocks[plies].left_s if any(game.left_s) else nan for game, plies in turns
    ]
    table["scored"] = (table["ply"] >= FIRST_SCORED_PLY) & ~(table["clock_s"] < MIN_CLOCK_S)
    table["think_s"] = [turn.think_s for turn in turns]
    table["expected_think_s"] = [nan if f.think_s is None else f.think_s for f in forecasts]
    table["intuition"] = list(map(_marks, turns, forecasts))

    rows = np.flatnonzero(table["scored"]).tolist()
    scored = [turns[row] for row in rows]
    if searches:
        reached = [Turn(game, plies + 1) for game, plies in scored]
        found = list(
            searches.search_all(
                [turn for pair in zip(scored, reached, strict=True) for turn in pair]
            )
        )
        for row, before, after in zip(rows, found[::2], found[1::2], strict=True):
            if before is None or after is None:
                table["scored"][row] = False  # so that both stages are scored on the same turns
                continue
            table["verdict"][row] = judge(turns[row], before, after).verdict
            if refined := bundle.refine(turns[row], forecasts[row], before):
                table["refined"][row] = _marks(turns[row], refined)
    if ablation and rows:
        untimed = [
            Turn(replace(g, time_control=None, left_s=(), elapsed_s=()), plies)
            for g, plies in scored
        ]
        bare = [
            Turn(replace(turn.game, start_fen=boards[row].fen(), moves=()), 0)
            for row, turn in zip(rows, untimed, strict=True)
        ]
        for name, blinkered in zip(ABLATIONS, (bare, untimed), strict=True):
            table[name][rows] = list(map(_marks, scored, bundle.predict(blinkered)))
    return table


def _boards(game: Game) -> Iterator[chess.Board]:
    board = game.board(0)
    for uci in game.moves:
        yield board.copy(stack=False)
        board.push(chess.Move.from_uci(uci))


def _marks(turn: Turn, forecast: Forecast) -> tuple[float, ...]:
    p, rank = forecast.of(turn.played)
    if turn.outcome is None or forecast.outcome is None:
        return rank, p, forecast.p[0], nan
    return rank, p, forecast.p[0], forecast.outcome[turn.outcome]
