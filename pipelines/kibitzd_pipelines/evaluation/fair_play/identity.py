"""Puts a player's later games through the profiles, as the daemon would, and ranks them."""

from collections.abc import Mapping, Sequence, Set
from typing import NamedTuple

import numpy as np

from kibitzd_models.arrays import Array
from kibitzd_models.game import Turn
from kibitzd_models.predictors.bundle import ModelBundle
from kibitzd_models.predictors.protocol import Forecast
from kibitzd_models.profiles.identity_scorer import IdentityScorer, overall
from kibitzd_models.profiles.index import ProfileIndex
from kibitzd_models.profiles.observed_moves import ObservedMoves
from kibitzd_models.profiles.profile import Profile
from kibitzd_pipelines.evaluation.scoring import FIRST_SCORED_PLY
from kibitzd_pipelines.events import Evidence
from kibitzd_pipelines.fair_play.evidence import (
    EVERY_PLIES,
    PlayerGame,
    identity_evidence,
    predict_games,
)

# Which of a player's moves are looked at.
ALL_PLIES, SCORED_PLIES, BLUNDERS = range(3)
VIEWS = ("all plies", f"from ply {FIRST_SCORED_PLY}", "blunders only")
_GAMES_RANKED = {ALL_PLIES: (1, 10, 30, 100), SCORED_PLIES: (1, 10, 30, 100), BLUNDERS: (30,)}
RANKINGS = [(view, games) for view, counts in _GAMES_RANKED.items() for games in counts]


class IdentityScores(NamedTuple):
    scores: Array  # by game, view and profile
    evidence: list[list[Evidence]]  # for each game, all that the daemon would have sent


def score_identity(
    player_games: Sequence[PlayerGame],
    place: int,
    profile_index: ProfileIndex,
    expectations: Sequence[list[Forecast]],
    blunders: Mapping[str, Set[int]],
) -> IdentityScores:
    """`place` is that of the profile whose account this is. `blunders` are plies, by game."""
    scores, evidence = [], []
    for player_game, forecasts in zip(player_games, expectations, strict=True):
        identity_scorer, choices = (
            IdentityScorer(profile_index),
            ObservedMoves.of(player_game.turns, forecasts),
        )
        parts, told = [], []
        for stage, state in enumerate(player_game.stages()):
            if (rows := choices.plies // EVERY_PLIES == stage).any():
                parts.append(identity_scorer.add_moves(choices.rows(rows)))
            told.append(identity_evidence(state, identity_scorer, place))
        book, style = map(np.concatenate, zip(*parts, strict=True))
        late = choices.plies + 1 >= FIRST_SCORED_PLY
        bad = np.isin(choices.plies + 1, list(blunders.get(player_game.game.id, ())))
        views = (overall(rows @ book, rows @ style) for rows in (late, bad))
        scores.append(
            [identity_scorer.overall(identity_scorer.clock(player_game.game.speed)), *views]
        )
        evidence.append(told)
    return IdentityScores(np.array(scores, np.float32), evidence)


class Ranking(NamedTuple):
    """How a player's own profile fares among some others."""

    first: bool
    own: float
    best_other: float


def rank(scores: Array, place: int, among: Sequence[int]) -> dict[tuple[int, int], Ranking]:
    """Each of `RANKINGS` that a hearing has games enough for. `among` are places, with its own."""
    own, rankings = among.index(place), {}
    for view, games in RANKINGS:
        if len(scores) >= games:
            totals = scores[:games, view, among].sum(0)
            best_other = np.delete(totals, own).max(initial=-np.inf)
            first = bool(totals.argmax() == own)
            rankings[view, games] = Ranking(first, float(totals[own]), float(best_other))
    return rankings


def handed_over(
    player_games: Sequence[PlayerGame],
    rating: int | None,
    place: int,
    profile_index: ProfileIndex,
    reference: ModelBundle,
) -> list[list[Evidence]]:
    """Someone else's games, played on the account at that place and under its rating."""
    posing = [player_game.rerated(rating) for player_game in player_games]
    alone = ProfileIndex([profile_index.profiles[place]])
    return score_identity(posing, 0, alone, predict_games(posing, reference), {}).evidence


class Gain(NamedTuple):
    """Sums over moves, with a profile less without. Each is by view, without `BLUNDERS`."""

    moves: Array
    hits: Array
    log_loss: Array


def gain(
    profile: Profile, player_games: Sequence[PlayerGame], expectations: Sequence[list[Forecast]]
) -> Gain:
    rows = np.array(
        [
            _change(profile, turn, forecast)
            for player_game, forecasts in zip(player_games, expectations, strict=True)
            for turn, forecast in zip(player_game.turns, forecasts, strict=True)
        ]
    )
    counted = np.stack([np.ones(len(rows)), rows[:, 0] >= FIRST_SCORED_PLY])
    return Gain(counted.sum(1), counted @ rows[:, 1], counted @ np.log(rows[:, 2]))


def _change(profile: Profile, turn: Turn, forecast: Forecast) -> tuple[float, ...]:
    p, rank = forecast.of(turn.played)
    own_p, own_rank = profile.personalize(turn, forecast, forecast.shortlist).of(turn.played)
    return turn.plies + 1, (own_rank == 1) - (rank == 1), (p + 1e-9) / (own_p + 1e-9)
