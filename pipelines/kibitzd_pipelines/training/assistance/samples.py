"""Splits players into those who fit the weights, set the thresholds, and are reported on."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Set
from itertools import zip_longest
from typing import Literal, get_args

from kibitzd_models.assistance.detector import MIN_CALIBRATION_PLAYERS
from kibitzd_models.assistance.features import Conditions
from kibitzd_models.game import Game
from kibitzd_pipelines.fair_play.assistance_score import EVENT_GAMES
from kibitzd_pipelines.fair_play.evidence import PlayerGame, games_by_player
from kibitzd_pipelines.fair_play.findings import MIN_GAMES

Part = Literal["fit", "thresholds", "report"]
# One player's games: in one tournament over the board, or the first few online.
Subject = list[PlayerGame]

OVER_THE_BOARD = "over-the-board classical"
# How many players of each kind of game a sample has, for each who plays over the board.
_SHARES = {OVER_THE_BOARD: 1, "blitz": 0.6}
_OTHER_SHARE = 0.4
_ONLINE_GAMES, _FULL_EVENT_GAMES, _MIN_PLIES = 10, 9, 21


class Samples:
    """A larger sample begins with every player of a smaller one, so it reuses their searches."""

    def __init__(self, games: Iterable[Game], leave_out: Set[str] = frozenset()) -> None:
        groups: dict[tuple[str, str | None, str], Subject] = defaultdict(list)
        for key, sides in games_by_player(games).items():
            for side in sides if key not in leave_out else ():
                if side.player.rating and len(side.game.moves) >= _MIN_PLIES:
                    conditions = conditions_of(side)
                    event = None if conditions.online else side.game.event or ""
                    groups[key, event, conditions.category].append(side)
        events = sorted({event for _, event, _ in groups if event is not None})
        split: dict[str, list[tuple[Part, Subject]]] = defaultdict(list)
        for (key, event, category), sides in sorted(groups.items(), key=lambda g: _hash(g[0][0])):
            if len(sides) >= MIN_GAMES:
                # A tournament stays in one part, as its players met each other.
                part = get_args(Part)[(_hash(key) if event is None else events.index(event)) % 3]
                split[category].append((part, sides[: EVENT_GAMES if event else _ONLINE_GAMES]))
        self._subjects: dict[tuple[str, Part], list[Subject]] = {}
        for category, subjects in split.items():
            # With too few to divide, calibration comes first.
            scarce = sum(part == "thresholds" for part, _ in subjects) < MIN_CALIBRATION_PLAYERS
            for wanted in get_args(Part):
                self._subjects[category, wanted] = _by_turns(
                    one for part, one in subjects if ("thresholds" if scarce else part) == wanted
                )
        self.categories = sorted(split)

    def take(self, category: str, part: Part, size: float, at_least: int = 0) -> list[Subject]:
        """`size` is the number of players over the board. Other kinds of game have fewer."""
        count = max(at_least, round(size * _SHARES.get(category, _OTHER_SHARE)))
        return self._subjects[category, part][:count]


def conditions_of(side: PlayerGame) -> Conditions:
    assert side.player.rating
    return Conditions.of(side.game, side.player.rating)


def rating_band(rating: int) -> int:
    return (rating >= 1800) + (rating >= 2200)


def _by_turns(subjects: Iterable[Subject]) -> list[Subject]:
    """One from each rating band in turn, and those with a full event's games first."""
    bands: list[list[Subject]] = [[], [], []]
    for subject in sorted(subjects, key=lambda sides: len(sides) < _FULL_EVENT_GAMES):
        bands[rating_band(conditions_of(subject[0]).rating)].append(subject)
    return [subject for row in zip_longest(*bands) for subject in row if subject]


def _hash(text: str) -> int:
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest())
