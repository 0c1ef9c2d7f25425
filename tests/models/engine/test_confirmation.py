import chess
import pytest

from kibitzd_models.engine.confirmation import judge_and_confirm, plan_confirmation
from kibitzd_models.engine.judgement import MoveJudgement, judge
from kibitzd_models.engine.ladder import LADDER, SearchLimit, search_step
from kibitzd_models.engine.stockfish import EngineLine, Query
from kibitzd_models.game import Turn
from support.games import OPERA, game_of, scripted

BLITZ = Turn(game_of(scripted("e4 e5 Nf3").pgn()), 2)
CLASSICAL = Turn(game_of(scripted("e4 e5 Nf3", base=5400).pgn()), 2)


def search(**scores):
    return (tuple(EngineLine(uci, cp) for uci, cp in scores.items()),)


def confirmed(turn, quick_loss_cp, losses_cp, d4_loses_cp=0, step_nodes=0):
    """Nf3 is played instead of d4. Also returns the budgets that were spent before the move."""
    spent = []

    def searcher(query):
        if query.effort.lines > 1:
            return search(d2d4=-2000)  # The reply has no answer.
        if query.board().piece_at(chess.D4):
            return search(e5d4=d4_loses_cp)
        if query[:2] != Query.of(turn)[:2]:
            return search(b8c6=losses_cp[len(spent) - 1])
        spent.append(query.effort.nodes)
        return search(d2d4=0)

    before, after = search(d2d4=0, g1f3=-quick_loss_cp), search(b8c6=quick_loss_cp)
    return judge_and_confirm(turn, before, after, searcher, step_nodes), spent


@pytest.mark.parametrize(
    ("quick_loss_cp", "losses_cp", "verdict", "spent"),
    [
        (10, [], "good", []),
        (60, [40], "good", [160_000]),
        (200, [10], "good", [160_000]),
        (60, [70, 10], "good", [160_000, 400_000]),
        (60, [70, 155], "mistake", [160_000, 400_000]),
        (200, [120, 120, 70], "inaccuracy", [160_000, 400_000, 1_600_000]),
        (200, [900], "blunder", [160_000]),
        (200, [40, 170], "blunder", [160_000, 400_000]),
    ],
    ids=[
        "unsuspected",
        "cleared at once",
        "cleared at once, with one side better",
        "cleared deeper",
        "worse deeper",
        "a narrow mistake",
        "plain",
        "nearly cleared, with one side better",
    ],
)
def test_a_move_is_searched_until_its_verdict_is_clear(quick_loss_cp, losses_cp, verdict, spent):
    judgement, budgets = confirmed(CLASSICAL, quick_loss_cp, losses_cp)
    assert (judgement.verdict, budgets) == (verdict, spent)
    assert (judgement.confirmed, judgement.nodes) == (bool(spent), max(spent, default=25_000))


@pytest.mark.parametrize(
    ("turn", "best_cp", "budgets"),
    [
        (CLASSICAL, 0, []),
        (CLASSICAL, 150, [160_000, 400_000, 1_600_000]),
        (CLASSICAL, -100, [160_000, 400_000, 1_600_000]),
        (CLASSICAL, 350, []),
        (BLITZ, 150, []),
    ],
    ids=["level", "better", "worse after the move", "winning", "online"],
)
def test_a_small_loss_is_checked_where_one_side_has_an_advantage(turn, best_cp, budgets):
    played_cp = best_cp - 30
    before, after = search(d2d4=best_cp, g1f3=played_cp), search(b8c6=-played_cp)
    assert [budget.nodes for budget in plan_confirmation(turn, before, after)] == budgets


@pytest.mark.parametrize(
    ("loss_cp", "d4_loses_cp", "verdict", "lost"),
    [
        (70, 0, "inaccuracy", 0.064),
        (70, 50, "good", 0.041),
        (70, -200, "inaccuracy", 0.064),
        (120, 0, "mistake", 0.109),
        (120, 50, "inaccuracy", 0.086),
    ],
)
def test_a_mark_needs_the_better_move_to_hold_up_once_played(loss_cp, d4_loses_cp, verdict, lost):
    judgement, _ = confirmed(CLASSICAL, loss_cp, [loss_cp] * 3, d4_loses_cp)
    assert (judgement.verdict, round(judgement.win_chance_lost, 3)) == (verdict, lost)


@pytest.mark.parametrize(
    ("step_loss_cp", "verdict", "spent"),
    [(25, "good", [400_000]), (70, "mistake", [400_000, 1_600_000])],
)
def test_a_longer_search_decides_between_a_step_and_its_check(step_loss_cp, verdict, spent):
    judgement, budgets = confirmed(CLASSICAL, step_loss_cp, [5, 130], step_nodes=400_000)
    assert (judgement.verdict, budgets) == (verdict, spent)


@pytest.mark.parametrize("base_s", [180, 5400])
def test_a_move_whose_refutation_allows_a_queen_sacrifice_is_no_error(pool, base_s):
    turn = Turn(game_of(scripted(OPERA, base=base_s).pgn()), 28)
    before, after = (pool.search(Query.of(Turn(turn.game, plies))) for plies in (28, 29))
    assert not judge_and_confirm(turn, before, after, pool.search).is_error


def test_only_a_real_difference_overturns_a_judgement():
    mark = MoveJudgement(-60, None, "d2d4", 0.052, "inaccuracy", 400_000, True)
    assert not mark._replace(win_chance_lost=0.048, verdict="good").overturns(mark)
    assert mark._replace(win_chance_lost=0.03, verdict="good").overturns(mark)
    assert mark._replace(best_uci="c2c4").overturns(mark)
    assert mark._replace(white_cp=None, white_mate=-9).overturns(mark)
    assert mark.overturns(mark._replace(confirmed=False))


def test_first_searches_confirm_nothing_and_steps_do():
    before, after = search(g1f3=30), search(b8c6=-30)
    assert judge(BLITZ, before, after)[-2:] == (9000, False)
    assert judge(BLITZ, before, after, 400_000)[-2:] == (400_000, True)


@pytest.mark.parametrize(
    ("effort", "blitz", "classical"),
    [
        ("quick", [], []),
        ("normal", [], []),
        ("deep", [50_000, 400_000], [400_000]),
        (20_000, [20_000], []),
        (1_000_000, [50_000, 1_000_000], [1_000_000]),
        (LADDER[-1], list(LADDER), list(LADDER[1:])),
    ],
)
def test_an_effort_sets_the_steps(effort, blitz, classical):
    limit = SearchLimit.of(effort)
    assert (limit.steps(BLITZ), limit.steps(CLASSICAL)) == (blitz, classical)
    assert limit.confirms == (effort != "quick")


def test_a_step_has_a_line_for_a_likely_move_that_the_engine_would_not_list(pool):
    step = search_step(BLITZ, 50_000, [("f1a6", 0.4)], pool.search)
    assert step.lines[-1].moves[0] == "f1a6" and step.lines[-1].moves[1].endswith("a6")
    assert step.loss("f1a6") > 0.2 > step.loss("h2h3") >= step.loss(step.lines[0].uci) == 0
