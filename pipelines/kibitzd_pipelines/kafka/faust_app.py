"""The monitors as a Faust app, whose tables are in RocksDB and backed by changelogs."""

from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import Any

import faust
import msgspec
import structlog
from cachetools import FIFOCache

from kibitzd_models.game import player_key
from kibitzd_pipelines import events
from kibitzd_pipelines.fair_play.monitor import FairPlayMonitor
from kibitzd_pipelines.fair_play.thresholds import Thresholds
from kibitzd_pipelines.kafka.changelog_guard import ChangelogGuard
from kibitzd_pipelines.kafka.cluster import ALERTS, EVIDENCE, GAMES, REJECTS, TABLES, Cluster
from kibitzd_pipelines.kafka.gap_guard import GapGuard
from kibitzd_pipelines.monitors.dispatch import Monitors
from kibitzd_pipelines.monitors.scoreboard import RECENT_GAMES, GameScore, decode_game_score

log = structlog.get_logger()
_CARRIED = {GAMES: (events.GameSummary,), EVIDENCE: (events.Evidence, events.Alert)}


class _BufferedTable:
    """A `Table` whose writes are held back until `commit`."""

    def __init__(self, table: Any) -> None:
        self._table = table
        self.writes: dict[str, bytes | None] = {}

    def get(self, key: str, /) -> bytes | None:
        return self.writes[key] if key in self.writes else self._table.get(key.encode())

    def __setitem__(self, key: str, value: bytes, /) -> None:
        self.writes[key] = value

    def __delitem__(self, key: str, /) -> None:
        self.writes[key] = None

    def commit(self) -> None:
        for key, value in self.writes.items():
            if value is None:
                with suppress(KeyError):  # It was never stored.
                    del self._table[key.encode()]
            else:
                self._table[key.encode()] = value


class FaustWorker:
    """Make it inside the running loop."""

    def __init__(
        self,
        cluster: Cluster,
        partitions: int,
        folder: Path,
        thresholds: Thresholds,
        rate: float,
        session_s: float,
    ) -> None:
        self.counts: Counter[str] = Counter()
        self.recent = FIFOCache[str, GameScore](RECENT_GAMES)
        self._cluster, self._thresholds, self._rate = cluster, thresholds, rate
        self.app = app = faust.App(
            cluster.prefix,
            env={},  # Or variables as common as BROKER_URL would beat these arguments.
            broker=[f"kafka://{broker}" for broker in cluster.brokers],
            broker_credentials=_credentials(cluster),
            store="rocksdb://",
            datadir=folder,
            web_enabled=False,
            topic_partitions=partitions,
            topic_allow_declare=False,
            topic_disable_leader=True,
            table_standby_replicas=0,
            key_serializer="raw",
            value_serializer="raw",
            stream_recovery_delay=0,
            broker_commit_interval=1,
            broker_session_timeout=session_s,
            broker_heartbeat_interval=session_s / 6,
            broker_rebalance_timeout=2 * session_s,
            producer_linger=0.01,
        )
        self._tables = [
            app.Table(
                name,
                key_type=bytes,
                value_type=bytes,
                partitions=partitions,
                options={"driver": "rocksdict"},
            )
            for name in TABLES
        ]
        for name in _CARRIED:
            app.agent(app.topic(cluster.topic(name)), name=name)(self._agent(name))
        self._changelogs, self._gaps = ChangelogGuard(app), GapGuard(app, cluster)

    async def stop(self) -> None:
        await self.app.stop()
        self._changelogs.seal()

    def _agent(self, name: str) -> Any:
        async def agent(stream: faust.StreamT[bytes]) -> None:
            async for event in stream.events():
                try:
                    async for message in self._gaps.up_to(event.message):
                        await self._take(name, message)
                except Exception as error:
                    # Faust would count the message as done, and start the agent again.
                    await self.app.crash(error)
                    return

        return agent

    async def _take(self, topic: str, message: Any) -> None:
        player_histories, details, archive, scores = drafts = list(
            map(_BufferedTable, self._tables)
        )
        monitors = Monitors(
            FairPlayMonitor(player_histories, details, self._thresholds, self._rate),
            archive,
            scores,
        )
        try:
            event = _checked(topic, message.key, message.value)
            alerts = monitors.fold(event)
        except (ValueError, LookupError, TypeError, ArithmeticError, RecursionError) as error:
            await self._reject(message, error)
            return
        # A dismissal is passed on, so that every daemon hears of it.
        outgoing = [event, *alerts] if isinstance(event, events.Alert) else alerts
        for alert in outgoing:
            # Sent before the tables change: after a crash it is then repeated, and never lost.
            await self._send(ALERTS, message.key, msgspec.json.encode(alert))
        for draft in drafts:
            draft.commit()
        self.counts.update({topic: 1, ALERTS: len(alerts)})
        self.recent.update(
            (key, decode_game_score(card)) for key, card in scores.writes.items() if card
        )

    async def _reject(self, message: Any, error: Exception) -> None:
        where = f"{message.topic}/{message.partition}@{message.offset}"
        headers = [("from", where.encode()), ("cause", str(error)[:500].encode())]
        await self._send(REJECTS, message.key, message.value or b"", headers)
        self.counts[REJECTS] += 1
        log.warning(
            "set a message aside", at=where, cause=str(error)[:200], total=self.counts[REJECTS]
        )

    async def _send(
        self, topic: str, key: bytes | None, value: bytes | None, headers: Any = None
    ) -> None:
        await self.app.producer.send_and_wait(
            self._cluster.topic(topic), key, value, None, None, headers
        )


def _checked(topic: str, key: bytes | None, value: bytes | None) -> events.Event:
    event = events.decode(value or b"")
    if event.v > events.VERSION:
        raise ValueError(f"it has format {event.v}; upgrade this worker")
    if not isinstance(event, _CARRIED[topic]):
        raise ValueError(f"a {event.type} does not belong on this topic")
    owner = event.game if isinstance(event, events.GameSummary) else player_key(event.player)
    if key != owner.encode():
        raise ValueError(f"its key should be {owner!r}")
    return event


def _credentials(cluster: Cluster) -> Any:
    if cluster.mechanism:
        return faust.SASLCredentials(
            username=cluster.username,
            password=cluster.password,
            ssl_context=cluster.tls,
            mechanism=cluster.mechanism,
        )
    return cluster.tls
