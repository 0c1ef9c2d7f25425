"""/healthz and /metrics."""

from collections import Counter
from collections.abc import Iterator, Mapping
from functools import partial
from typing import get_args

from aiohttp import web
from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from kibitzd.health_report import health_report
from kibitzd.maintenance import Maintenance
from kibitzd.output.manager import Outputs
from kibitzd.output.recorder import LOST
from kibitzd.service import Service
from kibitzd.sources.health import SourceState
from kibitzd.web.access_rules import Role, is_loopback
from kibitzd.web.auth import ROLE, json_response, require_role
from kibitzd.web.live_state import LiveState
from kibitzd_pipelines.events import TYPES


class HealthRoutes(Collector):
    def __init__(
        self, service: Service, live_state: LiveState, outputs: Outputs, maintenance: Maintenance
    ) -> None:
        self._service, self._live_state, self._outputs, self._maintenance = (
            service,
            live_state,
            outputs,
            maintenance,
        )
        self._registry = CollectorRegistry()
        self._registry.register(self)
        ProcessCollector(registry=self._registry)

    def routes(self) -> list[web.RouteDef]:
        return [web.get("/healthz", self._health), web.get("/metrics", self._metrics)]

    def collect(self) -> Iterator[Metric]:
        yield from self._counters()
        yield from self._gauges()

    def _counters(self) -> Iterator[Metric]:
        service, counter = self._service, partial(_family, CounterMetricFamily)
        analysis, recorder = service.analysis, service.recorder
        searched, shed = (analysis.searched, analysis.shed) if analysis else (0, 0)
        counts, dropped = (
            recorder.counts,
            0 if recorder.analysis_queue is None else recorder.analysis_queue.dropped,
        )
        yield counter("events", "Events journalled", {t: counts[t] for t in sorted(TYPES)}, "type")
        yield counter("busy_seconds", "Processor time", service.timer.seconds, "stage")
        predicted = {shadow.name: shadow.predicted for shadow in service.shadows}
        yield counter("shadow_predictions", "Positions that a shadow predicted", predicted, "model")
        missed = {shadow.name: shadow.shed for shadow in service.shadows}
        yield counter("shadow_shed", "Positions that a shadow missed", missed, "model")
        yield counter("batches", "Batches of changes", service.batches)
        yield counter("searches", "Positions searched", searched)
        busy_s = service.scheduler.busy_s if service.scheduler else {}
        by_work = {priority.name.lower(): seconds for priority, seconds in busy_s.items()}
        yield counter("engine_seconds", "The engines' time", by_work, "work")
        yield counter("shed", "Moves dropped from a full backlog", shed)
        health = health_report(service, in_full=False)
        yield counter(
            "failed_predictions", "Positions with no prediction", health.predictions.failed
        )
        yield counter("failed_searches", "Searches with no answer", health.searches.failed)
        yield counter("engine_restarts", "Engines started again", health.engine_restarts)
        yield counter("unexamined_games", "Dropped from a full analysis queue", dropped)
        yield counter("lost_events", "Undelivered, and dropped from a full journal", counts[LOST])
        yield counter(
            "dropped_clients", "Too slow for the feed", self._live_state.counts["dropped"]
        )

    def _gauges(self) -> Iterator[Metric]:
        service, gauge = self._service, partial(_family, GaugeMetricFamily)
        states = Counter(
            source_health.state for source_health in service.ingest.source_healths.values()
        )
        offsets, last_seq = self._outputs.offsets(), service.journal.last_seq
        behind = {name.split()[0]: last_seq - offset for name, offset in offsets.items()}
        yield gauge("sources", "Sources", {s: states[s] for s in get_args(SourceState)}, "state")
        yield gauge("undelivered_events", "Events that await a consumer", behind, "consumer")
        yield gauge("live_games", "Games being followed", len(service.ingest.tracker))
        yield gauge("backlog", "Changes that await a batch", service.backlog)
        yield gauge(
            "games_to_examine", "Awaiting the engine", len(service.recorder.analysis_queue or ())
        )
        yield gauge("profiles", "Profiles loaded", len(service.personalizer.profile_index))
        yield gauge("clients", "WebSocket clients", sum(map(len, self._live_state.hubs.values())))
        yield gauge(
            "drifting", "Groups of the scoreboard that are drifting", self._maintenance.drifting
        )

    async def _health(self, request: web.Request) -> web.Response:
        report = health_report(self._service, in_full=request[ROLE] is Role.OPERATOR)
        return json_response(report, 503 if report.problems else 200)

    async def _metrics(self, request: web.Request) -> web.StreamResponse:
        async def metrics(_request: web.Request) -> web.Response:
            return web.Response(body=generate_latest(self._registry), content_type="text/plain")

        role = Role.NOBODY if is_loopback(request.remote) else Role.OPERATOR
        return await require_role(role)(metrics)(request)


def _family(
    kind: type[CounterMetricFamily | GaugeMetricFamily],
    name: str,
    meaning: str,
    value: float | Mapping[str, float],
    label: str = "",
) -> Metric:
    if not isinstance(value, Mapping):
        return kind(f"kibitzd_{name}", meaning, value)
    family = kind(f"kibitzd_{name}", meaning, labels=[label])
    for key, each in value.items():
        family.add_metric([key], each)
    return family
