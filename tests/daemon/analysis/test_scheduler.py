import asyncio
import threading

import pytest

from kibitzd.analysis import fair_share
from kibitzd.analysis.fair_share import FairShareSearcher
from kibitzd.analysis.scheduler import Priority, SearchScheduler
from kibitzd_models.engine.stockfish import Effort, Query
from kibitzd_models.errors import EngineError
from kibitzd_models.game import Game, Turn
from support.daemon import PATIENCE_S, until

SHORT = Query.of(Turn(Game(), 0))
ENDLESS = SHORT._replace(effort=Effort(10**11, 4))


@pytest.fixture
async def scheduler(pool):
    yield (running := SearchScheduler(pool))
    await running.close()


class Endless:
    """Work that ends only by being stopped."""

    starts = 0

    def __call__(self, searcher):
        self.starts += 1
        return searcher(ENDLESS)


async def test_work_is_done_by_priority_then_by_order_then_as_it_came(scheduler):
    gate, done = threading.Event(), []
    jobs = [scheduler.submit(lambda _: gate.wait(PATIENCE_S), Priority.FIRST)]
    for name, priority, order in [
        ("passed", Priority.PASSED, 0),
        ("deep board", Priority.BOARDS, 400),
        ("shallow board", Priority.BOARDS, 50),
        ("featured", Priority.FEATURED, 400),
        ("mark", Priority.CONFIRM, 0),
        ("flag", Priority.CONFIRM, 0),
        ("first", Priority.FIRST, 0),
    ]:
        jobs.append(scheduler.submit(lambda _, name=name: done.append(name), priority, order))
    gate.set()
    await asyncio.gather(*jobs)
    assert done == ["first", "mark", "flag", "featured", "shallow board", "deep board", "passed"]


async def test_a_deep_search_stops_for_urgent_work_and_starts_again(scheduler, pool):
    deep = scheduler.submit(endless := Endless(), Priority.FEATURED)
    await until(lambda: endless.starts)
    assert await scheduler.submit(lambda search: search(SHORT), Priority.FIRST)
    await until(lambda: endless.starts == 2)
    assert not deep.done() and pool.restarts == pool.failures.total == 0


async def test_less_urgent_work_waits_until_the_running_work_is_cancelled(scheduler):
    deep = scheduler.submit(endless := Endless(), Priority.FEATURED)
    await until(lambda: endless.starts)
    passed = scheduler.submit(lambda search: search(SHORT), Priority.PASSED)
    never = scheduler.submit(pytest.fail, Priority.BOARDS)
    never.cancel()
    deep.cancel()
    assert await passed and endless.starts == 1


async def test_a_failure_reaches_whoever_asked(scheduler):
    crowded = SHORT._replace(fen="QQQQQQQQ/QQQQQQQQ/QQQQQQQQ/8/8/8/pp6/k6K w - - 0 1")
    with pytest.raises(EngineError, match="so many pieces"):
        await scheduler.submit(lambda search: search(crowded), Priority.FIRST)


async def test_fair_play_is_served_beside_endless_urgent_work(scheduler, monkeypatch):
    monkeypatch.setattr(fair_share, "_BURST_S", 1e-3)  # Each query then uses up the savings.
    scheduler.submit(Endless(), Priority.CONFIRM)
    searcher = FairShareSearcher(scheduler)
    for nodes in (1000, 2000, 3000):
        assert await asyncio.to_thread(searcher, SHORT._replace(effort=Effort(nodes, 1)))


async def test_closing_releases_a_waiting_thread(scheduler):
    searcher, ended = FairShareSearcher(scheduler), []

    def examine():
        try:
            searcher(ENDLESS)
        except asyncio.CancelledError:
            ended.append(True)

    threading.Thread(target=examine).start()
    await until(lambda: scheduler._running)
    await scheduler.close()
    await until(lambda: ended)
