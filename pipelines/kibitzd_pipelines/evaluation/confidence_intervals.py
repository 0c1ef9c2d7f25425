"""Figures with 95% intervals."""

from math import isnan, nan

import msgspec
import numpy as np
from scipy.stats import binomtest

from kibitzd_models.arrays import Array

_RESAMPLES, _MIN_GROUPS = 300, 5


class Estimate(msgspec.Struct):
    value: float
    # NaN, and so null in JSON, with too little to resample.
    low: float
    high: float

    @classmethod
    def of(cls, values: Array) -> "Estimate":
        """From the sample's own value, followed by those of any resamples."""
        low, high = np.nanquantile(values[1:], (0.025, 0.975)) if len(values) > 1 else (nan, nan)
        return cls(float(values[0]), float(low), float(high))

    @classmethod
    def share(cls, hits: int, trials: int) -> "Estimate":
        """With Wilson's interval, which holds for shares near 0 and 1."""
        if not trials:
            return cls(nan, nan, nan)
        return cls(
            hits / trials, *map(float, binomtest(hits, trials).proportion_ci(method="wilson"))
        )

    def margin(self, scale: float, digits: int) -> str:
        half = (self.high - self.low) / 2
        shown = f"{'?':{digits + 2}}" if isnan(half) else f"{scale * half:.{digits}f}"
        return f"{scale * self.value:.{digits}f} ±{shown}"

    def span(self, scale: float = 100, digits: int = 1) -> str:
        value, low, high = (f"{scale * x:.{digits}f}" for x in (self.value, self.low, self.high))
        return (
            "-" if isnan(self.value) else value if isnan(self.low) else f"{value} ({low} to {high})"
        )


def draws(groups: int) -> Array:
    """How often each group is drawn in each resample. The first row is the sample itself."""
    count = _RESAMPLES if groups >= _MIN_GROUPS else 0
    drawn = np.random.default_rng(0).multinomial(groups, np.full(groups, 1 / groups), count)
    return np.vstack([np.ones(groups), drawn])


def resampled(groups: Array, values: Array, weights: Array | None = None) -> Array:
    """The mean of the values, then of each resample of whole groups."""
    which = np.unique(groups, return_inverse=True)[1]
    weights = np.ones(len(values)) if weights is None else weights
    drawn = draws(int(which.max()) + 1)
    with np.errstate(invalid="ignore"):  # A resample may draw no weight at all.
        means: Array = (
            drawn @ np.bincount(which, values * weights) / (drawn @ np.bincount(which, weights))
        )
    return means
