"""Fits the classifier that ships, and chooses its thresholds for each engine."""

import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedGroupKFold

from kibitzd_models.arrays import Array
from kibitzd_models.brilliance.classifier import (
    MAX_DEVIATIONS,
    Classifier,
    FlagThresholds,
    Forest,
    Regression,
)
from kibitzd_models.engine.search_cache import SearchCache
from kibitzd_models.errors import InputError
from kibitzd_models.predictors.bundle import ModelBundle
from kibitzd_pipelines.training.brilliance.examples import Examples, build_examples
from kibitzd_pipelines.training.brilliance.labels import Label

ScoreFunction = Callable[[Examples], Array]
Learner = Callable[[Examples], ScoreFunction]
FOLDS, INNER_FOLDS = 5, 3
# A classifier fitted to fewer examples is less sure, so few folds would set thresholds too low.
_THRESHOLD_FOLDS = 10
# Of the annotators' `!!` that reach the classifier, the thresholds flag these shares.
SHARE_OF_SACRIFICES, SHARE_OF_QUIET_MOVES = 0.7, 0.25
_COMPARED_MOVES = 500  # on which a further engine is compared with the first
_MIN_EACH = 3 * FOLDS
TREES, _LEAF = 108, 6
REGULARISATION = 0.005
_UNMARKED_WEIGHT = 0.3  # The hard part is to tell `!!` from `!`.


def fit_classifier(
    labels: Sequence[Label], reference: ModelBundle, engines: Sequence[SearchCache]
) -> Classifier:
    """Learns from the first engine's searches. The others get thresholds that flag as often.

    No deep search depends on the network, so with a warm cache a new network costs few searches.
    """
    first, *others = engines
    examples = build_examples(labels, reference, first)
    score = cross_fitted(examples)
    usual = live_thresholds(examples, score(examples))
    thresholds = {first.engine_name: usual}
    compared = random.Random(0).sample(list(labels), min(len(labels), _COMPARED_MOVES))
    for other in others:
        ours, theirs = (
            build_examples(compared, reference, searches, eligible_only=True)
            for searches in (first, other)
        )
        flagged = is_flagged(ours, score(ours), usual)
        counts = (int((flagged & kind).sum()) for kind in (~ours.quiet, ours.quiet))
        thresholds[other.engine_name] = _thresholds_for(theirs, score(theirs), *counts)
    return replace(fit_scores(examples), thresholds=thresholds, network=reference.network_version)


def fit_scores(examples: Examples) -> Classifier:
    """A classifier with no thresholds yet."""
    return Classifier(fit_forest(examples), _fit_regression(examples), {})


def shipped_learner(examples: Examples) -> ScoreFunction:
    classifier = fit_scores(examples)
    return lambda others: classifier.score(others.features)


def folds(examples: Examples, count: int) -> Iterator[tuple[Array, Array]]:
    """Rows to learn from and rows to test on, which share no group."""
    if _fewest_groups(examples) < count:
        raise InputError(f"too few labels: `!!` and `!` each need {_MIN_EACH} groups or so")
    splitter = StratifiedGroupKFold(count, shuffle=True, random_state=0)
    yield from splitter.split(examples.group, examples.brilliant, examples.group)


def cross_fitted(
    examples: Examples, learner: Learner = shipped_learner, count: int | None = None
) -> ScoreFunction:
    """Scores each move of these examples' groups with a fit that never saw its group."""
    count = count or max(INNER_FOLDS, min(_THRESHOLD_FOLDS, _fewest_groups(examples)))
    fits = [
        (examples.group[tested], learner(examples.rows(learnt)))
        for learnt, tested in folds(examples, count)
    ]

    def score(others: Examples) -> Array:
        scores = np.zeros(len(others.group))
        for groups, fit in fits:
            if (rows := np.isin(others.group, groups)).any():
                scores[rows] = fit(others.rows(rows))
        return scores

    return score


def live_thresholds(examples: Examples, scores: Array) -> FlagThresholds:
    """`scores` are cross-fitted."""
    found = examples.rows(rows := examples.brilliant & examples.eligible)
    sacrifices = round(SHARE_OF_SACRIFICES * (~found.quiet).sum())
    quiet = round(SHARE_OF_QUIET_MOVES * found.quiet.sum())
    return _thresholds_for(found, scores[rows], sacrifices, quiet)


def is_flagged(examples: Examples, scores: Array, thresholds: FlagThresholds) -> Array:
    least = np.where(examples.quiet, thresholds.quiet, thresholds.sacrifice)
    flagged: Array = examples.eligible & (scores >= least) & (scores > 0)
    return flagged


def fit_forest(examples: Examples) -> Forest:
    forest = ExtraTreesClassifier(TREES, min_samples_leaf=_LEAF, max_features=0.2, random_state=0)
    forest.fit(examples.features, examples.brilliant, _weights(examples))
    trees = [tree.tree_ for tree in forest.estimators_]
    nodes = [
        (
            tree.feature.clip(0).astype(np.uint8),
            np.where(tree.feature < 0, tree.value[:, 0, 1], tree.threshold).astype(np.float16),
            (tree.children_right - np.arange(tree.node_count)).clip(0).astype(np.uint16),
        )
        for tree in trees
    ]
    roots = np.cumsum([0, *(tree.node_count for tree in trees[:-1])])
    return Forest(roots, *map(np.concatenate, zip(*nodes, strict=True)))


def _fit_regression(examples: Examples) -> Regression:
    mean, deviation = examples.features.mean(0), examples.features.std(0) + 1e-6
    standard = ((examples.features - mean) / deviation).clip(-MAX_DEVIATIONS, MAX_DEVIATIONS)
    fitted = LogisticRegression(C=REGULARISATION, max_iter=500)
    fitted.fit(standard, examples.brilliant, _weights(examples))
    return Regression(mean, deviation, fitted.coef_[0], fitted.intercept_[0])


def _weights(examples: Examples) -> Array:
    return np.where(examples.brilliant | examples.good, 1, _UNMARKED_WEIGHT)


def _thresholds_for(
    examples: Examples, scores: Array, sacrifices: int, quiet: int
) -> FlagThresholds:
    """Those that flag so many of these examples of each kind."""
    kinds = ((~examples.quiet, sacrifices), (examples.quiet, quiet))
    best = (np.sort(scores[rows])[::-1][:count] for rows, count in kinds)
    return FlagThresholds(*(float(some.min(initial=1)) for some in best))


def _fewest_groups(examples: Examples) -> int:
    return min(len(set(examples.group[rows])) for rows in (examples.brilliant, examples.good))
