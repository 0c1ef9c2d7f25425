"""Games on disk, put through the same identity scorers and examinations as live ones."""

from collections.abc import Iterator, Sequence

import msgspec
import numpy as np
import structlog

from kibitzd_models.errors import EngineError
from kibitzd_models.predictors.bundle import ModelBundle
from kibitzd_models.profiles.identity_scorer import IdentityScorer
from kibitzd_models.profiles.index import ProfileIndex
from kibitzd_models.profiles.observed_moves import ObservedMoves
from kibitzd_pipelines.events import Evidence
from kibitzd_pipelines.fair_play.evidence import PlayerGame, identity_evidence, predict_games
from kibitzd_pipelines.fair_play.examiner import Examiner
from kibitzd_pipelines.fair_play.explain import is_match
from kibitzd_pipelines.fair_play.findings import MIN_GAMES, TOO_FEW

log = structlog.get_logger()
NOBODY = "nobody enrolled"
_CANDIDATES = 10


class ProfileMatch(msgspec.Struct):
    player: str
    score: float  # log odds, against anyone of that rating


class Identification(msgspec.Struct):
    player: str
    games: int
    candidates: list[ProfileMatch]
    verdict: str  # a candidate's name, or why there is none


def identify(
    player: str,
    player_games: Sequence[PlayerGame],
    profile_index: ProfileIndex,
    reference: ModelBundle,
) -> Identification:
    scores = np.zeros(len(profile_index))
    for player_game in player_games:
        identity_scorer = _score_identity(player_game, profile_index, reference)
        scores += identity_scorer.overall(identity_scorer.clock(player_game.game.speed))
    best = np.argsort(-scores)[: _CANDIDATES if player_games else 0].tolist()
    candidates = [
        ProfileMatch(profile_index.profiles[p].metadata.name, round(float(scores[p]), 2))
        for p in best
    ]
    verdict = TOO_FEW if len(player_games) < MIN_GAMES else NOBODY
    if verdict == NOBODY and is_match(scores.max(), len(player_games)):
        verdict = candidates[0].player
    return Identification(player, len(player_games), candidates, verdict)


def collect_evidence(
    player_game: PlayerGame,
    profile_index: ProfileIndex,
    reference: ModelBundle,
    examiner: Examiner | None,
) -> Iterator[Evidence]:
    if (place := profile_index.places.get(player_game.player.key)) is not None:
        yield identity_evidence(
            player_game, _score_identity(player_game, profile_index, reference), place
        )
    if examiner:
        try:
            yield examiner.evidence(player_game)
        except EngineError as error:
            log.warning("a game could not be examined", game=player_game.game.id, cause=str(error))
            yield player_game.evidence("assistance")


def _score_identity(
    player_game: PlayerGame, profile_index: ProfileIndex, reference: ModelBundle
) -> IdentityScorer:
    (identity_scorer := IdentityScorer(profile_index)).add_moves(
        ObservedMoves.of(player_game.turns, *predict_games([player_game], reference))
    )
    return identity_scorer
