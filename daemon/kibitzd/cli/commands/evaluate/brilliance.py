"""`--brilliance`: how well moves are flagged, on the labels and on the games."""

from argparse import Namespace
from contextlib import ExitStack

from kibitzd.cli.brilliance_resources import open_labels
from kibitzd.cli.commands.evaluate.game_sets import GameSets, Results
from kibitzd.cli.resources import open_fitted, open_model
from kibitzd.config import Settings
from kibitzd_models.brilliance.detector import BrillianceDetector
from kibitzd_pipelines.evaluation.brilliance import cross_validation, live_flags, report
from kibitzd_pipelines.training.brilliance.examples import build_examples
from kibitzd_pipelines.training.brilliance.labels import classics


def measure(arguments: Namespace, settings: Settings, sets: GameSets, stack: ExitStack) -> Results:
    labels, searches = open_labels(arguments.brilliance, settings, stack)
    fitted = open_fitted(settings)
    examples = build_examples(labels, fitted.reference, searches, trees=True)
    bundle, classifier = open_model(settings), fitted.classifier
    detector = BrillianceDetector(fitted.reference.scorer, classifier, searches.engine_name)
    found = report.BrillianceEvaluation(
        cross_validation.cross_validate(examples),
        searches.engine_name,
        *classifier.thresholds_for(searches.engine_name),
        [
            live_flags.measure_flag_rates(name, games, bundle, detector, searches)
            for name, games in sets
        ],
        [live_flags.review_classic(turn, bundle, detector, searches.search) for turn in classics()],
    )
    yield found, report.render(found)
