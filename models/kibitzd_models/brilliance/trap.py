"""Traps: positions in which the moves that people are likeliest to play lose."""

from typing import NamedTuple

import chess

from kibitzd_models.brilliance.reasons import SHOWN_PLIES, share_of_players, written
from kibitzd_models.engine.stockfish import Effort, Line, Query, Search, Searcher
from kibitzd_models.game import Turn
from kibitzd_models.predictors.protocol import Forecast
from kibitzd_models.rules.notation import unpack

_LIKELIEST, _LEAST_P = 4, 0.05
_LEAST_SHARE = 0.5
# A move loses if it costs this much and leaves no more than that, from a position still playable.
_LEAST_LOSS, _LOSING, _PLAYABLE = 0.2, 0.3, 0.4
_NODES_EACH = 25_000


class Snare(NamedTuple):
    uci: str
    p: float
    win_chance_lost: float


class Trap(NamedTuple):
    snares: tuple[Snare, ...]  # the likeliest move first
    best_uci: str
    reasons: tuple[str, ...]
    line: tuple[str, ...]  # the likeliest move and its refutation

    @property
    def p(self) -> float:
        return sum(snare.p for snare in self.snares)


def suspect_trap(forecast: Forecast, search: Search) -> bool:
    return bool(_snares(forecast, search[-1]))


def find_trap(turn: Turn, forecast: Forecast, search: Search, searcher: Searcher) -> Trap | None:
    """Checks a suspicion with a deeper search of the likely moves and the best one."""
    moves = {search[-1][0].uci, *(uci for uci, _ in _likely(forecast))}
    effort = Effort(_NODES_EACH * len(moves), len(moves))
    lines = searcher(Query.of(turn).probe(moves, effort))[-1]
    if not (snares := _snares(forecast, lines)):
        return None
    board = turn.game.board(turn.plies)
    refutation = next(line.moves for line in lines if line.uci == snares[0].uci)[:SHOWN_PLIES]
    *tempting, safe = (
        board.san(chess.Move.from_uci(uci)) for uci in (*(s.uci for s in snares), lines[0].uci)
    )
    share = share_of_players(turn, sum(snare.p for snare in snares))
    finders = share_of_players(turn, forecast.of(lines[0].uci)[0]).lower()
    reasons = (
        f"{share} play {' or '.join(tempting)}, which loses.",
        f"The refutation: {written(board, refutation[:6])}.",
        f"{safe} is right, and {finders} find it.",
    )
    return Trap(snares, lines[0].uci, reasons, tuple(refutation))


def _likely(forecast: Forecast) -> list[tuple[str, float]]:
    pairs = zip(forecast.moves[:_LIKELIEST].tolist(), forecast.p.tolist(), strict=False)
    return [(unpack(move), p) for move, p in pairs if p >= _LEAST_P]


def _snares(forecast: Forecast, lines: tuple[Line, ...]) -> tuple[Snare, ...]:
    """Empty unless the likeliest move is among them and most people play one."""
    best, chances = lines[0].chance, {line.uci: line.chance for line in lines}
    likely = _likely(forecast)
    snares = tuple(
        Snare(uci, p, best - chance)
        for uci, p in likely
        # A move that is not listed is no better than the last that is.
        if (chance := chances.get(uci, lines[-1].chance)) <= min(_LOSING, best - _LEAST_LOSS)
    )
    caught = sum(snare.p for snare in snares)
    return (
        snares
        if best >= _PLAYABLE and caught >= _LEAST_SHARE and snares[0].uci == likely[0][0]
        else ()
    )
