"""The core of the daemon: a source, wired through the tracker and the models to the journal."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from typing import ParamSpec, TypeVar

from kibitzd.analysis import predictions as intuition
from kibitzd.analysis.assistance_worker import Examiner
from kibitzd.analysis.batcher import Batcher
from kibitzd.analysis.search_queue import Calculation
from kibitzd.config import Settings
from kibitzd.output.recorder import Recorder
from kibitzd.runtime.stage_timer import Timesheet
from kibitzd.sources.ingest import Intake
from kibitzd.tracking.messages import Change
from kibitzd.tracking.recovery import Recollection
from kibitzd_models.engine.pool import EnginePool
from kibitzd_models.game import Game
from kibitzd_models.predictors.bundle import Bundle
from kibitzd_models.predictors.registry import load_classifier
from kibitzd_models.predictors.scorer.opening_book import position_keys
from kibitzd_models.profiles.personalizer import Stylist
from kibitzd_models.profiles.store import Shelf
from kibitzd_models.rules.fast_board import Diagram
from kibitzd_models.rules.notation import has_legal_move
from kibitzd_pipelines.storage.journal import Journal

Source = Callable[[Intake], Awaitable[object]]
Job = Coroutine[None, None, None]
_P = ParamSpec("_P")
_T = TypeVar("_T")


class Service:
    """With `exhaustive`, every position is searched, and the source waits for that."""

    def __init__(
        self,
        settings: Settings,
        bundle: Bundle,
        pool: EnginePool | None,
        journal: Journal,
        *,
        exhaustive: bool = False,
    ) -> None:
        _warm_up_rules()
        self.settings, self.journal, self.busy = settings, journal, Timesheet()
        self._pool, self._exhaustive = pool, exhaustive
        # Each is called when the journal has grown, on the thread that wrote it.
        self.listeners: list[Callable[[], object]] = []
        self._bundles: dict[str, Bundle] = {}  # An earlier one still refines its own predictions.
        self.switch_to(bundle)
        self.stylist = Stylist(Shelf(settings.profiles))
        self.stylist.refresh()
        examining = bool(pool and settings.fair_play)
        self.recorder = Recorder(
            settings,
            journal,
            self.stylist,
            self._announce,
            self.busy,
            examining=examining,
            prompt=exhaustive,
        )
        self.recorder.catch_up()
        self._past = Recollection(journal)
        self._changes = Batcher[Change](settings.batch_size, settings.batch_wait_ms / 1000)
        self.intake = Intake(self._changes, self._past, self.busy)
        self.calculation = None
        if pool:
            classifier, tracker = load_classifier(settings.fittings), self.intake.tracker
            self.calculation = Calculation(
                self._bundles, pool, classifier, tracker, self._changes.put
            )
        self._worker = ThreadPoolExecutor(1, "intuition")
        self._stopping = asyncio.Event()
        self._in_hand = 0
        self.batches = 0

    @property
    def backlog(self) -> int:
        return len(self._changes)

    @property
    def idle(self) -> bool:
        """Whether all that has been heard is analysed and journalled."""
        calculating = self.calculation and self.calculation.outstanding
        examining = self.recorder.docket and self.recorder.docket.fresh
        return not (self._changes or self._in_hand or calculating or examining)

    def switch_to(self, bundle: Bundle) -> None:
        """From the next batch on."""
        self._bundles[bundle.name] = self.bundle = bundle

    def stop(self) -> None:
        """Stops the source and the searches. Every move already received is still journalled."""
        self._stopping.set()

    async def run(self, source: Source, chores: Iterable[Job] = ()) -> None:
        """Returns when the source has run out or `stop` is called, and all is journalled."""
        with closing(self.recorder), closing(self._past), self._worker:
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(self._analyse())
                helpers = list(map(tasks.create_task, (*self._helpers(source), *chores)))
                await self._stopping.wait()
                for helper in helpers:
                    helper.cancel()
                await asyncio.wait(helpers)
                self._changes.close()

    async def in_worker(
        self, function: Callable[_P, _T], *args: _P.args, **kwargs: _P.kwargs
    ) -> _T:
        """On the one thread that predicts and writes."""
        self._in_hand += 1
        try:
            return await asyncio.wrap_future(self._worker.submit(function, *args, **kwargs))
        finally:
            self._in_hand -= 1

    def _helpers(self, source: Source) -> Iterator[Job]:
        yield self._feed(source)
        if self.calculation:
            yield self.calculation.run()
        calculation, docket = self.calculation, self.recorder.docket
        if self._pool and calculation and docket is not None:
            yield Examiner(self._pool.search).run(
                lambda: bool(docket) and not calculation.pressed,
                partial(self.in_worker, docket.next),
                lambda case, evidence: self.in_worker(self.recorder.settle, case, evidence),
            )

    async def _feed(self, source: Source) -> None:
        await source(self.intake)
        while not self.idle:  # noqa: ASYNC110
            await asyncio.sleep(0.01)
        self.stop()

    async def _analyse(self) -> None:
        async for changes in self._changes:
            self._in_hand += 1
            calculation = None if self._stopping.is_set() else self.calculation
            if calculation and self._exhaustive:
                batch = await calculation.complete(await self.in_worker(self._predict, changes))
                await self.in_worker(self.recorder.record, batch)
            else:
                batch = await self.in_worker(self._predict_and_record, changes)
                if calculation:
                    calculation.schedule(batch)
            self._in_hand, self.batches = self._in_hand - 1, self.batches + 1

    def _predict(self, changes: list[Change]) -> list[Change]:
        with self.busy("predicting"):
            return intuition.predict(self.bundle, self.stylist, self.intake.tracker, changes)

    def _predict_and_record(self, changes: list[Change]) -> list[Change]:
        """In one visit to the worker, as each waits for its turn at the interpreter."""
        self.recorder.record(batch := self._predict(changes))
        return batch

    def _announce(self) -> None:
        for listener in self.listeners:
            listener()


def _warm_up_rules() -> None:
    """So that no live move waits for a kernel to compile."""
    game, move = Game(), "e2e4"
    diagram = Diagram(game.start_fen, game.chess960)
    diagram.read(diagram.san(move))
    has_legal_move(game.start_fen, game.chess960, [move])
    position_keys(game, 0)
