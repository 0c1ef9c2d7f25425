"""Scores how brilliant a move looks, from its facts."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from kibitzd_models.arrays import Array
from kibitzd_models.errors import ModelError
from kibitzd_models.io.weights_file import read_weights, write_weights

_KIND = "brilliance"
CLASSIFIER_FILE = f"{_KIND}.safetensors"


class Classifier(NamedTuple):
    """A forest. Its trees' nodes lie end to end, each followed by its branch for lower values."""

    roots: Array
    fact: Array
    value: Array  # where the node splits; in a leaf, the score
    higher: Array  # how far on the other branch is; 0 in a leaf
    threshold: Array  # the least score that is flagged

    def score(self, features: Array) -> Array:
        """From 0 to 1, for a row of facts or for each of several."""
        nodes = np.broadcast_to(self.roots, (*features.shape[:-1], len(self.roots)))
        while (higher := self.higher[nodes]).any():
            low = np.take_along_axis(features, self.fact[nodes], -1) <= self.value[nodes]
            nodes = nodes + np.where(low, higher > 0, higher)
        scores: Array = self.value[nodes].mean(-1, dtype=np.float64)
        return scores

    @classmethod
    def read(cls, path: Path) -> "Classifier":
        arrays, about = read_weights(path)
        if about.get("kind") != _KIND or arrays.keys() != set(cls._fields):
            raise ModelError(
                f"{path} is no classifier from `kibitzd train --brilliance`; delete it"
            )
        return cls(**arrays)

    def write(self, path: Path) -> None:
        write_weights(path, self._asdict(), {"kind": _KIND})
