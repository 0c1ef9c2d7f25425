"""Scores examined moves against what honest players of the same rating do in their place."""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np
from scipy.special import expit

from kibitzd_models.arrays import Array
from kibitzd_models.assistance.examined_move import ExaminedMove
from kibitzd_models.assistance.features import (
    Conditions,
    counted_loss,
    move_features,
    position_features,
)
from kibitzd_models.errors import ModelError

DETECTOR_FILE = "assistance.json"
BUNDLED_DETECTOR = Path(__file__).parents[1] / "weights" / DETECTOR_FILE
FORMAT = 1
# The middles of the rating bands. Between two, their figures are blended.
BAND_RATINGS = (1600, 2000, 2400)
MIN_CALIBRATION_PLAYERS = 20
_HELPED_SHARE = 1 / 3


class MoveWeights(msgspec.Struct, frozen=True):
    """How much a move looks like help. They are learned from synthetic help."""

    engine_odds: list[float]  # a logistic model of an engine's move against a person's
    measures: list[float]  # how much each column of `measure` counts

    def measure(self, moves: Sequence[ExaminedMove], conditions: Conditions) -> Array:
        """For each move: the log odds of occasional help, the match, and two measures of loss."""
        features = np.hstack([move_features(moves), position_features(moves, conditions)])
        helped = np.log1p(_HELPED_SHARE * np.expm1(features @ self.engine_odds))
        lost = np.array([counted_loss(move) for move in moves])
        return np.column_stack([helped, [move.matched for move in moves], np.sqrt(lost), lost])

    def signal(self, moves: Sequence[ExaminedMove], conditions: Conditions) -> Array:
        signal: Array = self.measure(moves, conditions) @ self.measures
        return signal


class Expectations(msgspec.Struct, frozen=True):
    """Regressions on `position_features`, fitted to honest players."""

    signal: list[float]  # linear
    match: list[float]  # logistic
    loss: list[float]  # log-linear
    loss_dispersion: float  # the variance of a move's loss, over its mean


class Calibration(msgspec.Struct, frozen=True):
    """How honest players differ from the expectations, for one engine and kind of game."""

    engine: str
    category: str
    players: int
    match_shift: float  # in log odds
    loss_ratio: float
    # One figure for each of `BAND_RATINGS`, all in the signal's unit.
    offset: list[float]
    move_spread: list[float]
    # How far players' own long-run means differ, as they do where a rating lags.
    player_spread: list[float]


class ScoredMoves(NamedTuple):
    """The arrays have an item for each move."""

    excess: Array  # Its mean is 0 and its variance about 1 for honest players.
    log_odds: Array  # of help on one move in three, against none
    match_p: Array
    expected_lost: Array
    player_spread: float  # in the unit of `excess`
    calibration_players: int  # 0 if these conditions were not calibrated


class AssistanceDetector(msgspec.Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    network: str  # the version of the human model that it was fitted to
    sample: int  # the size of that fit, as `--sample` gives it
    weights: MoveWeights
    expectations: Expectations
    calibrations: list[Calibration]

    @classmethod
    def load(cls, folder: Path | None = None) -> "AssistanceDetector":
        """The one that `kibitzd refit --assistance` left in that folder, or else the bundled."""
        own = folder and folder / DETECTOR_FILE
        path, fix = (
            (own, "delete it") if own and own.exists() else (BUNDLED_DETECTOR, "install again")
        )
        try:
            detector = msgspec.json.decode(path.read_bytes(), type=cls)
        except (OSError, msgspec.DecodeError) as error:
            raise ModelError(f"{path} is damaged ({error}); {fix}") from error
        if detector.format > FORMAT:
            raise ModelError(f"{path} was written by a newer kibitzd; upgrade to use it")
        return detector

    def encode(self) -> str:
        return msgspec.json.format(msgspec.json.encode(self), indent=0).decode() + "\n"

    @property
    def version(self) -> str:
        return hashlib.sha256(msgspec.json.encode(self)).hexdigest()[:8]

    def is_calibrated(self, category: str, engine: str) -> bool:
        return any(
            (one.category, one.engine) == (category, engine)
            and one.players >= MIN_CALIBRATION_PLAYERS
            for one in self.calibrations
        )

    def score(
        self, moves: Sequence[ExaminedMove], conditions: Conditions, engine: str
    ) -> ScoredMoves:
        """By the nearest calibration. It needs no search, so stored moves can be scored again."""
        category = conditions.category
        nearest = max(
            self.calibrations,
            key=lambda one: (one.category == category, one.engine == engine, one.players),
        )
        offset, move_spread, player_spread = (
            float(np.interp(conditions.rating, BAND_RATINGS, bands))
            for bands in (nearest.offset, nearest.move_spread, nearest.player_spread)
        )
        if not moves:
            nothing = np.empty(0)
            return ScoredMoves(nothing, nothing, nothing, nothing, 0, 0)
        position, expected = position_features(moves, conditions), self.expectations
        measures = self.weights.measure(moves, conditions)
        return ScoredMoves(
            (measures @ self.weights.measures - position @ expected.signal - offset) / move_spread,
            measures[:, 0],
            expit(position @ expected.match + nearest.match_shift),
            np.exp(position @ expected.loss) * nearest.loss_ratio,
            player_spread / move_spread,
            nearest.players if self.is_calibrated(category, engine) else 0,
        )
