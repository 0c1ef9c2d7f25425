"""Parsers for the values of flags, for argparse's `type`."""

import re
from argparse import ArgumentTypeError
from contextlib import suppress
from datetime import date


def positive(text: str) -> int:
    return _whole_number(text, minimum=1)


def non_negative(text: str) -> int:
    return _whole_number(text, minimum=0)


def _whole_number(text: str, minimum: int) -> int:
    if text.replace("_", "").isdecimal() and minimum <= int(text) < 1 << 62:
        return int(text)
    raise ArgumentTypeError(f"{text!r} is not a whole number of {minimum} or more")


def replay_speed(text: str) -> float | None:
    """None for `max`."""
    with suppress(ValueError):  # The message below serves for both.
        if text == "max" or 0 < float(text) < float("inf"):
            return None if text == "max" else float(text)
    raise ArgumentTypeError(f"{text!r} is neither a number above 0 nor `max`")


def iso_date(text: str) -> str:
    try:
        return date.fromisoformat(re.sub(r"[./]", "-", text)).isoformat()
    except ValueError:
        raise ArgumentTypeError(f"{text!r} is not a date; write it as 2026-01-31") from None


def rating_range(text: str) -> tuple[int, int]:
    if not (limits := re.fullmatch(r"(\d{0,4})-(\d{0,4})", text, re.ASCII)):
        raise ArgumentTypeError(f"{text!r} is not a range such as 1200-1599 or 2400-")
    return int(limits[1] or 1), int(limits[2] or 9999)
