"""What is said of brilliancies and traps, before a move and after it.

Each question is answered in two steps. A cheap one says whether there can be anything to say, and
if so returns the slow one, for the caller to run with a searcher when it sees fit. The slow step
keeps no state, so it can be interrupted and run again.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from kibitzd_models.brilliance.classifier import Classifier
from kibitzd_models.brilliance.exclusions import engine_exclusion
from kibitzd_models.brilliance.features import move_features
from kibitzd_models.brilliance.motifs import Motif
from kibitzd_models.brilliance.move_analysis import DEEP, analyse_move, deepened
from kibitzd_models.brilliance.prefilter import (
    AnalysedPosition,
    passes_prefilter,
    survives_short_probe,
)
from kibitzd_models.brilliance.reasons import Alternative, explain
from kibitzd_models.brilliance.trap import FoundTrap, find_trap, suspect_trap
from kibitzd_models.engine.judgement import INACCURACY
from kibitzd_models.engine.stockfish import Query, Searcher
from kibitzd_models.io.electronic_board import may_be_signal
from kibitzd_models.predictors.scorer.predictor import Scorer
from kibitzd_models.rules.notation import unpack

# However pretty it is, a move that more players than this would find is not called brilliant.
MAX_SHARE_FINDING = 0.5


class Brilliancy(NamedTuple):
    uci: str
    score: float
    p: float  # that this player finds it; the reasons quote this figure and no other
    reasons: tuple[str, ...]
    motifs: tuple[Motif, ...]  # the ideas that the reasons name
    line: tuple[str, ...]  # best play, from the move itself on


class PositionPreview(NamedTuple):
    brilliancy: Brilliancy | None
    trap: FoundTrap | None


class MoveReview(NamedTuple):
    played: Brilliancy | None = None
    missed: Brilliancy | None = None


@dataclass(frozen=True)
class BrillianceDetector:
    """For any number of threads. `network` is the reference network, whichever model is live."""

    network: Scorer
    classifier: Classifier
    engine_name: str

    def preview(self, analysed: AnalysedPosition) -> Callable[[Searcher], PositionPreview] | None:
        """A brilliancy is announced only if it beats the likeliest of the other moves."""
        turn, best = analysed.turn, analysed.best_uci
        promising = self._is_candidate(analysed, best)
        treacherous = suspect_trap(analysed.forecast, analysed.search)

        def confirm(searcher: Searcher) -> PositionPreview:
            brilliancy = trap = None
            if promising:
                natural = next(uci for uci in map(unpack, analysed.forecast.moves) if uci != best)
                brilliancy = self._brilliancy(analysed, best, searcher, ("natural move", natural))
            if treacherous:
                trap = find_trap(turn, analysed.forecast, analysed.search, searcher)
            return PositionPreview(brilliancy, trap)

        return confirm if promising or treacherous else None

    def review(self, analysed: AnalysedPosition) -> Callable[[Searcher], MoveReview] | None:
        """The position's game must have the move in it by now."""
        turn, uci, best = analysed.turn, analysed.turn.played, analysed.best_uci
        promising = self._is_candidate(analysed, uci)
        passed_over = uci != best and self._is_candidate(analysed, best)
        if not (promising or passed_over) or may_be_signal(*turn):
            return None

        def confirm(searcher: Searcher) -> MoveReview:
            played = missed = None
            if promising:
                played = self._brilliancy(analysed, uci, searcher)
            if passed_over and not played:
                missed = self._brilliancy(analysed, best, searcher, ("move played", uci))
            return MoveReview(played, missed)

        return confirm

    def _is_candidate(self, analysed: AnalysedPosition, uci: str) -> bool:
        return analysed.forecast.of(uci)[0] <= MAX_SHARE_FINDING and passes_prefilter(
            analysed.turn, analysed.search, uci, self.network
        )

    def _brilliancy(
        self,
        analysed: AnalysedPosition,
        uci: str,
        searcher: Searcher,
        must_beat: tuple[str, str] | None = None,
    ) -> Brilliancy | None:
        """`must_beat` is the role and UCI of a move that must prove an inaccuracy beside it."""
        turn = analysed.turn
        if not survives_short_probe(turn, analysed.search, uci, searcher):
            return None
        analysis = analyse_move(turn, uci, self.network, searcher)
        if engine_exclusion(analysis):
            return None
        score = float(self.classifier.score(move_features(analysis)))
        thresholds = self.classifier.thresholds_for(self.engine_name)
        if score < (thresholds.quiet if analysis.quiet else thresholds.sacrifice):
            return None
        if engine_exclusion(analysis := deepened(analysis, searcher)):
            return None
        alternative = Alternative("next best move", analysis.next_best)
        if must_beat:
            role, other = must_beat
            alternative = Alternative(role, searcher(Query.of(turn).probe([other], DEEP))[-1][0])
            if analysis.line.chance - alternative.line.chance < INACCURACY:
                return None
        p, _ = analysed.forecast.of(uci)
        return Brilliancy(uci, score, p, *explain(analysis, p, alternative))
