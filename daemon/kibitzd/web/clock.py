"""The clock that the pages' state and the viewers' delay run on."""

import time

_EPOCH = time.time() - time.monotonic()


def now() -> float:
    """Unix time, but steady: setting the system's clock does not move it."""
    return _EPOCH + time.monotonic()


def wall_clock_offset() -> float:
    """What to add to a reading to get the time that the system's clock shows."""
    return round(time.time() - now(), 1)
