from math import nan

import numpy as np
import pytest

from kibitzd_models.predictors.protocol import Forecast
from kibitzd_models.predictors.think_time import BIN_EDGES, BINS, summarise_think_times

OBVIOUS, DEEP, ODD = 1, 2, 3


def forecast(budget_s=1200):
    """The obvious move always falls in bin 5, the deep one in bin 20, any other in bin 25."""
    bins, p = np.eye(BINS)[None, [5, 20, 25]], np.array([0.8, 0.15, 0.05])
    moves = np.array([OBVIOUS, DEEP, ODD])
    (think,) = summarise_think_times(bins, moves[None, :2], p[None, :2], np.array([budget_s]))
    return Forecast(moves, p, think)


def test_the_range_is_that_of_all_the_moves_together():
    places = [5 + 0.1 / 0.8, 5 + 0.5 / 0.8, 20 + 0.1 / 0.15]
    assert forecast().think[:3] == pytest.approx(np.expm1(0.2 * np.array(places)), rel=1e-4)
    assert forecast(12_000).think_s == pytest.approx(10 * forecast().think_s)


def test_there_is_no_think_time_without_a_time_control():
    assert (forecast(nan).think_s, forecast(nan).think_range_s) == (None, None)


def test_a_long_think_shifts_the_odds_to_the_moves_that_take_long():
    odds = forecast().odds_after(np.array([0, BIN_EDGES[10], BIN_EDGES[22], 1e6]))
    expected = [[0.8, 0.15, 0.05], [0, 0.75, 0.25], [0, 0, 1], [0.8, 0.15, 0.05]]
    np.testing.assert_allclose(odds, expected, atol=1e-4)


def test_each_move_keeps_its_think_time_when_the_order_changes():
    reversed_ = forecast().reweighed(np.array([0.0, 1.0, 2.0]))
    assert reversed_.moves.tolist() == [ODD, DEEP, OBVIOUS]
    np.testing.assert_allclose(reversed_.survival(BIN_EDGES[10]), [1, 1, 0], atol=1e-4)


def test_a_slower_player_s_range_stretches_with_the_median():
    usual = forecast(12_000).think
    slower = usual.with_median(2 * usual.median_s + usual.unit_s)
    assert (slower.low_s, slower.high_s) == pytest.approx((2 * usual.low_s, 2 * usual.high_s))
