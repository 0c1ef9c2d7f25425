"""Whether the daemon is doing its job, and if not, what is wrong."""

import time
from typing import Literal

import msgspec

from kibitzd.service import Service
from kibitzd.sources.health import SourceHealth, SourceState
from kibitzd_models.failures import FailureCounter

_SOURCE_PROBLEMS = {"dead": "does not answer", "failed": "has been given up"}


class SourceReport(msgspec.Struct):
    source: str
    state: SourceState
    silent_s: int
    trouble: str | None


class FailureReport(msgspec.Struct):
    failed: int  # since the start
    failing: bool
    last_cause: str | None


class HealthReport(msgspec.Struct):
    status: Literal["ok", "degraded"]
    problems: list[str]  # a sentence for each reason that it is degraded
    sources: list[SourceReport]
    predictions: FailureReport
    searches: FailureReport
    engine_restarts: int


def health_report(service: Service, *, in_full: bool) -> HealthReport:
    """Unless it is `in_full`, it has no causes and does not say who is followed."""
    sources = [_source(one, in_full) for one in service.ingest.source_healths.values()]
    predictions = _failures(service.prediction_failures, in_full)
    searches = _failures(service.pool.failures if service.pool else FailureCounter(), in_full)
    problems = [
        _sentence(f"{one.source} {_SOURCE_PROBLEMS[one.state]}", one.trouble)
        for one in sources
        if one.state in _SOURCE_PROBLEMS
    ]
    for what, report in (("Predictions", predictions), ("Engine searches", searches)):
        if report.failing:
            problems.append(_sentence(f"{what} are failing", report.last_cause))
    restarts = service.pool.restarts if service.pool else 0
    return HealthReport(
        "degraded" if problems else "ok", problems, sources, predictions, searches, restarts
    )


def _source(health: SourceHealth, in_full: bool) -> SourceReport:
    name = health.source if in_full else health.source.partition(":")[0]
    silent_s = round(time.time() - health.heard_at)
    return SourceReport(name, health.state, silent_s, health.trouble if in_full else None)


def _failures(counter: FailureCounter, in_full: bool) -> FailureReport:
    return FailureReport(counter.total, counter.failing, counter.last_cause if in_full else None)


def _sentence(problem: str, cause: str | None) -> str:
    return f"{problem}: {cause}" if cause else problem
