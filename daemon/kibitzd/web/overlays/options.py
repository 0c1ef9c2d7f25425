"""The options in the address of an overlay or a caption."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import isfinite

from kibitzd_models.errors import InputError

MAX_DELAY_S = 3600
_DEFAULT_HOLD_S, _MIN_HOLD_S = 45, 5


@dataclass(frozen=True)
class SceneOptions:
    """Those that decide what is shown. The overlay's page handles the looks."""

    game: str | None = None
    event: str | None = None
    team: str | None = None
    board: int = 0
    hold_s: float | None = None  # set if the most dramatic board is followed
    delay_s: float = 0
    engine: bool = True
    standings: bool = False

    @classmethod
    def parse(cls, query: Mapping[str, str]) -> "SceneOptions":
        """Raises `InputError` for a value that would put the wrong thing on air."""
        board, follow = query.get("board") or "0", query.get("follow")
        if not (board.isascii() and board.isdecimal() and len(board) < 7):
            raise InputError("board must be a whole number")
        if follow not in (None, "", "drama"):
            raise InputError("follow can only be `drama`")
        return cls(
            game=query.get("game"),
            event=query.get("event"),
            team=query.get("team"),
            board=int(board),
            hold_s=max(_MIN_HOLD_S, _seconds(query, "hold", _DEFAULT_HOLD_S)) if follow else None,
            delay_s=_seconds(query, "delay", 0),
            engine=query.get("engine") != "0",
            standings=query.get("standings") == "1",
        )


def _seconds(query: Mapping[str, str], name: str, default: float) -> float:
    try:
        seconds = float((query.get(name) or str(default)).removesuffix("s"))
    except ValueError:
        seconds = float("nan")
    if not isfinite(seconds):
        raise InputError(f"{name} must be a number of seconds")
    return min(MAX_DELAY_S, max(0, seconds))
