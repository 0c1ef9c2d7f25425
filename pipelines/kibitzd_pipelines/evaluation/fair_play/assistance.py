"""Has Stockfish examine a player's games as they were, and with synthetic help put into them."""

import random
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from kibitzd_models.assistance import engine_match
from kibitzd_models.assistance.engine_match import Mark
from kibitzd_models.engine.stockfish import Effort, Query, Searcher
from kibitzd_models.game import Turn
from kibitzd_models.predictors.bundle import Bundle
from kibitzd_models.predictors.protocol import Forecast
from kibitzd_pipelines.events import Evidence
from kibitzd_pipelines.fair_play.evidence import (
    Examination,
    Seat,
    assistance_evidence,
    clock_oddity,
)

# All on one line, this goes some five plies deeper than the detector's search.
HELPER = Effort(nodes=20_000, lines=1)
BLUNDER = 0.10  # as the paper on individual behaviour has it
HELP = {"every move": 1, "one in three": 1 / 3}
_RELAY_S = (3, 6)


class Screening(NamedTuple):
    evidence: list[list[Evidence]]  # for each game, all that the daemon would have sent
    blunders: dict[str, set[int]]  # plies, by game
    helped: dict[str, list[list[Evidence]]]  # the first games again, for each kind of help
    oddities: list[tuple[float, float]]  # of each game with clocks, and of it with synthetic ones


def screen(
    seats: Sequence[Seat],
    foreseen: Sequence[list[Forecast]],
    helped_games: int,
    reference: Bundle,
    searcher: Searcher,
) -> Screening:
    """Help replaces moves one at a time: each next position is again the real game's."""
    screening = Screening([], {}, {}, [])
    for number, (seat, forecasts) in enumerate(zip(seats, foreseen, strict=True)):
        rng, turns = random.Random(seat.game.id), seat.turns
        examination = Examination(reference, searcher)
        played = examination.marks(turns, forecasts)
        real = list(played.values())
        screening.evidence.append(_told(seat, real, turns, forecasts))
        if any(seat.game.left_s):
            screening.oddities.append((clock_oddity(turns, forecasts), _relayed(forecasts, number)))
        screening.blunders[seat.game.id] = {mark.ply for mark in real if mark.lost > BLUNDER}
        if number >= helped_games:
            continue
        best = [
            examination.mark(turns[index], forecasts[index], _advice(turns[index], searcher)) or own
            for index, own in played.items()
        ]
        for kind, share in HELP.items():
            marks = [
                one if rng.random() < share else own for one, own in zip(best, real, strict=True)
            ]
            screening.helped.setdefault(kind, []).append(_told(seat, marks, turns, forecasts))
    return screening


def _advice(turn: Turn, searcher: Searcher) -> str:
    return searcher(Query.of(turn)._replace(effort=HELPER))[-1][0].uci


def _told(
    seat: Seat, marks: list[Mark], turns: list[Turn], forecasts: list[Forecast]
) -> list[Evidence]:
    told = [
        assistance_evidence(stage, [mark for mark in marks if mark.ply <= len(stage.game.moves)], 0)
        for stage in seat.stages()[:-1]
    ]
    return [*told, assistance_evidence(seat, marks, clock_oddity(turns, forecasts))]


def _relayed(forecasts: Sequence[Forecast], seed: int) -> float:
    """The oddity of a side that takes a few seconds on every move, however easy."""
    expected = np.array([forecast.think_s or np.nan for forecast in forecasts])
    return engine_match.clock_oddity(
        np.random.default_rng(seed).uniform(*_RELAY_S, len(expected)), expected
    )
