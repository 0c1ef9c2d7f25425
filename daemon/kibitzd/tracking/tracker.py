"""Compares each report with what was known of the game, and yields what is new."""

from collections import OrderedDict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

import chess
import structlog

from kibitzd.tracking.game_history import Scorebook
from kibitzd.tracking.messages import (
    REPLAY,
    Change,
    Corrected,
    Dropped,
    Ending,
    Feed,
    Forgotten,
    NoHistory,
    Pairing,
    Record,
    Report,
    Resumed,
    Sighting,
)
from kibitzd.tracking.move_inference import Trail, find_position, read_position
from kibitzd_models.game import Game
from kibitzd_models.game.start_position import parse_setup
from kibitzd_models.io.game_files import log_skipped_variant

log = structlog.get_logger()
# Sources repeat finished games on every reconnect, so this many are remembered.
_FINISHED_KEPT = 3000


@dataclass(slots=True)
class _Table:
    """All that has been heard of one game."""

    book: Scorebook | None = None  # None until the game is announced
    pairing: Pairing | None = None
    record: Record | None = None  # the latest, until the game is announced
    trails: dict[Feed, Trail] = field(default_factory=dict)
    ending: Ending | None = None  # held back while moves are missing
    skipped: bool = False

    @property
    def known(self) -> Game | None:
        heard = self.book or self.record or self.pairing
        return heard.game if heard else None

    @property
    def waiting(self) -> bool:
        loose = any(not trail.anchored for trail in self.trails.values())
        return not self.skipped and (self.book is None or loose)

    @property
    def over(self) -> bool:
        return self.skipped or (self.book is not None and self.book.game.over)


class Tracker:
    """Does no input or output. Sources ask it which games still need their history fetched."""

    def __init__(self, recall: Callable[[str], Resumed | None] = lambda _: None) -> None:
        """`recall` says what an earlier run had announced of a game, if anything."""
        self._recall = recall
        self.featured: str | None = None  # by the operator
        self._running: dict[str, _Table] = {}
        self._finished: OrderedDict[str, _Table] = OrderedDict()

    def __len__(self) -> int:
        return len(self._running)

    def needs_history(self, game_id: str) -> bool:
        """Whether moves are waiting for the ones before them."""
        return game_id in self._running and self._running[game_id].waiting

    def is_running(self, game_id: str) -> bool:
        return game_id in self._running

    def is_over(self, game_id: str) -> bool:
        return game_id in self._finished

    def fed_by(self, source: str) -> list[str]:
        """The running games that come whole from that source."""
        books = ((game_id, table.book) for game_id, table in self._running.items())
        return [
            id_ for id_, book in books if book and book.feed.whole and book.feed.source == source
        ]

    def is_featured(self, change: Change) -> bool:
        return change.feed.featured or change.game.id == self.featured

    def is_current(self, change: Change) -> bool:
        """Whether a game has got no further than it had at that change."""
        table = self._running.get(change.game.id)
        return bool(
            table and table.book and table.book.game.moves == change.game.moves[: change.plies]
        )

    def is_withdrawn(self, change: Change) -> bool:
        """Whether a correction has undone the moves that led to that change."""
        table = self._running.get(change.game.id) or self._finished.get(change.game.id)
        now = table.book.game if table and table.book else change.game
        return now.moves[: change.plies] != change.game.moves[: change.plies]

    def apply(self, report: Report) -> list[Change]:
        game_id = report.game.id if isinstance(report, Record | Pairing) else report.game_id
        table = self._running.get(game_id) or self._finished.get(game_id)
        if isinstance(report, Dropped):
            return self._drop(report)
        changes: list[Change] = []
        if table is None:
            table, replayed = _Table(), isinstance(report, Record) and report.feed.source == REPLAY
            if not replayed and (resumed := self._recall(game_id)):
                table.book = Scorebook(resumed.game, resumed.feed, partial=resumed.partial)
                changes.append(resumed)
        if not table.skipped:
            changes += [*_hear(table, report), *_conclude(table)]
        if isinstance(report, Record) and table.book and not table.skipped:
            changes += table.book.prompt()
        if isinstance(report, Record) and any(isinstance(c, Corrected) for c in changes):
            table.trails.clear()  # They would lead back to the line that was overruled.
        if table.over:
            table.trails.clear()
            if table.book:
                table.book.game = replace(table.book.game)  # without its clocks, which are large
            self._running.pop(game_id, None)
            self._finished[game_id] = table
            if len(self._finished) > _FINISHED_KEPT:
                self._finished.popitem(last=False)
        else:
            self._finished.pop(game_id, None)
            self._running[game_id] = table
        return changes

    def _drop(self, report: Dropped) -> list[Change]:
        table = self._running.pop(report.game_id, None)
        if report.for_good:
            self._finished[report.game_id] = _Table(skipped=True)
        elif not self._finished.get(report.game_id, _Table()).skipped:
            self._finished.pop(report.game_id, None)
        book = table and table.book
        return [Forgotten(book.game, book.feed, len(book.game.moves))] if book else []


def _hear(table: _Table, report: Report) -> Iterator[Change]:
    match report:
        case Record(_, game) | Pairing(_, game) if not game.playable:
            table.skipped = True
            log_skipped_variant(game)
        case Record():
            yield from _take_record(table, report)
        case Pairing(_, game):
            table.pairing = report
            if (book := table.book) and (game.white.berserk or game.black.berserk):
                yield from book.revise(_with_berserk(book.game, game), book.feed)
        case Sighting() if not table.over:
            yield from _take_sighting(table, report)
        case Ending() if not table.over:
            table.ending = report
        case NoHistory() if table.book is None:
            yield from _start_midway(table)
        case NoHistory() if table.ending:
            table.trails.clear()  # The gap will never be filled, but the result is known.


def _take_record(table: _Table, record: Record) -> Iterator[Change]:
    feed, game = record
    if table.pairing:
        game = _with_berserk(game, table.pairing.game)
    if table.book is None:
        table.record = Record(feed, game)
        if game.over or not table.trails:
            yield from _open(table, Scorebook(game, feed))
    elif not table.book.partial:
        yield from table.book.revise(game, feed)
    elif tail := _from_position(game, table.book.game.start_fen):
        yield from table.book.revise(tail, feed)
    if not table.over:
        for trail_feed, trail in table.trails.items():
            if not trail.anchored:
                yield from _take_trail(table, trail_feed, trail)


def _take_sighting(table: _Table, sighting: Sighting) -> Iterator[Change]:
    trail = None if sighting.reconnected else table.trails.get(sighting.feed)
    if trail and trail.step(sighting):
        yield from _take_trail(table, sighting.feed, trail)
        return
    known = table.known
    seen = read_position(sighting.fen, known is not None and known.chess960)
    if seen is None:
        return
    if trail is None or not trail.follow(seen, sighting):
        if trail:
            log.info("gap in the moves; reloading", game=sighting.game_id, fen=sighting.fen)
        trail = table.trails[sighting.feed] = Trail(seen, sighting)
    elif not trail.anchored:
        return  # Only a new record can anchor it.
    yield from _take_trail(table, sighting.feed, trail)


def _take_trail(table: _Table, feed: Feed, trail: Trail) -> Iterator[Change]:
    if not (heard := table.book or table.record):
        return
    known = heard.game
    if not (trail.anchored or trail.anchor(known)):
        return
    told = known.continued(trail.moves, trail.left_s)
    if table.book:
        yield from table.book.revise(told, feed)
    else:
        yield from _open(table, Scorebook(told, feed))


def _start_midway(table: _Table) -> Iterator[Change]:
    if not table.trails or not (header := table.known):
        if table.record:
            yield from _open(table, Scorebook(table.record.game, table.record.feed))
        return
    feed, trail = next(iter(table.trails.items()))
    try:
        variant, fen = parse_setup(header.variant, trail.start.fen())
    except ValueError as error:
        log.warning("skipping a game", game=header.id, problem=str(error))
        table.skipped = True
        return
    joined = replace(header, variant=variant, start_fen=fen, moves=(), left_s=())
    # TV does not say where a Chess960 game began, so there the move number decides.
    partial = trail.start.ply() > 0 if header.chess960 else fen != header.start_fen
    yield from _open(table, Scorebook(joined, feed, partial=partial))
    yield from _take_trail(table, feed, trail)


def _open(table: _Table, book: Scorebook) -> Iterator[Change]:
    table.book, table.record = book, None
    yield from book.open()


def _conclude(table: _Table) -> Iterator[Change]:
    if (ending := table.ending) and (book := table.book) and not table.waiting:
        table.ending = None
        if not book.game.over:
            ended = replace(book.game, result=ending.result, reason=ending.reason)
            yield from book.revise(ended, book.feed)


def _with_berserk(game: Game, flagged: Game) -> Game:
    white = replace(game.white, berserk=True) if flagged.white.berserk else game.white
    black = replace(game.black, berserk=True) if flagged.black.berserk else game.black
    return replace(game, white=white, black=black)


def _from_position(game: Game, fen: str) -> Game | None:
    """The part of a game after a position, if it gets that far."""
    plies = find_position(game, chess.Board(fen, chess960=game.chess960))
    if plies is None:
        return None
    return replace(game, start_fen=fen, moves=game.moves[plies:], left_s=game.left_s[plies:])
