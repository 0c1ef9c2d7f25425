"""Has Stockfish examine a player's games as they were, and with synthetic help put into them."""

import random
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from kibitzd_models.assistance import engine_match
from kibitzd_models.assistance.engine_match import MoveMatch
from kibitzd_models.engine.stockfish import Effort, Query, Searcher
from kibitzd_models.game import Turn
from kibitzd_models.predictors.bundle import ModelBundle
from kibitzd_models.predictors.protocol import Forecast
from kibitzd_pipelines.events import Evidence
from kibitzd_pipelines.fair_play.evidence import (
    AssistanceAnalyser,
    PlayerGame,
    assistance_evidence,
    clock_oddity,
)

# All on one line, this goes some five plies deeper than the detector's search.
HELPER = Effort(nodes=20_000, lines=1)
BLUNDER = 0.10  # as the paper on individual behaviour has it
HELP = {"every move": 1, "one in three": 1 / 3}
_RELAY_S = (3, 6)


class AssistanceResult(NamedTuple):
    evidence: list[list[Evidence]]  # for each game, all that the daemon would have sent
    blunders: dict[str, set[int]]  # plies, by game
    helped: dict[str, list[list[Evidence]]]  # the first games again, for each kind of help
    oddities: list[tuple[float, float]]  # of each game with clocks, and of it with synthetic ones


def evaluate_assistance(
    player_games: Sequence[PlayerGame],
    expectations: Sequence[list[Forecast]],
    helped_games: int,
    reference: ModelBundle,
    searcher: Searcher,
) -> AssistanceResult:
    """Help replaces moves one at a time: each next position is again the real game's."""
    assistance = AssistanceResult([], {}, {}, [])
    for number, (player_game, forecasts) in enumerate(zip(player_games, expectations, strict=True)):
        rng, turns = random.Random(player_game.game.id), player_game.turns
        analyser = AssistanceAnalyser(reference, searcher)
        played = analyser.marks(turns, forecasts)
        real = list(played.values())
        assistance.evidence.append(_evidence_by_stage(player_game, real, turns, forecasts))
        if any(player_game.game.left_s):
            assistance.oddities.append(
                (clock_oddity(turns, forecasts), _relayed(forecasts, number))
            )
        assistance.blunders[player_game.game.id] = {
            mark.ply for mark in real if mark.lost > BLUNDER
        }
        if number >= helped_games:
            continue
        best = [
            analyser.mark(turns[index], forecasts[index], _advice(turns[index], searcher)) or own
            for index, own in played.items()
        ]
        for kind, share in HELP.items():
            marks = [
                one if rng.random() < share else own for one, own in zip(best, real, strict=True)
            ]
            assistance.helped.setdefault(kind, []).append(
                _evidence_by_stage(player_game, marks, turns, forecasts)
            )
    return assistance


def _advice(turn: Turn, searcher: Searcher) -> str:
    return searcher(Query.of(turn)._replace(effort=HELPER))[-1][0].uci


def _evidence_by_stage(
    player_game: PlayerGame, marks: list[MoveMatch], turns: list[Turn], forecasts: list[Forecast]
) -> list[Evidence]:
    told = [
        assistance_evidence(stage, [mark for mark in marks if mark.ply <= len(stage.game.moves)], 0)
        for stage in player_game.stages()[:-1]
    ]
    return [*told, assistance_evidence(player_game, marks, clock_oddity(turns, forecasts))]


def _relayed(forecasts: Sequence[Forecast], seed: int) -> float:
    """The oddity of a side that takes a few seconds on every move, however easy."""
    expected = np.array([forecast.think_s or np.nan for forecast in forecasts])
    return engine_match.clock_oddity(
        np.random.default_rng(seed).uniform(*_RELAY_S, len(expected)), expected
    )
