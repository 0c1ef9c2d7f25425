"""The fair-play monitor: a fold from evidence to alerts.

The alerts that stand depend only on the set of evidence and dismissals seen, not on their order
or on repeats. A dossier holds a window of the latest games. What the test made of earlier ones is
carried forward and can no longer change, so evidence on them comes too late and is ignored.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from typing import NamedTuple

import msgspec

from kibitzd_models.game import player_key
from kibitzd_pipelines.events import Alert, Evidence, Kind, fact_id
from kibitzd_pipelines.fair_play.cusum import Entry, Trial, trials
from kibitzd_pipelines.fair_play.explain import better_match, grounds
from kibitzd_pipelines.fair_play.thresholds import Norm, Norms
from kibitzd_pipelines.storage.database import Table

MOST_ENTRIES = 1000
_decode_evidence = msgspec.json.Decoder(Evidence).decode


class Carried(msgspec.Struct, frozen=True):
    """A run that began before the window, as it stood when the window began."""

    trial: Trial  # Its `run` has only the first game, which names the episode.
    alerted: bool  # If so, its alert has been sent, and nothing can withdraw it any more.


class Dossier(msgspec.Struct):
    """Of one player and one kind."""

    player: str
    kind: Kind
    entries: list[Entry] = []  # each daemon's latest on each game, in the order they began
    cleared: list[str] = []  # the games of dismissed alerts
    alerts: dict[str, Alert] = {}  # the open ones, by episode, that can still be withdrawn
    carried: dict[str, Carried] = {}  # by track
    horizon: tuple[str, ...] = ()  # the place in the order of the last game to leave the window
    # The last games to leave. One that is seen again may have a later place, past the horizon.
    forgotten: list[str] = []

    @property
    def key(self) -> str:
        return f"{player_key(self.player)}\n{self.kind}"

    def games(self) -> list[Entry]:
        """One entry a game: the fullest, if several daemons saw it."""
        fullest = {entry.game: entry for entry in sorted(self.entries, key=_fullness)}
        return sorted((entry for entry in fullest.values() if entry.plies), key=_order)

    def tracks(self, norm: Norm) -> Iterator[tuple[list[Entry], list[Trial]]]:
        """Each track's games that count, and the test after each of them."""
        cleared, track = set(self.cleared), partial(_track, norm=norm)
        counted = (entry for entry in self.games() if entry.moves and entry.game not in cleared)
        for name, some in groupby(sorted(counted, key=track), track):
            yield (entries := list(some)), trials(entries, self.start(name))

    def start(self, track: str) -> Trial:
        """The test before the window's first game."""
        return self.carried[track].trial if track in self.carried else Trial()

    def has_passed(self, entry: Entry) -> bool:
        """Whether its game is before the window."""
        old = _order(entry) <= self.horizon or entry.game in self.forgotten
        return old and all(known.game != entry.game for known in self.entries)

    def clear(self, games: Sequence[str]) -> None:
        cleared = {*self.cleared, *games}
        self.carried = {
            track: one for track, one in self.carried.items() if one.trial.run[0].game not in games
        }
        if len(cleared) > 2 * MOST_ENTRIES:
            # The latest dismissal may have overtaken its evidence, so its games stay too.
            cleared &= {*(entry.game for entry in self.entries), *games[-MOST_ENTRIES:]}
        self.cleared = sorted(cleared)


decode_dossier = msgspec.json.Decoder(Dossier).decode


class Episode(NamedTuple):
    """A run of games in which the strength reached the threshold."""

    opened: Trial
    peak: Trial


@dataclass(frozen=True)
class FairPlay:
    dossiers: Table
    evidence: Table
    norms: Norms
    rate: float  # of false alerts, for each player and kind in 100 games

    def fold(self, event: Evidence | Alert) -> list[Alert]:
        """Takes evidence or a dismissal, and returns the alerts that open or are withdrawn."""
        dossier = self.dossier(event.player, event.kind)
        if isinstance(event, Alert):
            dossier.clear(event.games)
            dossier.alerts.pop(event.episode, None)
        elif not self._enter(dossier, event):
            return []
        episodes = {_episode_name(dossier, one.opened): one for one in self.episodes(dossier)}
        for carried in dossier.carried.values():
            if carried.alerted:
                episodes.pop(_episode_name(dossier, carried.trial), None)
        lapsed = [dossier.alerts.pop(name) for name in sorted(dossier.alerts.keys() - episodes)]
        news = [restated(alert, "withdrawn") for alert in lapsed]
        for name, episode in episodes.items():
            if name not in dossier.alerts:
                news.append(dossier.alerts.setdefault(name, self.alert(dossier, episode.opened)))
        # Only now, so that an alert is sent before its games can leave the window.
        while len(dossier.entries) > MOST_ENTRIES:
            self._forget_oldest(dossier)
        self.dossiers[dossier.key] = msgspec.json.encode(dossier)
        return news

    def take_whole(self, evidence: Iterable[Evidence]) -> None:
        """Fills empty tables from games on disk, each given once. No window limits them."""
        dossiers: dict[str, Dossier] = {}
        for one in evidence:
            dossier = dossiers.setdefault((new := Dossier(one.player, one.kind)).key, new)
            dossier.entries.append(entry := Entry.of(one))
            self.evidence[_evidence_key(dossier, entry)] = msgspec.json.encode(one)
        for key, dossier in dossiers.items():
            dossier.entries.sort(key=_order)
            self.dossiers[key] = msgspec.json.encode(dossier)

    def dossier(self, player: str, kind: Kind) -> Dossier:
        stored = self.dossiers.get((empty := Dossier(player, kind)).key)
        return decode_dossier(stored) if stored else empty

    def threshold(self, kind: Kind) -> float:
        return self.norms.kinds[kind].threshold(self.rate)

    def episodes(self, dossier: Dossier) -> Iterator[Episode]:
        threshold = self.threshold(dossier.kind)
        for _, track in dossier.tracks(self.norms.kinds[dossier.kind]):
            for _, steps in groupby(track, lambda trial: trial.run[:1]):
                run = list(steps)
                if opened := next((trial for trial in run if trial.strength >= threshold), None):
                    yield Episode(opened, max(run, key=lambda trial: trial.strength))

    def alert(self, dossier: Dossier, trial: Trial) -> Alert:
        """An episode's alert, with the grounds as they stood at that point."""
        norm, run = self.norms.kinds[dossier.kind], trial.run
        name, details = _episode_name(dossier, trial), self.details(dossier, run)
        rate = float(f"{norm.rate(trial.strength):.2g}") if run[0].speed in norm.speeds else None
        return Alert(
            id=fact_id(Alert, name, (), "open"),
            player=dossier.player,
            kind=dossier.kind,
            episode=name,
            state="open",
            games=[entry.game for entry in run],
            since=run[0].began,
            until=run[-1].began,
            moves=sum(entry.moves for entry in run),
            strength=round(trial.strength, 1),
            false_alarm_rate=rate,
            resembles=better_match(details),
            grounds=grounds(details, rate, dossier.games()),
        )

    def details(self, dossier: Dossier, entries: Iterable[Entry]) -> list[Evidence]:
        stored = (self.evidence.get(_evidence_key(dossier, entry)) for entry in entries)
        return [_decode_evidence(value) for value in stored if value]

    def _enter(self, dossier: Dossier, evidence: Evidence) -> bool:
        """False if it is outdated."""
        new, entries = Entry.of(evidence), {(e.game, e.origin): e for e in dossier.entries}
        # A repeat is written again: a crash may have saved one of the tables and not the other.
        if (known := entries.get((new.game, new.origin))) and known.seq > new.seq:
            return False
        if dossier.has_passed(new):
            return False
        entries[new.game, new.origin] = new
        dossier.entries = sorted(entries.values(), key=_order)
        self.evidence[_evidence_key(dossier, new)] = msgspec.json.encode(evidence)
        return True

    def _forget_oldest(self, dossier: Dossier) -> None:
        oldest = dossier.entries[0]
        accounts = [entry for entry in dossier.entries if entry.game == oldest.game]
        for entry in accounts:
            dossier.entries.remove(entry)
            del self.evidence[_evidence_key(dossier, entry)]
        dossier.horizon = max(dossier.horizon, _order(oldest))
        dossier.forgotten = [*dossier.forgotten, oldest.game][-MOST_ENTRIES:]
        if (fullest := max(accounts, key=_fullness)).moves and oldest.game not in dossier.cleared:
            self._carry(dossier, fullest)

    def _carry(self, dossier: Dossier, entry: Entry) -> None:
        track = _track(entry, self.norms.kinds[dossier.kind])
        trial, before = dossier.start(track).after(entry), dossier.carried.pop(track, None)
        if not trial.run:
            return
        alerted = bool(before and before.alerted) or trial.strength >= self.threshold(dossier.kind)
        dossier.carried[track] = Carried(trial._replace(run=trial.run[:1]), alerted)
        if alerted:
            dossier.alerts.pop(_episode_name(dossier, trial), None)


def _episode_name(dossier: Dossier, trial: Trial) -> str:
    return fact_id(Alert, trial.run[0].game, (), dossier.key)


def restated(alert: Alert, state: str, **changes: object) -> Alert:
    fact = fact_id(Alert, alert.episode, (), state)
    return msgspec.structs.replace(alert, id=fact, state=state, **changes)


def _order(entry: Entry) -> tuple[str, ...]:
    return entry.began, entry.seen, entry.game, entry.origin


def _fullness(entry: Entry) -> tuple[bool, bool, int, str]:
    return entry.examined, entry.final, entry.plies, entry.origin


def _track(entry: Entry, norm: Norm) -> str:
    """The speeds that were calibrated are tested together, and any other by itself."""
    return "" if entry.speed in norm.speeds else entry.speed


def _evidence_key(dossier: Dossier, entry: Entry) -> str:
    return f"{dossier.key}\n{entry.game}\n{entry.origin}"
