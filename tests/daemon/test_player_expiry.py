import asyncio
from contextlib import closing

from kibitzd.config import Settings
from kibitzd.player_expiry import keep_expiring
from kibitzd.sources.manager import SourceManager
from kibitzd_pipelines.fair_play.published_alerts import alerts_on
from kibitzd_pipelines.storage.journal import now
from kibitzd_pipelines.storage.monitor_store import MonitorStore
from support.daemon import BRISK, running, until
from support.evidence import evidence

EVERYONE = {"ann", "named", "member", "recent", "alerted", "passing", "passing by"}


async def test_only_players_whom_nobody_asked_to_keep_expire(
    tmp_path, bundle, enrolled, lichess, logs
):
    lichess.users, lichess.teams["knights"] = {"named", "member"}, ["member"]
    targets = ["@Named", "lichess.org/team/knights"]
    settings = Settings(
        data_dir=str(tmp_path / "data"), lichess_url=lichess.url, targets=targets, **BRISK
    )
    old = {"kind": "identity", "seen": "2020-01-01T00:00:00Z"}
    events = [evidence(0, 0, player=name.title(), **old) for name in EVERYONE - {"alerted"}]
    events += [evidence(game, 3, player="Alerted", **old) for game in range(12)]
    events.append(evidence(1, 0, player="Recent", seen=now()))
    manager = SourceManager(settings, None, once=False)
    async with running(settings, bundle, manager) as daemon:
        await daemon.service.in_worker(daemon.service.recorder.publish, events)
        job = asyncio.create_task(keep_expiring(daemon.service, 30, manager))
        await until(lambda: any("expired" in entry["event"] for entry in logs))
        job.cancel()
    with closing(MonitorStore(settings.folder)) as store:
        assert alerts_on(store, "Alerted")
        for table in (store.player_histories, store.evidence):
            assert {key.partition("\n")[0] for key, _ in table.items()} == EVERYONE - {
                "passing",
                "passing by",
            }
