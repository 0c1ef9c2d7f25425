from dataclasses import replace
from math import log

import msgspec
import pytest

from kibitzd_models.game.stored_game import StoredGame
from kibitzd_pipelines.evaluation.drift_plot import measure_drift
from kibitzd_pipelines.evaluation.shadow_ranking import rankings
from kibitzd_pipelines.events import Calls, GameSummary
from kibitzd_pipelines.monitors.scoreboard import decode_game_score, score_game
from support.games import OPERA, game_of, scripted

GAME = game_of(scripted(OPERA).pgn(BlackElo="2100"))


def said(model, p, plies, cut_off=None):
    """A synthetic model that gives the move played this chance. Over a half, it is right."""
    plies, ucis = list(plies), [GAME.moves[ply - 1] if p > 0.5 else "a1a1" for ply in plies]
    same = ([value] * len(plies) for value in (max(p, 1 - p), p, 1 + (p <= 0.5), True))
    return Calls(model, "intuition", plies, ucis, *same, cut_off=cut_off)


def scores(*games):
    table = {}
    for number, (day, main, *shadows) in enumerate(games):
        flags = dict.fromkeys(("partial", "replayed", "backfilled"), False)
        summary = GameSummary(
            **flags | {"id": "", "game": f"g{number}", "source": "tv:best", "lag_plies": 0},
            record=StoredGame.of(replace(GAME, date=day)),
            seen=f"{day}T12:00:00Z",
            calls=[main],
            shadows=shadows,
        )
        score_game(table, summary)
    return list(map(decode_game_score, table.values()))


def test_models_are_ranked_only_on_the_positions_that_all_predicted():
    models = said("main", 0.4, range(1, 31)), said("a", 0.8, range(1, 21)), said("b", 0.1, [2, 25])
    stored = scores(*[("2027-01-01", *models)] * 5, ("2027-01-02", *models))
    overall, *groups = rankings(stored, 10)
    assert [one.model for one in overall.models] == ["a (shadow)", "main", "b (shadow)"]
    assert (overall.games, overall.moves, overall.coverage) == (6, 6, 0.0333)
    best = overall.models[0]
    assert best.top1_difference.low == 1 and best.log_loss_difference.high == pytest.approx(-log(2))
    assert [(g.window, g.speed, g.rating, g.moves) for g in groups] == [
        ("2027-01-01", "all", "all", 5),
        ("2027-01-02", "all", "all", 1),
        ("all", "blitz", "all", 6),
        ("all", "all", "1600-1999", 60),
        ("all", "all", "1600-1999", 6),
        ("all", "all", "2000-2399", 6),
    ]
    assert next(rankings(stored, 0, ["a"])).moves == 120


def test_ratings_are_in_order_with_the_unrated_last():
    (score,) = scores(("2027-01-01", said("main", 0.4, [1]), said("a", 0.8, [1])))
    bands = ["400-799", "800-1199", "1200-1599", "unrated"]
    score.shared = [msgspec.structs.replace(score.shared[0], rating=band) for band in bands[::-1]]
    assert [ranking.rating for ranking in rankings([score], 0)][2:] == bands


def test_a_change_of_main_model_gives_a_ranking_for_each():
    shadow = said("new", 0.6, range(1, 11))
    stored = scores(*(("2027-01-01", said(m, 0.6, range(1, 11)), shadow) for m in ("new", "old")))
    assert [(r.main, r.moves) for r in rankings(stored, 0) if r.speed == r.rating == "all"] == [
        ("new", 10),
        ("old", 10),
    ]


def test_drift_is_measured_from_each_model_s_own_cut_off():
    def day(date, p):
        return date, said("main", p, [1, 2], "2026-12-31T20:00:00"), said("other", 0.5, [1])

    main, other = measure_drift(scores(day("2027-01-01", 0.8), day("2027-03-01", 0.4)))
    points = [(one.days, one.top1.value, one.log_loss.value) for one in main.stages["intuition"]]
    assert points == [(1, 1, -log(0.8)), (60, 0, -log(0.4))] and main.cut_off == "2026-12-31"
    assert [one.days for one in other.stages["intuition"]] == [0, 59] and other.cut_off is None
