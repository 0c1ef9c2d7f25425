"""One player's clock through a game, and the think times that its readings imply.

Everything here looks backwards only, so a game read live and the same game read afterwards
agree. An unknown quantity is NaN.
"""

from math import isnan, nan
from typing import NamedTuple

from kibitzd_models.game.time_control import TimeControl

_USUAL_INCREMENTS_S = (0, 1, 2, 3, 5, 10, 15, 20, 30, 60)
_GUESS_UNTIL_MOVE = 8  # After this, what is left says little about what there was.


class Clock(NamedTuple):
    base_s: float = nan
    increment_s: float = nan
    left_s: float = nan
    think_s: float = nan  # spent on this player's last move
    pace_s: float = nan  # a running average of think times


def initial_clock(control: TimeControl | None, *, berserk: bool = False) -> Clock:
    """The clock before a player's first move."""
    if control is None:
        return Clock()
    base_s, increment_s = control.base_s, control.increment_s
    if berserk:
        base_s, increment_s = base_s if base_s < 40 * increment_s else base_s / 2, 0
    return Clock(base_s, increment_s, base_s)


def clock_after_move(
    clock: Clock,
    left_s: float | None,
    elapsed_s: float | None,
    *,
    move_number: int,
    control: TimeControl | None,
    lichess: bool,
) -> Clock:
    """The clock after a move, given the time it showed or the time the move took, if known."""
    base_s, increment_s = clock.base_s, clock.increment_s
    if control is not None and len(control.periods) > 1:
        increment_s = control.period_at(move_number).increment_s
    think_s = nan
    if left_s is None:
        left_s = nan
        if elapsed_s is not None:
            left_s = clock.left_s - elapsed_s + increment_s
            left_s += control.bonus_after(move_number) if control else 0
            left_s = 0.0 if left_s < 0 else left_s
    elif move_number == 1 and lichess and not isnan(base_s):
        # The first move is free there, so half the time gone can only mean berserk.
        if base_s > 2 and abs(left_s - base_s / 2) <= 1:
            base_s, increment_s = base_s / 2, 0
    elif (isnan(base_s) and move_number <= _GUESS_UNTIL_MOVE) or (
        move_number == 1
        and not 0.7 * (base_s + increment_s) < left_s < 1.4 * (base_s + increment_s)
    ):
        base_s, increment_s = _guess_control(left_s, increment_s)
    else:
        increment_s = 0 if isnan(increment_s) else increment_s
        rise_s = left_s - clock.left_s
        if control is None and increment_s < rise_s <= _USUAL_INCREMENTS_S[-1]:
            increment_s = _usual_increment(rise_s)
        think_s = _think(increment_s - rise_s, control, lichess)
    if isnan(think_s) and elapsed_s is not None:
        think_s = elapsed_s
    pace_s = clock.pace_s
    if not isnan(think_s):
        pace_s = think_s if isnan(pace_s) else 0.8 * pace_s + 0.2 * think_s
    return Clock(base_s, increment_s, left_s, think_s, pace_s)


def _think(spent_s: float, control: TimeControl | None, lichess: bool) -> float:
    if spent_s < -60 and not lichess:
        # A new period began. Boards add its time at different moves, so the rise is the sign.
        bonuses = [period.base_s for period in control.periods[1:]] if control else []
        spent_s = min((spent_s + b for b in bonuses if spent_s + b > -2), default=nan)
    return 0.0 if spent_s < 0 else spent_s


def _guess_control(left_s: float, increment_s: float) -> tuple[float, float]:
    """Base and increment from a first reading, when the stated control is missing or wrong."""
    step_s = 300 if left_s > 570 else 60 if left_s > 50 else 15
    base_s = max(step_s, step_s * round(left_s / step_s))
    if isnan(increment_s):
        # Digital clocks add the increment before the first move as well as after it.
        increment_s = _usual_increment((left_s - base_s) / 2) if left_s - base_s <= 60 else 0
    return base_s, increment_s


def _usual_increment(at_least_s: float) -> float:
    return next(s for s in _USUAL_INCREMENTS_S if s >= at_least_s)
