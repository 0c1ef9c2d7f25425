"""Each part is written as soon as it is fitted, and skipped once it matches, so a run resumes."""

from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import msgspec
import structlog
import torch

from kibitzd.cli.assistance_resources import open_samples
from kibitzd.cli.resources import games_from, open_model, open_searches, refiners_file
from kibitzd.config import Settings
from kibitzd_models.assistance.detector import DETECTOR_FILE
from kibitzd_models.brilliance.classifier import CLASSIFIER_FILE
from kibitzd_models.engine.search_cache import SearchCache
from kibitzd_models.engine.stockfish import HOW_TO_INSTALL
from kibitzd_models.errors import InputError
from kibitzd_models.game import Game
from kibitzd_models.io.atomic_write import atomic_text_file
from kibitzd_models.predictors.bundle import ModelBundle
from kibitzd_models.predictors.device import choose_device, cores
from kibitzd_models.predictors.registry import store_heads
from kibitzd_models.profiles.personalizer import load_profile_index
from kibitzd_models.profiles.store import ProfileStore
from kibitzd_pipelines.datasets.splits import HoldOut
from kibitzd_pipelines.fair_play.enrolment import Enroller
from kibitzd_pipelines.fair_play.thresholds import THRESHOLDS_FILE
from kibitzd_pipelines.fitted_set import CLASSIFIER, DETECTOR, REFINERS, THRESHOLDS, Fit, FittedSet
from kibitzd_pipelines.text_table import text_table
from kibitzd_pipelines.training.assistance.fit_detector import TrainingGames, fit_detector
from kibitzd_pipelines.training.brilliance.fit_classifier import fit_classifier
from kibitzd_pipelines.training.brilliance.labels import read_sample
from kibitzd_pipelines.training.identity_thresholds import fit_identity_thresholds
from kibitzd_pipelines.training.refiners.fit import fit_refiners
from kibitzd_pipelines.training.refiners.sampling import sample_turns

log = structlog.get_logger()
_FLAGS = {
    REFINERS: "--refiner-games",
    CLASSIFIER: "--brilliance",
    THRESHOLDS: "--identity",
    DETECTOR: "--assistance",
}


def run(arguments: Namespace, settings: Settings) -> int:
    torch.set_num_threads(1)
    with ExitStack() as stack:
        searches, model = open_searches(settings, stack), open_model(settings)
        engine, fitted = (
            searches.engine_name if searches else None,
            FittedSet.load(settings.heads_folder),
        )
        refit = _Refit(arguments, settings, model, fitted.reference, searches, stack)
        tuned = refit.profiles()
        current = {fit.part for fit in fitted.fits(model) if not fit.stale and fit.suits(engine)}
        steps: list[tuple[str, object, Callable[[], Path]]] = [
            (REFINERS, arguments.refiner_games, refit.refiners),
            (CLASSIFIER, arguments.brilliance, refit.classifier),
            (THRESHOLDS, arguments.identity, refit.thresholds),
            (DETECTOR, arguments.assistance, refit.detector),
        ]
        for part, data, step in steps:
            if data and (arguments.force or part not in current):
                log.info("fitted", part=part, file=str(step()))
    fits = FittedSet.load(settings.heads_folder).fits(model)
    print(*text_table([_row(fit, engine) for fit in fits], align="<<<"), sep="\n")
    return int(not tuned or any(fit.stale for fit in fits))


def _row(fit: Fit, engine: str | None) -> list[str]:
    origin = ", ".join([f"network {fit.network or 'unknown'}", *sorted(fit.engines)])
    advice = f"give {_FLAGS[fit.part]} to fit it"
    if fit.stale:
        return [fit.part, origin, f"the network is now {fit.network_in_use}; {advice}"]
    return [
        fit.part,
        origin,
        "matches" if fit.suits(engine) else f"the engine is {engine}; {advice}",
    ]


@dataclass
class _Refit:
    """Each step returns the file that it wrote."""

    arguments: Namespace
    settings: Settings
    model: ModelBundle
    reference: ModelBundle
    engine: SearchCache | None
    stack: ExitStack

    def profiles(self) -> bool:
        """Loading them rebuilds the stale ones. Returns whether all the fine-tuning went well."""
        store, device = ProfileStore(self.settings.profiles), choose_device(self.settings.device)
        profiles = load_profile_index(store, self.reference).profiles
        waiting = {p.key: p.metadata.name for p in profiles if p.metadata.awaits_tuning}
        enroller = Enroller(self.settings.folder, store, self.reference, tuning_on=device)
        return not waiting or enroller.enroll_all(waiting, {})

    def refiners(self) -> Path:
        games = list(self._games(self.arguments.refiner_games))
        turns = sample_turns(games, self.arguments.refiner_positions)
        self.model.heads = fit_refiners(self.model, turns, self._searches[0])
        store_heads(path := refiners_file(self.settings, self.model), self.model.heads)
        return path

    def classifier(self) -> Path:
        labels, path = read_sample(self.arguments.brilliance), self._path(CLASSIFIER_FILE)
        fit_classifier(labels, self.reference, self._searches).write(path)
        return path

    def thresholds(self) -> Path:
        profiles = load_profile_index(ProfileStore(self.settings.profiles), self.reference)
        games = self._games(self.arguments.identity)
        thresholds = fit_identity_thresholds(games, profiles, self.reference, cores())
        return self._write(THRESHOLDS_FILE, msgspec.json.encode(thresholds).decode())

    def detector(self) -> Path:
        games = games_from(self.arguments.assistance, self.settings)
        samples, examiner = open_samples(self.arguments, self.settings, games, self.stack)
        gathered = TrainingGames.gather(samples, examiner, self.arguments.sample)
        return self._write(DETECTOR_FILE, fit_detector(gathered).encode())

    @cached_property
    def _searches(self) -> list[SearchCache]:
        if self.engine is None:
            raise InputError(f"this cannot be fitted without Stockfish; {HOW_TO_INSTALL}")
        other = msgspec.structs.replace(self.settings, engine=self.arguments.other_engine or False)
        return [self.engine, *filter(None, [open_searches(other, self.stack)])]

    def _games(self, paths: list[Path]) -> Iterator[Game]:
        return HoldOut.load(self.settings.folder).without(games_from(paths, self.settings))

    def _path(self, name: str) -> Path:
        self.settings.heads_folder.mkdir(parents=True, exist_ok=True)
        return self.settings.heads_folder / name

    def _write(self, name: str, text: str) -> Path:
        with atomic_text_file(path := self._path(name)) as file:
            file.write(text)
        return path
