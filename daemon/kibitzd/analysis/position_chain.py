"""Each game's positions as a chain, and what can be said of one once it has been searched."""

import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import structlog

from kibitzd.analysis.messages import BrilliancyFlagged, Judged, Predicted, ProspectFound
from kibitzd.tracking.messages import Change, Corrected, Ended, GameAbandoned, Moved
from kibitzd_models.brilliance.detector import BrillianceDetector
from kibitzd_models.brilliance.prefilter import AnalysedPosition
from kibitzd_models.engine.judgement import judge
from kibitzd_models.engine.stockfish import Search, Searcher
from kibitzd_models.game import Turn
from kibitzd_models.predictors.bundle import ModelBundle

log = structlog.get_logger()


class DeepSearch(NamedTuple):
    """Findings that take a deep search. `run` blocks."""

    about: Change
    run: Callable[[], list[Change]]

    @property
    def expires_with_move(self) -> bool:
        """Whether it is of no use once the move is known."""
        return isinstance(self.about, Predicted)


ChangeOrSearch = Change | DeepSearch


@dataclass(slots=True, eq=False)
class ChainedPosition:
    change: Change
    search: Search | None = None
    prediction: Predicted | None = None
    analysed: AnalysedPosition | None = None  # once it has both of those
    # Its neighbours in the game, until the move between them has been judged.
    before: "ChainedPosition | None" = None
    after: "ChainedPosition | None" = None
    since: float = field(default_factory=time.monotonic)

    def abandon(self) -> None:
        if self.before:
            self.before.after = None
        if self.after:
            self.after.before = None
        self.before = self.after = self.prediction = None


class PositionChain:
    def __init__(
        self, bundles: Mapping[str, ModelBundle], detector: BrillianceDetector, searcher: Searcher
    ) -> None:
        self._bundles, self._detector, self._searcher = bundles, detector, searcher
        self._latest: dict[str, ChainedPosition] = {}

    def place(self, change: Change) -> tuple[ChainedPosition | None, bool]:
        """The position that a move or prediction is about, and whether it is a new one."""
        if isinstance(change, Corrected | Ended | GameAbandoned):
            self._latest.pop(change.game.id, None)
        prediction = change if isinstance(change, Predicted) and not change.refined else None
        if not (prediction or isinstance(change, Moved)):
            return None, False
        latest = self._latest.get(change.game.id)
        if prediction and latest and latest.change.plies == change.plies:
            latest.prediction = prediction
            return latest, False
        position = self._latest[change.game.id] = ChainedPosition(change, prediction=prediction)
        if latest and not prediction:
            position.before, latest.after = latest, position
        return position, True

    def before_move(self, position: ChainedPosition, *, awaited: bool) -> list[ChangeOrSearch]:
        """What is said before the move, once only, and only if it is still `awaited`."""
        return _safely(position, self._before_move(position, awaited))

    def after_move(self, position: ChainedPosition | None) -> list[ChangeOrSearch]:
        """What is said of the move that led here, once both sides of it have been searched."""
        return _safely(position, self._after_move(position)) if position else []

    def _before_move(self, position: ChainedPosition, awaited: bool) -> Iterator[ChangeOrSearch]:
        if not ((intuition := position.prediction) and position.search):
            return
        position.prediction = None
        refined = self._bundles[intuition.model].refine(
            intuition.turn, intuition.forecast, position.search
        )
        position.analysed = AnalysedPosition(
            intuition.turn, intuition.forecast, refined, position.search
        )
        if awaited and refined:
            yield replace(intuition, forecast=refined, refined=True, best=position.search[-1][0])
        if awaited and (preview := self._detector.preview(position.analysed)):
            where = intuition.game, intuition.feed, intuition.plies
            yield DeepSearch(
                intuition,
                lambda: [ProspectFound(*where, one) for one in preview(self._searcher) if one],
            )

    def _after_move(self, position: ChainedPosition) -> Iterator[ChangeOrSearch]:
        if position.search is None or not ((before := position.before) and before.search):
            return
        position.before = before.after = None
        change = position.change
        turn, where = Turn(change.game, change.plies - 1), (change.game, change.feed, change.plies)
        quick = judge(turn, before.search, position.search)
        review = before.analysed and self._detector.review(
            before.analysed._replace(turn=turn), quick
        )
        if not review:
            yield Judged(*where, quick)
            return

        def look_deeply() -> list[Change]:
            judgement, *brilliancies = review(self._searcher)
            return [
                Judged(*where, judgement),
                *(BrilliancyFlagged(*where, b) for b in brilliancies if b),
            ]

        yield DeepSearch(change, look_deeply)


def _safely(position: ChainedPosition, findings: Iterator[ChangeOrSearch]) -> list[ChangeOrSearch]:
    try:
        return list(findings)
    except Exception:
        change = position.change
        log.exception("no calculation of a position", game=change.game.id, plies=change.plies)
        return []
