"""Sees that a worker is given every message, which Faust does not when partitions move.

After restoring its tables it begins to fetch, and only then empties its queues. What they held is
never delivered, and the next commit passes over it.
"""

from collections.abc import AsyncIterator
from typing import Any

from aiokafka import TopicPartition
from faust.types import Message

from kibitzd_pipelines.kafka.cluster import Cluster


class GapGuard:
    def __init__(self, app: Any, cluster: Cluster) -> None:
        self._app, self._cluster = app, cluster
        self._due: dict[TopicPartition, tuple[int | None, int]] = {}  # generation and offset
        app.on_rebalance_complete.connect(self._hold_back)

    async def up_to(self, message: Message) -> AsyncIterator[Message]:
        """Whatever was skipped before a message, for this or any other cause, and then itself."""
        place = TopicPartition(message.topic, message.partition)
        generation, offset = self._due.get(place, (None, 0))
        due = offset if generation == message.generation_id else None
        if due is None or due < message.offset:
            async for record in self._cluster.span(place, due, message.offset):
                yield (skipped := self._app.consumer._to_message(message.tp, record))
                self._app.consumer.ack(skipped)
        self._due[place] = message.generation_id, max(due or 0, message.offset + 1)
        yield message

    async def _hold_back(self, _app: Any, **_options: Any) -> None:
        """Faust lets messages flow again just after it has emptied the queues."""
        self._app.consumer.stop_flow()
