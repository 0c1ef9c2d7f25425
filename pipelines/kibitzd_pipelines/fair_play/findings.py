"""All that is known of one player, gathered for a person to read."""

from collections.abc import Sequence
from typing import NamedTuple

import msgspec

from kibitzd_pipelines.events import Alert, Evidence, EvidenceKind, TellingMove
from kibitzd_pipelines.fair_play.monitor import FairPlayMonitor

MIN_GAMES = 5
ALERT, CLEAR = "alert", "nothing unusual"
TOO_FEW, UNCALIBRATED = "too few games", "not calibrated"
_UNTESTED: dict[EvidenceKind, str] = {"identity": "no profile", "assistance": "not examined"}
_KEY_MOVES = 6


class Step(msgspec.Struct):
    game: str
    began: str
    speed: str
    strength: float  # of the test after this game


class Finding(msgspec.Struct):
    kind: EvidenceKind
    verdict: str
    threshold: float
    games: int  # followed
    examined: int
    steps: list[Step]
    uncalibrated: list[str]  # speeds
    alerts: list[Alert]  # as they stand now, under the names that they opened with

    @property
    def peak(self) -> float:
        return max((step.strength for step in self.steps), default=0)


class KeyMove(NamedTuple):
    evidence: Evidence
    move: TellingMove


def finding(
    fair_play: FairPlayMonitor,
    player: str,
    kind: EvidenceKind,
    told: Sequence[Alert] | None = None,
    *,
    enrolled: bool = False,
) -> Finding:
    """`told` are the player's alerts that were published, if any were: workers know more games."""
    player_history, curve = fair_play.player_history(player, kind), fair_play.thresholds.kinds[kind]
    games, strengths = player_history.games(), dict[str, float]()
    for entries, trials in player_history.tracks(curve):
        strengths |= {e.game: trial.strength for e, trial in zip(entries, trials, strict=True)}
    steps = [
        Step(e.game, e.began, e.speed, round(strengths[e.game], 2))
        for e in games
        if e.game in strengths
    ]
    alerts = [
        fair_play.alert(player_history, episode.peak)
        for episode in fair_play.episodes(player_history)
    ]
    if told is not None:
        current = {alert.episode: alert for alert in alerts}
        alerts = [current.get(a.episode, a) for a in told if (a.kind, a.state) == (kind, "open")]
    untested = sorted({step.speed for step in steps} - set(curve.speeds))
    tested = sum(step.speed in curve.speeds for step in steps)
    verdicts = {
        _UNTESTED[kind]: not (games or alerts or (enrolled and kind == "identity")),
        ALERT: any(alert.false_alarm_rate is not None for alert in alerts),
        f"{ALERT}, {UNCALIBRATED}": bool(alerts),
        TOO_FEW: len(steps) < MIN_GAMES,
        UNCALIBRATED: tested < MIN_GAMES,
        CLEAR: True,
    }
    return Finding(
        kind,
        next(verdict for verdict, holds in verdicts.items() if holds),
        round(fair_play.threshold(kind), 1),
        len(games),
        sum(entry.examined for entry in games),
        steps,
        untested,
        alerts,
    )


def key_moves(fair_play: FairPlayMonitor, player: str, alerts: Sequence[Alert]) -> list[KeyMove]:
    """The moves that weigh most: in the alerts' games, or in any if there is no alert."""
    player_history = fair_play.player_history(player, "assistance")
    suspect = {game for alert in alerts for game in alert.games}
    entries = [entry for entry in player_history.games() if entry.game in suspect or not suspect]
    found = [
        KeyMove(evidence, move)
        for evidence in fair_play.details(player_history, entries)
        for move in (evidence.assistance.telling if evidence.assistance else ())
    ]
    return sorted(found, key=lambda exhibit: -exhibit.move.weight)[:_KEY_MOVES]
