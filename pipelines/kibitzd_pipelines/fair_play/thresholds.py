"""How often honest players reach each strength of evidence, and so where an alert begins."""

from math import exp, log
from pathlib import Path
from typing import Annotated

import msgspec

from kibitzd_models.errors import InputError
from kibitzd_pipelines.events import EvidenceKind
from kibitzd_pipelines.storage.versioned_json import Versioned, read_versioned

THRESHOLDS_FILE = "norms.json"
DEFAULT_RATE, MAX_RATE = 0.02, 0.2


class FalseAlarmCurve(msgspec.Struct, frozen=True):
    """The share of honest players who reach a strength within 100 games falls exponentially."""

    intercept: float
    slope: Annotated[float, msgspec.Meta(gt=0)]
    speeds: tuple[str, ...]  # at which it was measured

    def rate(self, strength: float) -> float:
        return min(1, exp(self.intercept - self.slope * strength))

    def threshold(self, rate: float) -> float:
        return (self.intercept - log(rate)) / self.slope


class Thresholds(Versioned, kw_only=True):
    # The curve for assistance serves only evidence that 0.1.0 gathered.
    kinds: dict[EvidenceKind, FalseAlarmCurve]
    network: str | None = None  # the version that they were fitted to; 0.1.0 did not record it


def load_thresholds(heads: Path | None = None) -> Thresholds:
    """The bundled ones, but for whatever that folder has."""
    bundled = read_versioned(
        Path(__file__).parent / THRESHOLDS_FILE, Thresholds, "install kibitzd again"
    )
    if not bundled:
        raise InputError(f"{THRESHOLDS_FILE} is missing from the package; install kibitzd again")
    if heads and (own := read_versioned(heads / THRESHOLDS_FILE, Thresholds, "delete it")):
        return msgspec.structs.replace(own, kinds=bundled.kinds | own.kinds)
    return bundled
