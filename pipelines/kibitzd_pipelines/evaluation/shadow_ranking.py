"""Ranks the main model and its shadows on the positions that all of them predicted."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from math import inf

import msgspec
import numpy as np

from kibitzd_pipelines.evaluation.paired import HEADERS, LEGEND, ModelScore, standings
from kibitzd_pipelines.monitors.scoreboard import GameScore, SharedPositions
from kibitzd_pipelines.text_table import text_table

_Key = tuple[str, str, str]  # window, rating and speed; "all" where it is not split
_Games = dict[str, list[SharedPositions]]


class ModelRanking(msgspec.Struct):
    window: str
    rating: str
    speed: str
    games: int
    moves: int
    coverage: float  # their share of the main model's moves, in the games that had a shadow
    main: str
    models: list[ModelScore]  # the lowest log loss first


def rankings(
    scores: Iterable[GameScore], window_chars: int, shadows: Collection[str] = ()
) -> Iterator[ModelRanking]:
    """Overall, and then by window, by speed and by rating.

    With `shadows`, only those whose names begin with one of them are ranked.
    """
    overall: dict[_Key, _Games] = defaultdict(lambda: defaultdict(list))
    by_window, by_speed, by_rating = (overall.copy() for _ in range(3))
    for score in scores:
        for shared in score.shared:
            overall["all", "all", "all"][score.game].append(shared)
            by_speed["all", "all", shared.speed][score.game].append(shared)
            by_rating["all", shared.rating, "all"][score.game].append(shared)
            if window_chars:
                by_window[score.seen[:window_chars], "all", "all"][score.game].append(shared)
    for groups in (overall, by_window, by_speed, by_rating):
        for key in sorted(groups, key=_order):
            for models in _line_ups(groups[key], tuple(shadows)):
                yield _ranking(key, groups[key], models)


def render(ranked: Iterable[ModelRanking]) -> Iterator[str]:
    rows = []
    for ranking in ranked:
        parts = (ranking.window, ranking.speed, ranking.rating)
        group = next((part for part in parts if part != "all"), "all")
        counts = [group, f"{ranking.games:,}", f"{ranking.moves:,}", f"{ranking.coverage:.0%}"]
        for rank, standing in enumerate(ranking.models, 1):
            rows.append([*counts, f"{rank}. {standing.model}", *standing.cells()])
            counts = [""] * len(counts)
    yield from text_table(rows, ("", "games", "moves", "share", "model", *HEADERS), "<>>><><><")
    yield ""
    yield "Ranked by log loss, without the engine, on the moves that every model predicted."
    yield f"Differences are from the main model. {LEGEND}"


def _order(key: _Key) -> tuple[str, float, str]:
    window, rating, speed = key
    low = rating.partition("-")[0]
    return window, int(low) if low.isdecimal() else inf, speed


def _line_ups(games: _Games, prefixes: tuple[str, ...]) -> list[tuple[str, ...]]:
    """The largest sets of models that ran together, the main one first.

    There are several if the operator changed models, so that no position was seen by all.
    """
    seen = {
        (main, *(name for name in shadows if name.startswith(prefixes or "")))
        for main, *shadows in {tuple(part.models) for parts in games.values() for part in parts}
    }
    return sorted(a for a in seen if len(a) > 1 and not any(set(a) < set(b) for b in seen))


def _ranking(key: _Key, games: _Games, models: tuple[str, ...]) -> ModelRanking:
    totals, offered = np.zeros((len(games), len(models), 3)), 0
    for row, parts in enumerate(games.values()):
        for part in parts:
            offered += part.moves if part.models[0] == models[0] else 0
            if set(models) <= set(part.models):
                places = map(part.models.index, models)
                totals[row] += [(part.moves, part.hits[at], part.log_loss[at]) for at in places]
    moves, hits, losses = totals[totals[:, 0, 0] > 0].T
    ranked = sorted(standings(models, moves[0], hits, losses), key=lambda one: one.log_loss.value)
    count = int(moves[0].sum())
    return ModelRanking(*key, len(moves[0]), count, round(count / offered, 4), models[0], ranked)
