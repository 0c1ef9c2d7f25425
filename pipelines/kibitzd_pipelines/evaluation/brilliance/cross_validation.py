"""Compares classifiers on the held-out labels.

Half of the groups were used to choose the features, the prefilter and the kind of classifier. Only
the other half is scored, a fold at a time, by a classifier and thresholds fitted to all the rest.
"""

from collections import Counter
from collections.abc import Callable, Iterator

import msgspec
import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_curve
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from kibitzd_models.arrays import Array
from kibitzd_pipelines.evaluation.confidence_intervals import Estimate, resampled
from kibitzd_pipelines.progress import progress
from kibitzd_pipelines.training.brilliance.agg_reduce import fit_agg_reduce
from kibitzd_pipelines.training.brilliance.examples import Examples
from kibitzd_pipelines.training.brilliance.fit_classifier import (
    FOLDS,
    INNER_FOLDS,
    Learner,
    ScoreFunction,
    cross_fitted,
    fit_forest,
    folds,
    is_flagged,
    live_thresholds,
    shipped_learner,
)
from kibitzd_pipelines.training.brilliance.labels import is_held_out
from kibitzd_pipelines.training.brilliance.tree_features import VALUE_AFTER, VALUE_BEFORE

SHIPPED, CHOSEN = "features, forest and regression (ships)", "the best inside each fold"


class ClassifierScores(msgspec.Struct):
    balanced_accuracy: Estimate  # `!!` against `!` and `!?`, matched by source
    strict_accuracy: Estimate  # matched by set-up too, so that spotting a puzzle is no help
    flagged: Estimate  # the share of `!!` that pass the prefilter, exclusions and live thresholds
    others_flagged: Estimate


class CrossValidation(msgspec.Struct):
    moves: int  # that are held out
    brilliant: int
    eligible: float  # the share of `!!` that gets as far as the classifier
    standings: dict[str, ClassifierScores]
    chosen: dict[str, int]  # in how many folds each was the best


def _regression(inputs: Callable[[Examples], Array]) -> Learner:
    def fit(examples: Examples) -> ScoreFunction:
        model = LogisticRegression(C=0.05, class_weight="balanced", max_iter=500)
        fitted = make_pipeline(StandardScaler(), model).fit(inputs(examples), examples.brilliant)
        return lambda others: fitted.predict_proba(inputs(others))[:, 1]

    return fit


def _win_chances(examples: Examples) -> Array:
    """The paper's: before the move, after it, and the difference, in each tree."""
    before, after = examples.trees[..., VALUE_BEFORE], examples.trees[..., VALUE_AFTER]
    return np.stack([before, after, after - before], -1).reshape(len(before), -1)


def _agg_reduce(features: slice) -> Learner:
    def fit(examples: Examples) -> ScoreFunction:
        score = fit_agg_reduce(examples.trees, examples.features[:, features], examples.brilliant)
        return lambda others: score(others.trees, others.features[:, features])

    return fit


def _forest(examples: Examples) -> ScoreFunction:
    forest = fit_forest(examples)
    return lambda others: forest.score(others.features)


_ON_TREES: dict[str, Learner] = {
    "win chance, logistic regression": _regression(_win_chances),
    "trees, AggReduce (the paper's)": _agg_reduce(slice(0)),
    "trees and features, AggReduce": _agg_reduce(slice(None)),
}
_ON_FEATURES: dict[str, Learner] = {
    "sacrifice-only rule": lambda _: lambda others: others.sacrifice.astype(float),
    "features, forest": _forest,
    SHIPPED: shipped_learner,
}


def cross_validate(examples: Examples) -> CrossValidation:
    """The classifiers that need search trees are left out if the examples have none."""
    learners = (_ON_TREES if examples.trees.size else {}) | _ON_FEATURES
    held_out = np.array([is_held_out(str(group)) for group in examples.group])
    # For each learner, whether it calls each move brilliant, and whether it would flag it live.
    calls = {name: np.zeros((2, len(held_out)), bool) for name in (*learners, CHOSEN)}
    chosen: Counter[str] = Counter()
    with progress("cross-validating", FOLDS * len(learners), "fits") as bar:
        for tested in _test_folds(examples, held_out):
            known, unknown, merits = examples.rows(~tested), examples.rows(tested), {}
            for name, learner in learners.items():
                count = None if name == SHIPPED else INNER_FOLDS
                inner = cross_fitted(known, learner, count)(known)
                merits[name], cut = _best_cut(known, inner)
                scores = learner(known)(unknown)
                flagged = is_flagged(unknown, scores, live_thresholds(known, inner))
                calls[name][:, tested] = scores >= cut, flagged
                bar.update()
            chosen[best := max(merits, key=merits.__getitem__)] += 1
            calls[CHOSEN][:, tested] = calls[best][:, tested]
    scored = examples.rows(held_out)
    return CrossValidation(
        len(scored.group),
        int(scored.brilliant.sum()),
        float(scored.eligible[scored.brilliant].mean()),
        {name: _classifier_scores(scored, *made[:, held_out]) for name, made in calls.items()},
        dict(chosen),
    )


def _test_folds(examples: Examples, held_out: Array) -> Iterator[Array]:
    """A mask over all the examples for each fold of the held-out ones."""
    scored = examples.rows(held_out)
    for _, tested in folds(scored, FOLDS):
        yield np.isin(examples.group, scored.group[tested])


def _best_cut(examples: Examples, scores: Array) -> tuple[float, float]:
    """The best balanced accuracy, and a threshold amid those that come close to it."""
    rows = examples.brilliant | examples.good
    false, true, thresholds = roc_curve(
        examples.brilliant[rows], scores[rows], drop_intermediate=False
    )
    accuracy = (true + 1 - false) / 2
    return float(accuracy.max()), float(np.median(thresholds[accuracy > accuracy.max() - 0.01]))


def _classifier_scores(examples: Examples, called: Array, flagged: Array) -> ClassifierScores:
    brilliant, good, group = examples.brilliant, examples.good, examples.group
    found, spared = resampled(group, called, brilliant), resampled(group, ~called, good)
    return ClassifierScores(
        Estimate.of((found + resampled(group, ~called, good * examples.weight)) / 2),
        Estimate.of((found + spared) / 2),
        Estimate.of(resampled(group, flagged, brilliant)),
        Estimate.of(resampled(group, flagged, ~brilliant)),
    )
