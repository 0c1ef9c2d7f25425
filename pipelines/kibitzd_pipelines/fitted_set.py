"""The reference network with everything that was fitted to it, and whether they still match."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import structlog

from kibitzd_models.assistance.detector import AssistanceDetector
from kibitzd_models.brilliance.classifier import Classifier
from kibitzd_models.engine.stockfish import MEASURED_ENGINES
from kibitzd_models.predictors.bundle import ModelBundle
from kibitzd_models.predictors.registry import load_classifier, reference_model
from kibitzd_pipelines.fair_play.thresholds import Thresholds, load_thresholds

REFINERS, CLASSIFIER = "the refiners", "the brilliance classifier"
THRESHOLDS, DETECTOR = "the identity thresholds", "the assistance detector"

log = structlog.get_logger()


class Fit(NamedTuple):
    """What one part was fitted to, beside the network that it is used with now."""

    part: str
    network: str | None  # None if the file does not say, as those of 0.1.0 do not
    engines: Collection[str]  # empty if it needs none, or does not say
    network_in_use: str

    @property
    def stale(self) -> bool:
        return self.network != self.network_in_use

    def suits(self, engine: str | None) -> bool:
        return engine is None or not self.engines or engine in self.engines


@dataclass(frozen=True)
class FittedSet:
    reference: ModelBundle  # what brilliance, profiles and fair play measure against
    classifier: Classifier
    thresholds: Thresholds
    detector: AssistanceDetector

    @classmethod
    def load(cls, folder: Path | None = None) -> "FittedSet":
        """The bundled parts, except for those that the user has fitted and keeps in the folder."""
        parts = load_classifier(folder), load_thresholds(folder), AssistanceDetector.load(folder)
        return cls(reference_model(), *parts)

    def fits(self, model: ModelBundle | None = None) -> list[Fit]:
        """With `model`, its refiners are listed too, if it has any."""
        version = self.reference.network_version
        calibrated = {calibration.engine for calibration in self.detector.calibrations}
        fits = [
            Fit(
                CLASSIFIER, self.classifier.network, set(self.classifier.thresholds) - {""}, version
            ),
            Fit(THRESHOLDS, self.thresholds.network, (), version),
            Fit(DETECTOR, self.detector.network, calibrated, version),
        ]
        if model and model.heads.refiner:
            # A refiner of 0.1.0 lies in its network's own file, or is filed under its version.
            own, origin = model.network_version, model.heads.origin
            fitted_to = (origin.network, [origin.engine]) if origin else (own, [])
            fits.insert(0, Fit(REFINERS, *fitted_to, own))
        return fits

    def warn_of_mismatches(self, model: ModelBundle | None, engine: str | None) -> None:
        fits = self.fits(model)
        if stale := [fit.part for fit in fits if fit.stale]:
            log.warning(
                "some parts were fitted to another network, so their figures may be off",
                parts=", ".join(stale),
                fix="run `kibitzd refit`",
            )
        # An engine that has not been measured at all gets a warning of its own.
        others = [fit.part for fit in fits if not fit.suits(engine)]
        if others and engine in MEASURED_ENGINES:
            log.info("some parts were fitted with another engine", parts=", ".join(others))
