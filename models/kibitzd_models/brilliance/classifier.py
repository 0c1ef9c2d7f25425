"""Scores how brilliant a move looks from its features, and holds the scores that earn a flag."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from kibitzd_models.arrays import Array
from kibitzd_models.errors import ModelError
from kibitzd_models.io.weights_file import prefixed, read_weights, section, write_weights

_KIND = "brilliance"
CLASSIFIER_FILE = f"{_KIND}.safetensors"
# Version 1 is a forest and one threshold. It names neither its network nor its engine.
VERSION = 2
_UNKNOWN_ENGINE = ""
MAX_DEVIATIONS = 4  # A feature further from its mean than this counts as this far.


class Forest(NamedTuple):
    """The trees' nodes lie end to end, each followed by its branch for lower values."""

    roots: Array
    fact: Array  # the feature that the node tests
    value: Array  # where the node splits; in a leaf, the score
    higher: Array  # how far on the other branch is; 0 in a leaf

    def score(self, features: Array) -> Array:
        nodes = np.broadcast_to(self.roots, (*features.shape[:-1], len(self.roots)))
        while (higher := self.higher[nodes]).any():
            low = np.take_along_axis(features, self.fact[nodes], -1) <= self.value[nodes]
            nodes = nodes + np.where(low, higher > 0, higher)
        scores: Array = self.value[nodes].mean(-1, dtype=np.float64)
        return scores


class Regression(NamedTuple):
    """A logistic regression on standardised features."""

    mean: Array
    deviation: Array
    weights: Array
    bias: Array

    def score(self, features: Array) -> Array:
        standard = (features[..., : len(self.mean)] - self.mean) / self.deviation
        clipped = standard.clip(-MAX_DEVIATIONS, MAX_DEVIATIONS)
        scores: Array = 1 / (1 + np.exp(-(clipped @ self.weights + self.bias)))
        return scores


class FlagThresholds(NamedTuple):
    """The least score that is flagged."""

    sacrifice: float  # for a move that gives up a pawn or more
    quiet: float


@dataclass(frozen=True)
class Classifier:
    forest: Forest
    regression: Regression | None
    thresholds: Mapping[str, FlagThresholds]  # by the engine's UCI name
    network: str | None = None  # the version of the network that the features came from

    def score(self, features: Array) -> Array:
        """From 0 to 1, for a row of features or for each of several."""
        parts = [part.score(features) for part in (self.forest, self.regression) if part]
        scores: Array = np.mean(parts, 0)
        return scores

    def thresholds_for(self, engine_name: str) -> FlagThresholds:
        """An engine that has no thresholds of its own gets those of the nearest version."""
        wanted = _version(engine_name)
        nearest = min(
            self.thresholds,
            key=lambda name: (name != engine_name, abs(_version(name) - wanted), -_version(name)),
        )
        return self.thresholds[nearest]

    @classmethod
    def read(cls, path: Path) -> "Classifier":
        arrays, about = read_weights(path)
        if about.get("kind") == _KIND and about.get("version", 1) > VERSION:
            raise ModelError(f"{path} was written by a newer kibitzd; upgrade to use it")
        try:
            if "version" not in about:
                threshold = float(arrays.pop("threshold"))
                only = {_UNKNOWN_ENGINE: FlagThresholds(threshold, threshold)}
                return cls(Forest(**arrays), None, only)
            return cls(
                Forest(**section(arrays, "forest")),
                Regression(**section(arrays, "regression")),
                {name: FlagThresholds(**both) for name, both in about["thresholds"].items()},
                about["network"],
            )
        except (KeyError, TypeError) as error:
            raise ModelError(
                f"{path} is no classifier from `kibitzd train --brilliance`; delete it"
            ) from error

    def write(self, path: Path) -> None:
        assert self.regression is not None
        arrays = prefixed(self.forest._asdict(), "forest")
        arrays |= prefixed(self.regression._asdict(), "regression")
        thresholds = {name: both._asdict() for name, both in self.thresholds.items()}
        about = {"version": VERSION, "network": self.network, "thresholds": thresholds}
        write_weights(path, arrays, {"kind": _KIND, **about})


def _version(engine_name: str) -> int:
    """The major version. A development build has a date instead, which makes it the newest."""
    number = re.search(r"\d+", engine_name)
    return int(number[0]) if number else 0
