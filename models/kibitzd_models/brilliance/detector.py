"""What is said of brilliancies and traps, before a move and after it.

Each question is answered in two steps. A cheap one says whether there can be anything to say, and
if so returns the slow one, for the caller to run when it sees fit.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from kibitzd_models.brilliance.classifier import Classifier
from kibitzd_models.brilliance.exclusions import on_inspection
from kibitzd_models.brilliance.features import facts
from kibitzd_models.brilliance.move_analysis import Look, look_at
from kibitzd_models.brilliance.prefilter import Moment, passes_gate, survives_glimpse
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


class Preview(NamedTuple):
    brilliancy: Brilliancy | None
    trap: Trap | None


class Review(NamedTuple):
    judgement: Judgement
    played: Brilliancy | None = None
    missed: Brilliancy | None = None


@dataclass(frozen=True)
class Commentator:
    """For any number of threads. `network` is on the CPU, and is the one `classifier` knows."""

    network: Scorer
    classifier: Classifier
    searcher: Searcher

    def preview(self, moment: Moment) -> Callable[[], Preview] | None:
        promising = self._passes(moment, moment.best_uci)
        treacherous = suspect_trap(moment.forecast, moment.search)

        def look_deeply() -> Preview:
            return Preview(
                self._on_the_board(moment) if promising else None,
                find_trap(moment.turn, moment.forecast, moment.search, self.searcher)
                if treacherous
                else None,
            )

        return look_deeply if promising or treacherous else None

    def review(self, moment: Moment, quick: Judgement) -> Callable[[], Review] | None:
        """The moment's game must have the move in it by now."""
        turn, uci = moment.turn, moment.turn.played
        offer = offer_of(turn, uci)
        promising = passes_gate(moment, uci, offer, self.network.book)
        doubted = offer.sacrifice and quick.win_chance_lost >= INACCURACY
        passed_over = uci != moment.best_uci and self._passes(moment, moment.best_uci)
        if not (promising or doubted or passed_over) or may_be_signal(*turn):
            return None

        def look_deeply() -> Review:
            judgement, played = quick, None
            if (promising or doubted) and (look := self._look(moment, uci)):
                judgement = judge_deeply(turn, look.line, look.next_best)
                played = self._appraise(moment, look) if promising else None
            missed = self._on_the_board(moment) if passed_over and not played else None
            return Review(judgement, played, missed)

        return look_deeply

    def _passes(self, moment: Moment, uci: str) -> bool:
        return passes_gate(moment, uci, offer_of(moment.turn, uci), self.network.book)

    def _look(self, moment: Moment, uci: str) -> Look | None:
        if survives_glimpse(moment, uci, self.searcher):
            return look_at(moment.turn, uci, self.network, self.searcher)
        return None

    def _on_the_board(self, moment: Moment) -> Brilliancy | None:
        look = self._look(moment, moment.best_uci)
        return self._appraise(moment, look) if look else None

    def _appraise(self, moment: Moment, look: Look) -> Brilliancy | None:
        score = float(self.classifier.score(facts(look)))
        if on_inspection(look) or score < self.classifier.threshold:
            return None
        p, _ = moment.forecast.of(look.uci)
        why = reasons(look, p, self._accepted(look))
        return Brilliancy(look.uci, score, p, tuple(why), tuple(look.line.moves[:SHOWN_PLIES]))

    def _accepted(self, look: Look) -> list[str]:
        """The audience wants to know why it cannot be taken, even if best play declines it."""
        if not (look.offer.sacrifice and (capture := look.offer.capture)):
            return []
        if look.line.moves[1:2] == [capture]:
            return look.line.moves[1:]
        game, plies = look.turn
        after = Turn(game.continued([*game.moves[:plies], look.uci], ()), plies + 1)
        return self.searcher(Query.of(after).probe([capture], _ON_ACCEPTANCE))[-1][0].moves
