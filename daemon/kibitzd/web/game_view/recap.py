"""Sums up a finished game: accuracy, time use, turning points and best moves."""

from collections.abc import Sequence
from math import exp
from statistics import fmean, harmonic_mean
from typing import Any

from kibitzd.web.formatting import numbered
from kibitzd.web.game_view.history import HistoryRow

_LISTED = 3
# The engine's choice counts among a game's best moves if people find it less often than this.
_HARD_TO_FIND_P = 0.3
_MIN_JUDGED_SHARE = 0.5


def recap(moves: Sequence[HistoryRow], left_book_ply: int | None) -> dict[str, Any]:
    errors = [move for move in moves if move.mark.startswith("?")]
    errors.sort(key=lambda move: -(move.win_chance_lost or 0))
    finds = [move for move in moves[(left_book_ply or 1) - 1 :] if _is_a_find(move)]
    finds.sort(key=lambda move: (move.mark != "!!", move.p or 0))
    return {
        "white": _side_recap([move for move in moves if " b " in move.fen]),
        "black": _side_recap([move for move in moves if " w " in move.fen]),
        "judged_plies": sum(move.win_chance_lost is not None for move in moves),
        "turning_points": _in_order(errors[:_LISTED]),
        "best_moves": _in_order(finds[:_LISTED]),
    }


def accuracy(losses: Sequence[float]) -> float:
    """From 0 to 100. Each move is scored on Lichess's curve of the winning chances it lost.

    The arithmetic and harmonic means are averaged, so that one blunder shows in a long game.
    """
    scores = [min(100, max(1, 103.1668 * exp(-4.354 * lost) - 3.1669)) for lost in losses]
    return round((fmean(scores) + harmonic_mean(scores)) / 2, 1)


def _is_a_find(move: HistoryRow) -> bool:
    is_hard = move.prediction is not None and (move.p or 0) < _HARD_TO_FIND_P
    return move.mark == "!!" or (move.san == move.best_san and is_hard)


def _side_recap(moves: Sequence[HistoryRow]) -> dict[str, Any]:
    losses = [move.win_chance_lost for move in moves if move.win_chance_lost is not None]
    timed = [move for move in moves if move.think_s is not None]
    longest = max(timed, key=lambda move: move.think_s or 0, default=None)
    marks, judged = [move.mark for move in moves], len(losses) > _MIN_JUDGED_SHARE * len(moves)
    return {
        "accuracy": accuracy(losses) if judged else None,
        "inaccuracies": marks.count("?!"),
        "mistakes": marks.count("?"),
        "blunders": marks.count("??"),
        "time_used_s": sum(move.think_s or 0 for move in timed) if timed else None,
        "longest_think": longest and _brief(longest),
    }


def _in_order(moves: Sequence[HistoryRow]) -> list[dict[str, Any]]:
    return [_brief(move) for move in sorted(moves, key=lambda move: move.ply)]


def _brief(move: HistoryRow) -> dict[str, Any]:
    fields = "ply", "mark", "p", "think_s", "white_cp", "white_mate", "win_chance_lost", "best_san"
    return {"move": numbered(move.san, move.fen), **{name: getattr(move, name) for name in fields}}
