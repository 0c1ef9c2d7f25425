"""Takes the deep look at each labelled move, and keeps what the classifiers need."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import structlog

from kibitzd_models.arrays import Array
from kibitzd_models.brilliance.exclusions import on_inspection
from kibitzd_models.brilliance.features import facts
from kibitzd_models.brilliance.move_analysis import at_the_club, look_at
from kibitzd_models.brilliance.prefilter import Moment, passes_gate, survives_glimpse
from kibitzd_models.engine.search_cache import SearchCache
from kibitzd_models.errors import EngineError
from kibitzd_models.predictors.bundle import Bundle
from kibitzd_pipelines.progress import in_parallel
from kibitzd_pipelines.training.brilliance.labels import BRILLIANT, GOOD, Label
from kibitzd_pipelines.training.brilliance.search_trees import human_trees, strong_trees
from kibitzd_pipelines.training.brilliance.tree_features import tree_shape

log = structlog.get_logger()


class Examples(NamedTuple):
    """A row for each move."""

    brilliant: Array
    good: Array  # marked `!` or `!?`
    group: Array
    weight: Array
    sacrifice: Array
    eligible: Array  # The live path would flag it, if its score were high enough.
    facts: Array
    trees: Array  # by evaluator, strong first; then by size; then `tree_shape`

    def rows(self, which: Array) -> "Examples":
        return Examples(*(column[which] for column in self))


def study(
    labels: Sequence[Label], reference: Bundle, searches: SearchCache, *, trees: bool
) -> Examples:
    look = partial(_row, reference, searches, trees)
    rows = in_parallel(look, labels, searches.engines + 1, "looking deeply", "moves")
    return Examples(*map(np.array, zip(*filter(None, rows), strict=True)))


def _row(
    reference: Bundle, searches: SearchCache, trees: bool, label: Label
) -> tuple[object, ...] | None:
    turn, uci = label.turn, label.turn.played
    try:
        look = look_at(turn, uci, reference.predictor, searches.search)
        moment = Moment.of(turn, reference, searches.search)
        eligible = (
            passes_gate(moment, uci, look.offer, reference.book)
            and survives_glimpse(moment, uci, searches.search)
            and not on_inspection(look)
        )
    except EngineError as error:
        log.warning("skipping a label", cause=str(error))
        return None
    grown = (
        strong_trees([look.probe, look.rivals]),
        human_trees(reference.predictor, at_the_club(turn)),
    )
    shapes = [[tree_shape(tree, uci) for tree in sizes] for sizes in grown if trees]
    marks = label.glyph in BRILLIANT, label.glyph in GOOD, label.group, label.weight
    return *marks, look.offer.sacrifice, eligible, facts(look), shapes
