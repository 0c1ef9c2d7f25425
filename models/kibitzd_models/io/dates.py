"""Dates and times of day, as PGN files spell them."""

import re
from contextlib import suppress
from datetime import datetime
from functools import lru_cache

from kibitzd_models.io.conventions import DateOrder

_TIME = re.compile(
    r"(\d\d?):([0-5]\d)(?::([0-5]\d))?(?:[.,]\d+)?\s*([ap]m)?\s*(?:z|utc)?", re.ASCII
)
_AND_TIME = re.compile(r"[\st]+\d\d?:\d\d.*")
_SEPARATORS = re.compile(r"(?:(?<=\d)(?:st|nd|rd|th))?[\s.,/-]+")
_PLAIN_FORMS = ("%Y %m %d", "%Y%m%d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%d %b %y")
_ORDERS: dict[DateOrder, str] = {"dmy": "%d %m", "mdy": "%m %d"}
_PARTLY_KNOWN = re.compile(r".*\?.*|\d{4}(?: \d\d?)?|.*\b00+\b.*")


@lru_cache(maxsize=4096)
def parse_date(text: str, order: DateOrder | None = None) -> str | None:
    """As YYYY-MM-DD, or None if only a part is given. Raises `ValueError` if it is in doubt."""
    day = _AND_TIME.sub("", text[:100].lower())
    fields = _SEPARATORS.sub(" ", day).strip()
    if found := _dates(fields, *_PLAIN_FORMS):
        return found[0]
    # Whoever writes a date with dots puts the day first.
    order = order or ("dmy" if "." in day else None)
    by_order = {
        name: found[0]
        for name, form in _ORDERS.items()
        if (found := _dates(fields, f"{form} %Y", f"{form} %y"))
    }
    if order in by_order:
        return by_order[order]
    if len(meanings := sorted(set(by_order.values()))) == 1:
        return meanings[0]
    if meanings:
        raise ValueError(f"may be {' or '.join(meanings)}; pass --date-order dmy or mdy")
    if not fields or _PARTLY_KNOWN.fullmatch(fields):
        return None
    raise ValueError("is not a date; write it as 2026.01.31")


def parse_time(text: str) -> str | None:
    """As HH:MM:SS."""
    if not (parts := _TIME.fullmatch(text.lower())):
        return None
    hour, half = int(parts[1]), parts[4]
    if half:
        hour = hour % 12 + 12 * (half == "pm")
    return f"{hour:02}:{parts[2]}:{parts[3] or '00'}" if hour < 24 else None


def _dates(fields: str, *forms: str) -> list[str]:
    dates = []
    for form in forms:
        # Without its zeros, a run of digits would be cut up at random.
        if " " in form or len(fields) == 8:
            with suppress(ValueError):
                dates.append(datetime.strptime(fields, form).date().isoformat())
    return dates
