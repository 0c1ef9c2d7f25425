"""`--assistance` and `--labels`: how well the test for assistance works."""

from argparse import Namespace
from contextlib import ExitStack

from kibitzd.cli.assistance_resources import open_examiner, open_samples
from kibitzd.cli.commands.evaluate.game_sets import GameSets, Results
from kibitzd.cli.resources import open_fitted
from kibitzd.config import Settings
from kibitzd_models.engine.stockfish import HOW_TO_INSTALL
from kibitzd_models.errors import InputError
from kibitzd_models.predictors.device import cores
from kibitzd_pipelines.evaluation.fair_play import assistance, labelled_games

_HELPED_SHARE = 0.2


def measure(arguments: Namespace, settings: Settings, sets: GameSets, stack: ExitStack) -> Results:
    labels = arguments.labels and labelled_games.read_labels(arguments.labels)
    if not (examiner := open_examiner(settings, open_fitted(settings), stack)):
        raise InputError(f"assistance cannot be measured without Stockfish; {HOW_TO_INSTALL}")
    games = (game for _, some in sets for game in some)
    if arguments.labels:
        scored = labelled_games.evaluate_labels(games, labels, examiner, cores() + 1)
        yield scored, labelled_games.render(scored)
        return
    samples, sampler = open_samples(arguments, settings, games, stack)
    helped = (
        round(_HELPED_SHARE * arguments.sample) if arguments.helped is None else arguments.helped
    )
    found = assistance.evaluate_assistance(samples, examiner, sampler, arguments.sample, helped)
    yield found, assistance.render(found)
