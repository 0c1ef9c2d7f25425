"""Compares classifiers by cross-validation. No choice is made with the fold it is tried on."""

from collections import Counter
from collections.abc import Callable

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
    Learner,
    ScoreFunction,
    features_forest,
    folds,
    forest_threshold,
    live_threshold,
    out_of_fold,
)
from kibitzd_pipelines.training.brilliance.tree_features import VALUE_AFTER, VALUE_BEFORE

SHIPPED, CHOSEN = "facts, forest (ships)", "the best inside each fold"


class ClassifierScores(msgspec.Struct):
    balanced_accuracy: Estimate  # `!!` against `!` and `!?`, matched by source
    strict_accuracy: Estimate  # matched by set-up too, so that spotting a puzzle is no help
    flagged: Estimate  # the share of `!!` that the live path flags
    others_flagged: Estimate


class CrossValidation(msgspec.Struct):
    moves: int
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


_LEARNERS: dict[str, Learner] = {
    "sacrifice-only rule": lambda _: lambda others: others.sacrifice.astype(float),
    "win chance, logistic regression": _regression(_win_chances),
    "trees, AggReduce (the paper's)": _agg_reduce(slice(0)),
    "trees and facts, AggReduce": _agg_reduce(slice(None)),
    "facts, logistic regression": _regression(lambda examples: examples.features),
    SHIPPED: features_forest,
}


def cross_validate(examples: Examples) -> CrossValidation:
    # For each learner, whether it calls each move brilliant, and whether it would flag it live.
    calls = {name: np.zeros((2, len(examples.group)), bool) for name in (*_LEARNERS, CHOSEN)}
    chosen: Counter[str] = Counter()
    with progress("cross-validating", FOLDS * len(_LEARNERS), "fits") as bar:
        for learnt, tested in folds(examples, FOLDS):
            known, merits = examples.rows(learnt), {}
            for name, learner in _LEARNERS.items():
                inner = out_of_fold(learner, known)
                merits[name], threshold = _best_cut(known, inner)
                scores = learner(known)(examples.rows(tested))
                least = forest_threshold(known) if name == SHIPPED else live_threshold(known, inner)
                live = scores >= max(least, 1e-9)
                calls[name][:, tested] = scores >= threshold, live & examples.eligible[tested]
                bar.update()
            chosen[best := max(merits, key=merits.__getitem__)] += 1
            calls[CHOSEN][:, tested] = calls[best][:, tested]
    return CrossValidation(
        len(examples.group),
        int(examples.brilliant.sum()),
        float(examples.eligible[examples.brilliant].mean()),
        {name: _classifier_scores(examples, *made) for name, made in calls.items()},
        dict(chosen),
    )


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
