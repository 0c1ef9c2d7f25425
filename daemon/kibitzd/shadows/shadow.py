"""One shadow model: the positions that wait for it, its answers, and what it had to shed."""

import asyncio
import time
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import structlog

from kibitzd.config import Settings
from kibitzd.shadows.process import ShadowProcess
from kibitzd.sources.backoff import Backoff
from kibitzd.tracking.messages import REPLAY, Change
from kibitzd_models.errors import ModelError
from kibitzd_models.predictors.protocol import Forecast
from kibitzd_pipelines.training.promotion import resolve_auto

log = structlog.get_logger()
MAX_WAITING, STALE_S = 2000, 30
_BATCH = 32
_WARN_EVERY_S = 60


@dataclass(frozen=True, slots=True)
class ShadowPredicted(Change):
    """It goes into the game's summary, and becomes no event of its own."""

    forecast: Forecast
    model: str
    cut_off: str | None
    timely: bool


class Shadow:
    """Serves the newest positions first. Each that is offered ends up `predicted` or `shed`."""

    def __init__(self, spec: str, settings: Settings) -> None:
        self.name = spec
        self._cut_off: str | None = None
        self.predicted = self.shed = 0
        self._process = ShadowProcess(resolve_auto(spec, settings.folder), settings)
        self._backoff = Backoff(settings.backoff_s)
        self._waiting: deque[tuple[float, Change]] = deque()
        self._answers: list[ShadowPredicted] = []
        self._work = asyncio.Event()
        self._warned_at = -float("inf")

    async def start(self) -> None:
        try:
            ready = await self._process.start()
        except ModelError as error:
            raise ModelError(f"the shadow {self.name} cannot start: {error}") from error
        self.name, self._cut_off = ready.model, ready.cut_off

    async def stop(self) -> None:
        await self._process.stop()

    def offer(self, positions: Sequence[Change]) -> None:
        """Never waits. `run` predicts them, and `take_answers` then has the results."""
        now = time.monotonic()
        self._waiting.extend((now, position) for position in positions)
        self._shed_old()
        self._work.set()

    def take_answers(self) -> list[ShadowPredicted]:
        answers, self._answers = self._answers, []
        return answers

    async def predict_all(self, positions: Sequence[Change]) -> list[ShadowPredicted]:
        """For `replay --speed max`, which waits, and sheds only while the shadow is failing."""
        answers = []
        for start in range(0, len(positions), _BATCH):
            answers += await self._predict(positions[start : start + _BATCH], lambda _: False)
        self._work.set()  # In case `run` has a process to restart.
        return answers

    async def run(self, is_current: Callable[[Change], bool]) -> None:
        try:
            while await self._work.wait():
                self._shed_old()
                if not self._process.running:
                    await self._restart()
                elif count := min(_BATCH, len(self._waiting)):
                    newest = [self._waiting.pop()[1] for _ in range(count)]
                    answers = await self._predict(newest, is_current)
                    self._answers += answers
                else:
                    self._work.clear()
        finally:
            self.shed += len(self._waiting)
            self._waiting.clear()

    async def _predict(
        self, batch: Sequence[Change], is_current: Callable[[Change], bool]
    ) -> list[ShadowPredicted]:
        forecasts, answers = [], []
        try:
            if self._process.running:
                forecasts = await self._process.predict([change.turn for change in batch])
        except ModelError as error:
            self._warn("a shadow failed, and its positions are shed", cause=str(error))
        finally:
            self.predicted += len(forecasts)
            self.shed += len(batch) - len(forecasts)
        for change, forecast in zip(batch, forecasts, strict=False):
            timely = is_current(change) and change.feed.source != REPLAY
            where = change.game, change.feed, change.plies
            answers.append(ShadowPredicted(*where, forecast, self.name, self._cut_off, timely))
        return answers

    async def _restart(self) -> None:
        await asyncio.sleep(self._backoff.next_s())
        try:
            await self.start()
        except (ModelError, OSError) as error:
            self._warn("a shadow could not be restarted", cause=str(error))

    def _shed_old(self) -> None:
        stale, before = time.monotonic() - STALE_S, self.shed
        while self._waiting and (len(self._waiting) > MAX_WAITING or self._waiting[0][0] < stale):
            self._waiting.popleft()
            self.shed += 1
        if self.shed > before:
            self._warn("a shadow cannot keep up, and its oldest positions are shed")

    def _warn(self, message: str, **fields: str) -> None:
        if time.monotonic() - self._warned_at > _WARN_EVERY_S:
            self._warned_at = time.monotonic()
            log.warning(message, shadow=self.name, **fields)
