"""How often honest players reach each strength of evidence, and so where an alert begins."""

from math import exp, log
from pathlib import Path
from typing import Annotated

import msgspec

from kibitzd_models.errors import InputError
from kibitzd_pipelines.events import Kind
from kibitzd_pipelines.storage.versioned_json import Versioned, read_versioned

NORMS_FILE = "norms.json"
DEFAULT_RATE, MOST_RATE = 0.02, 0.2
_Squares = Annotated[list[int], msgspec.Meta(min_length=64, max_length=64)]


class Norm(msgspec.Struct, frozen=True):
    """The share of honest players who reach a strength within 100 games falls exponentially."""

    intercept: float
    slope: Annotated[float, msgspec.Meta(gt=0)]
    speeds: tuple[str, ...]  # at which it was measured

    def rate(self, strength: float) -> float:
        return min(1, exp(self.intercept - self.slope * strength))

    def threshold(self, rate: float) -> float:
        return (self.intercept - log(rate)) / self.slope


class Norms(Versioned, kw_only=True):
    kinds: dict[Kind, Norm]
    # Of 100,000 moves by each kind of man, how many go to each square.
    destinations: Annotated[list[_Squares], msgspec.Meta(min_length=6, max_length=6)]


def load_norms(fittings: Path | None = None) -> Norms:
    """The bundled ones, but for whatever that folder has."""
    bundled = read_versioned(Path(__file__).parent / NORMS_FILE, Norms, "install kibitzd again")
    if not bundled:
        raise InputError(f"{NORMS_FILE} is missing from the package; install kibitzd again")
    if fittings and (own := read_versioned(fittings / NORMS_FILE, Norms, "delete it")):
        # Norms that were fitted without an engine have none for assistance.
        return msgspec.structs.replace(own, kinds=bundled.kinds | own.kinds)
    return bundled
