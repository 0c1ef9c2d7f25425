"""Splits PGN into games: tags, and the main line's moves and clock comments, still as text.

Text between games is passed over. Inside a game, text that is not understood stops it.
python-chess's reader is some thirty times slower, skips what it does not understand, and does not
say where a fault is.
"""

import re
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from kibitzd_models.errors import InputError
from kibitzd_models.io import pgn_tokens
from kibitzd_models.io.limits import (
    MAX_NESTING,
    MAX_PLIES,
    MAX_TAG_CHARS,
    MAX_TAGS,
    MAX_TEXT_CHARS,
    MAX_TEXT_LINES,
)
from kibitzd_models.io.pgn_tokens import plain
from kibitzd_models.io.text_files import GuessedLine

_CLOCK_CHARS = 40
_MAX_TAG_LINES, _MAX_QUOTED_LINES, _MAX_QUOTED_CHARS = 4, 200, 20_000
_COMMAND = re.compile(r"\[%(clk|emt|eval)\s++([^\s\]}]{1,20}+)(?=[\s\]}])")
_FIRST_MOVE = re.compile(r"\s*+1\.\s*+N?[a-h][34]\b")
_UNNUMBERED_OPENING = re.compile(r"\s*+N?[a-h][34]\s++N?[a-h][56]\b")
_LOOKS_LIKE_A_MOVE = re.compile(r"\w{1,4}[a-h][1-8]\W*+")
_FORFEIT = re.compile(pgn_tokens.FORFEIT)
_BRACE = re.compile("[{}]")


@dataclass(slots=True)
class RawGame:
    line: int
    tags: dict[str, str] = field(default_factory=dict)  # names in lower case
    guessed_tags: tuple[str, ...] = ()  # the names of those that were not in UTF-8
    moves: list[str] = field(default_factory=list)
    move_lines: list[int] = field(default_factory=list)
    clocks: dict[int, str] = field(default_factory=dict)  # `%clk`, by index into `moves`
    elapsed: dict[int, str] = field(default_factory=dict)  # `%emt`
    evals: dict[int, str] = field(default_factory=dict)  # `%eval`
    result: str | None = None  # None if the text stops without one
    unread: tuple[int, str] | None = None  # the line and the word, if one stopped the reading
    fault: tuple[int, str] | None = None  # the line and the cause, if anything else did


def split_games(lines: Iterable[str], name: str) -> Iterator[RawGame]:
    """Raises `InputError` at text that goes on for longer than any game."""
    source = _Lines(lines)
    splitter, began, chars = _Splitter(source), 1, 0
    for number, line in enumerate(source, 1):
        splitter.read(line, number)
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


class _Lines:
    """An iterator of lines that can look ahead."""

    def __init__(self, lines: Iterable[str]) -> None:
        self._lines, self._ahead = iter(lines), deque[str]()

    def __iter__(self) -> Iterator[str]:
        for line in self._lines:
            yield line
            while self._ahead:
                yield self._ahead.popleft()

    def peek(self, index: int) -> str:
        """A coming line, counted from 0. It is empty past the end."""
        while len(self._ahead) <= index and (line := next(self._lines, None)) is not None:
            self._ahead.append(line)
        return self._ahead[index] if index < len(self._ahead) else ""

    def take(self, count: int) -> str:
        """Joins some lines that have been peeked at, and leaves blank ones in their place."""
        taken = "".join(self._ahead.popleft() for _ in range(count))
        self._ahead.extendleft("\n" * count)
        return taken


class _Splitter:
    def __init__(self, lines: _Lines) -> None:
        self.finished: list[RawGame] = []
        self.game, self._lines = RawGame(1), lines
        self._line = self._depth = self._variation_line = self._comment_line = 0
        self._open_comment = ""  # enough of its end to hold the first half of a clock
        self._comment_closes = False  # known only once it has been looked into
        self._guessed = False  # whether the line was not in UTF-8
        self._past_tags = False
        self._in_title = False  # whether prose has followed the result

    def read(self, line: str, number: int) -> None:
        self._line, self._guessed = number, isinstance(line, GuessedLine)
        line = line.lstrip("\ufeff")
        if self._open_comment and self._is_next_game(line):
            self.finish()
        if self._open_comment:
            if "}" in line:
                self._comment_line, self._comment_closes = number, False
            line, self._open_comment = f"{{{self._open_comment} {line}", ""
            self._read_tokens(line)
        elif tag := pgn_tokens.PLAIN_TAG_LINE.fullmatch(line):
            self._tag(tag[1], tag[2])
        elif not line.isspace() and not line.startswith("%"):
            self._comment_line = number
            self._read_line(line)

    def finish(self) -> None:
        game = self.game
        self._take_double_forfeit()
        if self._open_comment and not game.result:
            self._fail("a comment is never closed", self._comment_line)
        if self._depth and not game.result:
            self._fail("a variation is never closed", self._variation_line)
        if game.tags or game.moves or game.unread:
            self.finished.append(game)
        self.game, self._depth, self._open_comment = RawGame(self._line), 0, ""
        self._past_tags = self._in_title = self._comment_closes = False

    def _is_next_game(self, line: str) -> bool:
        """Whether a line within a comment begins a game, as opposed to quoting one's tags."""
        if self._comment_closes or not pgn_tokens.TAG_START.match(line):
            return False
        for index in range(_MAX_QUOTED_LINES):
            if brace := _BRACE.search(line):
                self._comment_closes = brace[0] == "}"
                break
            if len(line) > _MAX_QUOTED_CHARS or not (line := self._lines.peek(index)):
                break
        return not self._comment_closes

    def _read_line(self, line: str) -> None:
        game = self.game
        if game.tags and not self._past_tags:
            if tag := pgn_tokens.UNQUOTED_TAG_LINE.fullmatch(line):
                self._tag(tag[1], tag[2])
                return
        elif len(game.moves) > 1 and not self._depth and _FIRST_MOVE.match(line):
            self.finish()
        if pgn_tokens.UNFINISHED_TAG_LINE.fullmatch(line):
            line = self._with_rest_of_tag(line)
        self._read_tokens(line)

    def _with_rest_of_tag(self, line: str) -> str:
        """The standard lets a tag's tokens stand on several lines."""
        joined = line
        for index in range(_MAX_TAG_LINES):
            if pgn_tokens.VALID_TAG.match(joined := joined + self._lines.peek(index)):
                return line + self._lines.take(index + 1)
        return line

    def _read_tokens(self, line: str) -> None:
        opening = bool(_UNNUMBERED_OPENING.match(line))
        for number, move, comment, result, bracket, tag, glyph, word in pgn_tokens.tokens(line):
            game = self.game
            if comment:
                self._comment(comment)
                opening = opening or (number == "1" and not self._depth)
            elif bracket:
                self._bracket(bracket)
                opening = opening or (number == "1" and self._depth == 1)
            elif tag:
                self._tag(*pgn_tokens.split_tag(tag))
            elif self._depth:
                continue
            elif game.result or not (game.moves or game.tags or game.unread):
                self._between_games(move, word, opening=opening or number == "1")
                opening = False
            elif move:
                self._move(move)
                opening = False
            elif word:
                self._word(word)
            elif result or (glyph and self._is_forfeit(glyph)):
                game.result, self._past_tags = result or glyph, True

    def _between_games(self, move: str, word: str, *, opening: bool) -> None:
        """A game with no tags must be told from a title that names a square."""
        if opening and (move or _LOOKS_LIKE_A_MOVE.fullmatch(word)):
            self.finish()
            self._move(move) if move else self._word(word)
        elif word:
            self._in_title = True
        elif move and self.game.result and not self._in_title and move != self.game.result:
            self._fail("moves follow the result", self._line)

    def _move(self, move: str) -> None:
        game, self._past_tags = self.game, True
        if len(game.moves) <= MAX_PLIES and not (game.fault or game.unread):
            game.moves.append(move)
            game.move_lines.append(self._line)

    def _word(self, word: str) -> None:
        game = self.game
        if self._take_double_forfeit():
            self._in_title = True
        elif not (game.fault or game.unread):
            game.unread = self._line, word

    def _is_forfeit(self, glyph: str) -> bool:
        """`+/-` is a result in a game that was not played, and otherwise an evaluation."""
        stated = plain(self.game.tags.get("result", ""))
        return bool(_FORFEIT.fullmatch(glyph)) and (not self.game.moves or glyph == stated)

    def _take_double_forfeit(self) -> bool:
        """`0-0` is castling, unless it comes last in a game that has that result."""
        game = self.game
        if game.result or game.moves[-1:] != ["0-0"] or plain(game.tags.get("result", "")) != "0-0":
            return False
        game.result = game.moves.pop()
        return True

    def _fail(self, cause: str, line: int) -> None:
        if not (self.game.fault or self.game.unread):
            self.game.fault = line, f"{cause}; the game stops there"

    def _tag(self, name: str, value: str) -> None:
        name = name.lower()
        if self._past_tags or (name in self.game.tags and name in ("event", "white")):
            self.finish()
        game = self.game
        if not game.tags:
            # A title above the tags may have left a bracket open.
            game.line, game.fault, self._depth, self._in_title = self._line, None, 0, False
        if len(game.tags) >= MAX_TAGS or len(name) + len(value) > MAX_TAG_CHARS:
            self._fail(f"over {MAX_TAGS} tags, or {MAX_TAG_CHARS:,} characters in one", self._line)
            return
        game.tags[name] = value.strip()
        if self._guessed and not value.isascii():
            game.guessed_tags += (name,)

    def _bracket(self, bracket: str) -> None:
        game = self.game
        if bracket == "(":
            self._variation_line = self._variation_line if self._depth else self._line
            self._depth += 1
            if self._depth == MAX_NESTING + 1 and not game.result:
                self._fail(f"variations are nested over {MAX_NESTING:,} deep", self._line)
        elif self._depth:
            self._depth -= 1
        elif bracket == ")" and game.moves and not game.result:  # `12)` is a move's number.
            self._fail("a variation is closed that was never opened", self._line)

    def _comment(self, comment: str) -> None:
        if comment[-1] != "}" and comment[0] == "{":
            self._open_comment = " " + comment[1:].rstrip()[-_CLOCK_CHARS:]
        game = self.game
        if game.moves and not (self._depth or game.fault or game.unread):
            for kind, text in _COMMAND.findall(comment):
                texts = (
                    game.clocks if kind == "clk" else game.elapsed if kind == "emt" else game.evals
                )
                texts[len(game.moves) - 1] = text
