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
from kibitzd_models.predictors.bundle import Bundle
from kibitzd_models.profiles.index import Lineup
from kibitzd_pipelines.evaluation.fair_play.assistance import Screening, screen
from kibitzd_pipelines.evaluation.fair_play.identity import (
    Gain,
    Ranking,
    gain,
    handed_over,
    hear,
    rank,
)
from kibitzd_pipelines.events import Evidence
from kibitzd_pipelines.fair_play.evidence import Seat, comparable, foresee
from kibitzd_pipelines.progress import in_parallel

MOST_GAMES, HANDOVER_GAMES, SCREENED_GAMES, HELPED_GAMES = 100, 30, 30, 10
_SCREENED_PLAYERS = 200
_CONTROL_GAMES = 20


def read_roster(path: Path) -> dict[str, str]:
    """Each player's group."""
    rows = list(csv.DictReader(read_lines(path), delimiter="\t", restval=""))
    if not rows or "player" not in rows[0]:
        raise InputError(f"{path} needs a tab-separated header with `player`, and perhaps `group`")
    return {player_key(row["player"]): row.get("group") or "all" for row in rows}


class Subject(NamedTuple):
    key: str
    group: str
    # Among the group. The scores themselves would take memory for every pair of players.
    rankings: dict[tuple[int, int], Ranking]
    evidence: list[list[Evidence]]  # of identity
    gain: Gain
    control: Gain | None  # with another player's profile
    handover: list[list[Evidence]] | None
    screening: Screening | None
    new_opening: bool  # whether the commonest first move with White is not the profile's
    clocked: bool


@dataclass(frozen=True)
class Roster:
    groups: Mapping[str, str]
    seats: Mapping[str, list[Seat]]  # of those who have a profile and later games
    lineup: Lineup
    reference: Bundle
    searcher: Searcher | None

    def try_all(self, threads: int) -> list[Subject]:
        return list(in_parallel(self.try_player, sorted(self.seats), threads, "trying", "players"))

    def try_player(self, key: str) -> Subject:
        seats, place = self.seats[key][:MOST_GAMES], self.lineup.places[key]
        foreseen, screening = foresee(seats, self.reference), None
        if self.searcher and key in self._screened:
            helped = HELPED_GAMES if self._screened.index(key) % 2 else 0
            some = seats[:SCREENED_GAMES], foreseen[:SCREENED_GAMES]
            screening = screen(*some, helped, self.reference, self.searcher)
        control = handover = None
        if stranger := self._stranger(key):
            other, games = stranger
            theirs = self.lineup.profiles[self.lineup.places[other]]
            control = gain(theirs, seats[:_CONTROL_GAMES], foreseen[:_CONTROL_GAMES])
            handover = handed_over(
                games, self._ratings[key] or None, place, self.lineup, self.reference
            )
        profile = self.lineup.profiles[place]
        hearing = hear(seats, place, self.lineup, foreseen, screening.blunders if screening else {})
        return Subject(
            key,
            self.groups[key],
            rank(hearing.scores, place, self._places[self.groups[key]]),
            hearing.evidence,
            gain(profile, seats, foreseen),
            control,
            handover,
            screening,
            _first_move(seats) != profile.repertoire.first_move,
            2 * sum(any(seat.game.left_s) for seat in seats) > len(seats),
        )

    @cached_property
    def _places(self) -> dict[str, list[int]]:
        """Of each group's players in the lineup."""
        places: dict[str, list[int]] = {}
        for key in sorted(self.seats):
            places.setdefault(self.groups[key], []).append(self.lineup.places[key])
        return places

    @cached_property
    def _ratings(self) -> dict[str, int]:
        return {key: _rating(seats) for key, seats in self.seats.items()}

    @cached_property
    def _screened(self) -> list[str]:
        """Those with games enough, the smaller groups first."""
        sizes = Counter(self.groups.values())
        enough = [key for key, seats in self.seats.items() if len(seats) >= SCREENED_GAMES]
        return sorted(enough, key=lambda key: (sizes[self.groups[key]], key))[:_SCREENED_PLAYERS]

    def _stranger(self, key: str) -> tuple[str, list[Seat]] | None:
        """The player nearest in rating who has games enough on the same site at the same speed."""
        own, profile = self.seats[key][:MOST_GAMES], self.lineup.profiles[self.lineup.places[key]]
        kinds = Counter((s.game.pool, s.game.speed) for s in own if comparable(profile, s.game))
        if not kinds:
            return None
        kind, rating = kinds.most_common(1)[0][0], self._ratings[key]
        for other in sorted(self.seats, key=lambda other: abs(self._ratings[other] - rating)):
            alike = [
                seat for seat in self.seats[other] if (seat.game.pool, seat.game.speed) == kind
            ]
            if other != key and len(alike) >= HANDOVER_GAMES:
                return other, alike[:HANDOVER_GAMES]
        return None


def _rating(seats: list[Seat]) -> int:
    return round(statistics.median(seat.player.rating or 0 for seat in seats[:HANDOVER_GAMES]))


def _first_move(seats: list[Seat]) -> str | None:
    firsts = Counter(seat.game.moves[0] for seat in seats if seat.white)
    return firsts.most_common(1)[0][0] if firsts else None
