"""What a running daemon does now and then: new profiles and models, the journal's size, a log."""

import asyncio
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing

import structlog

from kibitzd.runtime import systemd
from kibitzd.service import Job, Service
from kibitzd_models.errors import KibitzError
from kibitzd_models.predictors.bundle import ModelBundle
from kibitzd_models.predictors.registry import load_model
from kibitzd_pipelines.monitors.scoreboard import RECENT_GAMES, decode_game_score, warn_of_drift
from kibitzd_pipelines.storage.monitor_store import MonitorStore
from kibitzd_pipelines.training.promotion import Promotions

log = structlog.get_logger()
_SUMMARY_EVERY_S = 120


class Maintenance:
    """`offsets` says how far each consumer of the journal has got."""

    def __init__(self, service: Service, offsets: Callable[[], Mapping[str, int]] = dict) -> None:
        self._service, self._settings, self._offsets = service, service.settings, offsets
        self._promotions = Promotions(self._settings.folder)
        self._spec = self._promotions.current if self._settings.model == "auto" else None
        self._fault = ""
        self.drifting = 0

    def background_jobs(self) -> Iterator[Job]:
        yield from (self._poll(), self._summarise())
        yield systemd.keep_watchdog_fed(lambda: self._service.in_worker(int))

    def log_summary(self, state: str, **now: int) -> None:
        service, counts = self._service, self._service.recorder.counts
        totals = {"games": counts["game_started"], "moves": counts["move"]}
        if analysis := service.analysis:
            totals |= {"searched": analysis.searched, "shed": analysis.shed}
        if (analysis_queue := service.recorder.analysis_queue) is not None:
            totals["games_to_examine"] = len(analysis_queue)
        log.info(state, **now, **totals)

    async def _poll(self) -> None:
        service = self._service
        while True:
            await asyncio.sleep(self._settings.poll_s)
            if await asyncio.to_thread(service.personalizer.refresh):
                log.info("profiles have changed", players=len(service.personalizer.profile_index))
            # A GPU's graphs must not be recorded while it predicts.
            elsewhere = service.in_worker if service.bundle.on_gpu else asyncio.to_thread
            if self._spec and (bundle := await elsewhere(self._promoted)):
                service.switch_to(bundle)
                log.info("switched", model=bundle.name)
            while await self._trim():
                pass

    async def _trim(self) -> bool:
        recorder = self._service.recorder
        await asyncio.to_thread(recorder.prepare_trim)
        return await self._service.in_worker(recorder.trim, self._offsets())

    def _promoted(self) -> ModelBundle | None:
        try:
            if (spec := self._promotions.current) == self._spec:
                return None
            self._spec = spec
            (
                bundle := load_model(spec, self._settings.device, self._settings.heads_folder)
            ).warm_up()
        except KibitzError as error:
            if str(error) != self._fault:
                log.error("keeping the model in use", cause=str(error))
            self._fault = str(error)
            return None
        return bundle

    async def _summarise(self) -> None:
        while True:
            await asyncio.sleep(_SUMMARY_EVERY_S)
            live_games = len(self._service.ingest.tracker)
            self.log_summary("running", live_games=live_games, backlog=self._service.backlog)
            self.drifting = await asyncio.to_thread(self._check_drift)

    def _check_drift(self) -> int:
        with closing(MonitorStore(self._settings.folder)) as monitor_store:
            return warn_of_drift(map(decode_game_score, monitor_store.scores.latest(RECENT_GAMES)))
