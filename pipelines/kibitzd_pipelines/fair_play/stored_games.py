"""Games on disk, put through the same witnesses and examinations as live ones."""

from collections.abc import Iterator, Sequence

import msgspec
import numpy as np
import structlog

from kibitzd_models.engine.stockfish import Searcher
from kibitzd_models.errors import EngineError
from kibitzd_models.predictors.bundle import Bundle
from kibitzd_models.profiles.identity_scorer import Witness
from kibitzd_models.profiles.index import Lineup
from kibitzd_models.profiles.observed_moves import Choices
from kibitzd_pipelines.events import Evidence
from kibitzd_pipelines.fair_play.evidence import Examination, Seat, foresee, identity_evidence
from kibitzd_pipelines.fair_play.explain import is_match
from kibitzd_pipelines.fair_play.findings import LEAST_GAMES, TOO_FEW

log = structlog.get_logger()
NOBODY = "nobody enrolled"
_CANDIDATES = 10


class Candidate(msgspec.Struct):
    player: str
    score: float  # log odds, against anyone of that rating


class Identification(msgspec.Struct):
    player: str
    games: int
    candidates: list[Candidate]
    verdict: str  # a candidate's name, or why there is none


def identify(
    player: str, seats: Sequence[Seat], lineup: Lineup, reference: Bundle
) -> Identification:
    scores = np.zeros(len(lineup))
    for seat in seats:
        witness = _witness(seat, lineup, reference)
        scores += witness.overall(witness.clock(seat.game.speed))
    best = np.argsort(-scores)[: _CANDIDATES if seats else 0].tolist()
    candidates = [
        Candidate(lineup.profiles[p].facts.name, round(float(scores[p]), 2)) for p in best
    ]
    verdict = TOO_FEW if len(seats) < LEAST_GAMES else NOBODY
    if verdict == NOBODY and is_match(scores.max(), len(seats)):
        verdict = candidates[0].player
    return Identification(player, len(seats), candidates, verdict)


def inspect(
    seat: Seat, lineup: Lineup, reference: Bundle, searcher: Searcher | None
) -> Iterator[Evidence]:
    if (place := lineup.places.get(seat.player.key)) is not None:
        yield identity_evidence(seat, _witness(seat, lineup, reference), place)
    if searcher:
        try:
            yield Examination(reference, searcher).evidence(seat)
        except EngineError as error:
            log.warning("a game could not be examined", game=seat.game.id, cause=str(error))
            yield seat.evidence("assistance")


def _witness(seat: Seat, lineup: Lineup, reference: Bundle) -> Witness:
    (witness := Witness(lineup)).hear(Choices.of(seat.turns, *foresee([seat], reference)))
    return witness
