"""Traps: positions in which the moves that people are likeliest to play lose."""

from typing import NamedTuple

import chess

from kibitzd_models.brilliance.payoff import payoff
from kibitzd_models.brilliance.reasons import SHOWN_PLIES, line_to_point, share_of_players
from kibitzd_models.brilliance.variation import Variation, played
from kibitzd_models.engine.stockfish import Effort, EngineLine, Query, Search, Searcher
from kibitzd_models.game import Turn
from kibitzd_models.predictors.protocol import Forecast
from kibitzd_models.rules.notation import unpack

_LIKELIEST, _MIN_P = 4, 0.05
_MIN_SHARE = 0.5
# A move loses if it costs this much and leaves no more than that, from a position still playable.
_MIN_LOSS, _LOSING, _PLAYABLE = 0.2, 0.3, 0.4
_NODES_EACH = 25_000


class LosingMove(NamedTuple):
    uci: str
    p: float
    win_chance_lost: float


class FoundTrap(NamedTuple):
    losing_moves: tuple[LosingMove, ...]  # the likeliest move first
    best_uci: str
    reasons: tuple[str, ...]
    line: tuple[str, ...]  # the likeliest move and its refutation

    @property
    def p(self) -> float:
        return sum(losing_move.p for losing_move in self.losing_moves)


def suspect_trap(forecast: Forecast, search: Search) -> bool:
    return bool(_losing_moves(forecast, search[-1]))


def find_trap(
    turn: Turn, forecast: Forecast, search: Search, searcher: Searcher
) -> FoundTrap | None:
    """Checks a suspicion with a deeper search of the likely moves and the best one."""
    moves = {search[-1][0].uci, *(uci for uci, _ in _likely(forecast))}
    effort = Effort(_NODES_EACH * len(moves), len(moves))
    lines = searcher(Query.of(turn).probe(moves, effort))[-1]
    if not (losing_moves := _losing_moves(forecast, lines)):
        return None
    board = turn.game.board(turn.plies)
    error, *replies = next(line.moves for line in lines if line.uci == losing_moves[0].uci)
    refutation = Variation(played(board, chess.Move.from_uci(error)), replies)
    point = payoff(refutation, start=0)
    *tempting, safe = (
        board.san(chess.Move.from_uci(uci))
        for uci in (*(s.uci for s in losing_moves), lines[0].uci)
    )
    share = share_of_players(turn, sum(losing_move.p for losing_move in losing_moves))
    finders = share_of_players(turn, forecast.of(lines[0].uci)[0]).lower()
    reasons = (
        f"{share} play {' or '.join(tempting)}, which loses.",
        *([f"The refutation: {line_to_point(refutation, 0, point)}."] if replies else []),
        f"{safe} is right, and {finders} find it.",
    )
    line = (error, *replies[: point.plies if point else SHOWN_PLIES])
    return FoundTrap(losing_moves, lines[0].uci, reasons, line)


def _likely(forecast: Forecast) -> list[tuple[str, float]]:
    pairs = zip(forecast.moves[:_LIKELIEST].tolist(), forecast.p.tolist(), strict=False)
    return [(unpack(move), p) for move, p in pairs if p >= _MIN_P]


def _losing_moves(forecast: Forecast, lines: tuple[EngineLine, ...]) -> tuple[LosingMove, ...]:
    """Empty unless the likeliest move is among them and most people play one."""
    best, chances = lines[0].chance, {line.uci: line.chance for line in lines}
    likely = _likely(forecast)
    losing_moves = tuple(
        LosingMove(uci, p, best - chance)
        for uci, p in likely
        # A move that is not listed is no better than the last that is.
        if (chance := chances.get(uci, lines[-1].chance)) <= min(_LOSING, best - _MIN_LOSS)
    )
    caught = sum(losing_move.p for losing_move in losing_moves)
    return (
        losing_moves
        if best >= _PLAYABLE and caught >= _MIN_SHARE and losing_moves[0].uci == likely[0][0]
        else ()
    )
