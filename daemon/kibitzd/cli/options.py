"""The kinds of command-line option, and the groups of them that several commands have."""

import re
from argparse import SUPPRESS, ArgumentParser, ArgumentTypeError
from contextlib import suppress
from datetime import date
from pathlib import Path
from typing import Any

from kibitzd.config import Settings

_DEFAULTS = Settings()
# Every command takes these, so that one line of them serves a whole script.
_SHARED = ("--events", "--listen", "--model", "--device", "--kafka", "--lichess-url")
_SHARED_SWITCHES = ("--no-web", "--no-engine")


class Options:
    """Of one command. Each method adds some, and returns the whole for the next."""

    def __init__(self, parser: ArgumentParser) -> None:
        self._parser, self._flags = parser, set[str]()
        self._group: Any = parser

    def under(self, heading: str) -> "Options":
        self._group = self._parser.add_argument_group(heading)
        return self

    def add(self, flag: str, metavar: str | None, summary: str, **how: Any) -> "Options":
        if how.get("default") and summary is not SUPPRESS:
            summary += " (default: %(default)s)"
        self._group.add_argument(
            *flag.split(), help=summary, **how | ({"metavar": metavar} if metavar else {})
        )
        self._flags.add(flag)
        return self

    def flag(self, flag: str, summary: str) -> "Options":
        return self.add(flag, None, summary, action="store_true")

    def count(
        self, flag: str, summary: str, default: int | None = None, least: int = 1
    ) -> "Options":
        def whole(text: str) -> int:
            if text.replace("_", "").isdecimal() and least <= int(text) < 1 << 62:
                return int(text)
            raise ArgumentTypeError(f"{text!r} is not a whole number of {least} or more")

        return self.add(flag, "N", summary, type=whole, default=default)

    def path(self, flag: str, metavar: str, summary: str, **how: Any) -> "Options":
        return self.add(flag, metavar, summary, type=Path, **how)

    def date(self, flag: str, summary: str) -> "Options":
        return self.add(flag, "DATE", summary, type=_date)

    def setting(self, flag: str, metavar: str, summary: str) -> "Options":
        """Its default is left to `Settings`, so that a variable or the file can give it."""
        default = getattr(_DEFAULTS, flag.split()[0][2:].replace("-", "_"))
        if default and default is not True and summary is not SUPPRESS:
            summary += f" (default: {default})".replace("%", "%%")
        return self.add(flag, metavar, summary, action="append" if default == [] else "store")

    def switch(self, flag: str, summary: str) -> "Options":
        name, on = flag[2:].removeprefix("no-").replace("-", "_"), not flag.startswith("--no-")
        return self.add(flag, None, summary, dest=name, action="store_const", const=on)

    def files(self, otherwise: str = "") -> "Options":
        summary = "PGN or Lichess NDJSON, plain or as .zst, .gz or .bz2; or a folder of them"
        self.path("files", "FILE", summary + otherwise, nargs="*" if otherwise else "+")
        return self.conventions()

    def conventions(self) -> "Options":
        summary = "such as 25min+10s; it overrides the tag in games that are not from a server"
        self.setting("--time-control", "CONTROL", summary)
        return self.setting("--date-order", "dmy|mdy", "how to read a date such as 01/02/2026")

    def json(self) -> "Options":
        return self.flag("--json", "print lines of JSON instead")

    def pace(self, speed: str, boards: int) -> "Options":
        summary = "times real speed; `max` searches every position and does not wait"
        self.add("--speed", "N|max", summary, type=_speed, default=speed)
        return self.count("--boards", "games in play at once", boards)

    def kinds_of_game(self) -> "Options":
        self.setting("--speeds --speed", "LIST", "such as blitz,rapid")
        return self.switch("--rated", "only rated games")

    def ratings(self) -> "Options":
        return self.add("--ratings", "LOW-HIGH", "both players'", type=_ratings)

    def players(self) -> "Options":
        self.add(
            "--player", "NAME", "as the games have it; may be repeated", action="append", default=[]
        )
        return self.setting("--players", "FILE", "a name a line")

    def lichess(self) -> "Options":
        self.under("Lichess").setting("--token-file", "FILE", "holds a token; or set KIBITZD_TOKEN")
        self.setting("--contact", "TEXT", "how Lichess can reach you, for the User-Agent")
        return self.setting("--lichess-url", "URL", "the server")

    def budget(self) -> "Options":
        summary = (
            "false alerts to accept from the roster in 100 games each (default: 1 in 25 players)"
        )
        self.under("fair play").setting("--alert-budget", "N", summary)
        return self.setting("--roster-size", "N", "players who share it (default: those listed)")

    def engine(self) -> "Options":
        self.under("engine").setting(
            "--engine", "PATH", "Stockfish, if not on PATH or in /usr/games"
        )
        self.switch("--no-engine", "no refined predictions, judgements, brilliance or assistance")
        return self.setting(
            "--engines", "N", "Stockfish processes (default: by the number of cores)"
        )

    def device(self) -> "Options":
        return self.setting("--device", "DEVICE", "auto, cpu, cuda or cuda:N")

    def model(self) -> "Options":
        summary = "auto, bundled, a trained file, otter[:FILE], maia1:FOLDER or maia3[:SIZE|FILE]"
        return self.under("model").setting("--model", "MODEL", summary).device().engine()

    def kafka(self, summary: str) -> "Options":
        return self.setting("--kafka", "HOST:PORT", summary)

    def daemon(self) -> "Options":
        self.under("output").setting(
            "--events", "FILE|-", "append NDJSON; `-` replaces the terminal view"
        )
        self.switch("--quiet", "no terminal view").kafka("relay events to this cluster")
        self.setting("--webhook", "URL", "post alerts here")
        self.setting("--top-moves", "N", "moves in each prediction")
        self.setting("--batch-size", "N", "a batch closes at this many moves and positions")
        self.setting("--batch-wait-ms", "MS", "or this long after the one before")
        self.under("pages").setting("--listen", "HOST:PORT", "(default: 127.0.0.1:8765)")
        self.setting(
            "--delay", "[TARGET=]DELAY", "for viewers, such as 15m or 4plies; may be repeated"
        )
        self.switch("--no-web", "serve nothing")
        return self.budget().switch("--no-fair-play", "no evidence and no alerts").model()

    def finish(self) -> None:
        self.under("general").add("--config", "FILE", "a TOML file of settings")
        self.setting("--data-dir", "FOLDER", "where everything is kept")
        self.setting("--log-format", "text|json", "how to log to standard error")
        for flag in (flag for flag in (*_SHARED, *_SHARED_SWITCHES) if flag not in self._flags):
            self.setting(flag, "", SUPPRESS) if flag in _SHARED else self.switch(flag, SUPPRESS)


def _speed(text: str) -> float | None:
    with suppress(ValueError):  # The message below serves for both.
        if text == "max" or 0 < float(text) < float("inf"):
            return None if text == "max" else float(text)
    raise ArgumentTypeError(f"{text!r} is neither a number above 0 nor `max`")


def _date(text: str) -> str:
    try:
        return date.fromisoformat(re.sub(r"[./]", "-", text)).isoformat()
    except ValueError:
        raise ArgumentTypeError(f"{text!r} is not a date; write it as 2026-01-31") from None


def _ratings(text: str) -> tuple[int, int]:
    if not (limits := re.fullmatch(r"(\d{0,4})-(\d{0,4})", text, re.ASCII)):
        raise ArgumentTypeError(f"{text!r} is not a range such as 1200-1599 or 2400-")
    return int(limits[1] or 1), int(limits[2] or 9999)
