"""Goes on training a model on newly collected games, and tries the result on later ones."""

import copy
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from kibitzd_models.errors import InputError
from kibitzd_models.game import Game
from kibitzd_models.io.weights_file import write_weights
from kibitzd_models.predictors.bundle import ModelBundle
from kibitzd_models.predictors.registry import load_model
from kibitzd_models.predictors.scorer.weights import ScorerWeights
from kibitzd_pipelines.evaluation.confidence_intervals import Estimate, resampled
from kibitzd_pipelines.evaluation.scoring import score_games
from kibitzd_pipelines.training.corpus import Corpus
from kibitzd_pipelines.training.loop import Recipe, train
from kibitzd_pipelines.training.trainable import TrainableScorer

MIN_GAMES = 100
_LATER_SHARE, _MAX_LATER_GAMES = 0.2, 3000
_BATCH, _PACE = 256, 0.03  # of the learning rate at which the model was made


class RetrainingResult(NamedTuple):
    trained_on: int
    compared_on: int
    change: Estimate  # in log loss

    @property
    def better(self) -> bool:
        return self.change.high < 0


def retrain(
    model: ModelBundle,
    games: Callable[[], Iterator[Game]],
    out: Path,
    positions: int | None,
    device: torch.device,
    threads: int,
) -> RetrainingResult:
    """`games` gives those that the model has not seen, the oldest first, each time it is called."""
    if (count := sum(1 for _ in games())) < MIN_GAMES:
        raise InputError(
            f"too few games: the archive has {count} that can be trained on since "
            f"{model.cut_off}, and retraining needs {MIN_GAMES}"
        )
    earlier = count - min(_MAX_LATER_GAMES, round(_LATER_SHARE * count))
    start = ScorerWeights(copy.deepcopy(model.scorer.network), model.book)
    trainable = TrainableScorer(start, own_book=False)
    with tempfile.TemporaryDirectory(dir=out.parent) as folder:
        corpus = Corpus.write(Path(folder), islice(games(), earlier))
        recipe = Recipe(positions or corpus.positions, _BATCH, pace=_PACE)
        train(trainable, corpus, recipe, Path(folder) / "checkpoint", device, threads)
        arrays, about = trainable.weights()
        last, *later = islice(games(), earlier - 1, count)
        about |= {"recipe": asdict(recipe), "corpus": corpus.about | {"cut_off": last.began}}
    write_weights(out, arrays | model.heads.to_arrays(), about | {"parent": model.name})
    return RetrainingResult(
        earlier, len(later), _change(model, load_model(str(out), str(device)), later)
    )


def _change(old: ModelBundle, new: ModelBundle, games: Sequence[Game]) -> Estimate:
    before, after = (score_games(model, games, None) for model in (old, new))
    odds = (before["intuition"]["p"] + 1e-9) / (after["intuition"]["p"] + 1e-9)
    return Estimate.of(resampled(before["game"], np.log(odds)))
