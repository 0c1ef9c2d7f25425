"""Where the cluster is, how to be let in, and which topic carries what."""

import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import Any

from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.admin import AIOKafkaAdminClient, NewTopic
from aiokafka.errors import KafkaError, TopicAlreadyExistsError, for_code

from kibitzd_models.errors import KibitzError

# Keyed by game: every public event but summaries; and those.
EVENTS, GAMES = "events", "games"
# Private. Keyed by player: evidence and dismissals; alerts. And messages that could not be read.
EVIDENCE, ALERTS, REJECTS = "evidence", "alerts", "rejects"
TABLES = ("dossiers", "details", "archive", "scores")
FAULTS = (KafkaError, OSError, TimeoutError)


class ClusterError(KibitzError):
    """Kafka cannot be reached, or will not let us in."""


@dataclass(frozen=True)
class Cluster:
    brokers: tuple[str, ...]
    prefix: str = "kibitzd"
    partitions: int = 8
    tls: ssl.SSLContext | None = None
    mechanism: str | None = None
    username: str | None = None
    password: str | None = field(default=None, repr=False)

    def topic(self, name: str) -> str:
        return f"{self.prefix}.{name}"

    def changelog(self, table: str) -> str:
        """As Faust names it."""
        return f"{self.prefix}-{table}-changelog"

    @property
    def options(self) -> dict[str, Any]:
        """For any of aiokafka's clients."""
        protocol = "SASL_" * bool(self.mechanism) + ("SSL" if self.tls else "PLAINTEXT")
        return {
            "bootstrap_servers": list(self.brokers),
            "client_id": "kibitzd",
            "security_protocol": protocol,
            "ssl_context": self.tls,
            "sasl_mechanism": self.mechanism or "PLAIN",
            "sasl_plain_username": self.username,
            "sasl_plain_password": self.password,
        }

    def fault(self, error: BaseException) -> ClusterError:
        return ClusterError(
            f"cannot use Kafka at {','.join(self.brokers)} ({type(error).__name__}); check that it "
            "is running, and --kafka and the kafka_tls and kafka_sasl settings"
        )

    async def prepare(self, *, tables: bool = False) -> dict[str, int]:
        """Creates the topics that are missing, and returns how many partitions each has."""
        wanted: dict[str, dict[str, str]] = {
            self.topic(name): {} for name in (EVENTS, GAMES, EVIDENCE, ALERTS, REJECTS)
        }
        if tables:
            wanted |= {self.changelog(table): {"cleanup.policy": "compact"} for table in TABLES}
        admin = AIOKafkaAdminClient(**self.options)
        try:
            await admin.start()
            there = await admin.describe_topics(
                list(wanted.keys() & set(await admin.list_topics()))
            )
            counts = {topic["topic"]: len(topic["partitions"]) for topic in there}
            # A table must have as many partitions as the topic that feeds it.
            count = counts.get(self.topic(EVIDENCE), self.partitions)
            replicas = min(3, len((await admin.describe_cluster())["brokers"]))
            missing = wanted.keys() - counts.keys()
            new = [NewTopic(name, count, replicas, topic_configs=wanted[name]) for name in missing]
            for _, code, *_ in (await admin.create_topics(new)).topic_errors if new else ():
                if code not in (0, TopicAlreadyExistsError.errno):
                    raise for_code(code)
        finally:
            await admin.close()
        return counts | dict.fromkeys(missing, count)

    @asynccontextmanager
    async def reader(self, topic: str, partitions: int) -> AsyncIterator[AIOKafkaConsumer]:
        """Of all of a topic, from its beginning, in no group."""
        consumer = AIOKafkaConsumer(auto_offset_reset="earliest", **self.options)
        try:
            await consumer.start()
            consumer.assign([TopicPartition(topic, number) for number in range(partitions)])
            yield consumer
        finally:
            await consumer.stop()

    async def span(self, place: TopicPartition, start: int | None, end: int) -> AsyncIterator[Any]:
        """Records before `end`, from `start` or else from the workers' last commit."""
        options = {"group_id": self.prefix, "enable_auto_commit": False, **self.options}
        async with AIOKafkaConsumer(auto_offset_reset="earliest", **options) as consumer:
            consumer.assign([place])
            if start is not None:
                consumer.seek(place, start)
            async for record in _before(consumer, place, end):
                yield record

    async def read(self, topic: str) -> AsyncIterator[tuple[bytes, bytes | None]]:
        """Every key and value that a topic has by now. Raises `ClusterError`."""
        try:
            async with self.reader(topic, (await self.prepare(tables=True))[topic]) as consumer:
                for partition, end in (await consumer.end_offsets(consumer.assignment())).items():
                    async for record in _before(consumer, partition, end):
                        yield record.key, record.value
        except FAULTS as error:
            raise self.fault(error) from error


async def _before(
    consumer: AIOKafkaConsumer, place: TopicPartition, end: int
) -> AsyncIterator[Any]:
    while await consumer.position(place) < end:
        for record in (await consumer.getmany(place, timeout_ms=500)).get(place, ()):
            if record.offset < end:
                yield record
