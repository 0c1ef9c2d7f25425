"""Fits the move refiner to a model, and then the linear models that sit on top of it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from math import isnan
from typing import NamedTuple, TypeVar

import numpy as np

from kibitzd_models.arrays import Array
from kibitzd_models.engine.confirmation import confirm, plan_confirmation
from kibitzd_models.engine.judgement import MISTAKE
from kibitzd_models.engine.ladder import DEEP_NODES, SearchLimit, Step, search_step
from kibitzd_models.engine.search_cache import SearchCache
from kibitzd_models.engine.stockfish import Query, Search, Searcher
from kibitzd_models.errors import InputError
from kibitzd_models.game import Turn
from kibitzd_models.predictors.bundle import ModelBundle
from kibitzd_models.predictors.heads import Heads, Origin
from kibitzd_models.predictors.protocol import Forecast
from kibitzd_models.predictors.refiner import LinearHeads
from kibitzd_models.predictors.refiner.danger import danger_inputs
from kibitzd_models.predictors.refiner.moves import move_inputs
from kibitzd_models.predictors.refiner.outcome import OUTCOME_PRIOR, outcome_inputs
from kibitzd_models.predictors.refiner.steps import FITTED_STEPS, likeliest
from kibitzd_models.predictors.refiner.thinking import think_times, thinking_inputs
from kibitzd_pipelines.progress import progress
from kibitzd_pipelines.training.refiners.optimisers import Choice, fit_linear, fit_move_refiner

_T = TypeVar("_T")
_Item = TypeVar("_Item")
# Of the positions, one in so many has its move judged, and one in so many gets each fitted step.
_JUDGED_ONE_IN, _STEP_ONE_IN = 2, (30, 75)
# A short search would share the first search's errors, and make danger seem too certain.
_JUDGING_NODES, _JUDGED_LOSS = 160_000, 0.06
# A deeper search says little in the opening, or where one move is far the best.
_MIN_STEP_PLY, _MAX_STEP_GAP = 14, 0.1
_FOLD_POSITIONS = 60


class _Example(NamedTuple):
    turn: Turn
    intuition: Forecast
    first: Search
    # With a move refiner that was not fitted on this position, as in use.
    heads: Heads
    refined: Forecast


def fit_refiners(bundle: ModelBundle, turns: Sequence[Turn], searches: SearchCache) -> Heads:
    """The bundle's heads, with everything that depends on the engine fitted anew.

    `turns` are in a shuffled order, and each has its next move. The first ones are searched more.
    """
    searched = _searching(lambda turn, search: search(Query.of(turn)), turns, searches, "searching")
    if len(searched) < 2:
        raise InputError("a refiner needs games from the usual starting position")
    forecasts = bundle.predict([turn for turn, _ in searched])
    # A shortlist is a view, which would keep its whole batch in memory.
    positions = [
        (turn, forecast._replace(shortlist=None), first)
        for (turn, first), forecast in zip(searched, forecasts, strict=True)
    ]
    del forecasts
    moves = [_move_choice(turn, f, move_inputs(turn, f, first)) for turn, f, first in positions]
    examples = _cross_fitted(positions, moves)
    refiner = fit_move_refiner(moves)
    linear = _fit_linear_heads(examples, searches)
    origin = Origin.of(bundle.network_version, searches.engine_name)
    return replace(
        bundle.heads, refiner=refiner, linear=linear, origin=origin, classical_refiner=None
    )


def _cross_fitted(
    positions: list[tuple[Turn, Forecast, Search]], moves: list[Choice]
) -> list[_Example]:
    folds = np.arange(len(moves)) // min(_FOLD_POSITIONS, len(moves) // 2) % 2
    heads = [
        Heads(fit_move_refiner([moves[index] for index in np.flatnonzero(folds != fold)]))
        for fold in (0, 1)
    ]
    return [
        _Example(*position, heads[fold], heads[fold].refine(*position))
        for position, fold in zip(positions, folds, strict=True)
    ]


def _fit_linear_heads(examples: list[_Example], searches: SearchCache) -> LinearHeads:
    prior = LinearHeads()
    to_judge = examples[: len(examples) // _JUDGED_ONE_IN]
    judged = _searching(_is_mistake, to_judge, searches, "judging moves")
    danger = [
        fit_linear(
            [_danger(e.turn, e.refined, Step.first(e.turn, e.first), erred) for e, erred in judged],
            prior.danger[0],
            spread=0.5,
        )
    ]
    steps = [prior.steps[0]]
    for nodes, one_in in zip(FITTED_STEPS, _STEP_ONE_IN, strict=True):
        some = _worth_a_step(judged, nodes)[: len(examples) // one_in]
        step_weights, danger_weights = _fit_step(some, nodes, searches, steps[-1], danger[0])
        steps.append(step_weights)
        danger.append(danger_weights)
    thinking = fit_linear([c for e in examples for c in _long_thinks(e)], prior.thinking, 0.3)
    return LinearHeads(np.array(steps[1:]), np.array(danger), thinking, _fit_outcome(examples))


def _is_mistake(example: _Example, searcher: Searcher) -> bool:
    turn = example.turn
    after = searcher(Query.of(Turn(turn.game, turn.plies + 1)))
    budgets = plan_confirmation(turn, example.first, after)
    if not budgets or confirm(turn, budgets[0].nodes, searcher).win_chance_lost < _JUDGED_LOSS:
        return False
    return confirm(turn, _JUDGING_NODES, searcher).win_chance_lost >= MISTAKE


def _worth_a_step(judged: list[tuple[_Example, bool]], nodes: int) -> list[tuple[_Example, bool]]:
    """Deep steps mostly serve slow games, so most of their positions come from those."""
    return [
        (example, erred)
        for index, (example, erred) in enumerate(judged)
        if example.turn.plies >= _MIN_STEP_PLY
        and len(lines := example.first[-1]) > 1
        and lines[0].chance - lines[1].chance < _MAX_STEP_GAP
        and nodes in SearchLimit().steps(example.turn)
        and (nodes < DEEP_NODES or example.turn.slow or index % 10 == 0)
    ]


def _fit_step(
    judged: list[tuple[_Example, bool]],
    nodes: int,
    searches: SearchCache,
    step_prior: Array,
    danger_prior: Array,
) -> tuple[Array, Array]:
    def search(pair: tuple[_Example, bool], searcher: Searcher) -> Step:
        return search_step(pair[0].turn, nodes, likeliest(pair[0].refined), searcher)

    found = _searching(search, judged, searches, f"searching {nodes:,} nodes deep")
    choices = []
    for (e, _), step in found:
        log_p, inputs = e.heads.step_logits_and_inputs(e.turn, e.intuition, e.first, step)
        choices.append(_move_choice(e.turn, e.intuition, inputs)._replace(offsets=log_p))
    weights = fit_linear(choices, step_prior, spread=0.2)
    dangers = [
        _danger(e.turn, e.intuition.reweighed(c.offsets + c.inputs @ weights), step, erred)
        for ((e, erred), step), c in zip(found, choices, strict=True)
    ]
    return weights, fit_linear(dangers, danger_prior, spread=0.1)


def _danger(turn: Turn, forecast: Forecast, step: Step, erred: bool) -> Choice:
    inputs = danger_inputs(turn, forecast, step)
    return Choice(np.array([0 * inputs, inputs]), np.zeros(2), int(erred))


def _long_thinks(example: _Example) -> Iterator[Choice]:
    """A choice for each row of odds that was on screen, weighed by how long it was."""
    turn, forecast = example.turn, example.refined
    times = think_times(turn, forecast)
    if isnan(turn.think_s) or not len(times := times[times < turn.think_s]):
        return
    # The square root is a compromise: by time alone, a few very long thinks would decide the fit.
    weights = np.minimum(1, turn.think_s / times - 1) * np.sqrt(times / (turn.budget_s / 40))
    for inputs, weight in zip(thinking_inputs(turn, forecast, times), weights, strict=True):
        yield _move_choice(turn, forecast, inputs)._replace(weight=weight)


def _fit_outcome(examples: Iterable[_Example]) -> Array | None:
    choices = [
        # Neighbouring positions share a result, so each counts for less than a game.
        Choice(outcome_inputs(e.turn, e.intuition, e.first), np.zeros(3), e.turn.outcome, 0.2)
        for e in examples
        if e.turn.outcome is not None
    ]
    return fit_linear(choices, OUTCOME_PRIOR, spread=0.5) if choices else None


def _move_choice(turn: Turn, forecast: Forecast, inputs: Array) -> Choice:
    return Choice(inputs, forecast.log_p, forecast.of(turn.played)[1] - 1)


def _searching(
    work: Callable[[_Item, Searcher], _T],
    items: Sequence[_Item],
    searches: SearchCache,
    what: str,
) -> list[tuple[_Item, _T]]:
    """Each item with the result of the work, leaving out those that could not be searched."""
    found = []
    with progress(what, len(items), "positions") as bar:
        for item, result in zip(items, searches.map(work, items), strict=True):
            bar.update()
            if result is not None:
                found.append((item, result))
    return found
