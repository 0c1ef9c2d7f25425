"""A tracker to tell things to, and the reports that Lichess's feeds would make."""

import msgspec

from kibitzd.tracking.messages import (
    Corrected,
    Ended,
    Feed,
    Moved,
    PositionUpdate,
    Snapshot,
    ToMove,
)
from kibitzd.tracking.tracker import Tracker
from kibitzd_models.io.lichess_json import GameJson
from support.fake_lichess import Live

TV, STREAM = Feed("tv:blitz", pushed=True), Feed("game", 3, pushed=True)
POLL, BROADCAST = Feed("game", 3), Feed("broadcast:x", whole=True)


class CheckedTracker:
    """A tracker, and what a consumer of its changes would believe."""

    def __init__(self):
        self.tracker, self.changes, self.moves = Tracker(), [], []
        self.result, self._due = "*", False

    def receive(self, *reports):
        new = [change for report in reports for change in self.tracker.apply(report)]
        for change in new:
            if isinstance(change, ToMove):
                assert change.plies == len(self.moves) and not self._due
                self._due = True
            elif isinstance(change, Moved):
                assert change.plies == len(self.moves) + 1 and self._due
                self.moves.append(change.game.moves[change.plies - 1])
                self._due = False
            elif isinstance(change, Corrected):
                del self.moves[change.plies :]
                self.result, self._due = "*", False
            elif isinstance(change, Ended):
                self.result = change.game.result
        self.changes += new
        return new

    def of(self, kind):
        return [change for change in self.changes if isinstance(change, kind)]

    @property
    def game(self):
        return self.changes[-1].game


def export(script, plies=None, feed=POLL):
    live = Live(script, len(script.moves) if plies is None else plies, 0)
    live.over = plies is None
    return Snapshot(
        feed, msgspec.convert(live.export(delayed=False, clocks=True), GameJson).read().game
    )


def seen(script, *plies, feed=TV, live=True, reconnected=False, **overrides):
    for index, ply in enumerate(plies):
        line = Live(script, 0, 0).position(ply, live=live) | overrides
        fresh = reconnected and not index
        yield PositionUpdate(
            feed, script.id, line["fen"], line.get("lm"), line["wc"], line["bc"], fresh
        )
