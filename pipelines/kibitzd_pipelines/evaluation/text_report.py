"""A summary as text."""

from collections.abc import Iterator

from kibitzd_pipelines.evaluation.search_summary import render_searches
from kibitzd_pipelines.evaluation.summary import Figures, Summary
from kibitzd_pipelines.text_table import text_table

_HEADERS = ("positions", "top-1 %", "top-5 %", "log loss", "calibration")
_ALIGN = ">" * len(_HEADERS)
_SURE = 0.8


def render(summary: Summary) -> Iterator[str]:
    yield f"{summary.name}: {summary.games:,} games, {summary.model}"
    if summary.games_before_cut_off:
        yield f"{summary.games_before_cut_off:,} of them predate the model's cut-off"
    for name, stage in summary.stages.items():
        yield ""
        rows = [["scored", "", *_cells(stage.scored)]]
        rows += [
            ["" if index else group, label, *_cells(figures)]
            for group, slices in stage.by.items()
            for index, (label, figures) in enumerate(slices.items())
        ]
        yield from text_table(rows, (name, "", *_HEADERS), "<<" + _ALIGN)
        for some in stage.reliability:
            if some.stated >= _SURE:
                said = f"said {some.stated:.1%} on {some.positions:,} moves"
                yield f"  {said}, and was right on {some.observed:.1%}"
        if stage.outcome_log_loss is not None:
            yield f"  win, draw or loss: log loss {stage.outcome_log_loss:.3f}"
    if think := summary.think_time:
        yield ""
        yield (
            f"think time: r = {think.log_r:.3f} on log time over {think.positions:,} moves; "
            f"median {think.median_s:.1f} s, expected {think.median_expected_s:.1f} s; "
            f"{think.within_range:.1%} within the range"
        )
    if summary.search:
        yield from ("", *render_searches(summary.search))
    for heading, compared in (("ablation", summary.ablation), ("baselines", summary.baselines)):
        if compared:
            rows = [[name, *_cells(figures)] for name, figures in compared.items()]
            yield from ("", *text_table(rows, (heading, *_HEADERS), "<" + _ALIGN))


def _cells(figures: Figures) -> list[str]:
    return [
        f"{figures.positions:,}",
        *(share.margin(100, 1) for share in (figures.top1, figures.top5)),
        *(error.margin(1, 3) for error in (figures.log_loss, figures.calibration_error)),
    ]
