"""Fits the thresholds of the identity test to later games of enrolled players."""

from collections.abc import Iterable

from kibitzd_models.errors import InputError
from kibitzd_models.game import Game
from kibitzd_models.predictors.bundle import ModelBundle
from kibitzd_models.profiles.index import ProfileIndex
from kibitzd_pipelines.evaluation.fair_play.fit_thresholds import (
    PlayerEvidence,
    fit_false_alarm_curve,
)
from kibitzd_pipelines.evaluation.fair_play.identity import score_identity
from kibitzd_pipelines.evaluation.fair_play.roster import MAX_GAMES
from kibitzd_pipelines.fair_play.evidence import games_by_player, predict_games
from kibitzd_pipelines.fair_play.thresholds import Thresholds
from kibitzd_pipelines.progress import in_parallel


def fit_identity_thresholds(
    games: Iterable[Game], profiles: ProfileIndex, reference: ModelBundle, threads: int
) -> Thresholds:
    """Each account is taken to have stayed with its owner."""
    if not (by_player := games_by_player(games, profiles.places.keys())):
        raise InputError("nobody in those games has a profile; `kibitzd enroll` makes them")

    def evidence(key: str) -> PlayerEvidence:
        own = by_player[key][:MAX_GAMES]
        expected = predict_games(own, reference)
        return score_identity(own, profiles.places[key], profiles, expected, {}).evidence

    honest = list(in_parallel(evidence, sorted(by_player), threads, "testing", "players"))
    curve = fit_false_alarm_curve(honest)
    return Thresholds(kinds={"identity": curve}, network=reference.network_version)
