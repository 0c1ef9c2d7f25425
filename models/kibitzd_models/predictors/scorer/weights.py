"""The move scorer's network and opening book, to and from a weights file."""

import zlib
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from kibitzd_models.arrays import Array
from kibitzd_models.errors import ModelError
from kibitzd_models.io.weights_file import arrays_of, load_into, prefixed, section
from kibitzd_models.predictors.scorer import version1
from kibitzd_models.predictors.scorer.embedding_bag import EmbeddingBag
from kibitzd_models.predictors.scorer.network import MoveScorer, Shape
from kibitzd_models.predictors.scorer.opening_book import OpeningBook

_FORMAT = 2


@dataclass
class ScorerWeights:
    network: MoveScorer
    book: OpeningBook

    @classmethod
    def from_arrays(
        cls, arrays: Mapping[str, Array], about: Mapping[str, Any], what: str
    ) -> "ScorerWeights":
        """Raises `ModelError`, starting with `what`, if anything is missing or misshapen."""
        stored, counts = section(arrays, "network"), section(arrays, "book")
        try:
            if about["format"] == 1:
                shape, book = version1.shape_of(about["shape"]), version1.book_of(counts)
                stored = version1.network_arrays(stored, shape)
            else:
                shape, book = Shape(**about["shape"]), OpeningBook.from_arrays(counts)
                for name in [name for name in stored if stored[name].dtype == np.int8]:
                    stored[name] = stored[name] * arrays[f"steps.{name}"].astype(np.float32)
        except (LookupError, TypeError, ValueError, zlib.error) as error:
            raise ModelError(f"{what}: a tensor is missing or misshapen ({error})") from error
        load_into(network := MoveScorer(shape), stored, what)
        return cls(network, book)

    @property
    def about(self) -> dict[str, Any]:
        return {"kind": "scorer", "format": _FORMAT, "shape": asdict(self.network.shape)}

    def to_arrays(self) -> dict[str, Array]:
        """Embeddings are most of the file, so each is kept as whole steps in one byte."""
        network = {name: a.astype(np.float16) for name, a in arrays_of(self.network).items()}
        steps = {}
        for prefix, module in self.network.named_modules():
            if isinstance(module, EmbeddingBag):
                name = f"{prefix}.weight"
                steps[name] = np.maximum(abs(network[name]).max(1, keepdims=True), 0.01) / 127
                network[name] = (network[name] / steps[name]).round().clip(-127, 127).astype("i1")
        parts = {"network": network, "steps": steps, "book": self.book.to_arrays()}
        return {n: a for part in parts for n, a in prefixed(parts[part], part).items()}
