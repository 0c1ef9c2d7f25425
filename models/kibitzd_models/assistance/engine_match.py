"""How closely a player follows Stockfish, where people of that level do not."""

from collections.abc import Sequence
from math import exp, log
from typing import NamedTuple

import numpy as np

from kibitzd_models.arrays import Array
from kibitzd_models.engine.stockfish import Search
from kibitzd_models.game import Turn
from kibitzd_models.predictors.protocol import Forecast
from kibitzd_models.predictors.scorer.opening_book import OpeningBook
from kibitzd_models.rules.notation import pack, unpack

MAX_MOVES = 15
_FIRST_PLY = 16
_OBVIOUS_P, _DECIDED_LEAD, _DECIDED_CHANCE = 0.7, 0.85, 0.87
_MIN_CLOCK_S = 10  # With less there is no time to ask anyone.
# The suspicion that is tested: this share of the moves comes from a deeper search than ours.
_ASSISTED_SHARE = 0.15
# Added for each move, so that help somewhat rarer than that still mounts up.
_BIAS = 0.01
# Such a search picks a move that ours ranks this much lower 1/e times as often.
_CHOICE_TEMPERATURE = 0.02
_BEYOND_OUR_LINES = 0.1
_MIN_TIMED_MOVES, _MAX_ODDITY = 15, 0.75


class MoveMatch(NamedTuple):
    """One move, and what the human model expected in its place."""

    ply: int
    uci: str
    p: float
    matched: bool  # It was Stockfish's choice.
    match_p: float
    lost: float  # win chance; a lower limit, for a move that is not among Stockfish's lines
    expected_lost: float
    weight: float  # log odds, for assistance against none


def choose_turns(
    turns: Sequence[Turn], intuitions: Sequence[Forecast], book: OpeningBook
) -> list[int]:
    """Which of one side's turns to search. No choice depends on the move, or on a later one."""
    chosen = (
        index
        for index, (turn, forecast) in enumerate(zip(turns, intuitions, strict=True))
        if turn.plies >= _FIRST_PLY
        and forecast.p[0] < _OBVIOUS_P
        and abs(forecast.lead) < _DECIDED_LEAD
        and not turn.game.clocks[turn.plies].left_s < _MIN_CLOCK_S
        and not book.games_with(turn, unpack(int(forecast.moves[0])))
    )
    return [index for _, index in zip(range(MAX_MOVES), chosen, strict=False)]


def match_move(turn: Turn, refined: Forecast, search: Search, uci: str) -> MoveMatch | None:
    """None if the search shows the game to be decided."""
    lines = search[-1]
    if not 1 - _DECIDED_CHANCE < lines[0].chance < _DECIDED_CHANCE:
        return None
    rows = [int((refined.moves == pack(line.uci)).argmax()) for line in lines]
    lost = np.full(len(refined.moves), lines[0].chance - lines[-1].chance)
    lost[rows] = [lines[0].chance - line.chance for line in lines]
    # Outside our lines nothing is known, so there an engine is taken to choose as people do.
    engine = refined.p * _BEYOND_OUR_LINES * exp(-lost.max() / _CHOICE_TEMPERATURE / 2)
    engine[rows] += np.exp(-lost[rows] / _CHOICE_TEMPERATURE) / np.arange(1, len(rows) + 1) ** 0.5
    engine /= engine.sum()
    p, rank = refined.of(uci)
    odds = 1 - _ASSISTED_SHARE + _ASSISTED_SHARE * engine[rank - 1] / (0.98 * p + 0.02)
    return MoveMatch(
        turn.plies + 1,
        uci,
        p,
        uci == lines[0].uci,
        float(refined.p[rows[0]]),
        float(lost[rank - 1]),
        float(refined.p @ lost),
        log(odds) + _BIAS,
    )


def clock_oddity(think_s: Array, expected_think_s: Array) -> float:
    """Log odds that a side took its time regardless of the position, as one who relays moves does.

    Never below 0: a natural rhythm is easy to fake, and clears nobody.
    """
    timed = ~np.isnan(think_s + expected_think_s)
    if timed.sum() < _MIN_TIMED_MOVES:
        return 0
    taken, expected = np.log1p(think_s[timed]), np.log1p(expected_think_s[timed])
    odds = timed.sum() / 16 * log(((taken - expected).var() + 0.02) / (taken.var() + 0.02))
    return float(np.clip(odds, 0, _MAX_ODDITY))
