"""The fair-play report, as one HTML file that needs nothing else."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import NamedTuple, get_args

import jinja2
import numpy as np
from markupsafe import Markup

from kibitzd_models.arrays import Array
from kibitzd_models.game import player_key
from kibitzd_models.profiles.index import Lineup
from kibitzd_models.profiles.piece_tracking import destinations
from kibitzd_pipelines.events import Alert, Kind
from kibitzd_pipelines.fair_play import charts as pictures
from kibitzd_pipelines.fair_play.findings import Exhibit, Finding, exhibits, finding
from kibitzd_pipelines.fair_play.monitor import FairPlay

_LEAST_MOVES_PICTURED = 150
TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
TEMPLATES.globals.update(
    sprites=pictures.sprites, strength_chart=pictures.strength_chart, diagram=pictures.diagram
)


class CaseFile(NamedTuple):
    player: str
    findings: list[Finding]
    exhibits: list[Exhibit]
    style: list[tuple[str, Markup]]
    nearest: list[tuple[str, float]]
    closed: Sequence[Alert]

    @property
    def urgency(self) -> tuple[bool, float]:
        alerted = any(one.alerts for one in self.findings)
        return alerted, max(one.peak / one.threshold for one in self.findings)


def case_file(
    fair_play: FairPlay,
    player: str,
    lineup: Lineup,
    counts: Array,
    told: Sequence[Alert] | None = None,
) -> CaseFile:
    """`counts` are the player's `move_counts`, for one who has no profile."""
    profile = lineup.get(player_key(player))
    findings = _findings(fair_play, player, lineup, told)
    squares, style = destinations(profile.move_counts if profile else counts), []
    if squares.sum() >= _LEAST_MOVES_PICTURED:
        style = pictures.style_maps(squares, np.array(fair_play.norms.destinations))
    nearest = lineup.nearest(profile.key) if profile else []
    shown = exhibits(fair_play, player, findings[-1].alerts)
    closed = [alert for alert in told or () if alert.state != "open"]
    return CaseFile(player, findings, shown, style, nearest, closed)


def outline(fair_play: FairPlay, player: str, lineup: Lineup, told: Sequence[Alert]) -> CaseFile:
    """The findings alone, for a list of many players."""
    return CaseFile(player, _findings(fair_play, player, lineup, told), [], [], [], [])


def _findings(
    fair_play: FairPlay, player: str, lineup: Lineup, told: Sequence[Alert] | None
) -> list[Finding]:
    enrolled = player_key(player) in lineup.places
    return [finding(fair_play, player, kind, told, enrolled=enrolled) for kind in get_args(Kind)]


def render_report(cases: Sequence[CaseFile], about: str, rate: float) -> str:
    return TEMPLATES.get_template("report.html").render(
        cases=sorted(cases, key=lambda case: case.urgency, reverse=True),
        about=about,
        rate=rate,
        made=datetime.now(UTC).strftime("%Y-%m-%d %H:%M UTC"),
    )
