"""How well the engine's marks, evaluations and warnings hold up."""

from collections.abc import Iterator
from itertools import pairwise

import msgspec
import numpy as np

from kibitzd_models.arrays import Array
from kibitzd_models.engine.judgement import INACCURACY, MISTAKE
from kibitzd_pipelines.evaluation.confidence_intervals import Estimate, resampled
from kibitzd_pipelines.text_table import text_table

_DANGER_BINS = (0, 0.02, 0.05, 0.1, 0.2, 0.4, 1)
_FAR_OFF = 0.05


class Measure(msgspec.Struct):
    moves: int
    mean: Estimate


class DangerBin(msgspec.Struct):
    moves: int
    stated: float
    observed: float


class SearchSummary(msgspec.Struct):
    """A measure is None if no move counts toward it, as when the games have no `%eval`."""

    engine: str
    effort: str
    marks_supported: Measure | None
    mistakes_supported: Measure | None
    mistakes_marked: Measure | None
    evals_far_off: Measure | None
    jump_after_best_move: Measure | None
    overconfidence_on_screen: Measure | None
    overconfidence_without_if_thinking: Measure | None
    danger: list[DangerBin]
    danger_judged_by: str  # "reference" or "kibitzd"


_LABELS = {
    "marks_supported": "marks for which %eval shows a loss of 0.025",
    "mistakes_supported": "? and ?? for which it shows 0.05",
    "mistakes_marked": "its mistakes and blunders that get a mark",
    "evals_far_off": "evaluations over 5 points from it",
    "jump_after_best_move": "jump in expected score after a best move",
    "overconfidence_on_screen": "top move, stated less true, by time on screen",
    "overconfidence_without_if_thinking": "the same without if_thinking",
}


def summarise_searches(turns: Array, engine: str, effort: str) -> SearchSummary:
    def measure(rows: Array, values: Array, weights: Array | None = None) -> Measure | None:
        rows = rows & ~np.isnan(values.astype(float))
        if not rows.any():
            return None
        some = None if weights is None else weights[rows]
        means = resampled(turns["game"][rows], values[rows].astype(float), some)
        return Measure(int(rows.sum()), Estimate.of(means))

    own, reference, scored = turns["search"], turns["reference_lost"], turns["scored"]
    compared = ~np.isnan(own["lost"] + reference)
    off = np.abs(own["white_chance"] - turns["reference_chance"])
    jumps = np.abs(np.diff(own["white_score"], append=np.nan))
    goes_on = np.diff(turns["game"], append=-1) == 0
    timed, refined = scored & ~np.isnan(own["stated_on_screen"]), turns["refined"]
    truth, rows = (reference, compared) if compared.any() else (own["lost"], scored)
    return SearchSummary(
        engine,
        effort,
        measure(compared & (own["lost"] >= INACCURACY), reference >= INACCURACY / 2),
        measure(compared & (own["lost"] >= MISTAKE), reference >= MISTAKE / 2),
        measure(compared & (reference >= MISTAKE), own["lost"] >= INACCURACY),
        measure(~np.isnan(off), off > _FAR_OFF),
        measure(scored & goes_on & (turns["verdict"] == "best"), jumps),
        measure(timed, own["stated_on_screen"] - own["right_on_screen"], turns["think_s"]),
        measure(timed, refined["top_p"] - (refined["rank"] == 1), turns["think_s"]),
        list(_danger_bins(own["p_mistake"][rows], truth[rows] >= MISTAKE)),
        "reference" if compared.any() else "kibitzd",
    )


def _danger_bins(stated: Array, erred: Array) -> Iterator[DangerBin]:
    for low, high in pairwise(_DANGER_BINS):
        if (rows := (low < stated) & (stated <= high)).any():
            yield DangerBin(int(rows.sum()), float(stated[rows].mean()), float(erred[rows].mean()))


def render_searches(summary: SearchSummary) -> Iterator[str]:
    measures = ((label, getattr(summary, name)) for name, label in _LABELS.items())
    rows = [[label, f"{m.moves:,}", m.mean.margin(100, 1)] for label, m in measures if m]
    heading = f"{summary.engine}, effort {summary.effort}"
    yield from text_table(rows, (heading, "moves", "%"), "<>>")
    judge = "%eval" if summary.danger_judged_by == "reference" else "kibitzd"
    rows = [[f"{b.stated:.1%}", f"{b.moves:,}", f"{b.observed:.1%}"] for b in summary.danger]
    yield from ("", *text_table(rows, ("p_mistake", "moves", f"mistakes, by {judge}"), ">>>"))
