"""What the monitor stores for one player and one kind of evidence."""

from collections.abc import Iterator, Sequence, Set
from itertools import groupby
from typing import NamedTuple

import msgspec

from kibitzd_models.game import player_key
from kibitzd_pipelines.events import Alert, EvidenceKind
from kibitzd_pipelines.fair_play.assistance_score import ScoreState
from kibitzd_pipelines.fair_play.cusum import CusumState
from kibitzd_pipelines.fair_play.game_weights import GameWeights
from kibitzd_pipelines.fair_play.thresholds import FalseAlarmCurve

State = CusumState | ScoreState


class CarriedRun(msgspec.Struct, frozen=True):
    """A track's test as it stood when the window began."""

    trial: State
    alerted: bool  # If so, its alert has been sent, and nothing can withdraw it any more.


class Track(NamedTuple):
    """Games that are tested together, and the test after each of them."""

    entries: list[GameWeights]
    states: list[State]


class PlayerHistory(msgspec.Struct):
    player: str
    kind: EvidenceKind
    entries: list[GameWeights] = []  # each daemon's latest on each game, in the order they began
    cleared: list[str] = []  # the games of dismissed alerts
    alerts: dict[str, Alert] = {}  # the open ones, by episode, that can still be withdrawn
    carried: dict[str, CarriedRun] = {}  # by track
    horizon: tuple[str, ...] = ()  # the place in the order of the last game to leave the window
    # The last games to leave. One that is seen again may have a later place, past the horizon.
    forgotten: list[str] = []
    revisions: dict[str, int] = {}  # by episode, how many of a reviewer's decisions are applied

    @property
    def key(self) -> str:
        return f"{player_key(self.player)}\n{self.kind}"

    def games(self) -> list[GameWeights]:
        """One entry a game: the fullest, if several daemons saw it."""
        fullest = {entry.game: entry for entry in sorted(self.entries, key=fullness)}
        return sorted((entry for entry in fullest.values() if entry.plies), key=order)

    def tracks(self, curve: FalseAlarmCurve, cleared: Set[str]) -> Iterator[Track]:
        def name_of(entry: GameWeights) -> str:
            return track_name(entry, curve)

        counted = sorted((entry for entry in self.games() if entry.moves), key=name_of)
        for name, entries in groupby(counted, name_of):
            track, state = Track([], []), self.start(name)
            for entry in entries:
                state = advance(state, entry, cleared)
                if state and entry.game not in cleared:
                    track.entries.append(entry)
                    track.states.append(state)
            yield track

    def start(self, track: str) -> State | None:
        """The test before the window's first game."""
        return self.carried[track].trial if track in self.carried else None

    def has_passed(self, entry: GameWeights) -> bool:
        """Whether its game is before the window."""
        old = order(entry) <= self.horizon or entry.game in self.forgotten
        return old and all(known.game != entry.game for known in self.entries)

    def clear(self, games: Sequence[str], limit: int) -> None:
        """Takes the games out of the test. About twice `limit` such games are remembered."""
        cleared = {*self.cleared, *games}
        self.carried = {
            name: carried
            for name, carried in self.carried.items()
            if not any(entry.game in games for entry in carried.trial.run)
        }
        if len(cleared) > 2 * limit:
            # The latest dismissal may have overtaken its evidence, so its games stay too.
            cleared &= {*(entry.game for entry in self.entries), *games[-limit:]}
        self.cleared = sorted(cleared)


decode_player_history = msgspec.json.Decoder(PlayerHistory).decode


def advance(state: State | None, entry: GameWeights, cleared: Set[str]) -> State | None:
    """The test after one more game. None is a test that has not begun."""
    if entry.game in cleared:
        # A score starts again, so that a later alert is a new episode with only new games.
        return None if entry.tally else state
    return (state or (ScoreState() if entry.tally else CusumState())).after(entry)


def track_name(entry: GameWeights, curve: FalseAlarmCurve) -> str:
    """Assistance is tested apart for each kind of game, and apart from 0.1.0's evidence.

    For identity, the speeds that were calibrated are tested together, and any other by itself.
    """
    if tally := entry.tally:
        return f"{tally.category}, {'calibrated' if tally.calibration_players else 'uncalibrated'}"
    return "" if entry.speed in curve.speeds else entry.speed


def order(entry: GameWeights) -> tuple[str, ...]:
    return entry.began, entry.seen, entry.game, entry.origin


def fullness(entry: GameWeights) -> tuple[bool, bool, bool, int, str]:
    return entry.examined, entry.final, bool(entry.tally), entry.plies, entry.origin
