"""The latest odds and evaluation of one position, from the events about it."""

from collections.abc import Sequence
from typing import TypeVar

import msgspec
from msgspec.structs import replace

from kibitzd_models.engine.stockfish import win_chance
from kibitzd_pipelines import events

_E = TypeVar("_E", bound=events.Event)


class LikelyMove(msgspec.Struct, gc=False):
    uci: str
    san: str
    p: float
    usual_p: float | None  # for others of this level, if the player has a profile
    white_cp: int | None
    white_mate: int | None
    line: Sequence[str]


class ShownOddsAfter(msgspec.Struct, gc=False):
    after_s: float
    moves: list[LikelyMove]


class PredictionView(msgspec.Struct, gc=False):
    stage: str
    personalized: bool
    think_s: float | None
    think_range_s: Sequence[float] | None
    outcome: events.Outcome
    p_mistake: float | None
    moves: list[LikelyMove]
    if_thinking: list[ShownOddsAfter]

    def moves_after(self, thought_s: float | None) -> list[LikelyMove]:
        """The likely moves once the player has thought that long."""
        rows = self.if_thinking if thought_s is not None else ()
        reached = [row.moves for row in rows if row.after_s <= (thought_s or 0)]
        return reached[-1] if reached else self.moves


class EngineView(msgspec.Struct, gc=False):
    uci: str | None
    san: str | None
    white_cp: int | None
    white_mate: int | None
    white_chance: float
    depth: int | None = None
    nodes: int | None = None
    name: str | None = None


def latest(kind: type[_E], among: Sequence[events.Event]) -> _E | None:
    return next((event for event in reversed(among) if isinstance(event, kind)), None)


def latest_odds(among: Sequence[events.Event]) -> events.Analysis | events.Prediction | None:
    return latest(events.Analysis, among) or latest(events.Prediction, among)


def prediction_view(position_events: Sequence[events.Event]) -> PredictionView | None:
    predictions = [event for event in position_events if isinstance(event, events.Prediction)]
    if not predictions:
        return None
    intuition, prediction = predictions[0], predictions[-1]
    analysis = latest(events.Analysis, position_events)
    searched = {move.uci: move for move in analysis.moves} if analysis else {}
    # What others play, as a multiple, so that it carries over to the later odds.
    usual = {m.uci: m.usual_p / m.p for m in intuition.moves if m.usual_p is not None and m.p}

    flag = latest(events.BrillianceEvent, position_events)

    def described(moves: Sequence[events.Candidate]) -> list[LikelyMove]:
        return [
            LikelyMove(
                move.uci,
                move.san,
                move.p,
                min(1, move.p * usual[move.uci]) if move.uci in usual else None,
                *(
                    (found.white_cp, found.white_mate, found.line)
                    if (found := searched.get(move.uci))
                    else (None, None, ())
                ),
            )
            for move in (_as_announced(moves, flag) if flag else moves)
        ]

    odds = analysis or prediction
    return PredictionView(
        prediction.stage,
        prediction.personalized,
        prediction.think_s,
        prediction.think_range_s,
        odds.outcome,
        odds.p_mistake,
        described(odds.moves),
        [ShownOddsAfter(row.after_s, described(row.moves)) for row in odds.if_thinking or ()],
    )


def _as_announced(
    moves: Sequence[events.Candidate], flag: events.BrillianceEvent
) -> list[events.Candidate]:
    """A brilliancy keeps the figure that its reasons give, and the other moves share the rest."""
    now = next((move.p for move in moves if move.uci == flag.uci), flag.p)
    scale = (1 - flag.p) / (1 - now) if now < 1 else 1
    pinned = (
        replace(move, p=flag.p if move.uci == flag.uci else round(scale * move.p, 4))
        for move in moves
    )
    return sorted(pinned, key=lambda move: -move.p)


def engine_view(
    position_events: Sequence[events.Event], fen: str, last_move: events.Judgement | None = None
) -> EngineView | None:
    """The judgement of the `last_move` scores the position too, and may have searched it deeper."""
    odds = latest_odds(position_events)
    choice = odds.engine if odds else None
    if (scored := last_move if _is_deeper(last_move, odds) else choice or last_move) is None:
        return None
    view = EngineView(None, None, scored.white_cp, scored.white_mate, white_chance(scored, fen))
    if choice:
        view.uci, view.san = choice.uci, choice.san
    if isinstance(odds, events.Analysis):
        view.depth, view.nodes, view.name = odds.depth, odds.nodes, odds.engine_name
    return view


def _is_deeper(
    judgement: events.Judgement | None, odds: events.Analysis | events.Prediction | None
) -> bool:
    if not (judgement and judgement.confirmed and odds and judgement.ply == odds.ply - 1):
        return False
    return not isinstance(odds, events.Analysis) or (judgement.nodes or 0) > odds.nodes


def white_chance(scored: events.Judgement | events.EngineChoice, fen: str) -> float:
    """`fen` says who has been mated, if the mate is on the board."""
    if scored.white_cp is not None:
        return round(win_chance(scored.white_cp), 3)
    return float(scored.white_mate > 0 if scored.white_mate else " b " in fen)
