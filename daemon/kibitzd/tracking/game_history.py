"""One game's history as it has been announced, and how a new snapshot of it differs."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import zip_longest
from typing import Any

from kibitzd.tracking.messages import (
    Change,
    ClockChanged,
    Corrected,
    Ended,
    Feed,
    HeadersChanged,
    Moved,
    ToMove,
)
from kibitzd_models.game import Game, Player, shared_plies
from kibitzd_models.rules.notation import has_legal_move

# A poll may bring a few moves at once, and the end of a game brings those that were held back.
_LIVE_PLIES = 6
_MIN_CLOCK_CHANGE_S = 1  # Less may be rounding.


class GameHistory:
    def __init__(
        self, game: Game, feed: Feed, *, partial: bool = False, resumed: bool = False
    ) -> None:
        """If it is `resumed` from an earlier run, the first snapshot brings what was missed."""
        self.game, self.partial = game, partial
        self.feed = feed  # the one that gave the latest move
        self._awaited = False  # whether the next move has been announced as due
        self._live_plies = 0 if resumed else _LIVE_PLIES

    def open(self) -> Iterator[Change]:
        yield HeadersChanged(self.game, self.feed, 0, None, self.partial)
        yield from self._catch_up(0, live_plies=0)

    def announce_turn(self) -> Iterator[Change]:
        """Announces the next move as due, if it is and that has not been done."""
        game = self.game
        if not (game.over or self._awaited) and has_legal_move(
            game.start_fen, game.chess960, game.moves
        ):
            yield ToMove(game, self.feed, len(game.moves))
            self._awaited = True

    def revise(self, snapshot: Game, feed: Feed) -> Iterator[Change]:
        """Yields what is new in a snapshot of the game from the same starting position."""
        old, old_feed = self.game, self.feed
        live_plies, self._live_plies = self._live_plies, _LIVE_PLIES
        shared = (
            shared_plies(old.moves, snapshot.moves) if old.start_fen == snapshot.start_fen else 0
        )
        if not self._accepts(snapshot, feed, shared):
            ending = {"result": old.result, "reason": old.reason}
            snapshot = replace(snapshot, moves=old.moves, left_s=snapshot.left_s[:shared], **ending)  # type: ignore[arg-type]
            shared = len(old.moves)
        elif feed.whole or (len(snapshot.moves) > shared and not snapshot.over):
            self.feed = feed
        if (new := _merged(old, snapshot, shared)) == old:
            return
        self.game = new

        undone = shared < len(old.moves) or old.start_fen != new.start_fen
        reopened = old.over and (
            len(new.moves) > shared or old.result != new.result or not new.over
        )
        if undone or reopened:
            yield Corrected(old, self.feed, shared)
            self._awaited = False
        # Games that an earlier release archived lack the details, and are not announced for them.
        if _header(old, old_feed) != _header(new, self.feed) or (
            not new.over and _details(old) != _details(new)
        ):
            yield HeadersChanged(new, self.feed, shared, old, self.partial)
        if feed.whole and not new.over:
            yield from self._corrected_clocks(old, shared)
        if undone or reopened or not old.over:
            yield from self._catch_up(shared, live_plies)

    def _corrected_clocks(self, old: Game, shared: int) -> Iterator[Change]:
        """Only the last two moves' matter, as they are what the players' clocks show."""
        game = self.game
        for index in range(max(0, len(game.moves) - 2), min(shared, len(game.left_s))):
            was_s = old.left_s[index] if index < len(old.left_s) else None
            if (left_s := game.left_s[index]) is not None and (
                was_s is None or abs(left_s - was_s) >= _MIN_CLOCK_CHANGE_S
            ):
                yield ClockChanged(game, self.feed, index + 1, left_s)

    def _accepts(self, snapshot: Game, feed: Feed, shared: int) -> bool:
        """Whether a snapshot's moves and result replace ours, or are only a stale view."""
        ours = self.game
        if snapshot.over or (feed.whole and feed == self.feed):
            return True
        if ours.over or shared == len(snapshot.moves):
            return False
        # After a takeback, feeds that lag keep showing the moves that were undone.
        if shared < len(ours.moves) and feed != self.feed:
            return len(snapshot.moves) > len(ours.moves)
        return True

    def _catch_up(self, plies: int, live_plies: int) -> Iterator[Change]:
        game = self.game
        for ply in range(plies, len(game.moves)):
            if not self._awaited:
                yield ToMove(game, self.feed, ply)
            yield Moved(game, self.feed, ply + 1, backfilled=ply + live_plies < len(game.moves))
            self._awaited = False
        if game.over:
            yield Ended(game, self.feed, len(game.moves))
        yield from self.announce_turn()


def _merged(old: Game, snapshot: Game, shared: int) -> Game:
    """The snapshot, with whatever it leaves out taken from the old game."""
    left_s = snapshot.left_s
    if old.left_s[:shared] != left_s[:shared]:
        pairs = zip_longest(left_s, old.left_s[:shared])
        left_s = tuple(known if reading is None else reading for reading, known in pairs)
    fields: dict[str, Any] = {
        "left_s": left_s,
        "white": _merged_player(old.white, snapshot.white),
        "black": _merged_player(old.black, snapshot.black),
        "time_control": snapshot.time_control or old.time_control,
        "opening": snapshot.opening or old.opening,
        "eco": snapshot.eco or old.eco,
    }
    changed = {name: value for name, value in fields.items() if value != getattr(snapshot, name)}
    return replace(snapshot, **changed) if changed else snapshot


def _merged_player(old: Player, new: Player) -> Player:
    # Only an arena's own export flags berserk, and only an export names a team.
    if old.berserk and not new.berserk:
        new = replace(new, berserk=True)
    return replace(new, team=old.team) if old.team and not new.team and old.key == new.key else new


def _header(game: Game, feed: Feed) -> tuple[object, ...]:
    players = [(p.name, p.rating, p.title) for p in (game.white, game.black)]
    periods = game.time_control and game.time_control.periods
    return players, periods, game.start_fen, game.variant, game.event, game.round, feed.lag_plies


def _details(game: Game) -> tuple[object, ...]:
    players = [(p.team, p.fide_id) for p in (game.white, game.black)]
    odds = game.time_control and game.time_control.black
    return players, game.board_label, game.opening, game.eco, odds and odds.periods
