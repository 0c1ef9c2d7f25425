"""Several models' results on one set of games, on the positions that all of them predicted."""

from collections.abc import Iterator, Sequence

import msgspec
import numpy as np

from kibitzd_models.arrays import Array
from kibitzd_models.errors import InputError
from kibitzd_pipelines.evaluation.paired import HEADERS, LEGEND, ModelScore, standings
from kibitzd_pipelines.evaluation.scoring import FIRST_SCORED_PLY, MIN_CLOCK_S, STAGES
from kibitzd_pipelines.evaluation.summary import Summary, summarise
from kibitzd_pipelines.text_table import text_table


class ModelComparison(msgspec.Struct):
    name: str
    games: int
    positions: int
    left_out: int  # positions that would have been scored, had every model predicted them
    stages: dict[str, list[ModelScore]]  # The first of each stage is its baseline.
    summaries: list[Summary]


def compare(name: str, scored: Sequence[tuple[str, Array]]) -> ModelComparison:
    """Takes each model's name and its `score_games` table, with NaN where it made no prediction."""
    wanted = np.any([table["scored"] for _, table in scored], 0)
    common = np.all([t["scored"] & ~np.isnan(t["intuition"]["rank"]) for _, t in scored], 0)
    if not common.any():
        raise InputError(
            f"{name} has no move to score: none that every model predicted, from ply "
            f"{FIRST_SCORED_PLY} on, with {MIN_CLOCK_S} s or more on the clock"
        )
    for _, table in scored:
        table["scored"] = common
    summaries = [summarise(name, model, table) for model, table in scored]
    game = np.unique(scored[0][1]["game"][common], return_inverse=True)[1]
    stages = {}
    for stage in STAGES:
        if able := [row for row, summary in enumerate(summaries) if stage in summary.stages]:
            marks = [scored[row][1][stage][common] for row in able]
            stages[stage] = standings(
                [scored[row][0] for row in able],
                np.bincount(game),
                np.array([np.bincount(game, one["rank"] == 1) for one in marks]),
                np.array(
                    [np.bincount(game, -np.log(np.maximum(one["p"], 1e-12))) for one in marks]
                ),
            )
    positions = int(common.sum())
    return ModelComparison(
        name, int(game.max()) + 1, positions, int(wanted.sum()) - positions, stages, summaries
    )


def render(comparison: ModelComparison) -> Iterator[str]:
    yield f"{comparison.name}: {comparison.positions:,} positions of {comparison.games:,} games"
    if comparison.left_out:
        yield f"{comparison.left_out:,} more are left out, because not every model predicted them"
    rows = []
    for stage, ranked in comparison.stages.items():
        figures = [one.stages[stage].scored for one in comparison.summaries if stage in one.stages]
        for standing, own in zip(ranked, figures, strict=True):
            others = own.top5.margin(100, 1), own.calibration_error.margin(1, 3)
            rows.append([stage, standing.model, *standing.cells(), *others])
    yield ""
    yield from text_table(rows, ("stage", "model", *HEADERS, "top-5 %", "calibration"), "<<><><>>")
    if len(comparison.summaries) > 1:
        yield from ("", f"Differences are from the first model of the stage. {LEGEND}")
