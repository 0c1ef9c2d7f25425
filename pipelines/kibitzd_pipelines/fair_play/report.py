"""The fair-play report, as one HTML file that needs nothing else."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import NamedTuple, get_args

import jinja2
import numpy as np
from markupsafe import Markup

from kibitzd_models.arrays import Array
from kibitzd_models.game import player_key
from kibitzd_models.profiles.index import ProfileIndex
from kibitzd_models.profiles.piece_tracking import destinations
from kibitzd_pipelines.events import Alert, EvidenceKind
from kibitzd_pipelines.fair_play import charts
from kibitzd_pipelines.fair_play.findings import Finding, KeyMove, finding, key_moves
from kibitzd_pipelines.fair_play.monitor import FairPlayMonitor

_MIN_MOVES_PICTURED = 150
TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
TEMPLATES.globals.update(
    sprites=charts.sprites, strength_chart=charts.strength_chart, diagram=charts.diagram
)


class PlayerReport(NamedTuple):
    player: str
    findings: list[Finding]
    exhibits: list[KeyMove]
    style: list[tuple[str, Markup]]
    nearest: list[tuple[str, float]]
    closed: Sequence[Alert]

    @property
    def urgency(self) -> tuple[bool, float]:
        alerted = any(one.alerts for one in self.findings)
        return alerted, max(one.peak / one.threshold for one in self.findings)


def player_report(
    fair_play: FairPlayMonitor,
    player: str,
    profile_index: ProfileIndex,
    counts: Array,
    told: Sequence[Alert] | None = None,
) -> PlayerReport:
    """`counts` are the player's `move_counts`, for one who has no profile."""
    profile = profile_index.get(player_key(player))
    findings = _findings(fair_play, player, profile_index, told)
    squares, style = destinations(profile.move_counts if profile else counts), []
    if squares.sum() >= _MIN_MOVES_PICTURED:
        style = charts.style_maps(squares, np.array(fair_play.thresholds.destinations))
    nearest = profile_index.nearest(profile.key) if profile else []
    shown = key_moves(fair_play, player, findings[-1].alerts)
    closed = [alert for alert in told or () if alert.state != "open"]
    return PlayerReport(player, findings, shown, style, nearest, closed)


def outline(
    fair_play: FairPlayMonitor, player: str, profile_index: ProfileIndex, told: Sequence[Alert]
) -> PlayerReport:
    """The findings alone, for a list of many players."""
    return PlayerReport(player, _findings(fair_play, player, profile_index, told), [], [], [], [])


def _findings(
    fair_play: FairPlayMonitor,
    player: str,
    profile_index: ProfileIndex,
    told: Sequence[Alert] | None,
) -> list[Finding]:
    enrolled = player_key(player) in profile_index.places
    return [
        finding(fair_play, player, kind, told, enrolled=enrolled) for kind in get_args(EvidenceKind)
    ]


def render_report(cases: Sequence[PlayerReport], about: str, rate: float) -> str:
    return TEMPLATES.get_template("report.html").render(
        cases=sorted(cases, key=lambda case: case.urgency, reverse=True),
        about=about,
        rate=rate,
        made=datetime.now(UTC).strftime("%Y-%m-%d %H:%M UTC"),
    )
