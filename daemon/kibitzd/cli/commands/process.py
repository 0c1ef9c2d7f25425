import asyncio
import logging
import signal
from argparse import Namespace
from contextlib import ExitStack, suppress
from itertools import count
from pathlib import Path

import structlog
from filelock import FileLock, Timeout

from kibitzd.analysis.alert_budget import false_alarm_rate
from kibitzd.config import Settings
from kibitzd.output.kafka_connection import open_cluster
from kibitzd.runtime import systemd
from kibitzd.sources.backoff import Backoff
from kibitzd_pipelines.fair_play.thresholds import load_thresholds
from kibitzd_pipelines.kafka.cluster import EVIDENCE, FAULTS, Cluster
from kibitzd_pipelines.kafka.faust_app import FaustWorker
from kibitzd_pipelines.monitors.scoreboard import warn_of_drift

log = structlog.get_logger()
_SUMMARY_EVERY_S, _STOP_S = 120, 20


def run(_arguments: Namespace, settings: Settings) -> int:
    cluster = open_cluster(settings)
    # Faust warns of every full buffer. It also only warns of a failed write to a changelog, but
    # `ChangelogGuard` makes a crash of that, which is logged with its cause.
    for name in ("faust", "mode"):
        logging.getLogger(name).setLevel(logging.ERROR)
    with ExitStack() as stack:
        return asyncio.run(_serve(cluster, settings, _claim_folder(settings.folder, stack)))


def _claim_folder(data: Path, stack: ExitStack) -> Path:
    """The first that no other worker has, so that several can share a data folder."""
    for number in count(1):
        (folder := data / "workers" / str(number)).mkdir(parents=True, exist_ok=True)
        with suppress(Timeout):
            stack.enter_context(FileLock(folder / "lock", 0))
            return folder
    raise AssertionError


async def _serve(cluster: Cluster, settings: Settings, folder: Path) -> int:
    work = asyncio.create_task(_work(cluster, settings, folder))
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, work.cancel)
    systemd.notify("READY=1")  # It waits for a broker that is down, which is no failure to start.
    watchdog = asyncio.create_task(systemd.keep_watchdog_fed(lambda: asyncio.sleep(0)))
    try:
        await work
    except asyncio.CancelledError:
        return 0
    finally:
        watchdog.cancel()
    return 1


async def _work(cluster: Cluster, settings: Settings, folder: Path) -> None:
    """Faust does not outlive every fault of a broker, so it is started again after a crash."""
    thresholds, rate = load_thresholds(settings.heads_folder), false_alarm_rate(settings)
    backoff = Backoff(settings.backoff_s)
    while True:
        try:
            partitions = (await cluster.prepare(tables=True))[cluster.topic(EVIDENCE)]
            processor = FaustWorker(
                cluster, partitions, folder, thresholds, rate, settings.kafka_session_s
            )
            cause: object = await _run_app(processor)
        except FAULTS as error:
            cause = cluster.fault(error)
        await backoff.wait("the worker", cause)


async def _run_app(processor: FaustWorker) -> BaseException | None:
    app = processor.app
    try:
        await app.start()
        log.info("processing; Ctrl-C stops", group=app.conf.id)
        for second in count(1):
            if app.should_stop:
                break
            await asyncio.sleep(1)
            if second % _SUMMARY_EVERY_S == 0:
                log.info("running", **processor.counts)
                warn_of_drift(processor.recent.values())
        return app.crash_reason
    finally:
        await asyncio.wait([asyncio.ensure_future(processor.stop())], timeout=_STOP_S)
        log.info("stopped", **processor.counts)
