"""Fine-tunes every layer on one player, as in "Learning Models of Individual Behavior in Chess"."""

import copy
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from math import log
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from kibitzd_models.arrays import Array
from kibitzd_models.game import Game, Turn, player_key
from kibitzd_models.predictors.bundle import ModelBundle
from kibitzd_models.predictors.protocol import Forecast
from kibitzd_models.predictors.scorer.network import MoveScorer
from kibitzd_models.predictors.scorer.predictor import Scorer
from kibitzd_models.predictors.scorer.weights import ScorerWeights
from kibitzd_models.profiles.builder import MIN_GAMES, build_profile
from kibitzd_pipelines.progress import progress
from kibitzd_pipelines.training.corpus import Corpus
from kibitzd_pipelines.training.trainable import TrainableScorer

_VALIDATION_SHARE, _MIN_VALIDATION_GAMES = 0.1, 10
_BATCH, _RATE, _PASSES = 256, 1e-4, 3
# The paper's: plies are drawn from Beta(2, 6) over 150, and the rate drops tenfold three times.
_ALPHA, _BETA, _LONGEST_PLIES = 2, 6, 150
_DROPS = (1 / 2, 2 / 3, 5 / 6)


class FineTuningResult(NamedTuple):
    network: MoveScorer
    # On the player's latest games, which neither saw. Both have the player's book.
    log_loss: float
    adapter_log_loss: float

    @property
    def won(self) -> bool:
        return self.log_loss < self.adapter_log_loss


def fine_tune(
    name: str, games: Sequence[Game], reference: ModelBundle, device: torch.device
) -> FineTuningResult | None:
    """`games` are the oldest first. None if there are too few to validate on."""
    held_out = max(_MIN_VALIDATION_GAMES, round(_VALIDATION_SHARE * len(games)))
    learnt, key = games[:-held_out], player_key(name)
    if len(learnt) < MIN_GAMES:
        return None
    network = _trained(reference.scorer, learnt, key, device).cpu()

    profile = build_profile(name, learnt, reference)
    turns = [turn for game in games[-held_out:] for turn in game.turns_of(game.white.key == key)]
    tuned = Scorer(ScorerWeights(network, reference.book), torch.device("cpu"))
    own = [
        profile.personalize(turn, forecast, None)
        for turn, forecast in zip(
            turns, replace(reference, predictor=tuned).predict(turns), strict=True
        )
    ]
    adapted = [
        profile.personalize(turn, forecast, forecast.shortlist)
        for turn, forecast in zip(turns, reference.predict(turns), strict=True)
    ]
    return FineTuningResult(network, _log_loss(turns, own), _log_loss(turns, adapted))


def _trained(start: Scorer, games: Sequence[Game], key: str, device: torch.device) -> MoveScorer:
    network = copy.deepcopy(start.network).to(device).train()
    trainable = TrainableScorer(ScorerWeights(network, start.book), own_book=False)
    optimiser = torch.optim.AdamW(network.parameters(), _RATE, weight_decay=0, fused=True)
    games = [game for game in games if not (game.white.bot or game.black.bot)]
    with tempfile.TemporaryDirectory() as folder:
        corpus = Corpus.write(Path(folder), games)
        batches = _draw(games, key)
        drops = [round(share * len(batches)) for share in _DROPS]
        schedule = torch.optim.lr_scheduler.MultiStepLR(optimiser, drops, 0.1)
        with progress("fine-tuning", batches.size, "positions") as bar:
            for batch in batches:
                arrays = trainable.prepare(corpus.batch(batch))
                moves, others = trainable.losses(*(torch.from_numpy(a).to(device) for a in arrays))
                optimiser.zero_grad()
                (moves + others).backward()
                optimiser.step()
                schedule.step()
                bar.update(len(batch))
    return network


def _draw(games: Sequence[Game], key: str) -> Array:
    """Batches of the player's own moves, counted through all the games."""
    begins = np.cumsum([0, *(len(game.moves) for game in games)])
    own = [
        (begin + turn.plies, turn.plies)
        for begin, game in zip(begins, games, strict=False)
        for turn in game.turns_of(game.white.key == key)
    ]
    moves, plies = np.array(own).T
    along = ((plies + 1) / _LONGEST_PLIES).clip(max=0.95)
    weights = along ** (_ALPHA - 1) * (1 - along) ** (_BETA - 1)
    steps = max(len(_DROPS) + 1, _PASSES * len(moves) // _BATCH)
    return np.random.default_rng(0).choice(moves, (steps, _BATCH), p=weights / weights.sum())


def _log_loss(turns: Sequence[Turn], forecasts: Sequence[Forecast]) -> float:
    pairs = zip(turns, forecasts, strict=True)
    return -sum(log(forecast.of(turn.played)[0] + 1e-12) for turn, forecast in pairs) / len(turns)
