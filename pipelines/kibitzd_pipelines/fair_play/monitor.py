"""The fair-play monitor: a fold from evidence to alerts.

The alerts that stand depend only on the set of evidence and decisions seen, not on their order
or on repeats. A player's history holds a window of the latest games. What the test made of earlier
ones is carried forward and can no longer change, so evidence on them comes too late and is ignored.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

import msgspec

from kibitzd_pipelines.events import Alert, Evidence, EvidenceKind, event_id
from kibitzd_pipelines.fair_play.assistance_score import ScoreState, event_threshold
from kibitzd_pipelines.fair_play.cusum import CusumState
from kibitzd_pipelines.fair_play.explain import better_match, explain_alert
from kibitzd_pipelines.fair_play.game_weights import GameWeights
from kibitzd_pipelines.fair_play.player_history import (
    CarriedRun,
    PlayerHistory,
    State,
    Track,
    advance,
    decode_player_history,
    fullness,
    order,
    track_name,
)
from kibitzd_pipelines.fair_play.thresholds import Thresholds
from kibitzd_pipelines.storage.database import Table

MAX_ENTRIES = 1000
_decode_evidence = msgspec.json.Decoder(Evidence).decode


class Episode(NamedTuple):
    """A stretch of games in which the strength reached the threshold."""

    opened: State
    peak: State
    games: list[GameWeights]  # those that opened it, and the later ones up to the peak


@dataclass(frozen=True)
class FairPlayMonitor:
    player_histories: Table
    evidence: Table
    thresholds: Thresholds
    rate: float  # of false alerts, for each player and kind in 100 games

    def fold(self, event: Evidence | Alert) -> list[Alert]:
        """Takes evidence or a reviewer's decision. Returns alerts that open or are withdrawn."""
        history = self.player_history(event.player, event.kind)
        if isinstance(event, Alert):
            news = _apply_decision(history, event)
        else:
            news = self._enter(history, event)
        return self.update(history) if news else []

    def update(self, history: PlayerHistory) -> list[Alert]:
        """Stores the history, and returns the alerts that open or are withdrawn by it."""
        episodes = {_episode_name(history, one.opened): one for one in self.episodes(history)}
        for carried in history.carried.values():
            if carried.alerted:
                episodes.pop(_episode_name(history, carried.trial), None)
        lapsed = [history.alerts.pop(name) for name in sorted(history.alerts.keys() - episodes)]
        news = [with_state(alert, "withdrawn") for alert in lapsed]
        for name, (opened, _, _) in episodes.items():
            if name not in history.alerts:
                history.alerts[name] = self.alert(history, opened, list(opened.run))
                news.append(history.alerts[name])
        # Only now, so that an alert is sent before its games can leave the window.
        while len(history.entries) > MAX_ENTRIES:
            self._forget_oldest(history)
        self.player_histories[history.key] = msgspec.json.encode(history)
        return news

    def load_all(self, evidence: Iterable[Evidence]) -> None:
        """Fills empty tables from games on disk, each given once. No window limits them."""
        histories: dict[str, PlayerHistory] = {}
        for one in evidence:
            new = PlayerHistory(one.player, one.kind)
            history = histories.setdefault(new.key, new)
            history.entries.append(entry := GameWeights.of(one))
            self.evidence[_evidence_key(history, entry)] = msgspec.json.encode(one)
        for key, history in histories.items():
            history.entries.sort(key=order)
            self.player_histories[key] = msgspec.json.encode(history)

    def player_history(self, player: str, kind: EvidenceKind) -> PlayerHistory:
        empty = PlayerHistory(player, kind)
        stored = self.player_histories.get(empty.key)
        return decode_player_history(stored) if stored else empty

    def tracks(self, history: PlayerHistory, *, with_cleared: bool = False) -> Iterator[Track]:
        cleared = set() if with_cleared else set(history.cleared)
        return history.tracks(self.thresholds.kinds[history.kind], cleared)

    def threshold(self, kind: EvidenceKind, state: State) -> float:
        if isinstance(state, ScoreState):
            return state.threshold(self.rate)
        return self.thresholds.kinds[kind].threshold(self.rate)

    def usual_threshold(self, kind: EvidenceKind) -> float:
        """For assistance, the level at the end of a tournament."""
        if kind == "assistance":
            return event_threshold(self.rate)
        return self.thresholds.kinds[kind].threshold(self.rate)

    def is_calibrated(self, kind: EvidenceKind, entry: GameWeights) -> bool:
        if entry.tally:
            return entry.tally.calibration_players > 0
        return entry.speed in self.thresholds.kinds[kind].speeds

    def false_alarm_rate(self, kind: EvidenceKind, state: State) -> float | None:
        """None where the test was not calibrated."""
        if not self.is_calibrated(kind, state.run[0]):
            return None
        if isinstance(state, ScoreState):
            return state.rate()
        return self.thresholds.kinds[kind].rate(state.strength)

    def episodes(self, history: PlayerHistory) -> Iterator[Episode]:
        for track in self.tracks(history):
            for _, stretch in groupby(track.states, lambda state: state.first_game):
                states = list(stretch)
                over = [i for i, state in enumerate(states) if self._alerts(history.kind, state)]
                if over := over or self._reaching_open_alert(history, states):
                    peak = max(over, key=lambda index: states[index].strength)
                    games = {game for state in states[over[0] : peak + 1] for game in state.run}
                    yield Episode(states[over[0]], states[peak], sorted(games, key=order))

    def alert(self, history: PlayerHistory, state: State, games: list[GameWeights]) -> Alert:
        """An episode's alert, with the grounds as they stood at that point."""
        name, details = _episode_name(history, state), self.details(history, games)
        rate = self.false_alarm_rate(history.kind, state)
        rate = None if rate is None else float(f"{rate:.2g}")
        return Alert(
            id=event_id(Alert, name, (), "open"),
            player=history.player,
            kind=history.kind,
            episode=name,
            state="open",
            games=[entry.game for entry in games],
            since=games[0].began,
            until=games[-1].began,
            moves=sum(entry.moves for entry in games),
            strength=round(state.strength, 1),
            false_alarm_rate=rate,
            resembles=better_match(details),
            grounds=explain_alert(details, state, rate, history.games()),
        )

    def details(self, history: PlayerHistory, entries: Iterable[GameWeights]) -> list[Evidence]:
        stored = (self.evidence.get(_evidence_key(history, entry)) for entry in entries)
        return [_decode_evidence(value) for value in stored if value]

    def _alerts(self, kind: EvidenceKind, state: State) -> bool:
        return state.strength >= self.threshold(kind, state)

    def _reaching_open_alert(self, history: PlayerHistory, states: list[State]) -> list[int]:
        """An alert that met the budget when it was raised outlasts a refit of the thresholds."""
        alert = history.alerts.get(_episode_name(history, states[0]))
        if alert is None or alert.false_alarm_rate is None or alert.false_alarm_rate > self.rate:
            return []
        return [i for i, state in enumerate(states) if round(state.strength, 1) >= alert.strength]

    def _enter(self, history: PlayerHistory, evidence: Evidence) -> bool:
        """False if it is outdated."""
        new = GameWeights.of(evidence)
        entries = {(entry.game, entry.origin): entry for entry in history.entries}
        # A repeat is written again: a crash may have saved one of the tables and not the other.
        if (known := entries.get((new.game, new.origin))) and known.seq > new.seq:
            return False
        if history.has_passed(new):
            return False
        entries[new.game, new.origin] = new
        history.entries = sorted(entries.values(), key=order)
        self.evidence[_evidence_key(history, new)] = msgspec.json.encode(evidence)
        return True

    def _forget_oldest(self, history: PlayerHistory) -> None:
        oldest = history.entries[0]
        copies = [entry for entry in history.entries if entry.game == oldest.game]
        for entry in copies:
            history.entries.remove(entry)
            del self.evidence[_evidence_key(history, entry)]
        history.horizon = max(history.horizon, order(oldest))
        history.forgotten = [*history.forgotten, oldest.game][-MAX_ENTRIES:]
        if (fullest := max(copies, key=fullness)).moves:
            self._carry(history, fullest)

    def _carry(self, history: PlayerHistory, entry: GameWeights) -> None:
        track = track_name(entry, self.thresholds.kinds[history.kind])
        state = advance(history.start(track), entry, set(history.cleared))
        before = history.carried.pop(track, None)
        if not state or not state.run:
            return
        still = bool(before and before.alerted and state.first_game)
        alerted = still or self._alerts(history.kind, state)
        if isinstance(state, CusumState):
            state = state._replace(run=state.run[:1])  # The first game names the episode.
        history.carried[track] = CarriedRun(state, alerted)
        if alerted:
            history.alerts.pop(_episode_name(history, state), None)


def with_state(alert: Alert, state: str, **changes: object) -> Alert:
    fact = event_id(Alert, alert.episode, (), state)
    return msgspec.structs.replace(alert, id=fact, state=state, **changes)


def _apply_decision(history: PlayerHistory, decision: Alert) -> bool:
    """False if a later decision has been applied already."""
    if decision.revision < history.revisions.pop(decision.episode, 0):
        return False
    latest = [*history.revisions.items(), (decision.episode, decision.revision)]
    history.revisions = dict(latest[-MAX_ENTRIES:])
    if decision.state == "dismissed":
        history.clear(decision.games, MAX_ENTRIES)
        history.alerts.pop(decision.episode, None)
    elif restored := set(history.cleared) & set(decision.games):
        history.cleared = sorted(set(history.cleared) - restored)
        history.alerts[decision.episode] = with_state(decision, "open", note=None, history=[])
    return True


def _episode_name(history: PlayerHistory, state: State) -> str:
    # The prefix keeps the present test's episodes apart from those of 0.1.0 on the same games.
    test = ("score",) if isinstance(state, ScoreState) else ()
    return event_id(Alert, state.first_game, (), history.key, *test)


def _evidence_key(history: PlayerHistory, entry: GameWeights) -> str:
    return f"{history.key}\n{entry.game}\n{entry.origin}"
