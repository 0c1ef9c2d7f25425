"""All that is known of one player, gathered for a person to read."""

from collections.abc import Sequence
from typing import NamedTuple

import msgspec

from kibitzd_pipelines.events import Alert, Evidence, Kind, TellingMove
from kibitzd_pipelines.fair_play.monitor import FairPlay

LEAST_GAMES = 5
ALERT, CLEAR = "alert", "nothing unusual"
TOO_FEW, UNCALIBRATED = "too few games", "not calibrated"
_UNTESTED: dict[Kind, str] = {"identity": "no profile", "assistance": "not examined"}
_TELLING = 6


class Step(msgspec.Struct):
    game: str
    began: str
    speed: str
    strength: float  # of the test after this game


class Finding(msgspec.Struct):
    kind: Kind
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


class Exhibit(NamedTuple):
    evidence: Evidence
    move: TellingMove


def finding(
    fair_play: FairPlay,
    player: str,
    kind: Kind,
    told: Sequence[Alert] | None = None,
    *,
    enrolled: bool = False,
) -> Finding:
    """`told` are the player's alerts that were published, if any were: workers know more games."""
    dossier, norm = fair_play.dossier(player, kind), fair_play.norms.kinds[kind]
    games, strengths = dossier.games(), dict[str, float]()
    for entries, trials in dossier.tracks(norm):
        strengths |= {e.game: trial.strength for e, trial in zip(entries, trials, strict=True)}
    steps = [
        Step(e.game, e.began, e.speed, round(strengths[e.game], 2))
        for e in games
        if e.game in strengths
    ]
    alerts = [fair_play.alert(dossier, episode.peak) for episode in fair_play.episodes(dossier)]
    if told is not None:
        current = {alert.episode: alert for alert in alerts}
        alerts = [current.get(a.episode, a) for a in told if (a.kind, a.state) == (kind, "open")]
    untested = sorted({step.speed for step in steps} - set(norm.speeds))
    tested = sum(step.speed in norm.speeds for step in steps)
    verdicts = {
        _UNTESTED[kind]: not (games or alerts or (enrolled and kind == "identity")),
        ALERT: any(alert.false_alarm_rate is not None for alert in alerts),
        f"{ALERT}, {UNCALIBRATED}": bool(alerts),
        TOO_FEW: len(steps) < LEAST_GAMES,
        UNCALIBRATED: tested < LEAST_GAMES,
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


def exhibits(fair_play: FairPlay, player: str, alerts: Sequence[Alert]) -> list[Exhibit]:
    """The moves that weigh most: in the alerts' games, or in any if there is no alert."""
    dossier = fair_play.dossier(player, "assistance")
    suspect = {game for alert in alerts for game in alert.games}
    entries = [entry for entry in dossier.games() if entry.game in suspect or not suspect]
    found = [
        Exhibit(evidence, move)
        for evidence in fair_play.details(dossier, entries)
        for move in (evidence.assistance.telling if evidence.assistance else ())
    ]
    return sorted(found, key=lambda exhibit: -exhibit.move.weight)[:_TELLING]
