"""Scores a model on every turn of some games."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import islice
from math import nan

import chess
import numpy as np

from kibitzd_models.arrays import Array
from kibitzd_models.engine.ladder import SearchLimit
from kibitzd_models.engine.search_cache import SearchCache
from kibitzd_models.game import Game, Turn
from kibitzd_models.predictors.bundle import ModelBundle
from kibitzd_models.predictors.protocol import Forecast
from kibitzd_pipelines.evaluation.reference_evals import ReferenceEvals, white_chances
from kibitzd_pipelines.evaluation.searched_turns import SearchFigures, search_turn
from kibitzd_pipelines.progress import progress

# The protocol of the Maia papers, which leave out memorised openings and time scrambles.
FIRST_SCORED_PLY, MIN_CLOCK_S = 11, 30
STAGES = ("intuition", "refined")
ABLATIONS = ("board only", "plus history")
_GAMES_AT_ONCE = 16
_NORMAL = SearchLimit.of("normal")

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
        ("think_range_s", np.float64, 2),
        ("verdict", "U10"),
        ("search", [(name, np.float64) for name in SearchFigures._fields]),
        # By the file's own evaluations: what the move lost, and White's win chance after it.
        ("reference_lost", np.float64),
        ("reference_chance", np.float64),
        *((name, _MARKS) for name in (*STAGES, *ABLATIONS)),  # NaN where not measured
    ]
)


def score_games(
    bundle: ModelBundle,
    games: Iterable[Game],
    searches: SearchCache | None,
    *,
    ablation: bool = False,
    limit: SearchLimit = _NORMAL,
    evals: ReferenceEvals | None = None,
) -> Array:
    """A `TURN` row for each move.

    The ablation covers the scored ones, and the engine those and any that `evals` can judge.
    """
    played = (game for game in games if game.moves)
    tables: list[Array] = [np.empty(0, TURN)]
    with progress("scoring", None, "positions") as bar:
        while some := list(islice(played, _GAMES_AT_ONCE)):
            turns = [Turn(game, plies) for game in some for plies in range(len(game.moves))]
            forecasts = bundle.predict(turns)
            tables.append(table := _score(bundle, some, turns, forecasts, ablation))
            _add_reference(table, some, evals or {})
            if searches:
                _add_searches(
                    table, list(zip(turns, forecasts, strict=True)), bundle, searches, limit
                )
            bar.update(len(table))
    table = np.concatenate(tables)
    table["game"] = np.cumsum(table["game"]) - 1
    return table


def _score(
    bundle: ModelBundle,
    games: list[Game],
    turns: list[Turn],
    forecasts: list[Forecast],
    ablation: bool,
) -> Array:
    boards = [board for game in games for board in _boards(game)]
    table = np.zeros(len(turns), TURN)
    for name in (*STAGES, *ABLATIONS, "search"):
        table[name] = nan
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
    table["think_range_s"] = np.reshape([f.think_range_s or (nan, nan) for f in forecasts], (-1, 2))
    table["intuition"] = list(map(_marks, turns, forecasts))

    rows = np.flatnonzero(table["scored"]).tolist()
    scored = [turns[row] for row in rows]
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


def _add_reference(table: Array, games: list[Game], evals: ReferenceEvals) -> None:
    chances = [white_chances(evals, game) for game in games]
    whites_gain = np.concatenate([np.diff(some) for some in chances])
    table["reference_lost"] = np.where(table["ply"] % 2, -whites_gain, whites_gain)
    table["reference_chance"] = np.concatenate([some[1:] for some in chances])


def _add_searches(
    table: Array,
    predicted: list[tuple[Turn, Forecast]],
    bundle: ModelBundle,
    searches: SearchCache,
    limit: SearchLimit,
) -> None:
    rows = np.flatnonzero(table["scored"] | ~np.isnan(table["reference_lost"])).tolist()
    work = partial(search_turn, bundle.heads, limit)
    for row, found in zip(rows, searches.map(work, [predicted[row] for row in rows]), strict=True):
        if found is None:
            table["scored"][row] = False  # so that both stages are scored on the same turns
            continue
        table["search"][row] = found.figures
        if table["scored"][row]:
            table["verdict"][row] = found.judgement.verdict
            if bundle.heads.refiner:
                table["refined"][row] = _marks(predicted[row][0], found.refined)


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
