"""Chooses the informative moves of a game, and gathers the facts of each from Stockfish."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import SupportsFloat

import numpy as np

from kibitzd_models.assistance.examined_move import ExaminedMove
from kibitzd_models.engine.stockfish import Effort, EngineLine, Query, Search, Searcher
from kibitzd_models.game import Turn
from kibitzd_models.predictors.protocol import Forecast
from kibitzd_models.predictors.scorer.opening_book import OpeningBook
from kibitzd_models.rules.notation import unpack

# The detector and its error rates hold only for these budgets. Changing one means fitting again.
SURVEY = Effort(nodes=3000, lines=5)  # a rough value for the alternatives
_SLOW, _FAST = Effort(nodes=16_000, lines=1), Effort(nodes=8000, lines=1)
FAST_SPEEDS = ("ultraBullet", "bullet", "blitz")

_OPENING_PLIES = 16
_MIN_CLOCK_S = 10  # With less there is no time to ask anyone.
_DECIDED_CHANCE, _DEAD_LEVEL_CP, _OBVIOUS_P = 0.88, 5, 0.9
_LAST_DEPTHS = 6


def search_effort(speed: str) -> Effort:
    """For the search of each examined position, and of the position after the move."""
    return _FAST if speed in FAST_SPEEDS else _SLOW


def candidate_turns(turns: Sequence[Turn]) -> list[Turn]:
    """Those after the opening and outside a time scramble."""
    return [
        turn
        for turn in turns
        if turn.plies >= _OPENING_PLIES and not turn.game.clocks[turn.plies].left_s < _MIN_CLOCK_S
    ]


@dataclass(frozen=True)
class ExaminedPosition:
    turn: Turn
    forecast: Forecast
    survey: tuple[EngineLine, ...]
    search: Search

    @classmethod
    def of(
        cls, turn: Turn, forecast: Forecast, book: OpeningBook, searcher: Searcher
    ) -> "ExaminedPosition | None":
        """None if it is forced, in the book, decided, dead level or obvious.

        The choice never depends on the move that was played, or on a later one.
        """
        likeliest = unpack(int(forecast.moves[0]))
        if len(forecast.moves) == 1 or book.games_with(turn, likeliest):
            return None
        query = Query.of(turn)
        survey = searcher(query._replace(effort=SURVEY))[-1]
        decided = not 1 - _DECIDED_CHANCE < survey[0].chance < _DECIDED_CHANCE
        dead_level = sum(abs(line.mover_cp) <= _DEAD_LEVEL_CP for line in survey) == SURVEY.lines
        obvious = forecast.p[0] > _OBVIOUS_P and likeliest == survey[0].uci
        if decided or dead_level or obvious:
            return None
        search = searcher(query._replace(effort=search_effort(turn.game.speed)))
        return cls(turn, forecast, survey, search)

    def examine(self, uci: str, searcher: Searcher) -> ExaminedMove:
        """Any legal move is examined in the same way, whether or not it was played."""
        forecast, best = self.forecast, self.search[-1][0]
        listed = [line.uci for line in self.survey]
        losses = [self.survey[0].chance - line.chance for line in self.survey]
        listed_p = np.array([forecast.of(move)[0] for move in listed])
        choices = [lines[0].uci for lines in self.search[-_LAST_DEPTHS:]]
        rank, best_rank = ([*listed, move].index(move) for move in (uci, best.uci))
        effort = search_effort(self.turn.game.speed)
        reached = best.chance if uci == best.uci else chance_after(self.turn, uci, searcher, effort)
        return ExaminedMove(
            ply=self.turn.plies + 1,
            uci=uci,
            p=_rounded(forecast.of(uci)[0]),
            lost=_rounded(best.chance - reached),
            agreement=_rounded(choices.count(uci) / len(choices)),
            survey_rank=rank,
            survey_lost=_rounded(losses[min(rank, len(losses) - 1)]),
            best_uci=best.uci,
            best_p=_rounded(forecast.of(best.uci)[0]),
            best_agreement=_rounded(choices.count(best.uci) / len(choices)),
            best_survey_rank=best_rank,
            chance=_rounded(best.chance),
            entropy=_rounded(-forecast.p @ forecast.log_p),
            risk=_rounded(listed_p @ losses + (1 - listed_p.sum()) * losses[-1]),
            second_lost=_rounded(losses[min(1, len(losses) - 1)]),
            last_lost=_rounded(losses[-1]),
            listed_p=_rounded(listed_p.sum()),
        )


def chance_after(turn: Turn, uci: str, searcher: Searcher, effort: Effort) -> float:
    """The mover's winning chances after that move."""
    game, plies = turn
    after = Turn(replace(game, moves=(*game.moves[:plies], uci)), plies + 1)
    if search := searcher(Query.of(after)._replace(effort=effort)):
        return 1 - search[-1][0].chance
    return 1 if after.game.board().is_checkmate() else 0.5


def _rounded(number: SupportsFloat) -> float:
    return round(float(number), 4)
