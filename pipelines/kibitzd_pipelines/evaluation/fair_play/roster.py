"""Runs every player of a roster through the profiles and the engine."""

import csv
import statistics
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from kibitzd_models.engine.stockfish import Searcher
from kibitzd_models.errors import InputError
from kibitzd_models.game import player_key
from kibitzd_models.io.text_files import read_lines
from kibitzd_models.predictors.bundle import ModelBundle
from kibitzd_models.profiles.index import ProfileIndex
from kibitzd_pipelines.evaluation.fair_play.assistance import AssistanceResult, evaluate_assistance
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
from kibitzd_pipelines.progress import in_parallel

MAX_GAMES, HANDOVER_GAMES, SCREENED_GAMES, HELPED_GAMES = 100, 30, 30, 10
_SCREENED_PLAYERS = 200
_CONTROL_GAMES = 20


def read_roster(path: Path) -> dict[str, str]:
    """Each player's group."""
    rows = list(csv.DictReader(read_lines(path), delimiter="\t", restval=""))
    if not rows or "player" not in rows[0]:
        raise InputError(f"{path} needs a tab-separated header with `player`, and perhaps `group`")
    return {player_key(row["player"]): row.get("group") or "all" for row in rows}


class PlayerResult(NamedTuple):
    key: str
    group: str
    # Among the group. The scores themselves would take memory for every pair of players.
    rankings: dict[tuple[int, int], Ranking]
    evidence: list[list[Evidence]]  # of identity
    gain: Gain
    control: Gain | None  # with another player's profile
    handover: list[list[Evidence]] | None
    assistance: AssistanceResult | None
    new_opening: bool  # whether the commonest first move with White is not the profile's
    clocked: bool


@dataclass(frozen=True)
class RosterEvaluator:
    groups: Mapping[str, str]
    player_games: Mapping[str, list[PlayerGame]]  # of those who have a profile and later games
    profile_index: ProfileIndex
    reference: ModelBundle
    searcher: Searcher | None

    def evaluate_all(self, threads: int) -> list[PlayerResult]:
        return list(
            in_parallel(
                self.evaluate_player, sorted(self.player_games), threads, "trying", "players"
            )
        )

    def evaluate_player(self, key: str) -> PlayerResult:
        player_games, place = self.player_games[key][:MAX_GAMES], self.profile_index.places[key]
        expectations, assistance = predict_games(player_games, self.reference), None
        if self.searcher and key in self._screened:
            helped = HELPED_GAMES if self._screened.index(key) % 2 else 0
            some = player_games[:SCREENED_GAMES], expectations[:SCREENED_GAMES]
            assistance = evaluate_assistance(*some, helped, self.reference, self.searcher)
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
            assistance.blunders if assistance else {},
        )
        return PlayerResult(
            key,
            self.groups[key],
            rank(identity_scores.scores, place, self._places[self.groups[key]]),
            identity_scores.evidence,
            gain(profile, player_games, expectations),
            control,
            handover,
            assistance,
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
        for other in sorted(
            self.player_games, key=lambda other: abs(self._ratings[other] - rating)
        ):
            alike = [
                player_game
                for player_game in self.player_games[other]
                if (player_game.game.pool, player_game.game.speed) == kind
            ]
            if other != key and len(alike) >= HANDOVER_GAMES:
                return other, alike[:HANDOVER_GAMES]
        return None


def _rating(player_games: list[PlayerGame]) -> int:
    return round(
        statistics.median(
            player_game.player.rating or 0 for player_game in player_games[:HANDOVER_GAMES]
        )
    )


def _first_move(player_games: list[PlayerGame]) -> str | None:
    firsts = Counter(player_game.game.moves[0] for player_game in player_games if player_game.white)
    return firsts.most_common(1)[0][0] if firsts else None
