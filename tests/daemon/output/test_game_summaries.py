from dataclasses import replace

import msgspec
import pytest

from kibitzd.analysis.messages import Predicted
from kibitzd.output import game_summaries
from kibitzd.output.game_summaries import SummaryBuilder
from kibitzd.shadows.shadow import ShadowPredicted
from kibitzd.tracking.messages import Corrected, Ended, Feed, HeadersChanged, Moved, Resumed
from kibitzd_models.game import Turn
from kibitzd_pipelines import events
from kibitzd_pipelines.events.findings import Findings
from support.games import game_of, scripted

FEED = Feed("tv:best")
GAME, TAKEN_BACK = (
    replace(game_of(scripted(line).pgn()), id="g") for line in ("e4 e5 Nf3 Nc6", "e4 c5 Nf3")
)


@pytest.fixture
def builder(bundle):
    builder = SummaryBuilder({bundle.name: bundle})
    builder.apply(HeadersChanged(GAME.cut(0), FEED, 0, None, False))
    return builder


def play(builder, bundle, game, since=0):
    for plies in range(since, len(game.moves)):
        (forecast,) = bundle.predict([Turn(game, plies)])
        builder.apply(Predicted(game.cut(plies), FEED, plies, forecast, bundle.name, True))
        builder.apply(Moved(game.cut(plies + 1), FEED, plies + 1))


def shadow_answer(bundle, game, plies):
    (forecast,) = bundle.predict([Turn(game, plies)])
    return ShadowPredicted(game.cut(plies), FEED, plies, forecast, "other", None, False)


def judged(ply, verdict, kind=events.Judgement):
    move = {"uci": "", "san": "", "best_uci": "a2a3", "best_san": ""}
    figures = {"white_cp": 5, "white_mate": None, "win_chance_lost": 0.2}
    return kind(id="", game="g", ply=ply, verdict=verdict, **move, **figures)


def trap(ply):
    fields = {"p": 0.5, "moves": [], "best_uci": "", "best_san": "", "reasons": [], "line": []}
    return events.Trap(id="", game="g", ply=ply, **fields)


def test_nothing_is_kept_of_a_line_that_was_taken_back(builder, bundle):
    play(builder, bundle, TAKEN_BACK)
    for event in (judged(1, "good"), judged(2, "blunder"), trap(3)):
        builder.add_finding(event)
    builder.apply(Corrected(TAKEN_BACK, FEED, 1))
    builder.apply(shadow_answer(bundle, TAKEN_BACK, 2))
    play(builder, bundle, GAME, since=1)
    builder.apply(shadow_answer(bundle, GAME, 1))
    summary = builder.apply(Ended(GAME, FEED, 4))
    (main,), (shadow,) = summary.calls, summary.shadows
    assert (main.ply, shadow.ply, shadow.played_p) == ([1, 2, 3, 4], [2], main.played_p[1:2])
    assert [one.ply for one in summary.judgements] == [1] and not summary.flags
    black_s_view = bundle.predict([Turn(GAME, 1)])[0].outcome
    assert main.outcome[1] == pytest.approx(black_s_view[::-1], rel=1e-3)


def test_what_comes_after_the_end_is_sent_in_one_more_summary(builder, bundle):
    play(builder, bundle, GAME)
    for event in (judged(3, "blunder"), trap(2), trap(4)):
        builder.add_finding(event)
    first = builder.apply(Ended(GAME, FEED, 4))
    assert builder.updated_summaries(0) == []
    builder.add_finding(judged(3, "good", events.JudgementRevised))
    builder.add_finding(events.FlagWithdrawn(id="", game="g", ply=2, flag="trap"))
    builder.apply(shadow_answer(bundle, GAME, 3))
    assert builder.updated_summaries(3600) == []
    (second,) = builder.updated_summaries(0)
    assert [one.verdict for one in second.judgements] == ["good"] and second.shadows[0].ply == [4]
    assert second.flags == [events.Flag(4, "trap")] and second.calls == first.calls
    assert builder.updated_summaries(0) == []

    restarted, stored = SummaryBuilder({}), events.decode(msgspec.json.encode(second))
    said = stored.calls, stored.shadows, Findings(stored.judgements, stored.flags)
    restarted.apply(Resumed(GAME, FEED, 4, stored.seen, False, *said))
    assert restarted.apply(HeadersChanged(GAME, FEED, 4, GAME, False)) == second


def test_a_very_long_game_keeps_only_what_the_scoreboard_needs(builder, bundle, monkeypatch):
    monkeypatch.setattr(game_summaries, "_MAX_DETAILED", 4)
    play(builder, bundle, GAME)
    builder.apply(shadow_answer(bundle, GAME, 0))
    summary = builder.apply(Ended(GAME, FEED, 4))
    assert len(summary.calls[0].played_p) == 4 and not (summary.calls[0].top_uci or summary.shadows)


def test_a_shadow_s_answer_about_another_starting_position_is_dropped(builder, bundle):
    wrong = replace(GAME.cut(0), start_fen="k7/8/8/8/8/8/8/KQ6 w - - 0 30")
    builder.apply(shadow_answer(bundle, wrong, 0))
    play(builder, bundle, GAME)
    summary = builder.apply(Ended(GAME, FEED, 4))
    assert not summary.shadows and summary.calls[0].ply == [1, 2, 3, 4]
