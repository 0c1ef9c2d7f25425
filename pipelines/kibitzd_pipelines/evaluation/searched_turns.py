"""What the daemon would say of a turn with Stockfish's help, as figures to be scored."""

from math import isnan, nan
from typing import NamedTuple

import numpy as np

from kibitzd_models.engine.confirmation import is_deep_enough, judge_and_confirm
from kibitzd_models.engine.judgement import MoveJudgement, judge
from kibitzd_models.engine.ladder import SearchLimit, Step, search_step, step_query
from kibitzd_models.engine.stockfish import Query, Search, Searcher
from kibitzd_models.game import Turn
from kibitzd_models.predictors.heads import Heads
from kibitzd_models.predictors.protocol import Forecast
from kibitzd_models.predictors.refiner.steps import likeliest
from kibitzd_models.predictors.refiner.thinking import ThinkingOdds


class SearchFigures(NamedTuple):
    lost: float
    white_chance: float  # after the move
    white_score: float  # expected, before the move
    p_mistake: float
    # The top move's stated chance, and whether it was played, averaged over the think.
    stated_on_screen: float
    right_on_screen: float


class SearchedTurn(NamedTuple):
    refined: Forecast
    judgement: MoveJudgement
    figures: SearchFigures


def search_turn(
    heads: Heads, limit: SearchLimit, predicted: tuple[Turn, Forecast], searcher: Searcher
) -> SearchedTurn:
    """As `replay --speed max` would, but without looking for brilliancies."""
    turn = predicted[0]
    first, step, refined = refine_to_limit(heads, limit, predicted, searcher)
    outlook = heads.outlook(turn, refined, step)

    reached = Turn(turn.game, turn.plies + 1)
    if not limit.confirms:
        judgement = judge(turn, first, searcher(Query.of(reached)))
    elif is_deep_enough(turn, step.nodes):
        after = searcher(step_query(reached, step.nodes))
        judgement = judge_and_confirm(turn, step.search, after, searcher, step.nodes)
    else:
        judgement = judge_and_confirm(turn, first, searcher(Query.of(reached)), searcher)

    side = 1 if turn.game.white_to_move(turn.plies) else -1
    figures = SearchFigures(
        judgement.win_chance_lost,
        judgement.white_chance if judgement.white_mate != 0 else nan,
        (1 + side * refined.lead) / 2,
        outlook.p_mistake,
        *on_screen(turn, refined, outlook.if_thinking),
    )
    return SearchedTurn(refined, judgement, figures)


def refine_to_limit(
    heads: Heads, limit: SearchLimit, predicted: tuple[Turn, Forecast], searcher: Searcher
) -> tuple[Search, Step, Forecast]:
    """The first search, the last step that the limit allows, and the odds after that step."""
    turn, intuition = predicted
    step = Step.first(turn, first := searcher(Query.of(turn)))
    refined = heads.refine(turn, intuition, first)
    for nodes in limit.steps(turn)[-1:]:
        step = search_step(turn, nodes, likeliest(refined), searcher)
        refined = heads.refine_further(turn, intuition, first, step)
    return first, step, refined


def on_screen(
    turn: Turn, forecast: Forecast, if_thinking: list[ThinkingOdds]
) -> tuple[float, float]:
    if isnan(think_s := turn.think_s) or think_s <= 0:
        return nan, nan
    times, odds = map(np.array, zip(ThinkingOdds(0, forecast.p), *if_thinking, strict=True))
    shares = np.diff(np.append(times, np.inf).clip(max=think_s)) / think_s
    played = forecast.of(turn.played)[1] - 1
    return float(shares @ odds.max(1)), float(shares @ (odds.argmax(1) == played))
