import asyncio
from dataclasses import replace

from kibitzd.analysis.batcher import Batcher
from kibitzd.config import Settings
from kibitzd.sources.backoff import Backoff
from kibitzd.sources.replay import replay
from support.daemon import running, standing_moves
from support.games import game_of, random_script


async def batches(batcher, count):
    iterator = aiter(batcher)
    return [await anext(iterator) for _ in range(count)]


async def test_neither_an_item_after_a_lull_nor_a_full_batch_waits_for_the_deadline():
    batcher, loop = Batcher(2, wait_s=3600), asyncio.get_running_loop()
    batcher.put([0])
    loop.call_soon(batcher.put, [1])
    loop.call_later(0.01, batcher.put, [2, 3, 4, 5])
    assert await batches(batcher, 3) == [[0], [1, 2], [3, 4]]
    batcher.close()
    assert [batch async for batch in batcher] == [[5]]


async def test_a_partial_batch_goes_at_the_deadline_and_an_empty_one_never():
    batcher = Batcher(10, wait_s=0.001)
    waiting = asyncio.create_task(batches(batcher, 2))
    await asyncio.sleep(0.02)
    assert not waiting.done()
    batcher.put(range(12))
    assert await waiting == [list(range(10)), [10, 11]]


async def test_producers_wait_while_the_backlog_is_long():
    batcher = Batcher(2, wait_s=0)
    batcher.put(range(6))
    room = asyncio.create_task(batcher.wait_for_room())
    await asyncio.sleep(0)
    assert not room.done()
    await batches(batcher, 1)
    await room


def test_backoff_grows_with_jitter_up_to_its_cap():
    waits = [[backoff.next_s() for _ in range(40)] for backoff in (Backoff(30), Backoff(30))]
    assert waits[0] != waits[1]
    assert all(run[0] <= 2 and max(run) == 30 for run in waits)


async def test_one_batch_serves_many_games_and_a_bad_one_fails_alone(tmp_path, bundle, logs):
    games = [replace(game_of(random_script(seed, 6).pgn()), id=f"g{seed}") for seed in range(4)]
    served = []

    class Fussy:
        def predict(self, turns):
            served.append({turn.game.id for turn in turns})
            if "g2" in served[-1]:
                raise ValueError("a bug")
            return bundle.predictor.predict(turns)

    async def source(ingest):
        await replay(iter(games), ingest, None, 1)

    settings = Settings(data_dir=str(tmp_path))
    async with running(settings, replace(bundle, predictor=Fussy()), source) as daemon:
        events = await daemon.exits()
    assert len(served[0]) == 4
    assert len(standing_moves([event for event in events if event["game"] != "g2"])) == 3
    assert [move["predicted_p"] for move in daemon.events("move", "g2")] == [None] * 6
    assert {entry["game"] for entry in logs if entry.get("exc_info")} == {"g2"}
