from kibitzd_pipelines import events
from kibitzd_pipelines.events.revisions import apply_revision


def judgement(kind, ply, verdict, **fields):
    move = {"uci": "e2e4", "san": "e4", "best_uci": "d2d4", "best_san": "d4"}
    score = {"white_cp": 0, "white_mate": None, "win_chance_lost": 0.2}
    return kind(id="", game="g", ply=ply, verdict=verdict, **move | score | fields)


def flag(kind, ply):
    return kind(id="", game="g", ply=ply, uci="e2e4", san="e4", score=1, p=0, reasons=[], line=[])


def test_a_later_word_replaces_only_its_own_kind_at_its_own_ply():
    kept = [judgement(events.Judgement, 1, "good"), flag(events.Opportunity, 2)]
    last = judgement(events.JudgementRevised, 2, "blunder")
    standing = []
    for event in (
        *kept,
        judgement(events.Judgement, 2, "best"),
        flag(events.Brilliance, 2),
        judgement(events.JudgementRevised, 2, "mistake"),
        events.FlagWithdrawn(id="", game="g", ply=2, flag="brilliance"),
        last,
    ):
        apply_revision(standing, event)
    assert standing == [*kept, last]


def test_a_flag_that_is_announced_again_after_a_restart_stands_once():
    standing = []
    for _ in range(2):
        apply_revision(standing, flag(events.Opportunity, 2))
    assert standing == [flag(events.Opportunity, 2)]


def test_a_mark_is_a_confirmed_error_or_one_that_the_first_release_stored():
    marks = [
        judgement(events.Judgement, 1, verdict, confirmed=confirmed).mark
        for verdict, confirmed in [("mistake", True), ("mistake", False), ("good", True)]
    ]
    assert marks == ["mistake", None, None]
    assert judgement(events.Judgement, 1, "mistake").mark == "mistake"
