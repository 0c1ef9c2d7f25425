"""Every consumer of the journal that the settings ask for, from their start to their last event."""

import asyncio
import os
import sys
from collections.abc import AsyncIterator, Callable
from contextlib import ExitStack, asynccontextmanager
from functools import partial
from typing import TextIO

import structlog

from kibitzd.config import Settings
from kibitzd.output.journal_consumer import Courier
from kibitzd.output.stream_writer import Subscriber
from kibitzd.output.terminal import TerminalView
from kibitzd.output.webhook import post_alerts
from kibitzd.service import Job, Service
from kibitzd_models.errors import InputError
from kibitzd_models.io.text_files import user_path
from kibitzd_pipelines.events import Alert
from kibitzd_pipelines.storage.checkpoints import Bookmarks
from kibitzd_pipelines.storage.journal import Cursor, Journal

log = structlog.get_logger()


class Outlets:
    """Whatever is wrong with their settings is raised here, before a model is loaded."""

    def __init__(
        self, settings: Settings, journal: Journal, stack: ExitStack, *, brief: bool
    ) -> None:
        self._settings, self._journal = settings, journal
        self._printers: dict[str, tuple[Callable[[list[str]], list[str]], TextIO]] = {}
        self._subscribers: dict[str, Subscriber] = {}
        self.couriers: list[Courier] = []
        self._errands: list[Callable[[], Job]] = []
        self._first_seq, self._relay = journal.last_seq, None
        if settings.events:
            out = (
                sys.stdout
                if settings.events == "-"
                else stack.enter_context(_append_to(settings.events))
            )
            self._printers["events"] = list, out
        if not (settings.quiet or settings.events == "-"):
            view = TerminalView(
                colour=sys.stdout.isatty() and not os.environ.get("NO_COLOR"), brief=brief
            )
            self._printers["terminal"] = view.render, sys.stdout
        if settings.webhook:
            courier = Courier("webhook", journal, ["alert"], from_start=False)
            self.couriers.append(courier)
            self._errands.append(partial(post_alerts, settings.webhook, courier, settings))
        if settings.kafka:
            from kibitzd.output.kafka import Relay  # aiokafka is slow to import
            from kibitzd.output.kafka_connection import open_cluster

            cluster = open_cluster(settings)
            courier = Courier(f"kafka {cluster.prefix}", journal, from_start=True)
            self.couriers.append(courier)
            self._relay = Relay(cluster, courier, Bookmarks(settings.folder), settings.backoff_s)
            self._errands.append(self._relay.send)

    def places(self) -> dict[str, int]:
        printed = {name: subscriber.place for name, subscriber in self._subscribers.items()}
        return printed | {courier.name: courier.place for courier in self.couriers}

    def chores(self, service: Service) -> list[Job]:
        """Those that write to the journal, and so must end with the service."""

        async def take(alert: Alert) -> None:
            await service.in_worker(service.recorder.take_alert, alert)

        return [self._relay.receive(take)] if self._relay else []

    @asynccontextmanager
    async def delivering(self, service: Service) -> AsyncIterator[None]:
        loop, done = asyncio.get_running_loop(), list[asyncio.Future[None]]()
        for name, (render, out) in self._printers.items():
            subscriber = Subscriber(Cursor(self._settings.folder, self._first_seq), render, out)
            self._subscribers[name] = subscriber
            service.listeners.append(subscriber.notify)
            done.append(asyncio.wrap_future(subscriber.done))
            # It ends early if its pipe closes, or its disk is full.
            done[-1].add_done_callback(lambda _: service.stop())
        service.listeners += [partial(loop.call_soon_threadsafe, c.notify) for c in self.couriers]
        try:
            async with asyncio.TaskGroup() as tasks:
                errands = [tasks.create_task(errand()) for errand in self._errands]
                yield
                await asyncio.gather(*(courier.drain() for courier in self.couriers))
                for errand in errands:
                    errand.cancel()
            for courier in (courier for courier in self.couriers if courier.behind):
                log.warning(
                    "events wait in the journal for the next start",
                    to=courier.name,
                    after=courier.place,
                )
        finally:
            for subscriber in self._subscribers.values():
                subscriber.close()
            await asyncio.gather(*done)


def _append_to(file: str) -> TextIO:
    try:
        return user_path(file).open("a", encoding="utf-8")
    except OSError as error:
        raise InputError(f"cannot write events to {file}: {error.strerror}") from error
