"""Runs every player of a roster through the profiles and the engine."""

import statistics
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from kibitzd_models.predictors.bundle import ModelBundle
from kibitzd_models.profiles.index import ProfileIndex
from kibitzd_pipelines.evaluation.fair_play.identity import (
    Gain,
    Ranking,
    gain,
    handed_over,
    rank,
    score_identity,
)
from kibitzd_pipelines.events import Evidence
from kibitzd_pipelines.fair_play.evidence import PlayerGame, comparable, predict_games
from kibitzd_pipelines.fair_play.examiner import Examiner
from kibitzd_pipelines.progress import in_parallel
from kibitzd_pipelines.training.assistance.synthetic_help import BLUNDER

MAX_GAMES, HANDOVER_GAMES, SCREENED_GAMES = 100, 30, 30
_SCREENED_PLAYERS = 200
_CONTROL_GAMES = 20


class PlayerResult(NamedTuple):
    key: str
    group: str
    # Among the group. The scores themselves would take memory for every pair of players.
    rankings: dict[tuple[int, int], Ranking]
    evidence: list[list[Evidence]]  # of identity
    gain: Gain
    control: Gain | None  # with another player's profile
    handover: list[list[Evidence]] | None
    blunders_known: bool  # whether the engine has examined the games
    new_opening: bool  # whether the commonest first move with White is not the profile's
    clocked: bool


@dataclass(frozen=True)
class RosterEvaluator:
    groups: Mapping[str, str]
    player_games: Mapping[str, list[PlayerGame]]  # of those who have a profile and later games
    profile_index: ProfileIndex
    reference: ModelBundle
    examiner: Examiner | None

    def evaluate_all(self, threads: int) -> list[PlayerResult]:
        return list(
            in_parallel(
                self.evaluate_player, sorted(self.player_games), threads, "trying", "players"
            )
        )

    def evaluate_player(self, key: str) -> PlayerResult:
        player_games, place = self.player_games[key][:MAX_GAMES], self.profile_index.places[key]
        expectations, blunders = predict_games(player_games, self.reference), {}
        if self.examiner and key in self._screened:
            examined = map(self.examiner.evidence, player_games[:SCREENED_GAMES])
            blunders = {evidence.game: _blunders(evidence) for evidence in examined}
        control = handover = None
        if stranger := self._stranger(key):
            other, games = stranger
            theirs = self.profile_index.profiles[self.profile_index.places[other]]
            control = gain(theirs, player_games[:_CONTROL_GAMES], expectations[:_CONTROL_GAMES])
            handover = handed_over(
                games, self._ratings[key] or None, place, self.profile_index, self.reference
            )
        profile = self.profile_index.profiles[place]
        identity_scores = score_identity(
            player_games,
            place,
            self.profile_index,
            expectations,
            blunders,
        )
        return PlayerResult(
            key,
            self.groups[key],
            rank(identity_scores.scores, place, self._places[self.groups[key]]),
            identity_scores.evidence,
            gain(profile, player_games, expectations),
            control,
            handover,
            bool(blunders),
            _first_move(player_games) != profile.repertoire.first_move,
            2 * sum(any(player_game.game.left_s) for player_game in player_games)
            > len(player_games),
        )

    @cached_property
    def _places(self) -> dict[str, list[int]]:
        """Of each group's players in the profile index."""
        places: dict[str, list[int]] = {}
        for key in sorted(self.player_games):
            places.setdefault(self.groups[key], []).append(self.profile_index.places[key])
        return places

    @cached_property
    def _ratings(self) -> dict[str, int]:
        return {key: _rating(player_games) for key, player_games in self.player_games.items()}

    @cached_property
    def _screened(self) -> list[str]:
        """Those with games enough, the smaller groups first."""
        sizes = Counter(self.groups.values())
        enough = [
            key
            for key, player_games in self.player_games.items()
            if len(player_games) >= SCREENED_GAMES
        ]
        return sorted(enough, key=lambda key: (sizes[self.groups[key]], key))[:_SCREENED_PLAYERS]

    def _stranger(self, key: str) -> tuple[str, list[PlayerGame]] | None:
        """The player nearest in rating who has games enough on the same site at the same speed."""
        own, profile = (
            self.player_games[key][:MAX_GAMES],
            self.profile_index.profiles[self.profile_index.places[key]],
        )
        kinds = Counter((s.game.pool, s.game.speed) for s in own if comparable(profile, s.game))
        if not kinds:
            return None
        kind, rating = kinds.most_common(1)[0][0], self._ratings[key]
        wanted = min(HANDOVER_GAMES, len(own))  # Over the board, few players have as many.
        for other in sorted(
            self.player_games, key=lambda other: abs(self._ratings[other] - rating)
        ):
            alike = [
                player_game
                for player_game in self.player_games[other]
                if (player_game.game.pool, player_game.game.speed) == kind
            ]
            if other != key and len(alike) >= wanted:
                return other, alike[:wanted]
        return None


def _blunders(evidence: Evidence) -> set[int]:
    assert evidence.assistance and evidence.assistance.examination
    return {move.ply for move in evidence.assistance.examination.examined if move.lost > BLUNDER}


def _rating(player_games: list[PlayerGame]) -> int:
    return round(
        statistics.median(
            player_game.player.rating or 0 for player_game in player_games[:HANDOVER_GAMES]
        )
    )


def _first_move(player_games: list[PlayerGame]) -> str | None:
    firsts = Counter(player_game.game.moves[0] for player_game in player_games if player_game.white)
    return firsts.most_common(1)[0][0] if firsts else None
