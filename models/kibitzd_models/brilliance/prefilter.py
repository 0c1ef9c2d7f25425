"""Decides which few moves get the deep search, from what calculation has anyway."""

from typing import NamedTuple

from kibitzd_models.brilliance.exclusions import LOST, WON, static_exclusion
from kibitzd_models.engine.judgement import INACCURACY
from kibitzd_models.engine.stockfish import Effort, Query, Search, Searcher
from kibitzd_models.game import Turn
from kibitzd_models.predictors.bundle import ModelBundle
from kibitzd_models.predictors.protocol import Forecast
from kibitzd_models.predictors.scorer.opening_book import OpeningBook
from kibitzd_models.rules.sacrifice import MaterialOffer

_SHORT_PROBE = Effort(nodes=30_000, lines=1)
_RARE_P, _BENEFIT_OF_DOUBT = 0.08, 0.12


class AnalysedPosition(NamedTuple):
    """A turn that has been predicted and searched."""

    turn: Turn
    intuition: Forecast
    refined: Forecast | None
    search: Search

    @classmethod
    def of(cls, turn: Turn, bundle: ModelBundle, searcher: Searcher) -> "AnalysedPosition":
        (intuition,), search = bundle.predict([turn]), searcher(Query.of(turn))
        return cls(turn, intuition, bundle.refine(turn, intuition, search), search)

    @property
    def forecast(self) -> Forecast:
        return self.refined or self.intuition

    @property
    def best_uci(self) -> str:
        return self.search[-1][0].uci


def passes_prefilter(
    analysed: AnalysedPosition, uci: str, offer: MaterialOffer, book: OpeningBook
) -> bool:
    """A sacrifice, or a pawn that few would give and the engine likes, in an open game."""
    lines = analysed.search[-1]
    if lines[0].chance < LOST or any(line.chance > WON for line in lines if line.uci != uci):
        return False
    gambit = (
        offer.given > 0
        and any(line.uci == uci and lines[0].chance - line.chance < INACCURACY for line in lines)
        and analysed.intuition.of(uci)[0] < _RARE_P
    )
    return (offer.sacrifice or gambit) and not static_exclusion(analysed.turn, uci, offer, book)


def survives_short_probe(analysed: AnalysedPosition, uci: str, searcher: Searcher) -> bool:
    """Most pieces left hanging are simply lost, and a short probe shows it."""
    glimpsed = searcher(Query.of(analysed.turn).probe([uci], _SHORT_PROBE))[-1][0]
    return analysed.search[-1][0].chance - glimpsed.chance < _BENEFIT_OF_DOUBT
