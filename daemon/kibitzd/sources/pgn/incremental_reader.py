"""Reads each version of a PGN file, parsing only the games whose text has changed."""

import re
from collections.abc import Iterator

from kibitzd_models.errors import InputError
from kibitzd_models.game import Game
from kibitzd_models.io.conventions import NO_CONVENTIONS, Conventions
from kibitzd_models.io.pgn_reader import ParsedGame, read_bytes

_GAMES_AT_ONCE = 4000  # about a second's work
_PLAIN_START = re.compile(rb"(?!\x28\xb5)[^\x00-\x08\x0e-\x1f]{4}")  # not compressed, nor UTF-16
# Outside a comment, nothing before such a place bears on how the rest is read.
_BETWEEN_GAMES = re.compile(rb'(?:1-0|0-1|1/2-1/2|\*)\s*\n(?=\[\w+ ")')


class IncrementalPgnReader:
    def __init__(self, name: str, conventions: Conventions = NO_CONVENTIONS) -> None:
        self._name, self._conventions = name, conventions
        self._known: dict[bytes, list[ParsedGame]] = {}

    def read(self, content: bytes) -> list[ParsedGame]:
        """As `read_bytes` does."""
        known: dict[bytes, list[ParsedGame]] = {}
        readings, lines = list[ParsedGame](), 0
        for piece in _chunks(content):
            try:
                known[piece] = self._known.get(piece) or self._parse(piece)
            except InputError:
                return self._parse(content)  # whose error has the right line
            readings += (self._moved_down(reading, lines) for reading in known[piece])
            lines += len(piece.splitlines())
        self._known = known
        return readings

    def read_running(self, content: bytes) -> list[Game]:
        """Unfinished games, as far as they can be picked out without parsing the others."""
        chunks = list(_chunks(content))
        running = [chunk for chunk in chunks if chunk.rstrip().endswith(b"*")]
        parsed = self._parse(b"".join(running)) if len(running) < len(chunks) else []
        return [one.game for one in parsed if one.complete and one.game and not one.game.over]

    def read_ahead(self, content: bytes) -> bool:
        """Does some of the parsing that `read` will need, and says whether any is left."""
        unknown = [chunk for chunk in _chunks(content) if chunk not in self._known]
        self._known |= {chunk: self._parse(chunk) for chunk in unknown[:_GAMES_AT_ONCE]}
        return len(unknown) > _GAMES_AT_ONCE

    def _parse(self, content: bytes) -> list[ParsedGame]:
        return read_bytes(content, self._name, self._conventions)

    def _moved_down(self, reading: ParsedGame, lines: int) -> ParsedGame:
        """Lines are counted from the start of the file."""

        def moved(place: str) -> str:
            line, colon, rest = place.removeprefix(f"{self._name}:").partition(":")
            return f"{self._name}:{int(line) + lines}{colon}{rest}"

        problem = reading.problem and moved(reading.problem)
        return reading._replace(problem=problem, where=moved(reading.where))


def _chunks(content: bytes) -> Iterator[bytes]:
    start, scanned, in_comment = 0, 0, False
    for gap in _BETWEEN_GAMES.finditer(content) if _PLAIN_START.match(content) else ():
        opened, closed = (content.rfind(brace, scanned, gap.end()) for brace in (b"{", b"}"))
        scanned, in_comment = gap.end(), in_comment if opened == closed else opened > closed
        if not in_comment:
            yield content[start:scanned]
            start = scanned
    yield content[start:]
