"""Time controls, from the PGN standard's form to an arbiter's prose."""

import re
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import cycle, pairwise
from typing import NamedTuple

# Lichess's speeds, by the seconds a player has for forty moves.
_SPEED_LIMITS_S = {"ultraBullet": 30, "bullet": 180, "blitz": 480, "rapid": 1500}
SPEEDS = (*_SPEED_LIMITS_S, "classical", "correspondence")

_BASE, _INCREMENT = r"(\d{1,8}(?:\.\d\d?)?)", r"(\d{1,4}(?:\.\d\d?)?)"
_PERIOD = re.compile(rf"(?:(\d{{1,3}})/)?{_BASE}(?:(?:[+|]|\+?d){_INCREMENT}d?)?")
_WITH_UNITS = re.compile(rf"(\d{{1,4}}(?:\.\d\d?)?)(s|sec|m|min|h)(?:\+{_INCREMENT}(?:s|sec)?)?")
_UNITS_S = {"s": 1, "m": 60, "h": 3600}
_START_TIME = re.compile(r"(\d\d?):(\d\d):(\d\d)")
_CLOCK_FACE = re.compile(r"(?:(\d\d?):(\d\d?):(\d\d?)|(\d\d?):00)(?=\+)")  # 1:30:00+30, 5:00+3
_MINUTES_AND_SECONDS = re.compile(r"(\d\d?)m(?:in)?(\d\d?)s(?:ec)?(?=\+)")
_HOURS = re.compile(
    r"(?<!\d)(\d{1,2}(?:[.,]\d\d?)?)\s*(?:h|hrs?|hours?)(?![a-z])"
    r"(?:\s*(\d\d?)\s*(?:min|m\b|'(?!'))|(\d\d)\b)?"  # with minutes: 1h 30min, 1h30
)
_MINUTES = re.compile(r"(?<!\d)(\d{1,4})\s*(?:min|'(?!'))|\b(?:g|sd)/?\s?(\d{1,4})")
_SECONDS = re.compile(
    r"(?<!\d)(\d{1,4})\s*(?:s\b|sec|seg|''|\\?\")"
    r"|\b(?:d|delay(?: of)?|inc|increment of)[\s/]*(\d{1,4})"
    r"|\+\s*(\d{1,2})(?![\d.]|\s*(?:m|'|/))"
)
_MOVES = re.compile(r"(?:/|first |for )\s*([1-9]\d{0,2})(?!\s*(?:min|sec|'|\d))")
_FROM_MOVE = re.compile(r"from move (\d+)")
_DELAY = re.compile(r"delay|bronstein|(?<![a-z])d[\s/]*\d|\dd\b")
_BEFORE_SUDDEN_DEATH = re.compile(r"\b(\d{1,2})/(\d{1,3})(?=[\s,;].*\bsd)")  # as in 40/120, SD/30
_VERSUS = re.compile(
    r"(?:white:?|w:)?(.+?)(?:\s(?:vs?\.?|versus)\s(?:black:?)?|\bblack:?|\bb:)(.+)"
)


class Period(NamedTuple):
    base_s: float
    increment_s: float = 0
    moves: int | None = None  # None: the rest of the game


@dataclass(frozen=True, slots=True)
class TimeControl:
    """A last period that has a number of moves repeats."""

    periods: tuple[Period, ...]
    delay: bool = False  # whether the increment is a delay, of which nothing can be saved up
    black: "TimeControl | None" = None  # with time odds, when the other fields are White's

    @classmethod
    def of(cls, base_s: float, increment_s: float = 0) -> "TimeControl":
        return cls((Period(base_s, increment_s),))

    @property
    def base_s(self) -> float:
        return self.periods[0].base_s

    @property
    def increment_s(self) -> float:
        return self.periods[0].increment_s

    @property
    def speed(self) -> str:
        if self.base_s >= 86400:
            return "correspondence"
        budget_s = self.base_s + 40 * self.increment_s
        return next((s for s, limit in _SPEED_LIMITS_S.items() if budget_s < limit), "classical")

    def of_side(self, *, white: bool) -> "TimeControl":
        if self.black is None:
            return self
        return replace(self, black=None) if white else self.black

    def period_at(self, move_number: int) -> Period:
        for period in self.periods[:-1]:
            move_number -= period.moves or 0
            if move_number <= 0:
                return period
        return self.periods[-1]

    @property
    def per_move(self) -> bool:
        """Whether each move has the same time, as in correspondence chess."""
        return len(self.periods) == 1 and self.periods[0].moves == 1

    @property
    def later_periods(self) -> tuple[Period, ...]:
        """Those that can begin during a game."""
        return self.periods[1:] or (self.periods if self.periods[0].moves else ())

    def bonus_after(self, move_number: int) -> float:
        """The time added for completing that move, increment aside."""
        for period, following in pairwise(self.periods):
            move_number -= period.moves or 0
            if move_number <= 0:
                return following.base_s if move_number == 0 else 0
        last = self.periods[-1]
        return last.base_s if last.moves and move_number % last.moves == 0 else 0

    def as_tag(self) -> str:
        """As `str`, but a delay is marked: `2700d5`."""
        return str(self).replace("+", "d") if self.delay else str(self)

    def __str__(self) -> str:
        """The PGN standard's form, in seconds. With time odds it is White's."""
        return ":".join(
            f"{f'{p.moves}/' if p.moves else ''}{p.base_s:.10g}+{p.increment_s:g}"
            for p in self.periods
        )


def parse_time_control(text: str, *, online: bool = False) -> TimeControl | None:
    """The likeliest of its `possible_time_controls`, or None if it states nothing usable."""
    return next(iter(possible_time_controls(text, online=online)), None)


@lru_cache(maxsize=1024)
def possible_time_controls(text: str, *, online: bool = False) -> tuple[TimeControl, ...]:
    """What a `TimeControl` tag may mean, the likeliest first.

    Chess servers always write seconds. Organisers write `25+10` and mean minutes.
    """
    text = text.strip().lower()[:500]
    if sides := _VERSUS.fullmatch(text):
        whites, blacks = (_one_side(side.strip(" ,;/"), online) for side in sides.groups())
        if whites and blacks:
            pairs = zip(whites, cycle(blacks))
            return tuple(w if w == b else replace(w, black=b) for w, b in pairs)
    return _one_side(text, online)


def _one_side(text: str, online: bool) -> tuple[TimeControl, ...]:
    bare = _MINUTES_AND_SECONDS.sub(r"0:\1:\2", "".join(text.split()))
    if face := _CLOCK_FACE.match(bare):
        hours, minutes, seconds, minutes_alone = map(int, face.groups("0"))
        bare = f"{3600 * hours + 60 * (minutes + minutes_alone) + seconds}s{bare[face.end() :]}"
    periods = _standard_periods(bare)
    unitless = bool(periods) and not _START_TIME.fullmatch(bare)
    if not (periods := periods or _stated_units(bare) or _prose_periods(text)):
        return ()
    delay = bool(_DELAY.search(text)) and any(period.increment_s for period in periods)
    stated = TimeControl(tuple(periods), delay)
    if online or not unitless or not all(0 < period.base_s <= 150 for period in periods):
        return (stated,)
    in_minutes = TimeControl(
        tuple(p._replace(base_s=round(60 * p.base_s, 2)) for p in periods), delay
    )
    base_s, increment_s, _ = periods[0]
    if len(periods) > 1 or delay or base_s < 10 or increment_s >= max(3, base_s / 5):
        return (in_minutes,)  # Nobody plays 25 seconds with 10 more a move.
    bullet = base_s in (30, 60, 120) and increment_s <= 2 and not periods[0].moves
    return (stated, in_minutes) if bullet else (in_minutes, stated)


def _standard_periods(text: str) -> list[Period]:
    if hms := _START_TIME.fullmatch(text):
        # Not a time of day: an electronic board's starting time, first increment included.
        minutes = 60 * int(hms[1]) + int(hms[2])
        return [Period(60 * minutes, int(hms[3]))] if minutes else []
    periods = []
    for field in text.split(":"):
        if not (parts := _PERIOD.fullmatch(field)):
            return []
        period = Period(float(parts[2]), float(parts[3] or 0), int(parts[1] or 0) or None)
        if period.base_s or period.increment_s:
            periods.append(period)
    # 1:30+30 is a time of some kind, and not a first period of one minute.
    return [] if periods[1:] and periods[0].base_s < 10 and not periods[0].moves else periods


def _stated_units(text: str) -> list[Period]:
    if not (parts := _WITH_UNITS.fullmatch(text)):
        return []
    base_s = round(float(parts[1]) * _UNITS_S[parts[2][0]], 2)
    return [Period(base_s, float(parts[3] or 0))] if base_s else []


def _in_minutes(time: re.Match[str]) -> str:
    return f"{round(60 * float(time[1].replace(',', '.'))) + int(time[2] or time[3] or 0)} min"


def _prose_periods(text: str) -> list[Period]:
    text = _HOURS.sub(_in_minutes, text)
    text = _BEFORE_SUDDEN_DEATH.sub(r"\2 min for \1 moves", text)
    bases_s = [60 * int(a or b) for a, b in _MINUTES.findall(text)]
    increment_s = next((int("".join(found)) for found in _SECONDS.findall(text)), 0)
    increment_from = int(start[1]) if (start := _FROM_MOVE.search(text)) else 1
    lengths = [int(moves) for moves in _MOVES.findall(text)]
    periods, played = [], 0
    for index, base_s in enumerate(bases_s):
        last = index == len(bases_s) - 1
        moves = None if last else lengths[index] if index < len(lengths) else 40
        earns = last or played + 1 >= increment_from
        periods.append(Period(base_s, increment_s if earns else 0, moves))
        played += moves or 0
    return periods if all(bases_s) else []
