"""Studies each labelled move, and keeps what the classifiers need."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import structlog

from kibitzd_models.arrays import Array
from kibitzd_models.brilliance.exclusions import engine_exclusion
from kibitzd_models.brilliance.features import move_features
from kibitzd_models.brilliance.move_analysis import MoveAnalysis, analyse_move, as_club_game
from kibitzd_models.brilliance.prefilter import is_unusual, passes_prefilter, survives_short_probe
from kibitzd_models.engine.search_cache import SearchCache
from kibitzd_models.engine.stockfish import Query, Searcher
from kibitzd_models.errors import EngineError
from kibitzd_models.game import Turn
from kibitzd_models.predictors.bundle import ModelBundle
from kibitzd_models.rules.sacrifice import offer_of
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
    sacrifice: Array  # It gives up two pawns' worth or more.
    quiet: Array  # It gives up nothing.
    eligible: Array  # It passes the prefilter and the exclusions, so its score decides.
    features: Array
    trees: Array  # if asked for: by evaluator, strong first; then by size; then `tree_features`

    def rows(self, which: Array) -> "Examples":
        return Examples(*(column[which] for column in self))


def build_examples(
    labels: Sequence[Label],
    reference: ModelBundle,
    searches: SearchCache,
    *,
    trees: bool = False,
    eligible_only: bool = False,
) -> Examples:
    def row(label: Label) -> tuple[object, ...] | None:
        turn = label.turn
        try:
            admitted = _reaches_study(turn, reference, searches.search)
            # An unmarked move stands for live ones, so it matters only if it would be scored.
            if not admitted and (eligible_only or not label.glyph):
                return None
            analysis = analyse_move(turn, turn.played, reference.predictor, searches.search)
        except EngineError as error:
            log.warning("skipping a label", cause=str(error))
            return None
        eligible = admitted and not engine_exclusion(analysis)
        if eligible_only and not eligible:
            return None
        marks = label.glyph in BRILLIANT, label.glyph in GOOD, label.group, label.weight
        shapes = _trees(analysis, reference) if trees else []
        kind = analysis.offer.sacrifice, analysis.quiet
        return *marks, *kind, eligible, move_features(analysis), shapes

    what = f"studying labels with {searches.engine_name}"
    rows = list(filter(None, in_parallel(row, labels, searches.engines + 1, what, "moves")))
    if not rows:
        return Examples(*(np.zeros(0, bool) for _ in Examples._fields))
    return Examples(*map(np.array, zip(*rows, strict=True)))


def _reaches_study(turn: Turn, reference: ModelBundle, searcher: Searcher) -> bool:
    if not is_unusual(turn, uci := turn.played, offer_of(turn, uci), reference.scorer):
        return False  # This spares half of the labels a search.
    search = searcher(Query.of(turn))
    return passes_prefilter(turn, search, uci, reference.scorer) and survives_short_probe(
        turn, search, uci, searcher
    )


def _trees(analysis: MoveAnalysis, reference: ModelBundle) -> list[list[Array]]:
    grown = (
        strong_trees([analysis.probe, analysis.rivals]),
        human_trees(reference.predictor, as_club_game(analysis.turn)),
    )
    return [[tree_features(tree, analysis.uci) for tree in sizes] for sizes in grown]
