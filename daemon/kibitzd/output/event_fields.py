"""The fields that a prediction and an analysis share, and how events round their numbers."""

from math import isnan

import numpy as np

from kibitzd_models.engine.stockfish import EngineLine
from kibitzd_models.predictors.heads import Outlook
from kibitzd_models.predictors.protocol import Forecast
from kibitzd_models.rules.fast_board import FastBoard
from kibitzd_models.rules.notation import unpack
from kibitzd_pipelines import events


def engine_choice(board: FastBoard, best: EngineLine) -> events.EngineChoice:
    return events.EngineChoice(best.uci, board.san(best.uci), *best.for_white(board.white_to_move))


def outcome(board: FastBoard, forecast: Forecast) -> events.Outcome:
    assert forecast.outcome is not None
    chances = forecast.outcome.tolist()[:: 1 if board.white_to_move else -1]
    return events.Outcome(*map(round_probability, chances))


def if_thinking(
    board: FastBoard, forecast: Forecast, outlook: Outlook, top_moves: int
) -> list[events.OddsAfter]:
    rows = []
    for after_s, p in outlook.if_thinking:
        top = np.argsort(-p, kind="stable")[:top_moves]
        moves = forecast.moves[top]
        ucis, chances = map(unpack, moves.tolist()), map(round_probability, p[top].tolist())
        candidates = map(events.Candidate, ucis, board.sans(moves), chances)
        rows.append(events.OddsAfter(after_s, list(candidates)))
    return rows


def round_seconds(time_s: float | None) -> float | None:
    return None if time_s is None or isnan(time_s) else round(float(time_s), 2)


def round_probability(p: float) -> float:
    """Four significant figures, so that a rare move's chance is not rounded to nothing."""
    return float(f"{p:.4g}")
