"""Takes the deep search at each labelled move, and keeps what the classifiers need."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import structlog

from kibitzd_models.arrays import Array
from kibitzd_models.brilliance.exclusions import engine_exclusion
from kibitzd_models.brilliance.features import move_features
from kibitzd_models.brilliance.move_analysis import analyse_move, as_club_game
from kibitzd_models.brilliance.prefilter import (
    AnalysedPosition,
    passes_prefilter,
    survives_short_probe,
)
from kibitzd_models.engine.search_cache import SearchCache
from kibitzd_models.errors import EngineError
from kibitzd_models.predictors.bundle import ModelBundle
from kibitzd_pipelines.progress import in_parallel
from kibitzd_pipelines.training.brilliance.labels import BRILLIANT, GOOD, Label
from kibitzd_pipelines.training.brilliance.search_trees import human_trees, strong_trees
from kibitzd_pipelines.training.brilliance.tree_features import tree_features

log = structlog.get_logger()


class Examples(NamedTuple):
    """A row for each move."""

    brilliant: Array
    good: Array  # marked `!` or `!?`
    group: Array
    weight: Array
    sacrifice: Array
    eligible: Array  # The live path would flag it, if its score were high enough.
    features: Array
    trees: Array  # by evaluator, strong first; then by size; then `tree_features`

    def rows(self, which: Array) -> "Examples":
        return Examples(*(column[which] for column in self))


def build_examples(
    labels: Sequence[Label], reference: ModelBundle, searches: SearchCache, *, trees: bool
) -> Examples:
    analysis = partial(_row, reference, searches, trees)
    rows = in_parallel(analysis, labels, searches.engines + 1, "looking deeply", "moves")
    return Examples(*map(np.array, zip(*filter(None, rows), strict=True)))


def _row(
    reference: ModelBundle, searches: SearchCache, trees: bool, label: Label
) -> tuple[object, ...] | None:
    turn, uci = label.turn, label.turn.played
    try:
        analysis = analyse_move(turn, uci, reference.predictor, searches.search)
        analysed = AnalysedPosition.of(turn, reference, searches.search)
        eligible = (
            passes_prefilter(analysed, uci, analysis.offer, reference.book)
            and survives_short_probe(analysed, uci, searches.search)
            and not engine_exclusion(analysis)
        )
    except EngineError as error:
        log.warning("skipping a label", cause=str(error))
        return None
    grown = (
        strong_trees([analysis.probe, analysis.rivals]),
        human_trees(reference.predictor, as_club_game(turn)),
    )
    shapes = [[tree_features(tree, uci) for tree in sizes] for sizes in grown if trees]
    marks = label.glyph in BRILLIANT, label.glyph in GOOD, label.group, label.weight
    return *marks, analysis.offer.sacrifice, eligible, move_features(analysis), shapes
