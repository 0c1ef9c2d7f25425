"""/healthz and /metrics."""

import time
from collections import Counter
from collections.abc import Iterator, Mapping
from functools import partial
from typing import get_args

from aiohttp import web
from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from kibitzd.maintenance import Upkeep
from kibitzd.output.manager import Outlets
from kibitzd.output.recorder import LOST
from kibitzd.service import Service
from kibitzd.sources.health import Pulse, State
from kibitzd.web.access_rules import Role, is_loopback
from kibitzd.web.auth import ROLE, answer, needs
from kibitzd.web.live_state import Studio
from kibitzd_pipelines.events import TYPES


class Health(Collector):
    def __init__(self, service: Service, studio: Studio, outlets: Outlets, upkeep: Upkeep) -> None:
        self._service, self._studio, self._outlets, self._upkeep = service, studio, outlets, upkeep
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
        calculation, recorder = service.calculation, service.recorder
        searched, shed = (calculation.searched, calculation.shed) if calculation else (0, 0)
        counts, dropped = recorder.counts, 0 if recorder.docket is None else recorder.docket.dropped
        yield counter("events", "Events journalled", {t: counts[t] for t in sorted(TYPES)}, "type")
        yield counter("busy_seconds", "Processor time", service.busy.seconds, "stage")
        yield counter("batches", "Batches of changes", service.batches)
        yield counter("searches", "Positions searched", searched)
        yield counter("shed", "Searches and deep looks shed", shed)
        yield counter("unexamined_games", "Dropped from a full docket", dropped)
        yield counter("lost_events", "Undelivered, and dropped from a full journal", counts[LOST])
        yield counter("dropped_clients", "Too slow for the feed", self._studio.counts["dropped"])

    def _gauges(self) -> Iterator[Metric]:
        service, gauge = self._service, partial(_family, GaugeMetricFamily)
        states = Counter(pulse.state for pulse in service.intake.pulses.values())
        places, last_seq = self._outlets.places(), service.journal.last_seq
        behind = {name.split()[0]: last_seq - place for name, place in places.items()}
        yield gauge("sources", "Sources", {s: states[s] for s in get_args(State)}, "state")
        yield gauge("undelivered_events", "Events that await a consumer", behind, "consumer")
        yield gauge("live_games", "Games being followed", len(service.intake.tracker))
        yield gauge("backlog", "Changes that await a batch", service.backlog)
        yield gauge("games_to_examine", "Awaiting the engine", len(service.recorder.docket or ()))
        yield gauge("profiles", "Profiles loaded", len(service.stylist.lineup))
        yield gauge("clients", "WebSocket clients", sum(map(len, self._studio.audiences.values())))
        yield gauge("drifting", "Groups of the scoreboard that are drifting", self._upkeep.drifting)

    async def _health(self, request: web.Request) -> web.Response:
        pulses = list(self._service.intake.pulses.values())
        well = not any(pulse.state in ("dead", "failed") for pulse in pulses)
        sources = [_describe(pulse, in_full=request[ROLE] is Role.OPERATOR) for pulse in pulses]
        return answer(
            {"status": "ok" if well else "degraded", "sources": sources}, 200 if well else 503
        )

    async def _metrics(self, request: web.Request) -> web.StreamResponse:
        async def metrics(_request: web.Request) -> web.Response:
            return web.Response(body=generate_latest(self._registry), content_type="text/plain")

        role = Role.NOBODY if is_loopback(request.remote) else Role.OPERATOR
        return await needs(role)(metrics)(request)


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


def _describe(pulse: Pulse, *, in_full: bool) -> dict[str, object]:
    """Anyone may ask, so who is being followed is left out."""
    return {
        "source": pulse.source if in_full else pulse.source.partition(":")[0],
        "state": pulse.state,
        "silent_s": round(time.time() - pulse.heard_at),
        "trouble": pulse.trouble if in_full else None,
    }
