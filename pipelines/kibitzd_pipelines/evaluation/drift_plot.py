"""Draws each model's accuracy and log loss against the time since its cut-off."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import date
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from kibitzd_models.errors import InputError
from kibitzd_pipelines.evaluation.confidence_intervals import Estimate
from kibitzd_pipelines.evaluation.paired import mean_by_game
from kibitzd_pipelines.monitors.scoreboard import GameScore, Sums, model_label

_MAX_POINTS, _MAX_COLUMNS, _GAMES_A_POINT = 30, 6, 20
_STYLES = {"intuition": ("#0072b2", "o"), "refined": ("#d55e00", "s")}


class DriftPoint(NamedTuple):
    days: float  # the mean over its games
    top1: Estimate
    log_loss: Estimate


class Drift(NamedTuple):
    model: str
    cut_off: str | None  # Without one, days count from the model's first game.
    stages: dict[str, list[DriftPoint]]


def measure_drift(scores: Iterable[GameScore]) -> list[Drift]:
    """By the day on which each game was played. The models of the latest games come last."""
    games = defaultdict[str, dict[str, list[tuple[int, Sums]]]](lambda: defaultdict(list))
    cut_offs: dict[str, str | None] = {}
    for score in sorted(scores, key=lambda score: score.seen):
        day = date.fromisoformat((score.played or score.seen)[:10]).toordinal()
        totals = defaultdict[tuple[str, str], Sums](Sums)
        for group, sums in score.sums:
            label = model_label(group.model, shadow=group.shadow)
            totals[label, group.stage].add(sums)
            known = cut_offs.pop(label, None)
            cut_offs[label] = score.cut_offs.get(group.model, known)
        for (label, stage), sums in totals.items():
            if sums.known:
                games[label][stage].append((day, sums))
    drifts = []
    for label, cut_off in cut_offs.items():
        if stages := games.get(label):
            first = min(day for some in stages.values() for day, _ in some)
            zero = date.fromisoformat(cut_off[:10]).toordinal() if cut_off else first
            points = {stage: _points(some, zero) for stage, some in stages.items()}
            drifts.append(Drift(label, cut_off and cut_off[:10], points))
    return drifts


def _points(games: list[tuple[int, Sums]], zero: int) -> list[DriftPoint]:
    """Equal spans of whole days, none of which straddles the cut-off."""
    rows = [(day - zero, s.moves, s.hits, s.known, s.log_loss) for day, s in games]
    days, moves, hits, known, losses = np.array(rows).T
    wanted = max(2, min(_MAX_POINTS, len(games) // _GAMES_A_POINT))
    spans = (days - 1) // np.ceil((np.ptp(days) + 1) / wanted)
    return [
        DriftPoint(
            float(days[some].mean()),
            mean_by_game(hits[some], moves[some]),
            mean_by_game(losses[some], known[some]),
        )
        for some in (spans == span for span in np.unique(spans))
    ]


def draw_drift(drifts: list[Drift], path: Path) -> None:
    """A column for each model, because their cut-offs may be years apart."""
    drifts = drifts[-_MAX_COLUMNS:]
    figure = Figure((max(6.4, 4 * len(drifts)), 6), layout="constrained")
    if path.suffix[1:].lower() not in figure.canvas.get_supported_filetypes():
        raise InputError(f"cannot draw {path}; end its name in .png, .svg or .pdf")
    tops, bottoms = figure.subplots(2, len(drifts), sharex="col", sharey="row", squeeze=False)
    for drift, top, bottom in zip(drifts, tops, bottoms, strict=True):
        for stage, points in drift.stages.items():
            days = [point.days for point in points]
            _series(top, stage, days, [point.top1 for point in points], 100)
            _series(bottom, stage, days, [point.log_loss for point in points], 1)
        if drift.cut_off and any(points[0].days <= 0 for points in drift.stages.values()):
            for axes in (top, bottom):
                left, right = axes.get_xlim()
                axes.axvspan(
                    left,
                    min(0, right),
                    facecolor="0.93",
                    edgecolor="0.7",
                    label="before the cut-off",
                )
                axes.set_xlim(left, right)
        since = f"its cut-off, {drift.cut_off}" if drift.cut_off else "its first game (no cut-off)"
        top.set_title(drift.model, parse_math=False)
        top.legend(frameon=False, fontsize="small")
        bottom.set_xlabel(f"days since {since}")
        bottom.xaxis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))
        bottom.ticklabel_format(axis="x", useOffset=False)
    tops[0].set_ylabel("top-1, %")
    bottoms[0].set_ylabel("log loss")
    figure.savefig(path, dpi=110)


def _series(axes: Axes, stage: str, days: list[float], figures: list[Estimate], scale: int) -> None:
    value, high = scale * np.array([(figure.value, figure.high) for figure in figures]).T
    colour, marker = _STYLES[stage]
    axes.errorbar(days, value, high - value, color=colour, marker=marker, linewidth=1, label=stage)
    # A point from too few games has no bar, and must not look certain.
    few = np.isnan(high)
    axes.plot(
        np.array(days)[few], value[few], marker, color=colour, markerfacecolor="white", zorder=3
    )
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(axis="y", alpha=0.3)
