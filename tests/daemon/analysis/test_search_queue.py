import asyncio
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from kibitzd.analysis import search_queue
from kibitzd.config import Settings
from kibitzd.tracking.messages import Feed, Snapshot
from kibitzd_models.errors import EngineError
from support.daemon import running, standing_moves, until
from support.games import OPERA, game_of, random_script, scripted

CROWD, FEATURED = Feed("broadcast:x", whole=True), Feed("tv:best", whole=True)


class Gated:
    """The real pool, behind a gate that the test opens."""

    size = 1

    def __init__(self, pool):
        self.gate, self.asked, self.broken = threading.Event(), [], set()
        self._pool, self._thread = pool, ThreadPoolExecutor(1)
        self.search = pool.search

    def submit(self, turn):
        self.asked.append((turn.game.id, turn.plies))
        return self._thread.submit(self._search, turn)

    def _search(self, turn):
        self.gate.wait()
        if turn.game.id in self.broken:
            raise EngineError("it died")
        return self._pool.submit(turn).result()


@pytest.fixture
async def live(tmp_path, bundle, pool):
    gated = Gated(pool)

    async def forever(_ingest):
        await asyncio.Event().wait()

    async with running(Settings(data_dir=str(tmp_path)), bundle, forever, gated) as daemon:

        def tell(script, plies, feed=CROWD):
            daemon.service.ingest.receive(
                Snapshot(feed, replace(game_of(script.pgn(plies)), id=script.id))
            )

        yield daemon, gated, tell
        gated.gate.set()
    standing_moves(daemon.events())


def refined(daemon):
    return [(e["game"], e["ply"]) for e in daemon.events("prediction") if e["stage"] == "refined"]


async def test_each_position_is_searched_once_for_its_prediction_and_both_judgements(live):
    daemon, pool, tell = live
    pool.gate.set()
    for plies in range(4):
        tell(scripted(OPERA), plies)
        await daemon.sees("prediction", 2 * plies + 2)
    await daemon.sees("judgement", 3)
    assert pool.asked == [("game0001", plies) for plies in range(4)]
    assert all(event["timely"] for event in daemon.events("prediction"))


async def test_featured_games_come_first_and_passed_positions_last(live):
    daemon, pool, tell = live
    tell(random_script(0), 0)
    await until(lambda: pool.asked)
    tell(random_script(1), 2)
    tell(random_script(2), 0, FEATURED)
    await daemon.sees("prediction", 5)
    pool.gate.set()
    await daemon.sees("judgement", 2)
    assert pool.asked[1:] == [("g0000002", 0), ("g0000001", 2), ("g0000001", 1), ("g0000001", 0)]


async def test_work_for_a_withdrawn_or_overtaken_position_is_dropped(live):
    daemon, pool, tell = live
    tell(scripted("d4 d5 c4"), 3)
    await until(lambda: pool.asked)
    tell(scripted("e4"), 1)
    await daemon.sees("correction")
    pool.gate.set()
    await daemon.sees("judgement")
    await until(lambda: not daemon.service.search_queue.outstanding and refined(daemon))
    assert [event["uci"] for event in daemon.events("judgement")] == ["e2e4"]
    assert refined(daemon) == [("game0001", 2)]
    assert ("game0001", 2) not in pool.asked


async def test_overload_sheds_searches_and_counts_them_but_loses_no_move(live, monkeypatch):
    daemon, _, tell = live
    monkeypatch.setattr(search_queue, "MAX_PASSED", 5)
    tell(scripted(OPERA), 30)
    await daemon.sees("move", 30)
    assert daemon.service.search_queue.shed == 25


async def test_a_position_that_kills_the_engine_stops_nothing_else(live):
    daemon, pool, tell = live
    pool.broken.add("g0000001")
    pool.gate.set()
    tell(random_script(1), 3)
    tell(random_script(2), 3)
    await daemon.sees("judgement", 3)
    assert Counter(event["game"] for event in daemon.events("judgement")) == {"g0000002": 3}
