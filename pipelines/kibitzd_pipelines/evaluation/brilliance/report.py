"""All that `kibitzd eval --brilliance` finds, and the same as text."""

from collections.abc import Iterator

import msgspec

from kibitzd_pipelines.evaluation.brilliance.cross_validation import CrossValidation
from kibitzd_pipelines.evaluation.brilliance.live_flags import ClassicResult, FlagRates
from kibitzd_pipelines.text_table import text_table


class BrillianceEvaluation(msgspec.Struct):
    contest: CrossValidation
    engine_name: str
    threshold: float  # for sacrifices
    quiet_threshold: float
    on_air: list[FlagRates]
    classics: list[ClassicResult]


def render(report: BrillianceEvaluation) -> Iterator[str]:
    compared = report.contest
    yield (
        f"{compared.moves:,} held-out labelled moves, {compared.brilliant:,} of them `!!`; "
        f"{compared.eligible:.0%} of those pass the prefilter and the exclusions"
    )
    headers = ("", "balanced accuracy", "set-ups matched too", "`!!` flagged", "others flagged")
    rows = (
        [name, *(estimate.span() for estimate in msgspec.structs.astuple(scores))]
        for name, scores in compared.standings.items()
    )
    yield from text_table(rows, headers, "<>>>>")
    yield "best inside a fold: " + "; ".join(f"{n} ({k})" for n, k in compared.chosen.items())
    yield ""
    yield (
        f"thresholds with {report.engine_name}: {report.threshold:.2f} for sacrifices, "
        f"{report.quiet_threshold:.2f} for quiet moves"
    )

    for rates in report.on_air:
        yield ""
        yield f"{rates.name}: {rates.games:,} games"
        yield f"  moves that pass the prefilter: {rates.gated:.1%}"
        yield f"  flags a game: {rates.flags_per_game.span(1, 2)}"
        yield f"  missed brilliancies a game: {rates.missed_per_game.span(1, 2)}"
        if rates.median_s is not None:
            yield f"  move to flag: median {rates.median_s:.2f} s, 95% within {rates.p95_s:.2f} s"

    yield ""
    flagged_count = sum(classic.score is not None for classic in report.classics)
    yield f"classics: {flagged_count} of {len(report.classics)} flagged"
    yield from text_table(
        (one.game, one.move, " ".join(one.reasons) or f"not flagged; judged {one.verdict}")
        for one in report.classics
    )
