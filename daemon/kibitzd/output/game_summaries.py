"""Sums up each game as it ends: the record, and what was predicted before each move."""

from dataclasses import dataclass, field, replace

from cachetools import FIFOCache
from msgspec.structs import astuple

from kibitzd.analysis.messages import Analysed, Predicted
from kibitzd.output.event_fields import round_probability
from kibitzd.tracking.messages import (
    REPLAY,
    Change,
    Corrected,
    Ended,
    GameAbandoned,
    HeadersChanged,
    Moved,
    Resumed,
)
from kibitzd_models.game import Game
from kibitzd_models.game.stored_game import StoredGame
from kibitzd_models.rules.notation import unpack
from kibitzd_pipelines.events import Calls, GameSummary, Stage, event_id
from kibitzd_pipelines.storage.journal import now

# A game's ending can be corrected, so its calls are kept for a while after it.
_ENDED_KEPT = 300
_Call = tuple[int, str, float, float | None, int | None, bool]  # a column each of `Calls`


@dataclass(slots=True)
class _GameState:
    seen: str = field(default_factory=now)
    partial: bool = False
    backfilled: bool = False
    awaiting: list[Predicted] = field(default_factory=list)
    calls: dict[tuple[str, Stage], list[_Call]] = field(default_factory=dict)


class SummaryBuilder:
    def __init__(self) -> None:
        self._running: dict[str, _GameState] = {}
        self._ended = FIFOCache[str, _GameState](_ENDED_KEPT)

    def seen(self, game_id: str) -> str:
        """When the game was first seen."""
        notes = self._running.get(game_id) or self._ended.get(game_id)
        return notes.seen if notes else now()

    def apply(self, change: Change) -> GameSummary | None:
        game = change.game
        match change:
            case HeadersChanged(was=None):
                self._running[game.id] = _GameState(partial=change.partial, backfilled=game.over)
            case Resumed(calls=calls):
                rows = {(c.model, c.stage): list(zip(*astuple(c)[2:], strict=True)) for c in calls}
                self._running[game.id] = _GameState(change.seen, change.partial, calls=rows)
                if game.over:
                    self._mark_ended(game.id)
            case HeadersChanged(was=Game(over=True)) if game.over:
                return self._summary(change)
            case Predicted():
                self._notes(game.id).awaiting.append(change)
            case Analysed(forecast=forecast):
                awaiting = self._notes(game.id).awaiting
                awaiting[:] = [
                    replace(said, forecast=forecast) if said.refined else said for said in awaiting
                ]
            case Moved():
                notes = self._notes(game.id)
                while notes.awaiting:
                    said = notes.awaiting.pop(0)
                    notes.calls.setdefault((said.model, said.stage), []).append(_call(said, change))
            case Corrected():
                notes = self._notes(game.id)
                notes.awaiting.clear()
                for some in notes.calls.values():
                    some[:] = [call for call in some if call[0] <= change.plies]
            case GameAbandoned():
                self._running.pop(game.id, None)
            case Ended():
                return self._summary(change)
        return None

    def _notes(self, game_id: str) -> _GameState:
        if game_id not in self._running:
            self._running[game_id] = self._ended.pop(game_id, _GameState())
        return self._running[game_id]

    def _mark_ended(self, game_id: str) -> None:
        self._ended[game_id] = self._running.pop(game_id)

    def _summary(self, change: Change) -> GameSummary:
        game, notes = change.game, self._notes(change.game.id)
        self._mark_ended(game.id)
        return GameSummary(
            id=event_id(GameSummary, game.id, game.moves, game.result, game.white, game.black),
            game=game.id,
            record=StoredGame.of(game),
            source=change.feed.source,
            lag_plies=change.feed.lag_plies,
            seen=notes.seen,
            partial=notes.partial,
            replayed=change.feed.source == REPLAY,
            backfilled=notes.backfilled and change.feed.source != REPLAY,
            calls=[
                Calls(model, stage, *map(list, zip(*calls, strict=True)))
                for (model, stage), calls in notes.calls.items()
                if calls
            ],
        )


def _call(said: Predicted, moved: Change) -> _Call:
    forecast = said.forecast
    p, rank = forecast.of(moved.game.moves[moved.plies - 1])
    likeliest = unpack(int(forecast.moves[0]))
    return (
        moved.plies,
        likeliest,
        round_probability(float(forecast.p[0])),
        round_probability(p),
        rank,
        said.timely,
    )
