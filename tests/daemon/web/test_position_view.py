from kibitzd.web.position_view import prediction_view
from support import engine_events
from support.games import scripted


def test_a_brilliancy_keeps_the_figure_that_its_reasons_give():
    game = scripted("e4 e5")
    flag = engine_events.brilliance(game, 1)
    odds = engine_events.refined(
        game, 0, {"e4": 0.51, "d4": 0.3}, if_thinking={60: {"e4": 0.755, "d4": 0.2}}
    )
    view = prediction_view([odds, flag])
    assert [(move.san, move.p) for move in view.moves] == [("d4", 0.6), ("e4", flag.p)]
    assert [(move.san, move.p) for move in view.moves_after(90)] == [("d4", 0.8), ("e4", flag.p)]
    assert prediction_view([odds]).moves[0].p == 0.51
