"""The relay to Kafka, and one Faust worker, on real games and a real broker.

    python benchmarks/kafka_throughput.py ../shared/data/games/dev/clocked.pgn.zst

Run `make test` once first, for Kafka. The engine is off, but every side has identity evidence every
20 plies, as an enrolled player's would.
"""

import argparse
import asyncio
import sys
import tempfile
import time
from contextlib import closing
from dataclasses import replace
from itertools import islice
from pathlib import Path

from kibitzd.output.journal_consumer import JournalConsumer
from kibitzd.output.kafka import KafkaPublisher
from kibitzd_models.io.game_files import read_games
from kibitzd_models.predictors.registry import reference_model
from kibitzd_models.profiles.builder import build_profile
from kibitzd_models.profiles.store import ProfileStore
from kibitzd_pipelines.kafka.cluster import Cluster
from kibitzd_pipelines.storage.checkpoints import Checkpoints
from kibitzd_pipelines.storage.journal import Journal

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.daemon import Process, journalled
from support.kafka import Broker
from support.web_server import serving, site_settings

PLAYERS = 20


async def fill(folder, path, count):
    games = [game for game in islice(read_games([path]), count) if game.moves]
    for number in range(PLAYERS):
        own = [replace(g, white=replace(g.white, name=f"p{number}")) for g in games[:40]]
        ProfileStore(folder / "profiles").put(
            build_profile(f"p{number}", own, reference_model()), []
        )
    async with serving(site_settings(folder), reference_model()) as site:
        for number, game in enumerate(games):
            white, black = (
                replace(side, name=f"p{(number + step) % PLAYERS}")
                for step, side in enumerate((game.white, game.black))
            )
            game = replace(game, id=f"g{number}", white=white, black=black, date="2030-01-01")
            for plies in (len(game.moves) - 1, None):
                await site.show(game, plies)


async def relay(folder, cluster):
    await cluster.prepare(tables=True)
    with closing(Journal(folder)) as journal:
        consumer = JournalConsumer("kafka", journal, from_start=True)
        started = time.perf_counter()
        sending = asyncio.create_task(
            KafkaPublisher(cluster, consumer, Checkpoints(folder), 1).send()
        )
        await consumer.drain()
        rate = consumer.offset / (time.perf_counter() - started)
        sending.cancel()
        await asyncio.wait([sending])
    print(f"relay: {rate:,.0f} events/s over {consumer.offset:,} events")


async def work(folder, cluster):
    told = journalled(folder)
    moves, evidence, games = (
        sum(e["type"] == t for e in told) for t in ("move", "evidence", "game_summary")
    )
    worker = Process(folder / "log", folder, "process", "--kafka", cluster.brokers[0])

    async def written(table, count):
        topic = cluster.changelog(table)
        async with cluster.reader(topic, cluster.partitions) as reader:
            return [(await reader.getone()).timestamp / 1000 for _ in range(count)]

    try:
        times = await written("details", evidence) + await written("scores", games)
    finally:
        worker.kill()
    taken_s = max(times) - min(times)
    rate, pace = (evidence + games) / taken_s, moves / taken_s
    print(f"one worker: {rate:,.0f} messages/s, or play at {pace:,.0f} moves/s")


async def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("games", type=Path)
    parser.add_argument("--count", type=int, default=300)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as data, tempfile.TemporaryDirectory() as logs:
        await fill(Path(data), arguments.games, arguments.count)
        (broker := Broker(Path(logs))).start()
        try:
            await relay(Path(data), cluster := Cluster((broker.address,)))
            await work(Path(data), cluster)
        finally:
            broker.kill()


if __name__ == "__main__":
    asyncio.run(main())
