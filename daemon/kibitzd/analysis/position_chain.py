"""Each game's positions as a chain, and what can be said of one once it has been searched."""

import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import structlog

from kibitzd.analysis.messages import Flagged, Foreseen, Judged, Predicted
from kibitzd.tracking.messages import Change, Corrected, Ended, Forgotten, Moved
from kibitzd_models.brilliance.detector import Commentator
from kibitzd_models.brilliance.prefilter import Moment
from kibitzd_models.engine.judgement import judge
from kibitzd_models.engine.stockfish import Search
from kibitzd_models.game import Turn
from kibitzd_models.predictors.bundle import Bundle

log = structlog.get_logger()


class Inquiry(NamedTuple):
    """Findings that take a deep look. `run` blocks."""

    about: Change
    run: Callable[[], list[Change]]

    @property
    def foresees(self) -> bool:
        """Whether it is of no use once the move is known."""
        return isinstance(self.about, Predicted)


Finding = Change | Inquiry


@dataclass(slots=True, eq=False)
class Position:
    change: Change
    search: Search | None = None
    prediction: Predicted | None = None
    moment: Moment | None = None  # once it has both of those
    # Its neighbours in the game, until the move between them has been judged.
    before: "Position | None" = None
    after: "Position | None" = None
    since: float = field(default_factory=time.monotonic)

    def abandon(self) -> None:
        if self.before:
            self.before.after = None
        if self.after:
            self.after.before = None
        self.before = self.after = self.prediction = None


class Positions:
    def __init__(self, bundles: Mapping[str, Bundle], commentator: Commentator) -> None:
        self._bundles, self._commentator = bundles, commentator
        self._latest: dict[str, Position] = {}

    def place(self, change: Change) -> tuple[Position | None, bool]:
        """The position that a move or prediction is about, and whether it is a new one."""
        if isinstance(change, Corrected | Ended | Forgotten):
            self._latest.pop(change.game.id, None)
        prediction = change if isinstance(change, Predicted) and not change.refined else None
        if not (prediction or isinstance(change, Moved)):
            return None, False
        latest = self._latest.get(change.game.id)
        if prediction and latest and latest.change.plies == change.plies:
            latest.prediction = prediction
            return latest, False
        position = self._latest[change.game.id] = Position(change, prediction=prediction)
        if latest and not prediction:
            position.before, latest.after = latest, position
        return position, True

    def ahead(self, position: Position, *, awaited: bool) -> list[Finding]:
        """What is said before the move, once only, and only if it is still `awaited`."""
        return _safely(position, self._ahead(position, awaited))

    def behind(self, position: Position | None) -> list[Finding]:
        """What is said of the move that led here, once both sides of it have been searched."""
        return _safely(position, self._behind(position)) if position else []

    def _ahead(self, position: Position, awaited: bool) -> Iterator[Finding]:
        if not ((intuition := position.prediction) and position.search):
            return
        position.prediction = None
        refined = self._bundles[intuition.model].refine(
            intuition.turn, intuition.forecast, position.search
        )
        position.moment = Moment(intuition.turn, intuition.forecast, refined, position.search)
        if awaited and refined:
            yield replace(intuition, forecast=refined, refined=True, best=position.search[-1][0])
        if awaited and (preview := self._commentator.preview(position.moment)):
            where = intuition.game, intuition.feed, intuition.plies
            yield Inquiry(intuition, lambda: [Foreseen(*where, one) for one in preview() if one])

    def _behind(self, position: Position) -> Iterator[Finding]:
        if position.search is None or not ((before := position.before) and before.search):
            return
        position.before = before.after = None
        change = position.change
        turn, where = Turn(change.game, change.plies - 1), (change.game, change.feed, change.plies)
        quick = judge(turn, before.search, position.search)
        review = before.moment and self._commentator.review(
            before.moment._replace(turn=turn), quick
        )
        if not review:
            yield Judged(*where, quick)
            return

        def look_deeply() -> list[Change]:
            judgement, *brilliancies = review()
            return [Judged(*where, judgement), *(Flagged(*where, b) for b in brilliancies if b)]

        yield Inquiry(change, look_deeply)


def _safely(position: Position, findings: Iterator[Finding]) -> list[Finding]:
    try:
        return list(findings)
    except Exception:
        change = position.change
        log.exception("no calculation of a position", game=change.game.id, plies=change.plies)
        return []
