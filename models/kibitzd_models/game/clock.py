"""One player's clock through a game, and the think times that its readings imply.

Everything here looks backwards only, so a game read live and the same game read afterwards
agree. An unknown quantity is NaN.
"""

from math import ceil, isnan, nan
from typing import NamedTuple

from kibitzd_models.game.time_control import TimeControl

_USUAL_INCREMENTS_S = (0, 1, 2, 3, 5, 10, 15, 20, 30, 60)
_GUESS_UNTIL_MOVE = 8  # After this, what is left says little about what there was.
_ROUNDING_S = 2  # by which a stated think time may differ from what two readings imply
_MAX_GAIN_S = _USUAL_INCREMENTS_S[-1] + _ROUNDING_S
_SLOW_BASE_S, _QUICK_FIRST_THINK_S, _MAX_FIRST_THINK_S = 1800, 15, 120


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
    online: bool,
) -> Clock:
    """The clock after a move, given the time it showed or the time the move took, if known.

    `control` is this player's own. A delay counts as an increment that cannot be saved up.
    """
    base_s, increment_s = clock.base_s, clock.increment_s
    if control is not None and len(control.periods) > 1:
        increment_s = control.period_at(move_number).increment_s
    think_s = nan
    if left_s is None:
        left_s = nan
        if elapsed_s is not None:
            left_s = _left_after(clock, elapsed_s, increment_s, move_number, control)
    elif control is not None and control.per_move and left_s <= base_s:
        think_s = base_s - left_s
    elif move_number == 1 and lichess and not isnan(base_s):
        # The first move is free there, so half the time gone can only mean berserk.
        if base_s > 2 and abs(left_s - base_s / 2) <= 1:
            base_s, increment_s = base_s / 2, 0
    elif isnan(base_s) and move_number <= _GUESS_UNTIL_MOVE:
        # A board may count the wait for the round to begin as the first move's time.
        spent_s = elapsed_s if elapsed_s and elapsed_s <= _MAX_FIRST_THINK_S else 0
        base_s, increment_s = _guess_control(left_s + max(0, spent_s - _ROUNDING_S), increment_s)
    elif move_number == 1 and (own_s := _other_base(clock, left_s, elapsed_s, control, online)):
        base_s = own_s
    else:
        rise_s = left_s - clock.left_s
        if control is None:
            increment_s = _guess_increment(increment_s, rise_s, elapsed_s)
        # A stated think time counts for more than a guessed increment, if any increment fits it.
        if control or elapsed_s is None or not -_ROUNDING_S <= rise_s + elapsed_s <= _MAX_GAIN_S:
            think_s = _think(increment_s, rise_s, control, lichess)
    if isnan(think_s) and elapsed_s is not None:
        think_s = elapsed_s
    pace_s = clock.pace_s
    if not isnan(think_s):
        pace_s = think_s if isnan(pace_s) else 0.8 * pace_s + 0.2 * think_s
    return Clock(base_s, increment_s, left_s, think_s, pace_s)


def _left_after(
    clock: Clock,
    elapsed_s: float,
    increment_s: float,
    move_number: int,
    control: TimeControl | None,
) -> float:
    if control is None:
        left_s = clock.left_s - elapsed_s + increment_s
    elif control.per_move:
        left_s = clock.base_s - elapsed_s
    else:
        earned_s = min(increment_s, elapsed_s) if control.delay else increment_s
        left_s = clock.left_s - elapsed_s + earned_s + control.bonus_after(move_number)
    return 0.0 if left_s < 0 else left_s


def _think(increment_s: float, rise_s: float, control: TimeControl | None, lichess: bool) -> float:
    spent_s = increment_s - rise_s
    if control is not None and control.per_move:
        spent_s += control.base_s  # Unused time is carried over.
    elif spent_s < -60 and not lichess:
        # A new period began. Boards add its time at different moves, so the rise is the sign.
        bonuses = [period.base_s for period in control.later_periods] if control else []
        spent_s = min((spent_s + b for b in bonuses if spent_s + b > -_ROUNDING_S), default=nan)
    if control is not None and control.delay and spent_s <= increment_s:
        return nan  # The clock does not show how much of the delay was used.
    return 0.0 if spent_s < 0 else spent_s


def _other_base(
    clock: Clock, left_s: float, elapsed_s: float | None, control: TimeControl | None, online: bool
) -> float | None:
    """The time that a player began with, if the first reading contradicts the stated control."""
    expected_s = clock.base_s + clock.increment_s + (control.bonus_after(1) if control else 0)
    if elapsed_s and abs(left_s + elapsed_s - expected_s) <= clock.increment_s + _ROUNDING_S:
        return None
    if not online and expected_s / 3 < left_s < clock.base_s - max(clock.base_s / 10, 30):
        # Time odds, as in Armageddon. In a slow game it is more often a player who came late.
        near_a_minute = not clock.increment_s and -left_s % 60 <= _QUICK_FIRST_THINK_S
        if clock.base_s < _SLOW_BASE_S or near_a_minute:
            return 60 * max(1, ceil((left_s - 2 * clock.increment_s) / 60))
    if 0.7 * expected_s < left_s < 1.4 * expected_s:
        return None
    return _guess_control(left_s, clock.increment_s)[0]


def _guess_increment(increment_s: float, rise_s: float, elapsed_s: float | None) -> float:
    """For a game with no stated control, from the guess so far and one more move."""
    if elapsed_s is not None:
        nearest_s = min(_USUAL_INCREMENTS_S, key=lambda s: abs(rise_s + elapsed_s - s))
        error_s = abs(rise_s + elapsed_s - nearest_s)
        if error_s <= _ROUNDING_S and not abs(rise_s + elapsed_s - increment_s) <= _ROUNDING_S:
            return nearest_s
    increment_s = 0 if isnan(increment_s) else increment_s
    if increment_s < rise_s <= _USUAL_INCREMENTS_S[-1]:
        return _usual_increment(rise_s)
    return increment_s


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
