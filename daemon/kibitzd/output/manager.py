"""Every consumer of the journal that the settings ask for, from their start to their last event."""

import asyncio
import io
import os
import sys
from collections.abc import AsyncIterator, Callable
from contextlib import ExitStack, asynccontextmanager
from functools import partial
from typing import TextIO

import structlog

from kibitzd.config import Settings
from kibitzd.output.consumer_thread import ConsumerThread
from kibitzd.output.journal_consumer import JournalConsumer
from kibitzd.output.terminal import TerminalView
from kibitzd.output.webhook import post_alerts
from kibitzd.service import Job, Service
from kibitzd_models.errors import InputError
from kibitzd_models.io.text_files import user_path
from kibitzd_pipelines.events import Alert
from kibitzd_pipelines.storage.checkpoints import Checkpoints
from kibitzd_pipelines.storage.journal import Journal, JournalCursor

log = structlog.get_logger()
_STALLED_AFTER_S = 5


class Outputs:
    """Whatever is wrong with their settings is raised here, before a model is loaded."""

    def __init__(
        self, settings: Settings, journal: Journal, stack: ExitStack, *, brief: bool
    ) -> None:
        self._settings, self._journal = settings, journal
        self._printers: dict[str, tuple[Callable[[list[str]], list[str]], TextIO]] = {}
        self._writers: dict[str, ConsumerThread] = {}
        self.consumers: list[JournalConsumer] = []
        self._senders: list[Callable[[], Job]] = []
        self._first_seq, self._kafka = journal.last_seq, None
        self._interrupted = self._abandoned = False
        if settings.events:
            out = (
                _standard_output()
                if settings.events == "-"
                else self._open_file(settings.events, stack)
            )
            self._printers["events"] = list, out
        if not (settings.quiet or settings.events == "-"):
            view = TerminalView(
                colour=sys.stdout.isatty() and not os.environ.get("NO_COLOR"), brief=brief
            )
            self._printers["terminal"] = view.render, _standard_output()
        if settings.webhook:
            consumer = JournalConsumer("webhook", journal, ["alert"], from_start=False)
            self.consumers.append(consumer)
            self._senders.append(partial(post_alerts, settings.webhook, consumer, settings))
        if settings.kafka:
            from kibitzd.output.kafka import KafkaPublisher  # aiokafka is slow to import
            from kibitzd.output.kafka_connection import open_cluster

            cluster = open_cluster(settings)
            consumer = JournalConsumer(f"kafka {cluster.prefix}", journal, from_start=True)
            self.consumers.append(consumer)
            self._kafka = KafkaPublisher(
                cluster, consumer, Checkpoints(settings.folder), settings.backoff_s
            )
            self._senders.append(self._kafka.send)

    def offsets(self) -> dict[str, int]:
        printed = {name: writer.offset for name, writer in self._writers.items()}
        return printed | {consumer.name: consumer.offset for consumer in self.consumers}

    def interrupt(self) -> None:
        """From now on, the end of the run does not wait for a reader that has stopped reading."""
        self._interrupted = True

    def background_jobs(self, service: Service) -> list[Job]:
        """Those that write to the journal, and so must end with the service."""

        async def take(alert: Alert) -> None:
            await service.in_worker(service.recorder.take_alert, alert)

        return [self._kafka.receive(take)] if self._kafka else []

    @asynccontextmanager
    async def delivering(self, service: Service) -> AsyncIterator[None]:
        loop, done = asyncio.get_running_loop(), list[asyncio.Future[None]]()
        for name, (render, out) in self._printers.items():
            writer = ConsumerThread(
                JournalCursor(self._settings.folder, self._first_seq), render, out
            )
            self._writers[name] = writer
            service.listeners.append(writer.notify)
            done.append(asyncio.wrap_future(writer.done))
            # It ends early if its pipe closes, or its disk is full.
            done[-1].add_done_callback(lambda _: service.stop())
        service.listeners += [partial(loop.call_soon_threadsafe, c.notify) for c in self.consumers]
        try:
            async with asyncio.TaskGroup() as tasks:
                senders = [tasks.create_task(sender()) for sender in self._senders]
                yield
                await asyncio.gather(*(consumer.drain() for consumer in self.consumers))
                for sender in senders:
                    sender.cancel()
            for consumer in (consumer for consumer in self.consumers if consumer.behind):
                log.warning(
                    "events wait in the journal for the next start",
                    to=consumer.name,
                    after=consumer.offset,
                )
        finally:
            for writer in self._writers.values():
                writer.close()
            await asyncio.gather(*map(self._finish_writing, self._writers.values(), done))

    async def _finish_writing(self, writer: ConsumerThread, done: asyncio.Future[None]) -> None:
        warned = False
        while not done.done():
            written = writer.lines_written
            await asyncio.wait([done], timeout=_STALLED_AFTER_S)
            if done.done() or writer.lines_written > written:
                continue
            if self._interrupted:
                log.warning(
                    "the reader of our output has stopped reading; leaving without it",
                    fix=f"`kibitzd events --after {writer.offset}` prints the rest",
                )
                self._abandoned = True
                return
            if not warned:
                log.info("waiting for the reader of our output; Ctrl-C leaves without it")
            warned = True
        done.result()

    def _open_file(self, file: str, stack: ExitStack) -> TextIO:
        try:
            out = user_path(file).open("a", encoding="utf-8")
        except OSError as error:
            raise InputError(f"cannot write events to {file}: {error.strerror}") from error
        # It may be a named pipe, and closing it would wait for a write that has stalled.
        stack.callback(lambda: None if self._abandoned else out.close())
        return out


def _standard_output() -> TextIO:
    """With a buffer of its own: at exit, Python would wait for a stalled write to `sys.stdout`."""
    try:
        return open(sys.stdout.fileno(), "w", encoding="utf-8", closefd=False)
    except io.UnsupportedOperation:  # The program that runs us has replaced it.
        return sys.stdout
