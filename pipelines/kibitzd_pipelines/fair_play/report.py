"""The fair-play report: one HTML file that needs nothing else, and its table as CSV."""

import base64
import csv
import hashlib
import io
from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime

import jinja2
from markupsafe import Markup

from kibitzd_models.assistance.examination import SURVEY
from kibitzd_pipelines.fair_play import charts
from kibitzd_pipelines.fair_play.assistance_score import EVENT_GAMES, EVENT_SHARE
from kibitzd_pipelines.fair_play.examiner import RARE_P
from kibitzd_pipelines.fair_play.explain import RATING_SOURCES
from kibitzd_pipelines.fair_play.findings import CLEAR, EARLIER_SERIES
from kibitzd_pipelines.fair_play.player_report import PlayerReport
from kibitzd_pipelines.fair_play.published_alerts import case_history

TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__),
    autoescape=jinja2.select_autoescape(["html"]),
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
TEMPLATES.globals.update(
    sprites=charts.sprites,
    strength_chart=charts.strength_chart,
    diagram=charts.diagram,
    case_history=case_history,
    EARLIER_SERIES=EARLIER_SERIES,
    EVENT_GAMES=EVENT_GAMES,
    EVENT_SHARE=EVENT_SHARE,
    RARE_P=RARE_P,
    RATING_SOURCES=RATING_SOURCES,
    SURVEY=SURVEY,
)
_COMPARED = ("observed", "expected", "low", "high")
_COLUMNS = (
    *("rank", "player", "rating", "rating_source", "games", "games_examined", "moves_examined"),
    *(f"match_percent_{part}" for part in _COMPARED),
    *(f"loss_points_{part}" for part in _COMPARED),
    *("score", "calibrated", "assistance", "identity", "case_status"),
)


def render_report(
    reports: Sequence[PlayerReport],
    title: str,
    source: str,
    version: str,
    rate: float,
    notes: Sequence[str] = (),
) -> str:
    """`title` names the event, and `source` says where its games came from."""
    script = TEMPLATES.get_template("report.js").render()
    return TEMPLATES.get_template("report.html").render(
        reports=reports,
        title=title,
        source=source,
        rate=rate,
        notes=notes,
        conclusion=conclusion(reports),
        csv=_base64(render_csv(reports).encode()),
        script=Markup(script),
        script_hash=_base64(hashlib.sha256(script.encode()).digest()),
        made=datetime.now(UTC).strftime("%Y-%m-%d %H:%M UTC"),
        version=version,
    )


def conclusion(reports: Sequence[PlayerReport]) -> list[str]:
    """What was found, in sentences. The first can stand alone."""
    alerted = [report.player for report in reports if report.alerts]
    others = [report for report in reports if not report.alerts]
    gaps = Counter(report.main_finding.verdict for report in others)
    clear = gaps.pop(CLEAR, 0)
    if len(reports) == 1 and not alerted:
        return [f"{reports[0].player} has no open alert.", reports[0].main_finding.reason]
    if alerted:
        sentences = [
            f"{_players(len(alerted))} reached the alert level: {'; '.join(alerted)}.",
            "An alert is a reason to look at the games, and is not proof.",
        ]
    else:
        sentences = ["No player has an open alert." if clear else "There is no verdict on anyone."]
    if clear:
        sentences.append(f"Nothing unusual was found for {_players(clear)}.")
    if not alerted:
        sentences += _highest_score(reports)
    if gaps:
        counts = ", ".join(f"{verdict} ({count})" for verdict, count in gaps.most_common())
        sentences.append(f"There is no verdict on {_players(gaps.total())}: {counts}.")
    return sentences


def _highest_score(reports: Sequence[PlayerReport]) -> Iterator[str]:
    """Only if the alert level is for that very figure, as it is in a tournament."""
    scored = (report.assistance for report in reports if report.assistance.totals)
    top = max(scored, key=lambda finding: finding.score or 0, default=None)
    if top and top.verdict == CLEAR and top.steps[-1].strength == top.score:
        yield f"The highest score is {top.score:+z.1f}, and an alert takes {top.threshold:+.1f}."


def render_csv(reports: Sequence[PlayerReport]) -> str:
    """With a byte-order mark, without which Excel garbles accents."""
    out = io.StringIO("\ufeff")
    out.seek(1)
    writer = csv.writer(out)
    writer.writerow(_COLUMNS)
    for report in reports:
        found, totals = report.assistance, report.assistance.totals
        rating = (totals.rating, totals.rating_source) if totals else ("", "")
        figures = [
            round(100 * getattr(getattr(totals, measure), part), 2) if totals else ""
            for measure in ("matches", "lost")
            for part in _COMPARED
        ]
        counts = (report.game_count, found.examined, totals.moves if totals else 0)
        verdicts = (found.score, found.calibrated, found.verdict, report.identity.verdict)
        name = _as_text(report.player)
        writer.writerow([report.rank, name, *rating, *counts, *figures, *verdicts, report.status])
    return out.getvalue()


def _as_text(cell: str) -> str:
    """So that a spreadsheet does not run a name as a formula."""
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) else cell


def _players(count: int) -> str:
    return f"{count} player{'s' * (count != 1)}"


def _base64(content: bytes) -> str:
    return base64.b64encode(content).decode()
