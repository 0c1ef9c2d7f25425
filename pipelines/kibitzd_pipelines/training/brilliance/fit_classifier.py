"""Fits the classifier that ships, and chooses its threshold."""

from collections.abc import Callable, Iterator

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.model_selection import StratifiedGroupKFold

from kibitzd_models.arrays import Array
from kibitzd_models.brilliance.classifier import Classifier
from kibitzd_models.errors import InputError
from kibitzd_pipelines.training.brilliance.examples import Examples

ScoreFunction = Callable[[Examples], Array]
Learner = Callable[[Examples], ScoreFunction]
FOLDS, INNER_FOLDS = 5, 3
_THRESHOLD_FOLDS = 10
# The default threshold lets the live path flag this share of the annotators' `!!`.
SHARE_FLAGGED = 0.37
_MIN_EACH = 3 * FOLDS
TREES, _LEAF = 108, 6
_ORDINARY_WEIGHT = 0.3  # The hard part is to tell `!!` from `!`.


def folds(examples: Examples, count: int) -> Iterator[tuple[Array, Array]]:
    """Rows to learn from and rows to test on, which share no group."""
    if _fewest_groups(examples) < count:
        raise InputError(f"too few labels: `!!` and `!` each need {_MIN_EACH} groups or so")
    splitter = StratifiedGroupKFold(count, shuffle=True, random_state=0)
    yield from splitter.split(examples.group, examples.brilliant, examples.group)


def _fewest_groups(examples: Examples) -> int:
    return min(len(set(examples.group[rows])) for rows in (examples.brilliant, examples.good))


def out_of_fold(learner: Learner, examples: Examples, count: int = INNER_FOLDS) -> Array:
    scores = np.zeros(len(examples.group))
    for learnt, tested in folds(examples, count):
        scores[tested] = learner(examples.rows(learnt))(examples.rows(tested))
    return scores


def live_threshold(examples: Examples, scores: Array) -> float:
    """`scores` are out of fold."""
    candidates = np.sort(scores[examples.brilliant & examples.eligible])[::-1]
    wanted = round(SHARE_FLAGGED * examples.brilliant.sum())
    return float(candidates[:wanted].min(initial=1))


def forest_threshold(examples: Examples) -> float:
    """From many folds: a forest grown on fewer examples is less sure, and would set it too low."""
    count = max(INNER_FOLDS, min(_THRESHOLD_FOLDS, _fewest_groups(examples)))
    return live_threshold(examples, out_of_fold(features_forest, examples, count))


def fit_classifier(examples: Examples) -> Classifier:
    return _fit(examples)._replace(threshold=np.array(forest_threshold(examples), np.float32))


def features_forest(examples: Examples) -> ScoreFunction:
    classifier = _fit(examples)
    return lambda others: classifier.score(others.features)


def _fit(examples: Examples) -> Classifier:
    forest = ExtraTreesClassifier(TREES, min_samples_leaf=_LEAF, max_features=0.2, random_state=0)
    weights = np.where(examples.brilliant | examples.good, 1, _ORDINARY_WEIGHT)
    trees = [
        tree.tree_
        for tree in forest.fit(examples.features, examples.brilliant, weights).estimators_
    ]
    nodes = [
        (
            tree.feature.clip(0).astype(np.uint8),
            np.where(tree.feature < 0, tree.value[:, 0, 1], tree.threshold).astype(np.float16),
            (tree.children_right - np.arange(tree.node_count)).clip(0).astype(np.uint16),
        )
        for tree in trees
    ]
    roots = np.cumsum([0, *(tree.node_count for tree in trees[:-1])])
    fact, value, higher = map(np.concatenate, zip(*nodes, strict=True))
    return Classifier(roots, fact, value, higher, np.array(0.5))
