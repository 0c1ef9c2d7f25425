import asyncio
import threading
from collections import Counter
from contextlib import asynccontextmanager
from dataclasses import replace

import msgspec
import pytest

from kibitzd.analysis import live_analysis, move_analyser, position_analyser
from kibitzd.config import Settings
from kibitzd.tracking.messages import Feed, Snapshot
from kibitzd_models.engine.stockfish import EngineLine, Query
from kibitzd_models.errors import EngineError
from kibitzd_models.game import Turn
from kibitzd_pipelines import events
from kibitzd_pipelines.events.transcript import Transcript
from support.daemon import journalled, running, standing_moves, until
from support.games import LEGAL, OPERA, game_of, scripted

CROWD, FEATURED = Feed("broadcast:x", whole=True), Feed("tv:best", whole=True)
SCHOLARS = scripted("e4 e5 Bc4 Nc6 Qh5 Nf6")


class Doctored:
    """The real pool, but the test can hold searches back, or change what they find."""

    def __init__(self, pool):
        self.size, self.engine_name, self.failures = 1, pool.engine_name, pool.failures
        self._pool, self.asked, self.gate = pool, [], threading.Event()
        self.holds, self.changes = lambda _query: False, lambda _query, search: search

    def search(self, query, stop=None):
        self.asked.append(query)
        while self.holds(query) and not self.gate.wait(0.01):
            stop.check() if not query.is_short or query.effort.lines == 1 else None
        # Deep steps would take the tests too long.
        effort = query.effort._replace(nodes=min(query.effort.nodes, 60_000))
        return self.changes(query, self._pool.search(query._replace(effort=effort), stop))


@pytest.fixture
def live(tmp_path, bundle, pool, logs):
    @asynccontextmanager
    async def start(effort, *, resumed=False):
        async def forever(_ingest):
            await asyncio.Event().wait()

        def tell(script, plies, feed=CROWD):
            game = replace(game_of(script.pgn(plies)), id=script.id)
            daemon.service.ingest.receive(Snapshot(feed, game))

        settings = Settings(data_dir=str(tmp_path), effort=effort, fair_play=False)
        async with running(settings, bundle, forever, engines := Doctored(pool)) as daemon:
            yield daemon, engines, tell
            engines.gate.set()
        if not resumed:
            standing_moves(daemon.events())
        assert not [entry for entry in logs if entry.get("exc_info")]

    return start


def query_at(script, plies):
    return Query.of(Turn(game_of(script.pgn()), plies))


def is_about(query, script, plies):
    return query[:2] == query_at(script, plies)[:2]


def refined(daemon):
    return [(e["game"], e["ply"]) for e in daemon.events("prediction") if e["stage"] == "refined"]


def standing(daemon, kind):
    told = (events.decode(msgspec.json.encode(event)) for event in daemon.events())
    return [event for event in Transcript.of(told).plies if isinstance(event, kind)]


async def test_each_position_is_searched_once_for_its_prediction_and_both_judgements(live):
    async with live("quick") as (daemon, engines, tell):
        for plies in range(4):
            tell(scripted(OPERA), plies)
            await daemon.sees("prediction", 2 * plies + 2)
        await daemon.sees("judgement", 3)
    assert engines.asked == [query_at(scripted(OPERA), plies) for plies in range(4)]
    assert all(event["timely"] for event in daemon.events("prediction"))


async def test_featured_games_come_first_and_moves_from_before_we_joined_last(live):
    first, joined, featured = (scripted(sans, sans) for sans in ("e4", "d4 d5 c4", "c4"))
    async with live("quick") as (daemon, engines, tell):
        engines.holds = lambda _: True
        tell(first, 1)
        await until(lambda: engines.asked)
        tell(joined, 3)
        tell(featured, 1, FEATURED)
        await daemon.sees("prediction", 8)
        await until(lambda: not daemon.service._in_hand)
        engines.gate.set()
        await daemon.sees("judgement", 5)
    asked = list(dict.fromkeys(engines.asked))
    assert asked[:3] == [query_at(first, 1), query_at(featured, 1), query_at(joined, 3)]


async def test_a_position_is_deepened_while_the_player_thinks(live):
    async with live(400_000) as (daemon, _, tell):
        tell(scripted(OPERA), 0)
        await daemon.sees("analysis", 2)
    assert [event["nodes"] for event in daemon.events("analysis")] == [50_000, 400_000]
    (latest,) = standing(daemon, events.Analysis)
    chances = [move.p for move in latest.moves]
    assert latest.nodes == 400_000 and latest.ply == 1 and latest.depth > 5
    assert len(chances) >= 4 and chances == sorted(chances, reverse=True)
    assert all(move.line[0] == move.san and abs(move.white_cp) < 150 for move in latest.moves)
    assert latest.p_mistake < 0.2 and latest.engine_name.startswith("Stockfish")


async def test_a_move_stops_the_deepening_of_the_position_before_it(live):
    async with live(None) as (daemon, engines, tell):
        engines.holds = lambda query: query.effort.nodes >= 400_000
        tell(scripted(OPERA), 0)
        await until(lambda: any(map(engines.holds, engines.asked)))
        tell(scripted(OPERA), 1)
        await daemon.sees("analysis", 2)
    assert [(e["ply"], e["nodes"]) for e in daemon.events("analysis")] == [(1, 50_000), (2, 50_000)]


async def test_a_mark_waits_for_its_confirmation(live):
    async with live("normal") as (daemon, _, tell):
        tell(SCHOLARS, 6)
        await daemon.sees("judgement", 6)
    blunder = next(event for event in standing(daemon, events.Judgement) if event.ply == 6)
    assert (blunder.mark, blunder.confirmed) == ("blunder", True) and blunder.nodes > 9000
    assert not daemon.events("judgement_revised") and not daemon.events("analysis")


async def test_without_time_to_confirm_there_is_no_mark_until_a_revision(live, monkeypatch):
    monkeypatch.setattr(live_analysis, "_MAX_CONFIRMING_EACH", 0)
    async with live("normal") as (daemon, engines, tell):
        tell(SCHOLARS, 5)
        await daemon.sees("judgement", 5)
        engines.holds = lambda query: query.effort.lines == 1 and not query.only
        tell(SCHOLARS, 6)
        await daemon.sees("judgement", 6)
        said = standing(daemon, events.Judgement)[-1]
        assert (said.verdict, said.confirmed, said.mark) == ("blunder", False, None)
        engines.gate.set()
        await daemon.sees("judgement_revised")
    assert [e.mark for e in standing(daemon, events.Judgement) if e.ply == 6] == ["blunder"]


async def test_a_deeper_step_revises_a_judgement_and_withdraws_its_flag(live):
    script, plies = scripted(f"{LEGAL} Nxe5"), len(LEGAL.split()) + 1

    def refuted(query, search):
        if not engines.gate.is_set():
            return search
        if is_about(query, script, plies - 1):
            return ((EngineLine("d2d3", 0),),)
        cp = -500 if query.board().turn else 500
        return search and (tuple(line._replace(mover_cp=cp) for line in search[-1]),)

    async with live("deep") as (daemon, engines, tell):
        engines.changes = refuted
        engines.holds = lambda query: query.effort == (400_000, 4)
        tell(script, plies - 1)
        await daemon.sees("analysis")
        tell(script, plies)
        await daemon.sees("brilliance")
        engines.gate.set()
        await daemon.sees("flag_withdrawn")
    assert [(e["ply"], e["flag"]) for e in daemon.events("flag_withdrawn")] == [
        (plies, "brilliance"),
        (plies, "opportunity"),
    ]
    assert not standing(daemon, events.Brilliance)
    assert [e.mark for e in standing(daemon, events.Judgement) if e.ply == plies] == ["blunder"]


async def test_a_deeper_step_withdraws_an_opportunity(live, monkeypatch):
    monkeypatch.setattr(position_analyser, "OVERRULING_NODES", 50_000)

    def refuted(query, search):
        if query.effort.lines != 4 and query.effort.nodes > 5000:
            return search
        lost = (line._replace(mover_cp=-300) if line.uci == "f3e5" else line for line in search[-1])
        return (tuple(sorted(lost, key=lambda line: -line.mover_cp)),)

    found, plies = scripted(f"{LEGAL} Nxe5", rating=1000), len(LEGAL.split())
    async with live(50_000) as (daemon, engines, tell):
        engines.changes = lambda q, s: refuted(q, s) if engines.gate.is_set() else s
        engines.holds = lambda query: query.effort.lines == 4
        tell(found, plies)
        await daemon.sees("opportunity")
        engines.gate.set()
        await daemon.sees("flag_withdrawn")
        engines.changes = lambda _query, search: search
        tell(found, plies + 1)
        await daemon.sees("judgement", plies + 1)
        await until(lambda: daemon.service.idle)
    assert not standing(daemon, events.Opportunity) and not daemon.events("brilliance")


async def test_work_for_a_withdrawn_position_is_dropped(live):
    undone = scripted("d4 d5 c4")
    async with live("quick") as (daemon, engines, tell):
        engines.holds = lambda _: True
        tell(undone, 3)
        await until(lambda: engines.asked)
        tell(scripted("e4"), 1)
        await daemon.sees("correction")
        engines.gate.set()
        await daemon.sees("judgement")
        await until(lambda: daemon.service.idle and refined(daemon))
    assert [event["uci"] for event in daemon.events("judgement")] == ["e2e4"]
    assert refined(daemon) == [("game0001", 2)]
    assert query_at(undone, 2) not in engines.asked


async def test_overload_sheds_judgements_and_counts_them_but_loses_no_move(live, monkeypatch):
    monkeypatch.setattr(live_analysis, "MAX_BACKLOG", 5)
    async with live("quick") as (daemon, _, tell):
        tell(scripted(OPERA), 30)
        await daemon.sees("move", 30)
        await until(lambda: daemon.service.idle)
        assert len(daemon.events("judgement")) == 30 - daemon.service.analysis.shed < 30


async def test_a_position_that_kills_the_engine_stops_nothing_else(live):
    broken = scripted("a3 a6 h3", "broken")

    def dying(query, search):
        if any(is_about(query, broken, plies) for plies in (1, 2, 3)):
            raise EngineError("it died")
        return search

    async with live("quick") as (daemon, engines, tell):
        engines.changes = dying
        tell(broken, 3)
        tell(scripted("e4 e5 Nf3"), 3)
        await daemon.sees("judgement", 3)
    assert Counter(event["game"] for event in daemon.events("judgement")) == {"game0001": 3}


def is_confirmation(query):
    return query.effort.lines == 1 and not query.only


async def test_a_move_whose_confirmation_fails_is_judged_without_a_mark(live):
    def dying(query, search):
        if is_confirmation(query):
            raise EngineError("it died")
        return search

    async with live("normal") as (daemon, engines, tell):
        engines.changes = dying
        for plies in (5, 6):
            tell(SCHOLARS, plies)
            await daemon.sees("prediction", plies + 2)
            await until(lambda: daemon.service.idle)
    said = {event.ply: event for event in standing(daemon, events.Judgement)}
    assert len(said) == 6 and (said[6].verdict, said[6].mark) == ("blunder", None)


async def test_a_move_that_is_taken_back_and_played_again_is_judged_once(live):
    script = scripted("e4 e5 Nf3")
    async with live("quick") as (daemon, engines, tell):
        engines.holds = lambda _: True
        for plies, moves_told in ((3, 3), (1, 3), (3, 5)):
            tell(script, plies)
            await daemon.sees("move", moves_told)
            await until(lambda: not (daemon.service._in_hand or daemon.service.backlog))
            await until(lambda: daemon.service.analysis._unjudged._in_hand)
        engines.gate.set()
        await until(lambda: daemon.service.idle)
    assert sorted(event["ply"] for event in daemon.events("judgement")) == [1, 2, 3]


async def test_a_restart_makes_up_for_moves_left_unjudged_or_unconfirmed(live, tmp_path):
    script = scripted("e4 e5 Bc4 Nc6 Qh5 Nf6 a3")
    async with live("quick") as (daemon, engines, tell):
        tell(script, 6)
        await daemon.sees("judgement", 6)
        engines.holds = lambda _: True
        tell(script, 7)
        await daemon.sees("move", 7)
        daemon.service.stop()
        await until(lambda: daemon.service.scheduler.closed)
    assert len(daemon.events("judgement")) == 6
    async with live("normal", resumed=True) as (daemon, _, tell):
        tell(script, 7)
        await daemon.sees("prediction")
        await until(lambda: daemon.service.idle)
    assert sorted(event["ply"] for event in journalled(tmp_path, "judgement")) == [*range(1, 8)]
    revised = {event["ply"]: event for event in daemon.events("judgement_revised")}
    assert (revised[6]["verdict"], revised[6]["confirmed"]) == ("blunder", True)


async def test_a_game_that_was_reopened_is_not_judged_again_after_a_restart(live, tmp_path):
    script = scripted("e4 e5 Nf3")
    async with live("quick") as (daemon, _, tell):
        tell(scripted("e4"), None)
        await daemon.sees("game_summary")
        tell(script, 3)
        await daemon.sees("move", 3)
        await until(lambda: daemon.service.idle)
    async with live("quick", resumed=True) as (daemon, _, tell):
        tell(script, None)
        await daemon.sees("game_summary")
        await until(lambda: daemon.service.idle)
    assert sorted(event["ply"] for event in journalled(tmp_path, "judgement")) == [1, 2, 3]
    assert len(daemon.events("game_summary")[-1]["judgements"]) == 3


async def test_a_move_that_the_long_think_s_search_found_best_is_not_marked(live, monkeypatch):
    monkeypatch.setattr(move_analyser, "OVERRULING_NODES", 400_000)

    def sound(query, search):
        if query.effort.nodes == 400_000 and is_about(query, SCHOLARS, 5):
            return ((EngineLine("g8f6", 200), *search[-1][:3]),)
        return search

    async with live("deep") as (daemon, engines, tell):
        engines.changes = sound
        engines.holds = lambda q: q.effort.nodes >= 400_000 and not is_about(q, SCHOLARS, 5)
        tell(SCHOLARS, 5)
        await daemon.sees("analysis", 2)
        tell(SCHOLARS, 6)
        await until(lambda: any(event["ply"] == 6 for event in daemon.events("judgement")))
    (said,) = (event for event in daemon.events("judgement") if event["ply"] == 6)
    assert (said["verdict"], said["nodes"], said["white_cp"]) == ("best", 400_000, -200)
