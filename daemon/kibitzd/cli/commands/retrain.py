from argparse import Namespace
from collections.abc import Iterator
from contextlib import closing

import structlog

from kibitzd.config import Settings
from kibitzd_models.game import ONGOING, Game
from kibitzd_models.predictors.device import choose_device, cores
from kibitzd_models.predictors.registry import load_model
from kibitzd_pipelines.datasets.splits import HoldOut, is_for_training
from kibitzd_pipelines.storage.archive import Archive
from kibitzd_pipelines.training.promotion import Promotions
from kibitzd_pipelines.training.retraining import retrain

log = structlog.get_logger()


def run(arguments: Namespace, settings: Settings) -> int:
    promotions = Promotions(settings.folder)
    if arguments.back:
        promotions.step_back()
        log.info("switched back", model=promotions.current)
        return 0
    model = load_model(promotions.current, settings.device, settings.heads_folder)
    held = HoldOut.load(settings.folder)

    with closing(Archive(settings.folder)) as archive:
        archive.begin_snapshot()

        def games() -> Iterator[Game]:
            for game in held.without(archive.games()):
                played_out = game.moves and game.result != ONGOING
                human = not (game.white.bot or game.black.bot)
                if played_out and human and not model.may_have_seen(game) and is_for_training(game):
                    yield game

        promotions.folder.mkdir(exist_ok=True)
        candidate = promotions.folder / "candidate.safetensors"
        device = choose_device(settings.device)
        comparison = retrain(model, games, candidate, arguments.positions, device, cores())

    figures = {"trained_on": comparison.trained_on, "compared_on": comparison.compared_on}
    change = comparison.change.span(1, 4)
    if not comparison.better:
        candidate.unlink()
        log.info("not clearly better, so not promoted", **figures, log_loss_change=change)
        return 0
    name = load_model(str(candidate), "cpu").name
    promotions.promote(candidate.replace(candidate.with_stem(name)))
    log.info(
        "promoted; `kibitzd retrain --back` undoes it",
        model=name,
        **figures,
        log_loss_change=change,
    )
    return 0
