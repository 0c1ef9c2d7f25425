"""Relays the journal to Kafka, and brings back the alerts that the workers raise."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial

import msgspec
import structlog
from aiokafka import AIOKafkaProducer

from kibitzd.output.journal_consumer import JournalConsumer
from kibitzd.sources.backoff import Backoff
from kibitzd_pipelines.events import Alert
from kibitzd_pipelines.kafka.cluster import ALERTS, EVENTS, EVIDENCE, FAULTS, GAMES, Cluster
from kibitzd_pipelines.storage.checkpoints import Checkpoints
from kibitzd_pipelines.storage.journal import JournalRow

log = structlog.get_logger()
_TOPICS = {"game_summary": GAMES, "evidence": EVIDENCE, "alert": EVIDENCE}
_SEND_S = 30


class KafkaPublisher:
    def __init__(
        self,
        cluster: Cluster,
        consumer: JournalConsumer,
        checkpoints: Checkpoints,
        backoff_s: float,
    ) -> None:
        self._cluster, self._consumer, self._checkpoints = cluster, consumer, checkpoints
        self._backoff_s = backoff_s

    async def send(self) -> None:
        """While the broker is away, events wait in the journal."""

        async def session() -> None:
            await self._cluster.prepare()
            producer = AIOKafkaProducer(
                acks="all",
                linger_ms=5,
                max_batch_size=1 << 17,
                request_timeout_ms=10_000,
                **self._cluster.options,
            )
            try:
                await producer.start()
                await self._consumer.run(partial(self._deliver, producer))
            finally:
                await asyncio.wait([asyncio.ensure_future(producer.stop())], timeout=2)

        await self._persist("events to Kafka", session)

    async def receive(self, take: Callable[[Alert], Awaitable[None]]) -> None:
        topic = self._cluster.topic(ALERTS)

        async def session() -> None:
            offsets: dict[str, int] = self._checkpoints.get(topic) or {}
            async with self._cluster.reader(
                topic, (await self._cluster.prepare())[topic]
            ) as reader:
                for partition in reader.assignment():
                    if offset := offsets.get(str(partition.partition)):
                        reader.seek(partition, offset)
                async for message in reader:
                    try:
                        await take(msgspec.json.decode(message.value or b"", type=Alert))
                    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
                        log.warning(
                            "skipping a message",
                            topic=topic,
                            offset=message.offset,
                            cause=str(error),
                        )
                    offsets[str(message.partition)] = message.offset + 1
                    self._checkpoints.put(topic, offsets)

        await self._persist("alerts from Kafka", session)

    async def _deliver(self, producer: AIOKafkaProducer, rows: list[JournalRow]) -> None:
        async with asyncio.timeout(_SEND_S):
            receipts = [
                await producer.send(
                    self._cluster.topic(_TOPICS.get(row.type, EVENTS)),
                    row.body.encode(),
                    (row.player or row.game or "").encode(),
                )
                for row in rows
                # Other alerts are the workers' own, or they will reach them from the evidence.
                if row.type != "alert" or msgspec.json.decode(row.body, type=Alert).revision
            ]
            for outcome in await asyncio.gather(*receipts, return_exceptions=True):
                if isinstance(outcome, BaseException):
                    raise outcome

    async def _persist(self, what: str, session: Callable[[], Awaitable[None]]) -> None:
        backoff = Backoff(self._backoff_s)
        while True:
            try:
                await session()
            except FAULTS as error:
                await backoff.wait(what, self._cluster.fault(error))
