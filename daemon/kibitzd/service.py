"""The core of the daemon: a source, wired through the tracker and the models to the journal."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from typing import ParamSpec, TypeVar

from kibitzd.analysis import predictions
from kibitzd.analysis.assistance_worker import AssistanceWorker, create_examiner
from kibitzd.analysis.batcher import Batcher
from kibitzd.analysis.fair_share import FairShareSearcher
from kibitzd.analysis.live_analysis import LiveAnalysis
from kibitzd.analysis.messages import Predicted
from kibitzd.analysis.move_analyser import MoveAnalyser
from kibitzd.analysis.position_analyser import PositionAnalyser
from kibitzd.analysis.replay_analysis import ReplayAnalysis
from kibitzd.analysis.scheduler import SearchScheduler
from kibitzd.analysis.what_if import search_once
from kibitzd.config import Settings
from kibitzd.output.event_builder import EventBuilder
from kibitzd.output.recorder import Recorder
from kibitzd.runtime.stage_timer import StageTimer
from kibitzd.shadows.group import ShadowGroup
from kibitzd.sources.ingest import Ingest
from kibitzd.tracking.messages import Change, Feed, ToMove
from kibitzd.tracking.recovery import Recovery
from kibitzd_models.brilliance.detector import BrillianceDetector
from kibitzd_models.engine.ladder import SearchLimit
from kibitzd_models.engine.pool import EnginePool
from kibitzd_models.failures import FailureCounter
from kibitzd_models.game import Game
from kibitzd_models.predictors.bundle import ModelBundle
from kibitzd_models.predictors.scorer.opening_book import position_keys
from kibitzd_models.profiles.personalizer import Personalizer
from kibitzd_models.profiles.store import ProfileStore
from kibitzd_models.rules.fast_board import FastBoard
from kibitzd_models.rules.notation import has_legal_move
from kibitzd_pipelines.events import Event
from kibitzd_pipelines.fitted_set import FittedSet
from kibitzd_pipelines.storage.journal import Journal

Source = Callable[[Ingest], Awaitable[object]]
Job = Coroutine[None, None, None]
# Searches and shadows outlast a game. Its summary is sent again once they are quiet this long.
_LATE_RESULTS_QUIET_S = 4
_P = ParamSpec("_P")
_T = TypeVar("_T")


class Service:
    """With `exhaustive`, every position is searched, and the source waits for that."""

    def __init__(
        self,
        settings: Settings,
        bundle: ModelBundle,
        pool: EnginePool | None,
        journal: Journal,
        *,
        exhaustive: bool = False,
    ) -> None:
        _warm_up_rules()
        self.settings, self.journal, self.timer = settings, journal, StageTimer()
        self.pool, self._exhaustive = pool, exhaustive
        self.prediction_failures = FailureCounter()
        # Each is called when the journal has grown, on the thread that wrote it.
        self.listeners: list[Callable[[], object]] = []
        self._bundles: dict[str, ModelBundle] = {}  # every one that has been in use, by name
        self.switch_to(bundle)
        self.fitted = FittedSet.load(settings.heads_folder)
        self.fitted.warn_of_mismatches(*((bundle, pool.engine_name) if pool else (None, None)))
        self.personalizer = Personalizer(ProfileStore(settings.profiles), self.fitted.reference)
        self.personalizer.refresh()
        examining = bool(pool and settings.fair_play)
        self.recorder = Recorder(
            settings,
            journal,
            self.personalizer,
            self.fitted.thresholds,
            self._announce,
            self.timer,
            self._bundles,
            examining=examining,
            prompt=exhaustive,
        )
        self.recorder.catch_up()
        self._recovery = Recovery(journal)
        self._changes = Batcher[Change](settings.batch_size, settings.batch_wait_ms / 1000)
        self.ingest = Ingest(self._changes, self._recovery, self.timer)
        self.scheduler = SearchScheduler(pool) if pool else None
        self.analysis: LiveAnalysis | ReplayAnalysis | None = None
        if pool and self.scheduler:
            self._positions, moves = self._analysers(pool)
            engine_work = self.scheduler, self._positions, moves
            self.analysis = (
                ReplayAnalysis(*engine_work)
                if exhaustive
                else LiveAnalysis(*engine_work, self.ingest.tracker, self._changes.put)
            )
        self.shadows = ShadowGroup(settings)  # Whoever runs the service starts them first.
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
        searching = self.analysis and self.analysis.outstanding
        examining = self.recorder.analysis_queue and self.recorder.analysis_queue.fresh
        return not (self._changes or self._in_hand or searching or examining)

    @property
    def has_engine(self) -> bool:
        return self.pool is not None

    async def analyse_position(self, game: Game, step: int | None) -> list[Event]:
        """The events for the position at the end of a made-up game. Nothing is journalled.

        With no `step` there is only the intuition. Step 0 adds the refined prediction, and a later
        one the analysis at that step of the ladder.
        """
        to_move: list[Change] = [ToMove(game, Feed("what-if"), len(game.moves))]
        found = await self.in_worker(self._predict, to_move)
        if self.scheduler and step is not None and found and isinstance(found[0], Predicted):
            found += await search_once(self.scheduler, self._positions, found[0], step)
        return list(filter(None, map(EventBuilder(self.settings.top_moves).build, found)))

    def switch_to(self, bundle: ModelBundle) -> None:
        """From the next batch on."""
        self._bundles[bundle.name] = self.bundle = bundle

    def stop(self) -> None:
        """Stops the source and the searches. Every move already received is still journalled."""
        self._stopping.set()

    async def run(self, source: Source, background_jobs: Iterable[Job] = ()) -> None:
        """Returns when the source has run out or `stop` is called, and all is journalled."""
        with closing(self.recorder), closing(self._recovery), self._worker:
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(self._analyse())
                helpers = list(map(tasks.create_task, (*self._helpers(source), *background_jobs)))
                await self._stopping.wait()
                for helper in helpers:
                    helper.cancel()
                await asyncio.wait(helpers)
                if self.scheduler:
                    await self.scheduler.close()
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

    def _analysers(self, pool: EnginePool) -> tuple[PositionAnalyser, MoveAnalyser]:
        settings = self.settings
        effort = settings.effort or ("normal" if self._exhaustive else None)
        limit = SearchLimit.of(effort) if effort else SearchLimit()
        scorer, classifier = self.fitted.reference.scorer, self.fitted.classifier
        detector = BrillianceDetector(scorer, classifier, pool.engine_name)
        return (
            PositionAnalyser(self._bundles, detector, limit, pool.engine_name, settings.top_moves),
            MoveAnalyser(detector, limit),
        )

    def _helpers(self, source: Source) -> Iterator[Job]:
        yield self._feed(source)
        yield self._record_late_results()
        yield from (shadow.run(self.ingest.tracker.is_current) for shadow in self.shadows)
        if isinstance(self.analysis, LiveAnalysis):
            yield self.analysis.run()
        analysis_queue = self.recorder.analysis_queue
        if self.pool and self.scheduler and analysis_queue is not None:
            searcher = self.pool.search if self._exhaustive else FairShareSearcher(self.scheduler)
            examiner = create_examiner(self.settings, self.fitted, searcher, self.pool.engine_name)
            yield AssistanceWorker(examiner, analysis_queue).run(
                partial(self.in_worker, analysis_queue.next),
                lambda case, evidence: self.in_worker(self.recorder.complete, case, evidence),
            )

    async def _feed(self, source: Source) -> None:
        await source(self.ingest)
        while not self.idle:  # noqa: ASYNC110
            await asyncio.sleep(0.01)
        self.stop()

    async def _record_late_results(self) -> None:
        while True:
            await asyncio.sleep(_LATE_RESULTS_QUIET_S / 2)
            answers = self.shadows.take_answers()
            await self.in_worker(self.recorder.record_late, answers, _LATE_RESULTS_QUIET_S)

    async def _analyse(self) -> None:
        async for changes in self._changes:
            self._in_hand += 1
            if self._exhaustive and (self.analysis or self.shadows) and not self._stopping.is_set():
                await self._analyse_fully(changes)
            else:
                # Shadows' answers ride along, as a batch of their own would hold up the next move.
                answers = self.shadows.take_answers()
                batch = await self.in_worker(self._predict_and_record, changes, answers)
                if not self._stopping.is_set():
                    self.shadows.offer(batch)
                    if isinstance(self.analysis, LiveAnalysis):
                        self.analysis.schedule(batch)
            self._in_hand, self.batches = self._in_hand - 1, self.batches + 1
        await self.in_worker(self.recorder.record_late, self.shadows.take_answers(), 0)

    async def _analyse_fully(self, changes: list[Change]) -> None:
        batch = await self.in_worker(self._predict, changes)
        if isinstance(self.analysis, ReplayAnalysis):
            batch = await self.analysis.complete(batch)
        await self.in_worker(self.recorder.record, await self.shadows.complete(batch))

    def _predict(self, changes: list[Change]) -> list[Change]:
        with self.timer("predicting"):
            return predictions.predict(
                self.bundle,
                self.personalizer,
                self.ingest.tracker,
                changes,
                self.prediction_failures,
            )

    def _predict_and_record(self, changes: list[Change], answers: list[Change]) -> list[Change]:
        """In one visit to the worker, as each waits for its turn at the interpreter."""
        self.recorder.record(answers + (batch := self._predict(changes)))
        return batch

    def _announce(self) -> None:
        for listener in self.listeners:
            listener()


def _warm_up_rules() -> None:
    """So that no live move waits for a kernel to compile."""
    game, move = Game(), "e2e4"
    fast_board = FastBoard(game.start_fen, game.chess960)
    fast_board.read(fast_board.san(move))
    has_legal_move(game.start_fen, game.chess960, [move])
    position_keys(game, 0)
