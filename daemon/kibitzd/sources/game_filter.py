"""Which games are wanted: filters, and daily quotas by speed and rating."""

import re
from collections import Counter
from collections.abc import Set
from datetime import UTC, date, datetime
from math import inf
from typing import NamedTuple

from kibitzd.config import Settings
from kibitzd_models.errors import InputError
from kibitzd_models.game import Game
from kibitzd_models.game.time_control import SPEEDS, possible_time_controls

_QUOTA = re.compile(r"(?:([a-zA-Z]+):?)?(?:(\d*)-(\d*))?=(\d+)")


class Quota(NamedTuple):
    speed: str | None
    lowest: float
    highest: float
    games: int

    @classmethod
    def parse(cls, text: str) -> "Quota":
        if not (parts := _QUOTA.fullmatch(text.replace(" ", ""))):
            raise InputError(
                f"{text!r} is not a quota; write SPEED:LOW-HIGH=GAMES, as in blitz:1200-1599=500, "
                "rapid=200 or 2400-=1000"
            )
        speed, lowest, highest, games = parts.groups()
        return cls(
            speed and _speed(speed), float(lowest or -inf), float(highest or inf), int(games)
        )

    def covers(self, game: Game) -> bool:
        """By the players' mean rating. An unrated pair fits only a quota for all ratings."""
        if self.speed not in (None, _speed_of(game)):
            return False
        if ratings := [player.rating for player in (game.white, game.black) if player.rating]:
            return self.lowest <= sum(ratings) // len(ratings) <= self.highest
        return (self.lowest, self.highest) == (-inf, inf)


class GameFilter:
    def __init__(self, settings: Settings) -> None:
        self._speeds = parse_speeds(settings.speeds)
        self._rated = settings.rated
        self._quotas = [Quota.parse(text) for text in settings.quota]
        self._day: date | None = None
        self._taken: Counter[Quota] = Counter()

    def wants(self, game: Game) -> bool:
        """A game whose source does not state its speed, or whether it is rated, passes."""
        control = game.time_control
        right_speed = not (self._speeds and control) or has_speed(game, self._speeds)
        return right_speed and not (self._rated and game.rated is False)

    def admits(self, game: Game) -> bool:
        """For a finished game, whose speed can be told even without a time control."""
        return self.wants(game) and (not self._speeds or has_speed(game, self._speeds))

    def collects_speed(self, speed: str) -> bool:
        has_room = not self._quotas or any(quota.speed in (None, speed) for quota in self._open())
        return has_room and (not self._speeds or speed in map(_speed_named, self._speeds))

    def collect(self, game: Game) -> bool:
        """Whether a game is wanted. If so, it is counted toward the first quota that it fits."""
        if not (game.playable and self.wants(game)):
            return False
        quota = next((quota for quota in self._open() if quota.covers(game)), None)
        if quota:
            self._taken[quota] += 1
        return quota is not None or not self._quotas

    def _open(self) -> list[Quota]:
        if (today := datetime.now(UTC).date()) != self._day:
            self._day, self._taken = today, Counter()
        return [quota for quota in self._quotas if self._taken[quota] < quota.games]


def parse_speeds(lists: list[str]) -> set[str]:
    """Names of speeds, and exact time controls as `TimeControl` writes them."""
    names = (name.strip() for names in lists for name in names.split(","))
    return {_exact_control(name) if name[:1].isdigit() else _speed(name) for name in names}


def has_speed(game: Game, speeds: Set[str]) -> bool:
    """Whether it is played at one of those from `parse_speeds`."""
    return game.speed in speeds or str(game.time_control) in speeds


def _exact_control(text: str) -> str:
    if not (meanings := possible_time_controls(text)):
        raise InputError(f"{text!r} is not a time control; write minutes+seconds, as in 45+45")
    if meanings[0].base_s < meanings[-1].base_s:
        base, _, increment = text.partition("+")
        raise InputError(
            f"{text!r} could be minutes or seconds; write {base}min+{increment or 0} "
            f"or {base}s+{increment or 0}"
        )
    return str(meanings[0])


def _speed_named(speed_or_control: str) -> str:
    controls = possible_time_controls(speed_or_control, online=True)
    return controls[0].speed if controls else speed_or_control


def _speed(name: str) -> str:
    for speed in SPEEDS:
        if speed.lower() == name.strip().lower():
            return speed
    raise InputError(f"{name!r} is not a speed; use {', '.join(SPEEDS)}, or 45+45")


def _speed_of(game: Game) -> str | None:
    return game.time_control.speed if game.time_control else None
