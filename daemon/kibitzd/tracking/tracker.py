"""Compares each report with what was known of the game, and yields what is new."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

import chess
import structlog
from cachetools import FIFOCache

from kibitzd.tracking.game_history import GameHistory
from kibitzd.tracking.messages import (
    REPLAY,
    Abandoned,
    Change,
    Corrected,
    Dropped,
    Ending,
    Feed,
    NoHistory,
    Pairing,
    PositionUpdate,
    Resumed,
    Snapshot,
    SourceUpdate,
)
from kibitzd.tracking.move_inference import MoveInferrer, find_position, read_position
from kibitzd_models.game import Game
from kibitzd_models.game.start_position import parse_setup
from kibitzd_models.io.game_files import log_skipped_variant

log = structlog.get_logger()
# Sources repeat finished games on every reconnect, so this many are remembered.
_FINISHED_KEPT = 3000


@dataclass(slots=True)
class _TrackedGame:
    """All that is known of one game."""

    history: GameHistory | None = None  # None until the game is announced
    pairing: Pairing | None = None
    snapshot: Snapshot | None = None  # the latest, while the game is unannounced or dropped
    inferrers: dict[Feed, MoveInferrer] = field(default_factory=dict)
    ending: Ending | None = None  # held back while moves are missing
    skipped: bool = False

    @property
    def known(self) -> Game | None:
        record = self.history or self.snapshot or self.pairing
        return record.game if record else None

    @property
    def last_seen(self) -> Snapshot | None:
        if self.history and not self.history.partial:
            return Snapshot(self.history.feed, self.history.game)
        return self.snapshot

    @property
    def waiting(self) -> bool:
        loose = any(not inferrer.anchored for inferrer in self.inferrers.values())
        return not self.skipped and (self.history is None or loose)

    @property
    def over(self) -> bool:
        return self.skipped or (self.history is not None and self.history.game.over)


class Tracker:
    """Does no input or output. Sources ask it which games still need their history fetched."""

    def __init__(self, recall: Callable[[str], Resumed | None] = lambda _: None) -> None:
        """`recall` says what an earlier run had announced of a game, if anything."""
        self._recall = recall
        self.featured: str | None = None  # by the operator
        self._running: dict[str, _TrackedGame] = {}
        self._finished = FIFOCache[str, _TrackedGame](_FINISHED_KEPT)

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
        histories = ((game_id, tracked.history) for game_id, tracked in self._running.items())
        return [
            id_
            for id_, history in histories
            if history and history.feed.whole and history.feed.source == source
        ]

    def is_featured(self, change: Change) -> bool:
        return change.feed.featured or change.game.id == self.featured

    def is_current(self, change: Change) -> bool:
        """Whether a game has got no further than it had at that change."""
        tracked = self._running.get(change.game.id)
        return bool(
            tracked
            and tracked.history
            and tracked.history.game.moves == change.game.moves[: change.plies]
        )

    def is_withdrawn(self, change: Change) -> bool:
        """Whether a correction has undone the moves that led to that change."""
        tracked = self._running.get(change.game.id) or self._finished.get(change.game.id)
        now = tracked.history.game if tracked and tracked.history else change.game
        return now.moves[: change.plies] != change.game.moves[: change.plies]

    def apply(self, report: SourceUpdate) -> list[Change]:
        game_id = report.game.id if isinstance(report, Snapshot | Pairing) else report.game_id
        tracked = self._running.get(game_id) or self._finished.get(game_id)
        if isinstance(report, Dropped):
            return self._drop(report)
        changes: list[Change] = []
        if tracked is None:
            tracked, replayed = (
                _TrackedGame(),
                isinstance(report, Snapshot) and report.feed.source == REPLAY,
            )
            if not replayed and (resumed := self._recall(game_id)):
                tracked.history = GameHistory(
                    resumed.game, resumed.feed, partial=resumed.partial, resumed=True
                )
                changes.append(resumed)
        if not tracked.skipped:
            changes += [*_apply_update(tracked, report), *_apply_ending(tracked)]
        elif tracked.snapshot and isinstance(report, Snapshot):
            tracked.snapshot = report  # in case the drop is undone
        if isinstance(report, Snapshot) and tracked.history and not tracked.skipped:
            changes += tracked.history.announce_turn()
        if isinstance(report, Snapshot) and any(isinstance(c, Corrected) for c in changes):
            tracked.inferrers.clear()  # They would lead back to the line that was overruled.
        if tracked.over:
            tracked.inferrers.clear()
            if tracked.history:
                # A copy has no clocks worked out, and they are large.
                tracked.history.game = replace(tracked.history.game)
            self._running.pop(game_id, None)
            self._finished[game_id] = tracked
        else:
            self._finished.pop(game_id, None)
            self._running[game_id] = tracked
        return changes

    def restore(self, game_id: str) -> Snapshot | None:
        """Undoes a drop that was for good. Returns the game as it was last seen, if it was."""
        if not self._finished.get(game_id, _TrackedGame()).skipped:
            return None
        if snapshot := self._finished.pop(game_id).snapshot:
            self._running[game_id] = _TrackedGame()  # so that it is announced, and not recalled
        return snapshot

    def _drop(self, report: Dropped) -> list[Change]:
        tracked = self._running.pop(report.game_id, None)
        if report.for_good:
            known = tracked or self._finished.get(report.game_id, _TrackedGame())
            self._finished[report.game_id] = _TrackedGame(snapshot=known.last_seen, skipped=True)
        elif not self._finished.get(report.game_id, _TrackedGame()).skipped:
            self._finished.pop(report.game_id, None)
        history = tracked and tracked.history
        return [Abandoned(history.game, history.feed, len(history.game.moves))] if history else []


def _apply_update(tracked: _TrackedGame, report: SourceUpdate) -> Iterator[Change]:
    match report:
        case Snapshot(_, game) | Pairing(_, game) if not game.playable:
            tracked.skipped = True
            log_skipped_variant(game)
        case Snapshot():
            yield from _apply_snapshot(tracked, report)
        case Pairing(_, game):
            tracked.pairing = report
            if (history := tracked.history) and (game.white.berserk or game.black.berserk):
                yield from history.revise(_with_berserk(history.game, game), history.feed)
        case PositionUpdate() if not tracked.over:
            yield from _apply_position(tracked, report)
        case Ending() if not tracked.over:
            tracked.ending = report
        case NoHistory() if tracked.history is None:
            yield from _start_midway(tracked)
        case NoHistory() if tracked.ending:
            tracked.inferrers.clear()  # The gap will never be filled, but the result is known.


def _apply_snapshot(tracked: _TrackedGame, snapshot: Snapshot) -> Iterator[Change]:
    feed, game = snapshot
    if tracked.pairing:
        game = _with_berserk(game, tracked.pairing.game)
    if tracked.history is None:
        tracked.snapshot = Snapshot(feed, game)
        if game.over or not tracked.inferrers:
            yield from _open(tracked, GameHistory(game, feed))
    elif not tracked.history.partial:
        yield from tracked.history.revise(game, feed)
    elif tail := _from_position(game, tracked.history.game.start_fen):
        yield from tracked.history.revise(tail, feed)
    if not tracked.over:
        for inferrer_feed, inferrer in tracked.inferrers.items():
            if not inferrer.anchored:
                yield from _apply_inferred_moves(tracked, inferrer_feed, inferrer)


def _apply_position(tracked: _TrackedGame, position_update: PositionUpdate) -> Iterator[Change]:
    inferrer = None if position_update.reconnected else tracked.inferrers.get(position_update.feed)
    if inferrer and inferrer.step(position_update):
        yield from _apply_inferred_moves(tracked, position_update.feed, inferrer)
        return
    known = tracked.known
    seen = read_position(position_update.fen, known is not None and known.chess960)
    if seen is None:
        return
    if inferrer is None or not inferrer.follow(seen, position_update):
        if inferrer:
            log.info(
                "gap in the moves; reloading", game=position_update.game_id, fen=position_update.fen
            )
        inferrer = tracked.inferrers[position_update.feed] = MoveInferrer(seen, position_update)
    elif not inferrer.anchored:
        return  # Only a new record can anchor it.
    yield from _apply_inferred_moves(tracked, position_update.feed, inferrer)


def _apply_inferred_moves(
    tracked: _TrackedGame, feed: Feed, inferrer: MoveInferrer
) -> Iterator[Change]:
    if not (record := tracked.history or tracked.snapshot):
        return
    known = record.game
    if not (inferrer.anchored or inferrer.anchor(known)):
        return
    continued = known.continued(inferrer.moves, inferrer.left_s)
    if tracked.history:
        yield from tracked.history.revise(continued, feed)
    else:
        yield from _open(tracked, GameHistory(continued, feed))


def _start_midway(tracked: _TrackedGame) -> Iterator[Change]:
    if not tracked.inferrers or not (header := tracked.known):
        if tracked.snapshot:
            yield from _open(tracked, GameHistory(tracked.snapshot.game, tracked.snapshot.feed))
        return
    feed, inferrer = next(iter(tracked.inferrers.items()))
    try:
        variant, fen = parse_setup(header.variant, inferrer.start.fen())
    except ValueError as error:
        log.warning("skipping a game", game=header.id, problem=str(error))
        tracked.skipped = True
        return
    joined = replace(header, variant=variant, start_fen=fen, moves=(), left_s=())
    # TV does not say where a Chess960 game began, so there the move number decides.
    partial = inferrer.start.ply() > 0 if header.chess960 else fen != header.start_fen
    yield from _open(tracked, GameHistory(joined, feed, partial=partial))
    yield from _apply_inferred_moves(tracked, feed, inferrer)


def _open(tracked: _TrackedGame, history: GameHistory) -> Iterator[Change]:
    tracked.history, tracked.snapshot = history, None
    yield from history.open()


def _apply_ending(tracked: _TrackedGame) -> Iterator[Change]:
    if (ending := tracked.ending) and (history := tracked.history) and not tracked.waiting:
        tracked.ending = None
        if not history.game.over:
            ended = replace(history.game, result=ending.result, reason=ending.reason)
            yield from history.revise(ended, history.feed)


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
