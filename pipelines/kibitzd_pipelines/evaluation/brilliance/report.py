"""All that `kibitzd eval --brilliance` finds, and the same as text."""

from collections.abc import Iterator

import msgspec

from kibitzd_pipelines.evaluation.brilliance.cross_validation import CrossValidation
from kibitzd_pipelines.evaluation.brilliance.live_flags import ClassicResult, FlagRates


class BrillianceEvaluation(msgspec.Struct):
    contest: CrossValidation
    threshold: float
    on_air: list[FlagRates]
    classics: list[ClassicResult]


def render(report: BrillianceEvaluation) -> Iterator[str]:
    contest = report.contest
    yield (
        f"{contest.moves:,} labelled moves, {contest.brilliant:,} of them `!!`; "
        f"{contest.eligible:.0%} of those pass the gate and the checks"
    )
    headings = ("balanced accuracy", "set-ups matched too", "`!!` flagged live", "others flagged")
    yield f"{'':34}" + "".join(f"{heading:>22}" for heading in headings)
    for name, standing in contest.standings.items():
        yield f"  {name:32}" + "".join(f"{e.span():>22}" for e in msgspec.structs.astuple(standing))
    yield "  best inside a fold: " + "; ".join(f"{n} ({k})" for n, k in contest.chosen.items())

    for air in report.on_air:
        yield ""
        yield f"{air.name}: {air.games:,} games, threshold {report.threshold:.2f}"
        yield f"  moves that pass the gate: {air.gated:.1%}"
        yield f"  flags a game: {air.flags_per_game.span(1, 2)}"
        yield f"  missed brilliancies a game: {air.missed_per_game.span(1, 2)}"
        if air.median_s is not None:
            yield f"  move to flag: median {air.median_s:.2f} s, 95% within {air.p95_s:.2f} s"

    yield ""
    flagged_count = sum(classic.score is not None for classic in report.classics)
    yield f"classics: {flagged_count} of {len(report.classics)} flagged"
    for classic in report.classics:
        said = " ".join(classic.reasons) or f"not flagged; judged {classic.verdict}"
        yield f"  {classic.game:34}{classic.move:14}{said}"
