from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
import torch

from kibitzd_models.engine.ladder import Step, search_step
from kibitzd_models.engine.search_cache import SearchCache
from kibitzd_models.engine.stockfish import EngineLine, Query
from kibitzd_models.game import Turn
from kibitzd_models.predictors.heads import Heads
from kibitzd_models.predictors.refiner import LinearHeads
from kibitzd_models.predictors.refiner.moves import Refiner, move_inputs
from kibitzd_models.predictors.refiner.outcome import OUTCOME_PRIOR
from kibitzd_models.predictors.refiner.steps import likeliest
from kibitzd_models.rules.notation import unpack
from kibitzd_pipelines.training.refiners.fit import fit_refiners
from kibitzd_pipelines.training.refiners.optimisers import Choice, fit_linear, move_correction
from kibitzd_pipelines.training.refiners.sampling import sample_turns
from support.games import OPERA, game_of, random_script, scripted

GAME = game_of(scripted(OPERA).pgn())


def analysed(bundle, pool, turn):
    return turn, bundle.predict([turn])[0], pool.search(Query.of(turn))


def test_the_refiner_is_served_as_it_was_fitted_and_stored(bundle, pool, tmp_path):
    with closing(SearchCache(tmp_path, pool)) as searches:
        fitted = fit_refiners(bundle, [Turn(GAME, plies) for plies in range(32, -1, -1)], searches)
    heads, position = Heads.from_arrays(fitted.to_arrays()), analysed(bundle, pool, Turn(GAME, 20))
    inputs, log_p = torch.tensor(move_inputs(*position)), torch.tensor(position[1].log_p)
    weights = list(map(torch.tensor, fitted.refiner[:-1]))
    served = heads.refiner.correction(*position)
    expected = move_correction(weights, inputs[None], log_p[None])[0]
    np.testing.assert_allclose(served, expected, atol=1e-4)
    assert served.std() > 0.01 and heads.linear.outcome is not None


def test_a_refiner_from_the_first_release_still_works(bundle, pool):
    """Its 45 inputs keep their places. This one follows the engine's choice, which is input 33."""
    first, outcome = np.zeros((45, 1), np.float32), np.zeros((9, 3), np.float32)
    first[33], outcome[8, 1] = 1, 20
    zero = np.zeros((1, 1), np.float32)
    stored = Heads(Refiner(first, zero[0], zero, zero, zero[0] + 30, outcome)).to_arrays()
    heads, (turn, intuition, search) = (
        Heads.from_arrays(stored),
        analysed(bundle, pool, Turn(GAME, 9)),
    )
    refined = heads.refine(turn, intuition, search)
    assert refined.of(search[-1][0].uci)[0] > 0.99 and refined.outcome[1] > 0.99
    step = search_step(turn, 50_000, likeliest(refined), pool.search)
    assert heads.refine_further(turn, intuition, search, step).p.sum() == pytest.approx(1)


def test_the_result_chances_do_not_depend_on_who_is_to_move(bundle):
    weights = OUTCOME_PRIOR + np.random.default_rng(0).normal(0, 0.3, len(OUTCOME_PRIOR))
    heads, chances = Heads(linear=LinearHeads(outcome=weights)), np.array([0.5, 0.2, 0.3])
    game = replace(GAME, white=replace(GAME.white, rating=2100), moves=(), left_s=())
    outcomes = []
    for side, fen in ((1, game.start_fen), (-1, game.start_fen.replace(" w ", " b "))):
        turn = Turn(replace(game, start_fen=fen), 0)
        forecast = bundle.predict([turn])[0]._replace(outcome=chances[::side])
        search = ((EngineLine(unpack(int(forecast.moves[0])), side * 120),),)
        outcomes.append(heads.refine(turn, forecast, search).outcome[::side])
    np.testing.assert_allclose(*outcomes, atol=1e-5)


def test_danger_is_high_where_the_likely_moves_lose(bundle, pool):
    turn, forecast, _ = analysed(bundle, pool, Turn(GAME, 16))
    ucis = [uci for uci, _ in likeliest(forecast)]

    def p_mistake(*scores):
        lines = sorted(map(EngineLine, ucis, scores), key=lambda line: -line.mover_cp)
        return bundle.heads.outlook(turn, forecast, Step.first(turn, (tuple(lines),))).p_mistake

    assert p_mistake(0, 0, 0, 0, 0) < 0.15 and p_mistake(-400, -400, -400, -400, 0) > 0.5


def test_a_long_think_counts_against_a_move_that_would_be_played_at_once(bundle, pool):
    turn, forecast, search = analysed(bundle, pool, Turn(GAME, 16))
    bins = np.full((2, forecast.think.bins.shape[1]), 1 / forecast.think.bins.shape[1])
    bins[0] = 0.7 ** np.arange(len(bins[0])) * 0.3
    forecast = forecast._replace(think=forecast.think._replace(moves=forecast.moves[:1], bins=bins))
    rows = Heads().outlook(turn, forecast, Step.first(turn, search)).if_thinking
    times, favourite = [row.after_s for row in rows], [row.p[0] for row in rows]
    assert times == sorted(times) and times[-1] < GAME.clocks[16].left_s
    assert favourite == sorted(favourite, reverse=True) and favourite[-1] < forecast.p[0] / 2
    np.testing.assert_allclose(rows[-1].p, forecast.odds_after(times[-1]), atol=1e-4)


def test_nothing_after_the_position_changes_what_is_said_of_it(bundle, pool):
    said = []
    for game in (GAME, GAME.cut(16)):
        turn, intuition, search = analysed(bundle, pool, Turn(game, 16))
        refined = bundle.refine(turn, intuition, search)
        p_mistake, rows = bundle.heads.outlook(turn, refined, Step.first(turn, search))
        said.append([p_mistake, *refined.p, *refined.outcome, *(row.p[0] for row in rows)])
    assert said[0] == said[1]


def test_a_linear_fit_finds_the_true_weights_and_keeps_the_prior_without_evidence():
    rng = np.random.default_rng(0)
    inputs = rng.normal(size=(2000, 3, 3)) * (1, 1, 0)
    chosen = (inputs @ (1, -2, 0) + rng.gumbel(size=(2000, 3))).argmax(1).tolist()
    choices = [Choice(rows, np.zeros(3), one) for rows, one in zip(inputs, chosen, strict=True)]
    np.testing.assert_allclose(fit_linear(choices, np.array([0, 0, 5]), 1), (1, -2, 5), atol=0.15)


def test_a_smaller_sample_is_the_start_of_a_larger_one_whatever_the_games_order():
    games = [game_of(random_script(seed, 30).pgn()) for seed in range(4)]
    small, large = sample_turns(games, 24), sample_turns(games[::-1], 90)
    assert len(small) == 24 and small == large[:24] and len(set(large)) == 90
