"""What the user asks to follow, from a word, a name, a path or an address out of a browser."""

import re
from enum import Enum, auto
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from kibitzd_models.errors import InputError
from kibitzd_models.io.text_files import user_path

CHANNELS = (
    "best",
    "bullet",
    "blitz",
    "rapid",
    "classical",
    "ultraBullet",
    "bot",
    "computer",
    "chess960",
)
_USER = r"[A-Za-z0-9][\w-]{1,29}"
_ID = r"([A-Za-z0-9]{8})"
# Lichess's own pages that look like a game's address.
_PAGES = (
    "analysis",
    "training",
    "practice",
    "streamer",
    "insights",
    "tournament",
    "features",
    "variants",
)
# Lichess has its main pages in each language too, as /fr/tv.
_LANGUAGE = re.compile(r"^(?!api/|tv/)[a-z]{2,3}(?:-[A-Za-z]{2})?/")
_FORMS = "tv, tv:CHANNEL, @USER, arenas, broadcasts, a Lichess address, or a PGN file or address"


class TargetKind(Enum):
    TV = auto()
    GAME = auto()
    USER = auto()
    TEAM = auto()
    ARENA = auto()
    SWISS = auto()
    ROUND = auto()
    EVENT = auto()
    ARENAS = auto()
    BROADCASTS = auto()
    FILE = auto()
    URL = auto()


class Target(NamedTuple):
    kind: TargetKind
    name: str = ""

    @property
    def source(self) -> str:
        """As events name it. PGN targets that would share a name are numbered after it."""
        match self.kind:
            case TargetKind.GAME | TargetKind.ARENAS | TargetKind.BROADCASTS:
                return self.kind.name.lower()
            case TargetKind.USER:
                return f"@{self.name}"
            case TargetKind.ROUND | TargetKind.EVENT:
                return f"broadcast:{self.name}"
            case TargetKind.FILE:
                return f"pgn:{Path(self.name).name}"
            case TargetKind.URL:
                return f"pgn:{urlsplit(self.name).hostname or 'pgn'}"
        return f"{self.kind.name.lower()}:{self.name}"

    def __str__(self) -> str:
        name = urlsplit(self.name).hostname if self.kind is TargetKind.URL else self.name
        return f"{self.kind.name.lower()} {name}".strip()


_PATHS = (
    (TargetKind.TV, r"(?:tv|games)(?:/(\w+))?"),
    (TargetKind.USER, rf"@/({_USER})(?:/.*)?"),
    (TargetKind.TEAM, r"team/([\w-]+)(?:/.*)?"),
    (TargetKind.ARENA, rf"tournament/{_ID}"),
    (TargetKind.SWISS, rf"swiss/{_ID}(?:/.*)?"),
    (TargetKind.ROUND, rf"api/(?:stream/)?broadcast/round/{_ID}\.pgn"),
    (TargetKind.ROUND, rf"(?:embed/)?broadcast/[^/]+/[^/]+/{_ID}(?:/\w{{8}}|\.pgn)?"),
    (TargetKind.EVENT, rf"api/(?:stream/)?broadcast/(?:tour/|group/)?{_ID}\.pgn"),
    (TargetKind.EVENT, rf"(?:embed/)?broadcast/[^/]+/{_ID}"),
    (TargetKind.ARENAS, r"tournament()"),
    (TargetKind.BROADCASTS, r"broadcast()"),
    (TargetKind.GAME, rf"(?:embed/(?:game/)?|game/export/)?{_ID}(?:[\w-]{{4}})?(?:/white|/black)?"),
)


def parse_target(text: str, lichess_url: str, *, files: bool = True) -> Target:
    """Raises `InputError`, saying what would have been understood."""
    text = text.strip()
    word, _, channel = text.partition(":")
    if word.lower() == "tv":
        return _tv(channel)
    if text.lower() in ("arenas", "broadcasts"):
        return Target(TargetKind[text.upper()])
    if text.startswith("@"):
        if name := parse_user(text):
            return Target(TargetKind.USER, name)
        raise InputError(f"{text!r} is not a Lichess user name")
    if re.match(r"(www\.)?lichess\.org(/|$)", text, re.IGNORECASE):
        text = "https://" + text
    if re.match(r"https?://", text, re.IGNORECASE):
        return _address(text, lichess_url)
    path = user_path(text) if files else None
    if path and (path.is_file() or (path.suffix.lower() == ".pgn" and path.parent.is_dir())):
        return Target(TargetKind.FILE, str(path))
    if is_game_id(text) and not (path and path.exists()):
        return Target(TargetKind.GAME, text)
    raise InputError(f"{text!r} is neither a file nor a target; use {_FORMS}")


def is_game_id(text: str) -> bool:
    """Whether it has the form of a Lichess game's id."""
    return bool(re.fullmatch(_ID, text))


def parse_user(text: str) -> str | None:
    """The name in `name`, `@name` or a profile's address."""
    found = re.fullmatch(rf"(?:@|\S*lichess\.org/@/)?({_USER})(?:/\S*)?", text, re.ASCII)
    return found[1] if found else None


def _tv(channel: str | None) -> Target:
    for known in CHANNELS:
        if known.lower() == (channel or "best").lower():
            return Target(TargetKind.TV, known)
    raise InputError(
        f"{channel!r} is not a TV channel of standard chess or Chess960; use {', '.join(CHANNELS)}"
    )


def _address(url: str, lichess_url: str) -> Target:
    try:
        parts = urlsplit(url)
    except ValueError as error:
        raise InputError(f"{url!r} is not an address: {error}") from error
    public = parts.hostname in ("lichess.org", "www.lichess.org")
    if public or parts.netloc == urlsplit(lichess_url).netloc:
        path = _LANGUAGE.sub("", parts.path.strip("/"))
        for kind, pattern in _PATHS:
            if (found := re.fullmatch(pattern, path, re.ASCII)) and found[1] not in _PAGES:
                return _tv(found[1]) if kind is TargetKind.TV else Target(kind, found[1])
    if public:
        raise InputError(
            f"{url} is not a game, TV channel, player, team, arena, Swiss or broadcast"
        )
    return Target(TargetKind.URL, url)
