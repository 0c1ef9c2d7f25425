"""`--brilliance`: how well moves are flagged, on the labels and on the games."""

from argparse import Namespace
from contextlib import ExitStack

from kibitzd.cli.brilliance_examples import study_labels
from kibitzd.cli.commands.evaluate.game_sets import Findings, Sets
from kibitzd.cli.resources import open_model
from kibitzd.config import Settings
from kibitzd_models.brilliance.detector import Commentator
from kibitzd_models.predictors.registry import load_classifier, reference_model
from kibitzd_pipelines.evaluation.brilliance import cross_validation as contest
from kibitzd_pipelines.evaluation.brilliance import live_flags as live
from kibitzd_pipelines.evaluation.brilliance import report
from kibitzd_pipelines.training.brilliance.labels import classics


def measure(arguments: Namespace, settings: Settings, sets: Sets, stack: ExitStack) -> Findings:
    examples, searches = study_labels(arguments.brilliance, settings, stack, trees=True)
    bundle, classifier = open_model(settings), load_classifier(settings.fittings)
    commentator = Commentator(reference_model().scorer, classifier, searches.search)
    found = report.Report(
        contest.hold_contest(examples),
        float(classifier.threshold),
        [live.on_air(name, games, bundle, commentator, searches) for name, games in sets],
        [live.on_classic(turn, bundle, commentator) for turn in classics()],
    )
    yield found, report.render(found)
