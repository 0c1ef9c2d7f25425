"""Sums up scored turns, with 95% intervals from resampling whole games."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import msgspec
import numpy as np

from kibitzd_models.arrays import Array
from kibitzd_models.engine.judgement import VERDICTS
from kibitzd_pipelines.evaluation.confidence_intervals import Estimate, draws
from kibitzd_pipelines.evaluation.scoring import ABLATIONS, MIN_CLOCK_S
from kibitzd_pipelines.evaluation.search_summary import SearchSummary

_BINS = 10
_RATINGS = (0, 1200, 1600, 2000, 2400, 2800, 10_000)
_CLOCKS_S = (MIN_CLOCK_S, 60, 180, 600, 1800, np.inf)


class Figures(msgspec.Struct):
    positions: int
    top1: Estimate
    top5: Estimate
    log_loss: Estimate
    calibration_error: Estimate


class Bin(msgspec.Struct):
    """Turns on which the likeliest move was given about the same chance."""

    positions: int
    stated: float
    observed: float


class StageSummary(msgspec.Struct):
    scored: Figures
    reliability: list[Bin]
    outcome_log_loss: float | None
    by: dict[str, dict[str, Figures]]


class ThinkFigures(msgspec.Struct):
    positions: int
    log_r: float  # Pearson's r on log(1 + seconds)
    median_s: float
    median_expected_s: float
    within_range: float  # the share between the stated 10th and 90th percentiles


class Summary(msgspec.Struct):
    name: str
    model: str
    games: int
    games_before_cut_off: int
    stages: dict[str, StageSummary]
    think_time: ThinkFigures | None
    ablation: dict[str, Figures]
    baselines: dict[str, Figures] = {}
    search: SearchSummary | None = None


class _Slice(NamedTuple):
    group: str
    label: str
    rows: Array


def summarise(name: str, model: str, turns: Array) -> Summary:
    """`turns` must have at least one scored row."""
    scored = turns[turns["scored"]]
    stages = {
        stage: _stage(turns, stage) for stage in ("intuition", "refined") if _has(scored, stage)
    }
    ablation = {name: _figures(scored, name) for name in ABLATIONS if _has(scored, name)}
    if ablation:
        ablation["plus clock"] = stages["intuition"].scored
    games, old = int(turns["game"][-1]) + 1, len(np.unique(turns["game"][turns["old"]]))
    return Summary(name, model, games, old, stages, _think_time(scored), ablation)


def _has(turns: Array, stage: str) -> bool:
    return len(turns) > 0 and not np.isnan(turns[stage]["rank"]).any()


def _stage(turns: Array, stage: str) -> StageSummary:
    by: dict[str, dict[str, Figures]] = {}
    for group, label, rows in _slices(turns):
        if _has(turns[rows], stage):
            by.setdefault(group, {})[label] = _figures(turns[rows], stage)
    scored = turns[turns["scored"]]
    marks = scored[stage]
    bins = [marks[_bin(marks) == index] for index in range(_BINS)]
    reliability = [
        Bin(len(some), float(some["top_p"].mean()), float((some["rank"] == 1).mean()))
        for some in bins
        if len(some)
    ]
    outcome_p = marks["outcome_p"][~np.isnan(marks["outcome_p"])]
    outcome = float(-np.log(outcome_p).mean()) if len(outcome_p) else None
    return StageSummary(_figures(scored, stage), reliability, outcome, by)


def _slices(turns: Array) -> Iterator[_Slice]:
    scored, rating, clock_s = turns["scored"], turns["rating"], turns["clock_s"]
    yield _Slice("plies", "all", np.ones(len(turns), np.bool_))
    yield _Slice("plies", "time trouble", clock_s < MIN_CLOCK_S)
    for low, high in pairwise(_RATINGS):
        label = f"{low}+" if high == _RATINGS[-1] else f"{low}-{high - 1}"
        yield _Slice("rating", label, scored & (low <= rating) & (rating < high))
    ending = turns["pieces"] <= 6
    opening = ~ending & (turns["ply"] <= 24)
    for label, rows in (
        ("opening", opening),
        ("middlegame", ~opening & ~ending),
        ("endgame", ending),
    ):
        yield _Slice("phase", label, scored & rows)
    for least_s, most_s in pairwise(_CLOCKS_S):
        label = f"{least_s}+ s" if most_s == np.inf else f"{least_s}-{most_s} s"
        yield _Slice("clock", label, scored & (least_s <= clock_s) & (clock_s < most_s))
    for verdict in VERDICTS:
        yield _Slice("move quality", verdict, turns["verdict"] == verdict)


def _bin(marks: Array) -> Array:
    bins: Array = np.minimum((marks["top_p"] * _BINS).astype(np.int64), _BINS - 1)
    return bins


def _figures(turns: Array, stage: str) -> Figures:
    marks = turns[stage]
    game = np.unique(turns["game"], return_inverse=True)[1]
    games = int(game.max()) + 1
    drawn = draws(games)
    positions = drawn @ np.bincount(game)

    def mean(values: Array) -> Estimate:
        return Estimate.of(drawn @ np.bincount(game, values) / positions)

    hit = marks["rank"] == 1
    excess = np.bincount(game * _BINS + _bin(marks), marks["top_p"] - hit, games * _BINS)
    error = Estimate.of(np.abs(drawn @ excess.reshape(games, _BINS)).sum(1) / positions)
    # Noise only ever adds to this error, so the resamples lie high; centre their spread on it.
    spread = (error.high - error.low) / 2
    error = Estimate(error.value, max(error.value - spread, 0), error.value + spread)
    log_loss = -np.log(np.maximum(marks["p"], 1e-12))
    return Figures(len(turns), mean(hit), mean(marks["rank"] <= 5), mean(log_loss), error)


def _think_time(turns: Array) -> ThinkFigures | None:
    timed = turns[~np.isnan(turns["think_s"] + turns["expected_think_s"])]
    times = np.stack([timed["think_s"], timed["expected_think_s"]])
    if len(timed) < 2 or not times.std(1).all():
        return None
    (low_s, high_s), (true_s, expected_s) = timed["think_range_s"].T, np.median(times, 1).tolist()
    within = float(((low_s <= times[0]) & (times[0] <= high_s)).mean())
    log_r = float(np.corrcoef(np.log1p(times))[0, 1])
    return ThinkFigures(len(timed), log_r, true_s, expected_s, within)
