"""A model ready for use: its network, its calibration and its refiners, under one version."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from typing import Any

import numpy as np
import structlog
import torch

from kibitzd_models.arrays import Array
from kibitzd_models.engine.stockfish import Search
from kibitzd_models.errors import ModelError
from kibitzd_models.game import Game, Player, Turn
from kibitzd_models.predictors.device import GPU_BATCH_ROWS
from kibitzd_models.predictors.heads import Heads
from kibitzd_models.predictors.protocol import Forecast, Predictor
from kibitzd_models.predictors.scorer.opening_book import OpeningBook
from kibitzd_models.predictors.scorer.predictor import Scorer

log = structlog.get_logger()


@dataclass
class ModelBundle:
    kind: str
    network_version: str
    predictor: Predictor
    heads: Heads
    on_gpu: bool
    max_batch: int
    # Supplies think times and outcomes for a model that has none of its own.
    fallback: Predictor | None = None
    about: dict[str, Any] = field(default_factory=dict)
    first_member: "ModelBundle | None" = None  # of a blend

    @property
    def name(self) -> str:
        """Changes whenever any weight does."""
        return f"{self.kind}-{digest([self.network_version.encode()], self.heads.to_arrays())}"

    @property
    def cut_off(self) -> str | None:
        """When the latest game that it was trained on began, as exactly as is known."""
        cut_off: str | None = self.about.get("corpus", {}).get("cut_off")
        return cut_off

    def may_have_seen(self, game: Game) -> bool:
        """Whether it could have been trained on the game. An undated one counts as old."""
        return self.cut_off is not None and game.began[: len(self.cut_off)] <= self.cut_off

    @property
    def scorer(self) -> Scorer:
        if self.first_member:
            return self.first_member.scorer
        scorer = self.fallback or self.predictor
        assert isinstance(scorer, Scorer)
        return scorer

    @property
    def book(self) -> OpeningBook:
        return self.scorer.book

    def predict(self, turns: Sequence[Turn]) -> list[Forecast]:
        """Calibrated forecasts for any number of turns. Each must have a legal move."""
        forecasts = self.predict_raw(turns)
        if calibration := self.heads.calibration:
            return list(map(calibration.apply, turns, forecasts))
        return forecasts

    def predict_raw(self, turns: Sequence[Turn]) -> list[Forecast]:
        forecasts: list[Forecast] = []
        while batch := turns[len(forecasts) : len(forecasts) + self.max_batch]:
            try:
                forecasts += self._predict(batch)
                continue
            except torch.AcceleratorError as error:
                raise ModelError(
                    f"the GPU has failed; restart, or use --device cpu: {error}"
                ) from error
            except torch.OutOfMemoryError as error:
                if len(batch) == 1:
                    raise ModelError("the GPU has no memory left; use --device cpu") from error
            # Only out here has the traceback let go of the batch's tensors.
            torch.cuda.empty_cache()
            self.max_batch = max(1, len(batch) // 4)
            log.warning("out of GPU memory; using smaller batches", batch=self.max_batch)
        return forecasts

    def refine(self, turn: Turn, forecast: Forecast, search: Search) -> Forecast | None:
        """None if no refiner has been fitted for this model."""
        return self.heads.refine(turn, forecast, search) if self.heads.refiner else None

    def warm_up(self) -> None:
        """Compiles the kernels and records a GPU's graphs, so that no live move waits for them."""
        sizes, games = [1], [Game()]
        if self.on_gpu:
            sizes = [rows for rows in GPU_BATCH_ROWS if rows <= self.max_batch]
            # Maia-1 has a network for each rating, and the scorer a wider shape for many moves.
            games = [Game(white=Player(rating=rating)) for rating in range(1100, 2000, 100)]
            games.append(Game(start_fen="7k/6pp/8/8/2Q2Q2/8/1Q4Q1/K7 w - - 0 60"))
        for game, size in product(games, sizes):
            if not np.isfinite(self.predict([Turn(game, 0)] * size)[0].p).all():
                raise ModelError(f"{self.name} gives no usable probabilities on this device")

    def _predict(self, turns: Sequence[Turn]) -> list[Forecast]:
        forecasts = self.predictor.predict(turns)
        if self.fallback is None:
            return forecasts
        return [
            own._replace(
                think=spare.think, outcome=spare.outcome if own.outcome is None else own.outcome
            )
            for own, spare in zip(forecasts, self.fallback.predict(turns), strict=True)
        ]


def digest(chunks: Iterable[bytes], arrays: Mapping[str, Array] | None = None) -> str:
    hashed = hashlib.sha256()
    for chunk in (*chunks, *(array.tobytes() for _, array in sorted((arrays or {}).items()))):
        hashed.update(chunk)
    return hashed.hexdigest()[:8]
