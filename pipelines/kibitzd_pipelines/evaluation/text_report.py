"""A summary as text."""

from collections.abc import Iterator

from kibitzd_pipelines.evaluation.summary import Figures, Summary

_HEADINGS = f"{'positions':>10}{'top-1 %':>13}{'top-5 %':>13}{'log loss':>16}{'calibration':>16}"
_SURE = 0.8


def render(summary: Summary) -> Iterator[str]:
    yield f"{summary.name}: {summary.games:,} games, {summary.model}"
    if summary.games_before_cut_off:
        yield f"{summary.games_before_cut_off:,} of them predate the model's cut-off"
    for name, stage in summary.stages.items():
        yield ""
        yield f"{name:28}{_HEADINGS}"
        yield _row("scored", stage.scored)
        for group, slices in stage.by.items():
            for index, (label, figures) in enumerate(slices.items()):
                yield _row(f"{'' if index else group:13}{label}", figures)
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
            f"median {think.median_s:.1f} s, expected {think.median_expected_s:.1f} s"
        )
    for heading, rows in (("ablation", summary.ablation), ("baselines", summary.baselines)):
        if rows:
            yield from ("", f"{heading:28}{_HEADINGS}")
            yield from (_row(name, figures) for name, figures in rows.items())


def _row(label: str, figures: Figures) -> str:
    percentages = "".join(f"{e.margin(100, 1):>13}" for e in (figures.top1, figures.top5))
    errors = "".join(f"{e.margin(1, 3):>16}" for e in (figures.log_loss, figures.calibration_error))
    return f"  {label:26}{figures.positions:>10,}{percentages}{errors}"
