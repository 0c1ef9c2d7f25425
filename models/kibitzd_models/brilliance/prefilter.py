"""Decides which few moves are worth a close study, from searches that are cheap or made anyway."""

from typing import NamedTuple

from kibitzd_models.brilliance.exclusions import LOST, WON, static_exclusion
from kibitzd_models.brilliance.move_analysis import search_rivals, without_clocks
from kibitzd_models.engine.judgement import INACCURACY
from kibitzd_models.engine.stockfish import Effort, Query, Search, Searcher
from kibitzd_models.game import Turn
from kibitzd_models.predictors.bundle import ModelBundle
from kibitzd_models.predictors.protocol import Forecast
from kibitzd_models.predictors.scorer.predictor import Scorer
from kibitzd_models.rules.sacrifice import MaterialOffer, offer_of

_SHORT_PROBE = Effort(nodes=30_000, lines=1)
_RARE_P, _BENEFIT_OF_DOUBT = 0.08, 0.12


class AnalysedPosition(NamedTuple):
    """A turn that has been predicted and searched. The forecasts are the live model's."""

    turn: Turn
    intuition: Forecast
    refined: Forecast | None
    search: Search  # the deepest so far, with any number of lines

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


def passes_prefilter(turn: Turn, search: Search, uci: str, reference: Scorer) -> bool:
    """Whether a move in an undecided game is a sacrifice, or is rare and strong.

    A rare move that gives up a pawn must be about as good as the best. One that gives up nothing
    must be better than all the others.
    """
    lines = search[-1]
    rivals = [line.chance for line in lines if line.uci != uci]
    if lines[0].chance < LOST or max(rivals, default=0) > WON:
        return False
    offer = offer_of(turn, uci)
    own = next((line.chance for line in lines if line.uci == uci), None)
    needed = -INACCURACY if offer.given > 0 else INACCURACY
    strong = own is not None and own - max(rivals, default=0) >= needed
    return (offer.sacrifice or strong) and is_unusual(turn, uci, offer, reference)


def is_unusual(turn: Turn, uci: str, offer: MaterialOffer, reference: Scorer) -> bool:
    """The part of the prefilter that needs no search."""
    if static_exclusion(turn, uci, offer, reference.book):
        return False
    return offer.sacrifice or reference.predict([without_clocks(turn)])[0].of(uci)[0] < _RARE_P


def survives_short_probe(turn: Turn, search: Search, uci: str, searcher: Searcher) -> bool:
    """Most pieces left hanging are simply lost, and most quiet moves have an equal."""
    lines = search[-1]
    if offer_of(turn, uci).given > 0:
        own = searcher(Query.of(turn).probe([uci], _SHORT_PROBE))[-1][0]
        return lines[0].chance - own.chance < _BENEFIT_OF_DOUBT
    if len(lines) > 1:
        return True  # The prefilter has seen the gap.
    rivals = search_rivals(turn, uci, _SHORT_PROBE, searcher)
    return bool(rivals) and lines[0].chance - rivals[-1][0].chance >= INACCURACY
