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
_Squares = Annotated[list[int], msgspec.Meta(min_length=64, max_length=64)]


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
    kinds: dict[EvidenceKind, FalseAlarmCurve]
    # Of 100,000 moves by each kind of piece, how many go to each square.
    destinations: Annotated[list[_Squares], msgspec.Meta(min_length=6, max_length=6)]


def load_thresholds(heads: Path | None = None) -> Thresholds:
    """The bundled ones, but for whatever that folder has."""
    bundled = read_versioned(
        Path(__file__).parent / THRESHOLDS_FILE, Thresholds, "install kibitzd again"
    )
    if not bundled:
        raise InputError(f"{THRESHOLDS_FILE} is missing from the package; install kibitzd again")
    if heads and (own := read_versioned(heads / THRESHOLDS_FILE, Thresholds, "delete it")):
        # Norms that were fitted without an engine have none for assistance.
        return msgspec.structs.replace(own, kinds=bundled.kinds | own.kinds)
    return bundled
