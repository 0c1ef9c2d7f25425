"""A PGN game's time control and clock readings, each of which helps to interpret the other.

Only a game's first reading decides anything about the whole, so that a game read live and the
same game read afterwards agree.
"""

import re
from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache
from math import log
from typing import NamedTuple

from kibitzd_models.game import Game
from kibitzd_models.game.time_control import TimeControl, possible_time_controls
from kibitzd_models.io.pgn_syntax import RawGame

_TIME = re.compile(r"(-?)(?:(\d{1,5}):)??(?:(\d{1,5}):)?(\d{1,8}(?:[.,]\d{1,9})?)", re.ASCII)
_TWO_FIELDS = re.compile(r"\d\d?:\d\d")
_MAX_BASE_S = 3 * 3600
_FIX = "pass --time-control, as in 25min+10s"


class Timing(NamedTuple):
    control: TimeControl | None
    left_s: tuple[float | None, ...]
    elapsed_s: tuple[float | None, ...]


def read_timing(
    raw: RawGame,
    tags: Mapping[str, str],
    override: TimeControl | None,
    doubts: list[str],
    *,
    online: bool,
) -> Timing:
    """Adds a sentence to `doubts` for each thing that could not be read for sure."""
    left_s, elapsed_s = _times(raw.clocks, "%clk", doubts), _times(raw.elapsed, "%emt", doubts)
    text = tags.get("timecontrol") or tags.get("whitetimecontrol", "")
    candidates = (override,) if override else possible_time_controls(text, online=online)
    if not online and _shows_hours_and_minutes(raw, candidates, doubts):
        _read_as_hours(raw, left_s)
    if first_s := left_s.get(0):
        control = min(candidates, key=lambda c: _mismatch(c, first_s), default=None)
    else:
        control = candidates[0] if candidates else None
        if raw.moves and not online and text:
            doubts += _control_doubts(text, candidates)
    if control and not override:
        control = _with_odds(control, tags, doubts, online=online)
    plies = range(len(raw.moves))
    return Timing(control, *(tuple(map(s.get, plies)) if s else () for s in (left_s, elapsed_s)))


def with_clock_from_tags(game: Game, tags: Mapping[str, str]) -> Game:
    """Gives the newest move its time from `WhiteClock` or `BlackClock`, if it has none.

    The other side's clock is running, so its tag fits no move.
    """
    if "whiteclock" not in tags and "blackclock" not in tags:
        return game
    white_s, black_s = (parse_seconds(tags.get(f"{side}clock", "")) for side in ("white", "black"))
    time_s = black_s if game.white_to_move(len(game.moves)) else white_s
    # Some servers use these tags for the times at the start.
    base_s = game.time_control and game.time_control.base_s
    at_start = all(s and (s % 60 == 0 or s == base_s) for s in (white_s, black_s))
    left_s = game.left_s or (None,) * len(game.moves)
    if not left_s or left_s[-1] is not None or (at_start and "referencetime" not in tags):
        return game
    return game if time_s is None else replace(game, left_s=(*left_s[:-1], time_s))


@lru_cache(maxsize=1 << 15)
def parse_seconds(text: str) -> float | None:
    """From `h:mm:ss`, `m:ss` or seconds alone. A clock that has run past zero shows zero."""
    if not (parts := _TIME.fullmatch(text)):
        return None
    minutes = 60 * int(parts[2] or 0) + int(parts[3] or 0)
    return 0.0 if parts[1] else 60 * minutes + float(parts[4].replace(",", "."))


def _times(texts: Mapping[int, str], command: str, doubts: list[str]) -> dict[int, float | None]:
    times_s = dict(zip(texts, map(parse_seconds, texts.values()), strict=True))
    if None in times_s.values():
        text = next(texts[ply] for ply, time_s in times_s.items() if time_s is None)
        doubts.append(f'{command} "{text}" is left out, as it is not a time such as 1:29:30')
    return times_s


def _shows_hours_and_minutes(
    raw: RawGame, candidates: tuple[TimeControl, ...], doubts: list[str]
) -> bool:
    """Whether a first reading such as `1:29` is 89 minutes. Only the time control can say."""
    text = raw.clocks.get(min(raw.clocks, default=0), "")
    if not _TWO_FIELDS.fullmatch(text) or not (short_s := parse_seconds(text)):
        return False
    fits = {_mismatch(c, 60 * short_s) < _mismatch(c, short_s) for c in candidates}
    if len(fits) != 1 and 60 * short_s <= _MAX_BASE_S:
        doubts.append(
            "%clk has two fields, and is taken to be minutes and seconds; "
            f"if it is hours and minutes, {_FIX}"
        )
    return fits == {True}


def _read_as_hours(raw: RawGame, left_s: dict[int, float | None]) -> None:
    """Such clocks switch to minutes and seconds when time is short, so each reading is judged."""
    previous_s: dict[int, float] = {}  # by side
    for ply, text in raw.clocks.items():
        if not (time_s := left_s[ply]):
            continue
        before_s = previous_s.get(ply % 2, 60 * time_s)
        if _TWO_FIELDS.fullmatch(text) and _ratio(60 * time_s, before_s) < _ratio(time_s, before_s):
            time_s *= 60
        left_s[ply] = previous_s[ply % 2] = time_s


def _control_doubts(text: str, candidates: tuple[TimeControl, ...]) -> list[str]:
    if not candidates:
        return [f'TimeControl "{text}" is not understood; {_FIX}']
    if len(candidates) == 1:
        return []
    base_s = candidates[0].base_s
    taken = f"{base_s / 60:g} minutes" if base_s > candidates[1].base_s else f"{base_s:g} seconds"
    return [
        f'TimeControl "{text}" may be in seconds or minutes, and no clock says which; '
        f"it is taken to be {taken}; otherwise {_FIX}"
    ]


def _with_odds(
    control: TimeControl, tags: Mapping[str, str], doubts: list[str], *, online: bool
) -> TimeControl:
    """Applies `WhiteTimeControl` and `BlackTimeControl`."""
    sides = [control.of_side(white=True), control.of_side(white=False)]
    for side, name in enumerate(("WhiteTimeControl", "BlackTimeControl")):
        if text := tags.get(name.lower()):
            if candidates := possible_time_controls(text, online=online):
                budget_s = control.base_s + control.increment_s
                sides[side] = min(candidates, key=lambda c: _mismatch(c, budget_s))
            elif text != tags.get("timecontrol"):
                doubts.append(f'{name} "{text}" is not understood; {_FIX}')
    white, black = sides
    return white if white == black else replace(white, black=black)


def _mismatch(control: TimeControl, first_s: float) -> float:
    return _ratio(control.base_s + control.increment_s, first_s)


def _ratio(one_s: float, other_s: float) -> float:
    return abs(log(one_s / other_s))
