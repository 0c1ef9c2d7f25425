"""What a running daemon does now and then: new profiles and models, the journal's size, a log."""

import asyncio
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing

import structlog

from kibitzd.runtime import systemd
from kibitzd.service import Job, Service
from kibitzd_models.errors import KibitzError
from kibitzd_models.predictors.bundle import Bundle
from kibitzd_models.predictors.registry import load_model
from kibitzd_pipelines.monitors.scoreboard import RECENT_GAMES, decode_card, warn_of_drift
from kibitzd_pipelines.storage.monitor_store import Casebook
from kibitzd_pipelines.training.promotion import Promotions

log = structlog.get_logger()
_SUMMARY_EVERY_S = 120


class Upkeep:
    """`places` says how far each consumer of the journal has got."""

    def __init__(self, service: Service, places: Callable[[], Mapping[str, int]] = dict) -> None:
        self._service, self._settings, self._places = service, service.settings, places
        self._promotions = Promotions(self._settings.folder)
        self._spec = self._promotions.current if self._settings.model == "auto" else None
        self._fault = ""
        self.drifting = 0

    def chores(self) -> Iterator[Job]:
        yield from (self._keep_up(), self._summarise())
        yield systemd.keep_watchdog_fed(lambda: self._service.in_worker(int))

    def log_summary(self, state: str, **now: int) -> None:
        service, counts = self._service, self._service.recorder.counts
        totals = {"games": counts["game_started"], "moves": counts["move"]}
        if calculation := service.calculation:
            totals |= {"searched": calculation.searched, "shed": calculation.shed}
        if (docket := service.recorder.docket) is not None:
            totals["games_to_examine"] = len(docket)
        log.info(state, **now, **totals)

    async def _keep_up(self) -> None:
        service = self._service
        while True:
            await asyncio.sleep(self._settings.poll_s)
            if await asyncio.to_thread(service.stylist.refresh):
                log.info("profiles have changed", players=len(service.stylist.lineup))
            # A GPU's graphs must not be recorded while it predicts.
            elsewhere = service.in_worker if service.bundle.on_gpu else asyncio.to_thread
            if self._spec and (bundle := await elsewhere(self._promoted)):
                service.switch_to(bundle)
                log.info("switched", model=bundle.name)
            while await service.in_worker(service.recorder.trim, self._places()):
                pass

    def _promoted(self) -> Bundle | None:
        try:
            if (spec := self._promotions.current) == self._spec:
                return None
            self._spec = spec
            (bundle := load_model(spec, self._settings.device, self._settings.fittings)).warm_up()
        except KibitzError as error:
            if str(error) != self._fault:
                log.error("keeping the model in use", cause=str(error))
            self._fault = str(error)
            return None
        return bundle

    async def _summarise(self) -> None:
        while True:
            await asyncio.sleep(_SUMMARY_EVERY_S)
            live_games = len(self._service.intake.tracker)
            self.log_summary("running", live_games=live_games, backlog=self._service.backlog)
            self.drifting = await asyncio.to_thread(self._check_drift)

    def _check_drift(self) -> int:
        with closing(Casebook(self._settings.folder)) as casebook:
            return warn_of_drift(map(decode_card, casebook.scores.latest(RECENT_GAMES)))
