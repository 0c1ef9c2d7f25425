"""Decides how much of each version of a followed PGN to believe. It may be half-written."""

from itertools import islice
from math import inf

from kibitzd.sources.pgn.game_ids import EarlierGames
from kibitzd.sources.pgn.game_index import PgnGameIndex
from kibitzd.sources.pgn.incremental_reader import IncrementalPgnReader
from kibitzd_models.errors import InputError
from kibitzd_models.game import Game
from kibitzd_models.io.conventions import NO_CONVENTIONS, Conventions
from kibitzd_models.io.pgn_reader import ParsedGame

# A board that drops out while the others stay is often back soon, so it gets this many waits.
_WAITS_FOR_ONE_BOARD = 3
_MAX_DOUBTFUL_GAMES = 20


class PgnFeed:
    """Does no input or output, and is told the time.

    Text that breaks off, or has fewer games than before, is taken to be half-written for `wait_s`.
    Meanwhile its whole games go on, and nothing is withdrawn or ended.
    """

    def __init__(
        self,
        source: str,
        wait_s: float,
        conventions: Conventions = NO_CONVENTIONS,
        earlier: EarlierGames | None = None,
    ) -> None:
        self.index, self._wait_s = PgnGameIndex(source, earlier), wait_s
        self.settled = False  # whether the text has stood unchanged for the wait
        self.parsed: list[ParsedGame] = []
        self.warnings: list[ParsedGame] = []  # those of the last update with something to log
        self._reader = IncrementalPgnReader(source.partition(":")[2], conventions)
        self._content: bytes | None = None
        self._changed_s, self._doubted_s = inf, inf  # since when
        self._cautious = False
        self._count = len(self.index.games)
        self._deadlines_s: dict[str, float] = {}  # of missing games
        self._warned: set[object] = set()

    def preview(self, content: bytes) -> tuple[list[Game], bool]:
        """Keeps the live boards going while a large file is read for the first time.

        Returns those that have changed, and whether `update` should wait for a later poll.
        """
        try:
            running = self._reader.read_running(content)
            unfinished = self._reader.read_ahead(content)
        except InputError:
            return [], False  # `update` will report it, with the right line.
        return self.index.update(running, cautious=True), unfinished

    def update(self, content: bytes, now_s: float) -> list[Game]:
        """Returns the games that have changed. Raises `InputError` if it cannot be read."""
        before = self._content, self.settled, self._cautious
        if content != self._content:
            self.parsed = self._reader.read(content)
            self._content, self._changed_s = content, now_s
        breaks_off = bool(self.parsed) and not self.parsed[-1].complete
        doubtful = breaks_off or 0 < len(self.parsed) < self._count
        self._doubted_s = min(self._doubted_s, now_s) if doubtful else inf
        self.settled = now_s - self._changed_s >= self._wait_s
        self._cautious = doubtful and now_s - self._doubted_s < self._wait_s
        self.warnings, changed = [], []
        if self.parsed and before != (self._content, self.settled, self._cautious):
            changed = self._read_version(content, min(now_s, self._doubted_s))
        if self._cautious or not self.parsed or (breaks_off and not self.settled):
            return changed
        return self._remove_overdue(now_s) + changed

    def _read_version(self, content: bytes, since_s: float) -> list[Game]:
        believed, growing = self.parsed, None
        if not (last := believed[-1]).complete and not (
            self.settled and _has_all_tags(last, content)
        ):
            believed = believed[:-1]
            growing = None if self._cautious else _sure_part(last.game, content)
        known = set(self.index.games)
        games = [parsed.game for parsed in believed if parsed.game]
        changed = self.index.update(games, growing, cautious=self._cautious)
        self._note_warnings(believed)
        missing = self.index.missing
        self._deadlines_s = {id_: due for id_, due in self._deadlines_s.items() if id_ in missing}
        if not self._cautious:
            self._count = len(self.parsed)
            waits = _WAITS_FOR_ONE_BOARD if known - missing else 1
            self._deadlines_s = (
                dict.fromkeys(missing, since_s + waits * self._wait_s) | self._deadlines_s
            )
        return changed

    def _remove_overdue(self, now_s: float) -> list[Game]:
        overdue = [game_id for game_id, due_s in self._deadlines_s.items() if due_s <= now_s]
        for game_id in overdue:
            del self._deadlines_s[game_id]
        return self.index.remove(overdue)

    def _note_warnings(self, believed: list[ParsedGame]) -> None:
        """A fault's line changes as the games above it grow, so it is known by its game."""
        faulty = {
            (parsed.game, (parsed.problem or "").partition(": ")[2]): parsed
            for parsed in believed
            if parsed.problem or parsed.doubts
        }
        new = [parsed for key, parsed in faulty.items() if key not in self._warned]
        doubtful = (parsed for parsed in new if not parsed.problem)
        self.warnings = [parsed for parsed in new if parsed.problem]
        self.warnings += islice(doubtful, _MAX_DOUBTFUL_GAMES)
        self._warned = set(faulty)


def _has_all_tags(last: ParsedGame, content: bytes) -> bool:
    return bool(last.game and last.game.moves) or content.endswith((b"]\n\n", b"]\r\n\r\n"))


def _sure_part(game: Game | None, content: bytes) -> Game | None:
    """Of a running game whose text breaks off. Some programs write no result until the end."""
    if game is None or game.over or not game.moves:
        return None
    awaits_clock = any(game.left_s) and game.left_s[-1] is None
    mid_move = not content.endswith((b" ", b"\n", b"\r", b"}"))
    return game.cut(len(game.moves) - (mid_move or awaits_clock))
