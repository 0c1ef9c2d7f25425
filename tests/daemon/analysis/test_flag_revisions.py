"""A flag is given once, and only stands while the odds and the judgement agree with it."""

import pytest

from kibitzd.analysis.messages import Analysed, BrilliancyFlagged, FlagOverruled
from kibitzd.analysis.move_analyser import Assessment, MoveAnalyser
from kibitzd.analysis.position_analyser import PositionAnalyser
from kibitzd.analysis.positions import PlayedMove, PositionState
from kibitzd.tracking.messages import Change, Feed, Moved
from kibitzd_models.brilliance.detector import Brilliancy
from kibitzd_models.brilliance.prefilter import AnalysedPosition
from kibitzd_models.brilliance.trap import FoundTrap, LosingMove
from kibitzd_models.engine.judgement import MoveJudgement
from kibitzd_models.engine.ladder import DEEP_NODES, SearchLimit, Step
from kibitzd_models.engine.stockfish import EngineLine
from kibitzd_models.rules.notation import pack
from support.games import game_of, scripted

GAME, FEED = game_of(scripted("e4").pgn()), Feed("tv:best")
BRILLIANCY = Brilliancy("e2e4", 0.9, 0.1, (), (), ("e2e4",))
TRAP = FoundTrap((LosingMove("e2e4", 0.6, 0.3),), "d2d4", (), ("e2e4",))
MOVES = MoveAnalyser(None, SearchLimit())


def played(**flags):
    before, after = (PositionState(Change(GAME, FEED, plies)) for plies in (0, 1))
    before.flags |= flags
    return PlayedMove(Moved(GAME, FEED, 1), before, after)


def judged(verdict, nodes):
    return MoveJudgement(0, None, "d2d4", 0.2 * (verdict == "blunder"), verdict, nodes, True)


def withdrawn(changes):
    return [(change.ply, change.flag) for change in changes if isinstance(change, FlagOverruled)]


def test_a_brilliancy_that_two_steps_find_is_flagged_once():
    move, said = played(), []
    for nodes in (0, DEEP_NODES):
        said += MOVES.record(move, Assessment(judged("best", nodes), nodes, BRILLIANCY))
    assert sum(isinstance(change, BrilliancyFlagged) for change in said) == 1


@pytest.mark.parametrize(
    ("kind", "flag", "agreeing", "contradicting"),
    [("trap", TRAP, "blunder", "best"), ("opportunity", BRILLIANCY, "best", "blunder")],
)
def test_a_deep_judgement_withdraws_what_was_announced(kind, flag, agreeing, contradicting):
    for verdict, expected in ((agreeing, []), (contradicting, [(1, kind)])):
        move = played(**{kind: flag})
        shallow, deep = (Assessment(judged(verdict, n), n) for n in (50_000, DEEP_NODES))
        assert withdrawn(MOVES.record(move, shallow)) == []
        assert withdrawn(MOVES.record(move, deep)) == expected


@pytest.mark.parametrize(("p", "expected"), [(0.4, []), (0.87, [(1, "opportunity")])])
def test_an_opportunity_is_withdrawn_once_most_players_would_find_it(bundle, p, expected):
    position, search = played(opportunity=BRILLIANCY).before, ((EngineLine("e2e4", 30),),)
    (odds,) = bundle.predict([turn := position.change.turn])
    position.latest = AnalysedPosition(turn, odds, None, search)
    odds = odds._replace(p=p * (odds.moves == pack("e2e4")))
    analysed = Analysed(GAME, FEED, 0, "", "", Step(50_000, search), odds, None)
    analyser = PositionAnalyser({}, None, SearchLimit(), "", 5)
    assert withdrawn(analyser.record_step(position, analysed)) == expected
