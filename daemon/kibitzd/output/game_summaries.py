"""Sums up each game as it ends: the record, each model's predictions and the engine's findings."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from cachetools import FIFOCache

from kibitzd.analysis.messages import Analysed, Predicted
from kibitzd.output.event_fields import round_probability
from kibitzd.shadows.shadow import ShadowPredicted
from kibitzd.tracking.messages import (
    REPLAY,
    Abandoned,
    Change,
    Corrected,
    Ended,
    HeadersChanged,
    Moved,
    Resumed,
)
from kibitzd_models.game import Game, Turn
from kibitzd_models.game.stored_game import StoredGame
from kibitzd_models.predictors.bundle import ModelBundle
from kibitzd_models.predictors.protocol import Forecast
from kibitzd_models.rules.notation import unpack
from kibitzd_pipelines import events
from kibitzd_pipelines.events import GameSummary, Stage, event_id
from kibitzd_pipelines.events.calls import Call, CallLog
from kibitzd_pipelines.events.findings import Finding, Findings
from kibitzd_pipelines.storage.journal import now

# A game's ending can be corrected, so its state is kept for a while after it.
_ENDED_KEPT = 300
# Beyond this many predictions and judgements, a full summary might not fit in a Kafka message.
_MAX_DETAILED = 4000


@dataclass(slots=True)
class _GameState:
    seen: str = field(default_factory=now)
    partial: bool = False
    backfilled: bool = False
    awaiting: list[Predicted | ShadowPredicted] = field(default_factory=list)
    # By model, stage and whether it is a shadow.
    calls: dict[tuple[str, Stage, bool], CallLog] = field(default_factory=dict)
    findings: Findings = field(default_factory=Findings)
    ending: Change | None = None

    def withdraw_after(self, plies: int) -> None:
        self.awaiting = [said for said in self.awaiting if said.plies < plies]
        self.calls = {key: log.through(plies) for key, log in self.calls.items()}
        self.findings.withdraw_after(plies)


class SummaryBuilder:
    """`bundles` has each model that has been the main one, by name."""

    def __init__(self, bundles: Mapping[str, ModelBundle]) -> None:
        self._bundles = bundles
        self._running: dict[str, _GameState] = {}
        self._ended = FIFOCache[str, _GameState](_ENDED_KEPT)
        self._outdated: dict[str, tuple[float, _GameState]] = {}  # and when each last changed

    def seen(self, game_id: str) -> str:
        """When the game was first seen."""
        state = self._running.get(game_id) or self._ended.get(game_id)
        return state.seen if state else now()

    def apply(self, change: Change) -> GameSummary | None:
        game = change.game
        match change:
            case HeadersChanged(was=None):
                self._running[game.id] = _GameState(partial=change.partial, backfilled=game.over)
                self._outdated.pop(game.id, None)
            case Resumed():
                self._running[game.id] = _restored(change)
                if game.over:
                    self._mark_ended(change)
            case HeadersChanged(was=Game(over=True)) if game.over:
                return self._summary(self._mark_ended(change))
            case Predicted():
                self._state(game.id).awaiting.append(change)
            case Analysed(forecast=forecast) if state := self._running.get(game.id):
                state.awaiting = [
                    replace(said, forecast=forecast)
                    if isinstance(said, Predicted) and said.refined
                    else said
                    for said in state.awaiting
                ]
            case ShadowPredicted() if state := self._state_for_late_news(game.id):
                state.awaiting.append(change)
            case Moved():
                self._score_awaiting(self._state(game.id), change)
            case Corrected():
                self._state(game.id).withdraw_after(change.plies)
            case Abandoned():
                self._running.pop(game.id, None)
            case Ended():
                return self._summary(self._mark_ended(change))
        return None

    def add_finding(self, event: events.Event) -> None:
        """Takes any event, and keeps what judgements, flags and their revisions say."""
        if isinstance(event, Finding) and (state := self._state_for_late_news(event.game)):
            state.findings.apply(event)

    def updated_summaries(self, quiet_s: float) -> list[GameSummary]:
        """Of ended games that have had more news since their last summary, but none lately."""
        due = time.monotonic() - quiet_s
        ready = [game_id for game_id, (at, _) in self._outdated.items() if at <= due]
        return [self._summary(self._outdated.pop(game_id)[1]) for game_id in ready]

    def _state(self, game_id: str) -> _GameState:
        """An ended game is running again."""
        if game_id not in self._running:
            self._running[game_id] = self._ended.pop(game_id, _GameState())
            self._outdated.pop(game_id, None)
        return self._running[game_id]

    def _state_for_late_news(self, game_id: str) -> _GameState | None:
        if game_id in self._running:
            return self._running[game_id]
        if state := self._ended.get(game_id):
            self._outdated[game_id] = time.monotonic(), state
        return state

    def _mark_ended(self, change: Change) -> _GameState:
        (state := self._state(change.game.id)).ending = change
        self._ended[change.game.id] = self._running.pop(change.game.id)
        self._outdated.pop(change.game.id, None)
        return state

    def _score_awaiting(self, state: _GameState, latest: Change) -> None:
        """A shadow may answer after the move, or about a line that has since been taken back."""
        game, awaiting = latest.game, state.awaiting
        state.awaiting = [said for said in awaiting if said.plies >= latest.plies]
        for said in (said for said in awaiting if said.plies < latest.plies):
            if isinstance(said, Predicted):
                stage, cut_off, shadow = said.stage, self._bundles[said.model].cut_off, False
            elif _line(said.game, said.plies) == _line(game, said.plies):
                stage, cut_off, shadow = "intuition", said.cut_off, True
            else:
                continue
            log = state.calls.setdefault(
                (said.model, stage, shadow), CallLog(said.model, stage, cut_off)
            )
            call = _call(Turn(game, said.plies), said.forecast, timely=said.timely)
            log.by_ply[call.ply], log.cut_off = call, cut_off

    def _summary(self, state: _GameState) -> GameSummary:
        assert state.ending
        game, feed = state.ending.game, state.ending.feed
        self._score_awaiting(state, Change(game, feed, len(game.moves)))
        judgements, flags = state.findings.in_order()
        size = len(judgements) + sum(len(log.by_ply) for log in state.calls.values())
        detailed = size <= _MAX_DETAILED
        calls: dict[bool, list[events.Calls]] = {False: [], True: []}
        for (_, _, shadow), log in state.calls.items():
            if log.by_ply and (detailed or not shadow):
                calls[shadow].append(log.as_columns(detailed=detailed))
        return GameSummary(
            id=event_id(GameSummary, game.id, game.moves, game.result, game.white, game.black),
            game=game.id,
            record=StoredGame.of(game),
            source=feed.source,
            lag_plies=feed.lag_plies,
            seen=state.seen,
            partial=state.partial,
            replayed=feed.source == REPLAY,
            backfilled=state.backfilled and feed.source != REPLAY,
            calls=calls[False],
            shadows=calls[True],
            judgements=judgements if detailed else [],
            flags=flags,
        )


def _line(game: Game, plies: int) -> tuple[object, ...]:
    """A source may correct the starting position too, as when a Chess960 round begins."""
    return game.variant, game.start_fen, game.moves[:plies]


def _call(turn: Turn, forecast: Forecast, *, timely: bool) -> Call:
    """The turn's move has been played."""
    played_p, rank = forecast.of(turn.played)
    ucis = list(map(unpack, forecast.moves[: events.SUMMARY_TOP_MOVES].tolist()))
    top_p = tuple(map(round_probability, forecast.p[: events.SUMMARY_TOP_MOVES].tolist()))
    think, outcome = forecast.think, None
    if forecast.outcome is not None:
        white_first = 1 if turn.game.white_to_move(turn.plies) else -1
        outcome = tuple(map(round_probability, forecast.outcome.tolist()[::white_first]))
    return Call(
        turn.plies + 1,
        ucis[0],
        top_p[0],
        round_probability(played_p),
        rank,
        timely,
        top_uci=" ".join(ucis),
        top_p=top_p,
        think_s=think and round(think.median_s, 2),
        think_range_s=think and (round(think.low_s, 2), round(think.high_s, 2)),
        outcome=outcome,
    )


def _restored(resumed: Resumed) -> _GameState:
    state = _GameState(resumed.seen, resumed.partial, findings=resumed.findings)
    for shadow, stored in ((False, resumed.calls), (True, resumed.shadows)):
        state.calls |= {(one.model, one.stage, shadow): CallLog.restore(one) for one in stored}
    return state
