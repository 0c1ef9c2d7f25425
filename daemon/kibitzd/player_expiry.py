"""Has a watching daemon forget the players that nobody has asked it to keep."""

import asyncio
from contextlib import closing
from datetime import UTC, datetime, timedelta

import structlog

from kibitzd.service import Service
from kibitzd.sources.manager import SourceManager
from kibitzd_models.profiles.store import ProfileStore
from kibitzd_pipelines.monitors.expiry import expire_players, players_unseen_since
from kibitzd_pipelines.storage.monitor_store import MonitorStore

log = structlog.get_logger()
_EVERY_S = 6 * 3600
_PLAYERS_PER_STEP = 20  # Predictions wait meanwhile.


async def keep_expiring(service: Service, days: float, sources: SourceManager) -> None:
    settings = service.settings
    profile_store = ProfileStore(settings.profiles)

    def unseen(since: datetime) -> list[str]:
        with closing(MonitorStore(settings.folder)) as store:
            return players_unseen_since(store, since)

    def expire(players: list[str], since: datetime) -> int:
        # By the file, so that a profile which cannot be loaded still protects its player.
        unenrolled = [player for player in players if not profile_store.path(player).exists()]
        with closing(MonitorStore(settings.folder)) as store:
            return expire_players(store, unenrolled, since)

    while True:
        while (kept := sources.listed_players) is None:  # noqa: ASYNC110
            await asyncio.sleep(settings.poll_s)
        since, expired = datetime.now(UTC) - timedelta(days), 0
        players = [one for one in await asyncio.to_thread(unseen, since) if one not in kept]
        for start in range(0, len(players), _PLAYERS_PER_STEP):
            expired += await service.in_worker(
                expire, players[start : start + _PLAYERS_PER_STEP], since
            )
        log.info("expired the records of unlisted players", players=expired, unseen_days=days)
        await asyncio.sleep(_EVERY_S)
