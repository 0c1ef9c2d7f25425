"""Splits PGN into games: tags, and the main line's moves and clock comments, still as text.

python-chess's reader is some thirty times slower, needs blank lines between games and does not
say where a fault is.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from kibitzd_models.errors import InputError
from kibitzd_models.io.limits import (
    MAX_NESTING,
    MAX_PLIES,
    MAX_TAG_CHARS,
    MAX_TAGS,
    MAX_TEXT_CHARS,
    MAX_TEXT_LINES,
)

_LONG_LINE_CHARS, _CLOCK_CHARS = 10_000, 40
# The possessive quantifiers keep each pattern linear, whatever the text.
_TAG_START = r"""\[\s*+\w++\s++["“„]"""
_BEFORE_TAGS = re.compile(f"(?={_TAG_START})")
_TAG = re.compile(
    r"""\s*+\[\s*+(\w++)\s++["“„](.*?)["”“]?\s{0,20}\]"""
    rf"(?=\s*+(?:{_TAG_START}|$|[\d{{*;]|[a-hN][1-8a-h]))"
)
_TOKEN = re.compile(
    r"""(?:\s++|\d{1,9}\s*+\.+(?!p)|\.++)*+(?:
      (?P<comment>\{[^}]*\}?)
    | (?P<result>1-0|0-1|1/2-1/2|1/2|\*|1:0|0:1|\+/-|-/\+)
    | (?P<move>(?:[PNBRQK]?[a-h]?[1-8]?[-x:@]?[a-h][1-8](?:[=/]?[NBRQKnbrq](?![a-z.\d]))?
        |[O0o]-?[Oo](?:-?[Oo])?|0-0(?:-0)?|--|Z0)(?![a-df-zA-Z\d]))(?:\s*+e\.?p\b\.?)?[+\#!?]*
    | (?P<bracket>[()])
    | (?P<tag>\[\s*+\w++\s++["“„].*)
    | ;(?P<remark>.*)
    | (?P<word>[^\s(){;]+)
    | $)""",
    re.VERBOSE,
)
_TIME = re.compile(r"\[%(clk|emt)\s+(?:(\d{1,5}):)?(\d{1,5}):(\d{1,5}(?:[.,]\d{1,9})?)(?=[\s\]}])")
_LOOKS_LIKE_A_MOVE = re.compile(r"[A-Za-z][a-z]?\d?x?[a-z]\d\S*|[a-z]\d+[+#]?")
_FIRST_MOVE = re.compile(r"\s*1\.\s*N?[a-h][34]\b")
_ODD_RESULT = re.compile(r"0-0|1/2-0|0-1/2|[+-]-[+-]")
_OPENING = re.compile(r"(?<!\d)1\s*+\.|^\s*+N?[a-h][34]\s+N?[a-h][56]\b")
_TYPOGRAPHY = str.maketrans(
    dict.fromkeys("\u2010\u2011\u2012\u2013\u2014\u2212", "-")
    | dict.fromkeys("\ufeff\u200b\u200e\u200f\u2060", "")
    | dict(zip("♔♕♖♗♘♚♛♜♝♞", "KQRBNKQRBN", strict=True))
    | {"½": "1/2", "…": "...", "\u00d7": "x"}
)


@dataclass(slots=True)
class RawGame:
    line: int
    tags: dict[str, str] = field(default_factory=dict)  # names in lower case
    moves: list[str] = field(default_factory=list)
    move_lines: list[int] = field(default_factory=list)
    left_s: dict[int, float] = field(default_factory=dict)  # by index into `moves`
    elapsed_s: dict[int, float] = field(default_factory=dict)
    result: str | None = None  # None if the text stops without one
    fault: tuple[int, str] | None = None  # the line at which the reading stopped, and why


def plain(text: str) -> str:
    """Undoes what word processors do to notation."""
    return text if text.isascii() else text.translate(_TYPOGRAPHY)


def split_games(lines: Iterable[str], name: str) -> Iterator[RawGame]:
    """Raises `InputError` at text that goes on for longer than any game."""
    splitter, began, chars = _Splitter(), 1, 0
    for number, line in enumerate(lines, 1):
        # A whole file on one line would otherwise be scanned once for each of its games.
        for part in _BEFORE_TAGS.split(line) if len(line) > _LONG_LINE_CHARS else (line,):
            splitter.read(part, number)
            if splitter.finished:
                yield from splitter.finished
                splitter.finished.clear()
                began, chars = number, 0
        chars += len(line)
        if chars > MAX_TEXT_CHARS or number - began > MAX_TEXT_LINES:
            yield from [splitter.game] if splitter.game.result else ()
            raise InputError(
                f"{name}:{began}: over {MAX_TEXT_LINES:,} lines or {MAX_TEXT_CHARS:,} characters "
                "follow without a new game; is this PGN?"
            )
    splitter.finish()
    yield from splitter.finished


class _Splitter:
    def __init__(self) -> None:
        self.finished: list[RawGame] = []
        self.game = RawGame(1)
        self._line = self._depth = 0
        self._open_comment = ""  # enough of its end to hold the first half of a clock
        self._variation_line = self._comment_line = 0

    def read(self, line: str, number: int) -> None:
        self._line, line = number, line.lstrip("\ufeff")
        if not self._open_comment:
            self._comment_line = number
        elif line.startswith("[Event "):
            self.finish()
        else:
            self._comment_line = number if "}" in line else self._comment_line
            line, self._open_comment = f"{{{self._open_comment} {line}", ""
        while line and not line.startswith("%"):
            position = 0
            while tag := _TAG.match(line, position):
                self._tag(tag[1].lower(), tag[2])
                position = tag.end()
            if not (line := plain(line[position:])) or line.isspace():
                return
            if len(self.game.moves) > 1 and not self._depth and _FIRST_MOVE.match(line):
                self.finish()
            stated = plain(self.game.tags.get("result", ""))
            if (
                _ODD_RESULT.fullmatch(stated)
                and line.rsplit(None, 1)[-1] == stated
                and "{" not in line.rpartition("}")[2]
            ):
                line = self._movetext(line.rstrip().removesuffix(stated))
                self.game.result = stated
            else:
                line = self._movetext(line)

    def finish(self) -> None:
        game = self.game
        if self._open_comment and not game.result:
            self._fail("a comment is never closed", self._comment_line)
        if self._depth and not game.result:
            self._fail("a variation is never closed", self._variation_line)
        if game.tags or game.moves:
            self.finished.append(game)
        self.game, self._depth, self._open_comment = RawGame(self._line), 0, ""

    def _fail(self, cause: str, line: int) -> None:
        self.game.fault = self.game.fault or (line, f"{cause}; the game stops there")

    def _tag(self, name: str, value: str) -> None:
        game = self.game
        if game.moves or game.result or (name in game.tags and name in ("event", "white")):
            self.finish()
        game, self._depth = self.game, 0  # A title above the tags may have left a bracket open.
        if not game.tags:
            game.line = self._line
        if len(game.tags) >= MAX_TAGS or len(name) + len(value) > MAX_TAG_CHARS:
            self._fail(f"over {MAX_TAGS} tags, or {MAX_TAG_CHARS:,} characters in one", self._line)
        else:
            game.tags[name] = value.replace('\\"', '"').replace("\\\\", "\\").strip()

    def _movetext(self, text: str) -> str:
        """Reads up to the next game's tags, and returns them if they are on the same line."""
        opens = None
        tokens = _TOKEN.findall(text) if len(text) < _LONG_LINE_CHARS else _lazily(text)
        for comment, result, move, bracket, tag, remark, word in tokens:
            game = self.game
            if comment or remark:
                if comment and not comment.endswith("}"):
                    self._open_comment = " " + comment[1:].rstrip()[-_CLOCK_CHARS:]
                if not self._depth and game.moves and not game.fault:
                    self._times(comment or remark)
            elif bracket:
                self._bracket(opening=bracket == "(")
            elif tag and _TAG.match(tag):
                return str(tag)
            elif self._depth:
                continue
            elif result:
                if game.tags or game.moves:
                    game.result = result
            elif move or (word and game.moves and _LOOKS_LIKE_A_MOVE.fullmatch(word)):
                # Without tags, a game must be told from a title that names a square.
                if game.result or not (game.moves or game.tags):
                    opens = bool(_OPENING.search(text)) if opens is None else opens
                    if not opens:
                        continue
                    self.finish()
                    game = self.game
                if len(game.moves) <= MAX_PLIES and not game.fault:
                    game.moves.append(move or word)
                    game.move_lines.append(self._line)
        return ""

    def _bracket(self, *, opening: bool) -> None:
        if not self._depth:
            self._variation_line = self._line
        self._depth = max(0, self._depth + (1 if opening else -1))
        if self._depth == MAX_NESTING + 1 and not self.game.result:
            self._fail(f"variations are nested over {MAX_NESTING:,} deep", self._line)

    def _times(self, comment: str) -> None:
        game = self.game
        for kind, hours, minutes, seconds in _TIME.findall(comment):
            time_s = 3600 * int(hours or 0) + 60 * int(minutes) + float(seconds.replace(",", "."))
            (game.left_s if kind == "clk" else game.elapsed_s)[len(game.moves) - 1] = time_s


def _lazily(text: str) -> Iterator[tuple[str, ...]]:
    return (token.groups("") for token in _TOKEN.finditer(text))
