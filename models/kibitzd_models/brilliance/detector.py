"""What is said of brilliancies and traps, before a move and after it.

Each question is answered in two steps. A cheap one says whether there can be anything to say, and
if so returns the slow one, for the caller to run when it sees fit.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from kibitzd_models.brilliance.classifier import Classifier
from kibitzd_models.brilliance.exclusions import engine_exclusion
from kibitzd_models.brilliance.features import move_features
from kibitzd_models.brilliance.move_analysis import MoveAnalysis, analyse_move
from kibitzd_models.brilliance.prefilter import (
    AnalysedPosition,
    passes_prefilter,
    survives_short_probe,
)
from kibitzd_models.brilliance.reasons import SHOWN_PLIES, reasons
from kibitzd_models.brilliance.trap import Trap, find_trap, suspect_trap
from kibitzd_models.engine.judgement import INACCURACY, Judgement, judge_deeply
from kibitzd_models.engine.stockfish import Effort, Query, Searcher
from kibitzd_models.game import Turn
from kibitzd_models.io.electronic_board import may_be_signal
from kibitzd_models.predictors.scorer.predictor import Scorer
from kibitzd_models.rules.sacrifice import offer_of

_ON_ACCEPTANCE = Effort(nodes=80_000, lines=1)


class Brilliancy(NamedTuple):
    uci: str
    score: float
    p: float  # that this player finds it
    reasons: tuple[str, ...]
    line: tuple[str, ...]  # best play, from the move itself on


class PositionPreview(NamedTuple):
    brilliancy: Brilliancy | None
    trap: Trap | None


class MoveReview(NamedTuple):
    judgement: Judgement
    played: Brilliancy | None = None
    missed: Brilliancy | None = None


@dataclass(frozen=True)
class BrillianceDetector:
    """For any number of threads. `network` is on the CPU, and is the one `classifier` knows."""

    network: Scorer
    classifier: Classifier
    searcher: Searcher

    def preview(self, analysed: AnalysedPosition) -> Callable[[], PositionPreview] | None:
        promising = self._passes(analysed, analysed.best_uci)
        treacherous = suspect_trap(analysed.forecast, analysed.search)

        def look_deeply() -> PositionPreview:
            return PositionPreview(
                self._best_move_brilliancy(analysed) if promising else None,
                find_trap(analysed.turn, analysed.forecast, analysed.search, self.searcher)
                if treacherous
                else None,
            )

        return look_deeply if promising or treacherous else None

    def review(
        self, analysed: AnalysedPosition, quick: Judgement
    ) -> Callable[[], MoveReview] | None:
        """The moment's game must have the move in it by now."""
        turn, uci = analysed.turn, analysed.turn.played
        offer = offer_of(turn, uci)
        promising = passes_prefilter(analysed, uci, offer, self.network.book)
        doubted = offer.sacrifice and quick.win_chance_lost >= INACCURACY
        passed_over = uci != analysed.best_uci and self._passes(analysed, analysed.best_uci)
        if not (promising or doubted or passed_over) or may_be_signal(*turn):
            return None

        def look_deeply() -> MoveReview:
            judgement, played = quick, None
            if (promising or doubted) and (analysis := self._analysis(analysed, uci)):
                judgement = judge_deeply(turn, analysis.line, analysis.next_best)
                played = self._classify(analysed, analysis) if promising else None
            missed = self._best_move_brilliancy(analysed) if passed_over and not played else None
            return MoveReview(judgement, played, missed)

        return look_deeply

    def _passes(self, analysed: AnalysedPosition, uci: str) -> bool:
        return passes_prefilter(analysed, uci, offer_of(analysed.turn, uci), self.network.book)

    def _analysis(self, analysed: AnalysedPosition, uci: str) -> MoveAnalysis | None:
        if survives_short_probe(analysed, uci, self.searcher):
            return analyse_move(analysed.turn, uci, self.network, self.searcher)
        return None

    def _best_move_brilliancy(self, analysed: AnalysedPosition) -> Brilliancy | None:
        analysis = self._analysis(analysed, analysed.best_uci)
        return self._classify(analysed, analysis) if analysis else None

    def _classify(self, analysed: AnalysedPosition, analysis: MoveAnalysis) -> Brilliancy | None:
        score = float(self.classifier.score(move_features(analysis)))
        if engine_exclusion(analysis) or score < self.classifier.threshold:
            return None
        p, _ = analysed.forecast.of(analysis.uci)
        why = reasons(analysis, p, self._accepted(analysis))
        return Brilliancy(
            analysis.uci, score, p, tuple(why), tuple(analysis.line.moves[:SHOWN_PLIES])
        )

    def _accepted(self, analysis: MoveAnalysis) -> list[str]:
        """The audience wants to know why it cannot be taken, even if best play declines it."""
        if not (analysis.offer.sacrifice and (capture := analysis.offer.capture)):
            return []
        if analysis.line.moves[1:2] == [capture]:
            return analysis.line.moves[1:]
        game, plies = analysis.turn
        after = Turn(game.continued([*game.moves[:plies], analysis.uci], ()), plies + 1)
        return self.searcher(Query.of(after).probe([capture], _ON_ACCEPTANCE))[-1][0].moves
