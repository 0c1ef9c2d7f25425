"""What `watch`, `replay` and `demo` share: start-up, outputs and a clean stop."""

import asyncio
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import AsyncExitStack, ExitStack, closing, contextmanager
from types import FrameType

import structlog

from kibitzd import __version__
from kibitzd.cli.resources import open_engines, open_model, stray_prints_to_stderr
from kibitzd.config import Settings
from kibitzd.maintenance import Maintenance
from kibitzd.output.manager import Outputs
from kibitzd.player_expiry import keep_expiring
from kibitzd.runtime import systemd
from kibitzd.runtime.gc_tuning import short_gc_pauses
from kibitzd.service import Service, Source
from kibitzd.sources.manager import SourceManager
from kibitzd.web.server import WebServer
from kibitzd_models.errors import KibitzError
from kibitzd_models.predictors.device import cores
from kibitzd_pipelines.storage.journal import Journal, JournalCursor

log = structlog.get_logger()
_MAX_LIVE_ENGINES = 8


def run_daemon(
    settings: Settings,
    source: Source,
    *,
    exhaustive: bool = False,
    exhibition: bool = False,
    reload: Callable[[], None] | None = None,
    afterwards: Callable[[JournalCursor], None] | None = None,
) -> int:
    """Runs the daemon, and returns the exit status. `afterwards` is given this run's events.

    An `exhibition`'s tokens guard nothing real, and so are printed even into a log.
    """
    with ExitStack() as stack:
        journal = stack.enter_context(closing(Journal(settings.folder)))
        # Every move would soon scroll the links out of sight.
        brief = exhibition and settings.web and not exhaustive and sys.stdout.isatty()
        outputs, run_began = Outputs(settings, journal, stack, brief=brief), journal.last_seq
        stack.enter_context(stray_prints_to_stderr())  # The outputs have the real one by now.
        server = stack.enter_context(closing(WebServer(settings))) if settings.web else None
        pool = open_engines(settings, stack, cores() if exhaustive else _live_engines())
        log.info("loading the model; the first start also compiles it, which takes about a minute")
        bundle = open_model(settings)
        if pool and not bundle.heads.refiner:
            fix = f"kibitzd train --refiner-only --model {settings.model} GAMES"
            log.warning("this model has no refiner, so no refined predictions", fix=fix)
        service = Service(settings, bundle, pool, journal, exhaustive=exhaustive)
        # Annotation needs all of this run's events.
        maintenance = Maintenance(
            service, lambda: outputs.offsets() | ({"annotation": run_began} if afterwards else {})
        )

        async def run() -> None:
            async with AsyncExitStack() as running:
                await running.enter_async_context(service.shadows.started())
                running.enter_context(_signals(service, outputs, reload))
                running.enter_context(short_gc_pauses(lambda: not service.ingest.tracker))
                await running.enter_async_context(outputs.delivering(service))
                if server:
                    source_manager = source if isinstance(source, SourceManager) else None
                    await running.enter_async_context(
                        server.serving(service, source_manager, outputs, maintenance)
                    )
                log.info(
                    "ready; Ctrl-C stops",
                    version=__version__,
                    model=bundle.name,
                    device="gpu" if bundle.on_gpu else "cpu",
                    engines=f"{pool.size} x {pool.engine_name}" if pool else "off",
                    effort=settings.effort or ("normal" if exhaustive else "no limit"),
                    profiles=len(service.personalizer.profile_index),
                    data=str(settings.folder),
                )
                if server:
                    server.announce_address(with_tokens=exhibition or sys.stderr.isatty())
                systemd.notify("READY=1")
                jobs = [*maintenance.background_jobs(), *outputs.background_jobs(service)]
                if isinstance(source, SourceManager) and (days := settings.expire_players_days):
                    jobs.append(keep_expiring(service, days, source))
                await service.run(source, jobs)
                systemd.notify("STOPPING=1")
            maintenance.log_summary("finished")

        asyncio.run(run())
        if afterwards:
            afterwards(stack.enter_context(closing(JournalCursor(settings.folder, run_began))))
        return int(service.ingest.failed)


def _live_engines() -> int:
    """A core is left for the daemon, unless that would leave a long search no engine of its own."""
    return min(cores(), max(2, cores() - 1), _MAX_LIVE_ENGINES)


@contextmanager
def _signals(
    service: Service, outputs: Outputs, reload: Callable[[], None] | None
) -> Iterator[None]:
    loop, stops = asyncio.get_running_loop(), (signal.SIGINT, signal.SIGTERM)

    def stop() -> None:
        log.info("stopping after the moves in hand; Ctrl-C again abandons them")
        service.stop()
        outputs.interrupt()

    def on_stop(_number: int, _frame: FrameType | None) -> None:
        for number in stops:
            signal.signal(number, signal.SIG_DFL)
        loop.call_soon_threadsafe(stop)

    def try_reload(reload: Callable[[], None]) -> None:
        try:
            reload()
        except KibitzError as error:
            log.error("not reloaded; the targets are as they were", cause=str(error))

    if threading.current_thread() is not threading.main_thread():
        yield  # Signals are then the business of whatever program runs this one.
        return
    previous = {number: signal.signal(number, on_stop) for number in stops}
    if reload and (hang_up := getattr(signal, "SIGHUP", None)):
        previous[hang_up] = signal.signal(
            hang_up, lambda *_: loop.call_soon_threadsafe(try_reload, reload)
        )
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
