"""The fair-play monitor: a fold from evidence to alerts.

The alerts that stand depend only on the set of evidence and dismissals seen, not on their order
or on repeats. A player's history holds a window of the latest games. What the test made of earlier
ones is carried forward and can no longer change, so evidence on them comes too late and is ignored.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from typing import NamedTuple

import msgspec

from kibitzd_models.game import player_key
from kibitzd_pipelines.events import Alert, Evidence, EvidenceKind, event_id
from kibitzd_pipelines.fair_play.cusum import CusumState, GameWeights, cusum_states
from kibitzd_pipelines.fair_play.explain import better_match, explain_alert
from kibitzd_pipelines.fair_play.thresholds import FalseAlarmCurve, Thresholds
from kibitzd_pipelines.storage.database import Table

MAX_ENTRIES = 1000
_decode_evidence = msgspec.json.Decoder(Evidence).decode


class CarriedRun(msgspec.Struct, frozen=True):
    """A run that began before the window, as it stood when the window began."""

    trial: CusumState  # Its `run` has only the first game, which names the episode.
    alerted: bool  # If so, its alert has been sent, and nothing can withdraw it any more.


class PlayerHistory(msgspec.Struct):
    """Of one player and one kind."""

    player: str
    kind: EvidenceKind
    entries: list[GameWeights] = []  # each daemon's latest on each game, in the order they began
    cleared: list[str] = []  # the games of dismissed alerts
    alerts: dict[str, Alert] = {}  # the open ones, by episode, that can still be withdrawn
    carried: dict[str, CarriedRun] = {}  # by track
    horizon: tuple[str, ...] = ()  # the place in the order of the last game to leave the window
    # The last games to leave. One that is seen again may have a later place, past the horizon.
    forgotten: list[str] = []

    @property
    def key(self) -> str:
        return f"{player_key(self.player)}\n{self.kind}"

    def games(self) -> list[GameWeights]:
        """One entry a game: the fullest, if several daemons saw it."""
        fullest = {entry.game: entry for entry in sorted(self.entries, key=_fullness)}
        return sorted((entry for entry in fullest.values() if entry.plies), key=_order)

    def tracks(
        self, curve: FalseAlarmCurve
    ) -> Iterator[tuple[list[GameWeights], list[CusumState]]]:
        """Each track's games that count, and the test after each of them."""
        cleared, track = set(self.cleared), partial(_track, curve=curve)
        counted = (entry for entry in self.games() if entry.moves and entry.game not in cleared)
        for name, some in groupby(sorted(counted, key=track), track):
            yield (entries := list(some)), cusum_states(entries, self.start(name))

    def start(self, track: str) -> CusumState:
        """The test before the window's first game."""
        return self.carried[track].trial if track in self.carried else CusumState()

    def has_passed(self, entry: GameWeights) -> bool:
        """Whether its game is before the window."""
        old = _order(entry) <= self.horizon or entry.game in self.forgotten
        return old and all(known.game != entry.game for known in self.entries)

    def clear(self, games: Sequence[str]) -> None:
        cleared = {*self.cleared, *games}
        self.carried = {
            track: one for track, one in self.carried.items() if one.trial.run[0].game not in games
        }
        if len(cleared) > 2 * MAX_ENTRIES:
            # The latest dismissal may have overtaken its evidence, so its games stay too.
            cleared &= {*(entry.game for entry in self.entries), *games[-MAX_ENTRIES:]}
        self.cleared = sorted(cleared)


decode_player_history = msgspec.json.Decoder(PlayerHistory).decode


class Episode(NamedTuple):
    """A run of games in which the strength reached the threshold."""

    opened: CusumState
    peak: CusumState


@dataclass(frozen=True)
class FairPlayMonitor:
    player_histories: Table
    evidence: Table
    thresholds: Thresholds
    rate: float  # of false alerts, for each player and kind in 100 games

    def fold(self, event: Evidence | Alert) -> list[Alert]:
        """Takes evidence or a dismissal, and returns the alerts that open or are withdrawn."""
        player_history = self.player_history(event.player, event.kind)
        if isinstance(event, Alert):
            player_history.clear(event.games)
            player_history.alerts.pop(event.episode, None)
        elif not self._enter(player_history, event):
            return []
        episodes = {
            _episode_name(player_history, one.opened): one for one in self.episodes(player_history)
        }
        for carried in player_history.carried.values():
            if carried.alerted:
                episodes.pop(_episode_name(player_history, carried.trial), None)
        lapsed = [
            player_history.alerts.pop(name)
            for name in sorted(player_history.alerts.keys() - episodes)
        ]
        news = [with_state(alert, "withdrawn") for alert in lapsed]
        for name, episode in episodes.items():
            if name not in player_history.alerts:
                news.append(
                    player_history.alerts.setdefault(
                        name, self.alert(player_history, episode.opened)
                    )
                )
        # Only now, so that an alert is sent before its games can leave the window.
        while len(player_history.entries) > MAX_ENTRIES:
            self._forget_oldest(player_history)
        self.player_histories[player_history.key] = msgspec.json.encode(player_history)
        return news

    def load_all(self, evidence: Iterable[Evidence]) -> None:
        """Fills empty tables from games on disk, each given once. No window limits them."""
        player_histories: dict[str, PlayerHistory] = {}
        for one in evidence:
            player_history = player_histories.setdefault(
                (new := PlayerHistory(one.player, one.kind)).key, new
            )
            player_history.entries.append(entry := GameWeights.of(one))
            self.evidence[_evidence_key(player_history, entry)] = msgspec.json.encode(one)
        for key, player_history in player_histories.items():
            player_history.entries.sort(key=_order)
            self.player_histories[key] = msgspec.json.encode(player_history)

    def player_history(self, player: str, kind: EvidenceKind) -> PlayerHistory:
        stored = self.player_histories.get((empty := PlayerHistory(player, kind)).key)
        return decode_player_history(stored) if stored else empty

    def threshold(self, kind: EvidenceKind) -> float:
        return self.thresholds.kinds[kind].threshold(self.rate)

    def episodes(self, player_history: PlayerHistory) -> Iterator[Episode]:
        threshold = self.threshold(player_history.kind)
        for _, track in player_history.tracks(self.thresholds.kinds[player_history.kind]):
            for _, steps in groupby(track, lambda trial: trial.run[:1]):
                run = list(steps)
                if opened := next((trial for trial in run if trial.strength >= threshold), None):
                    yield Episode(opened, max(run, key=lambda trial: trial.strength))

    def alert(self, player_history: PlayerHistory, trial: CusumState) -> Alert:
        """An episode's alert, with the grounds as they stood at that point."""
        curve, run = self.thresholds.kinds[player_history.kind], trial.run
        name, details = _episode_name(player_history, trial), self.details(player_history, run)
        rate = float(f"{curve.rate(trial.strength):.2g}") if run[0].speed in curve.speeds else None
        return Alert(
            id=event_id(Alert, name, (), "open"),
            player=player_history.player,
            kind=player_history.kind,
            episode=name,
            state="open",
            games=[entry.game for entry in run],
            since=run[0].began,
            until=run[-1].began,
            moves=sum(entry.moves for entry in run),
            strength=round(trial.strength, 1),
            false_alarm_rate=rate,
            resembles=better_match(details),
            grounds=explain_alert(details, rate, player_history.games()),
        )

    def details(
        self, player_history: PlayerHistory, entries: Iterable[GameWeights]
    ) -> list[Evidence]:
        stored = (self.evidence.get(_evidence_key(player_history, entry)) for entry in entries)
        return [_decode_evidence(value) for value in stored if value]

    def _enter(self, player_history: PlayerHistory, evidence: Evidence) -> bool:
        """False if it is outdated."""
        new, entries = (
            GameWeights.of(evidence),
            {(e.game, e.origin): e for e in player_history.entries},
        )
        # A repeat is written again: a crash may have saved one of the tables and not the other.
        if (known := entries.get((new.game, new.origin))) and known.seq > new.seq:
            return False
        if player_history.has_passed(new):
            return False
        entries[new.game, new.origin] = new
        player_history.entries = sorted(entries.values(), key=_order)
        self.evidence[_evidence_key(player_history, new)] = msgspec.json.encode(evidence)
        return True

    def _forget_oldest(self, player_history: PlayerHistory) -> None:
        oldest = player_history.entries[0]
        accounts = [entry for entry in player_history.entries if entry.game == oldest.game]
        for entry in accounts:
            player_history.entries.remove(entry)
            del self.evidence[_evidence_key(player_history, entry)]
        player_history.horizon = max(player_history.horizon, _order(oldest))
        player_history.forgotten = [*player_history.forgotten, oldest.game][-MAX_ENTRIES:]
        if (
            fullest := max(accounts, key=_fullness)
        ).moves and oldest.game not in player_history.cleared:
            self._carry(player_history, fullest)

    def _carry(self, player_history: PlayerHistory, entry: GameWeights) -> None:
        track = _track(entry, self.thresholds.kinds[player_history.kind])
        trial, before = (
            player_history.start(track).after(entry),
            player_history.carried.pop(track, None),
        )
        if not trial.run:
            return
        alerted = bool(before and before.alerted) or trial.strength >= self.threshold(
            player_history.kind
        )
        player_history.carried[track] = CarriedRun(trial._replace(run=trial.run[:1]), alerted)
        if alerted:
            player_history.alerts.pop(_episode_name(player_history, trial), None)


def _episode_name(player_history: PlayerHistory, trial: CusumState) -> str:
    return event_id(Alert, trial.run[0].game, (), player_history.key)


def with_state(alert: Alert, state: str, **changes: object) -> Alert:
    fact = event_id(Alert, alert.episode, (), state)
    return msgspec.structs.replace(alert, id=fact, state=state, **changes)


def _order(entry: GameWeights) -> tuple[str, ...]:
    return entry.began, entry.seen, entry.game, entry.origin


def _fullness(entry: GameWeights) -> tuple[bool, bool, int, str]:
    return entry.examined, entry.final, entry.plies, entry.origin


def _track(entry: GameWeights, curve: FalseAlarmCurve) -> str:
    """The speeds that were calibrated are tested together, and any other by itself."""
    return "" if entry.speed in curve.speeds else entry.speed


def _evidence_key(player_history: PlayerHistory, entry: GameWeights) -> str:
    return f"{player_history.key}\n{entry.game}\n{entry.origin}"
