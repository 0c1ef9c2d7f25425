import asyncio
from argparse import Namespace
from contextlib import closing
from datetime import UTC, datetime, timedelta

import msgspec
import structlog

from kibitzd.config import Settings
from kibitzd.runtime.logs import printable
from kibitzd_pipelines.monitors.scoreboard import ScoreboardRow, decode_game_score, scoreboard
from kibitzd_pipelines.storage.monitor_store import MonitorStore

log = structlog.get_logger()
_WINDOWS = {"hour": 13, "day": 10, "all": 0}


def run(arguments: Namespace, settings: Settings) -> int:
    since = (datetime.now(UTC) - timedelta(min(arguments.days, 36_500))).isoformat()
    cards = (
        card for card in map(decode_game_score, _stored(settings, since)) if card.seen >= since
    )
    lines = list(scoreboard(cards, _WINDOWS[arguments.window]))
    if not lines:
        log.info("no game has ended in that time")
    elif not arguments.json:
        groups = f"{'UTC':15}{'model':17}{'stage':11}{'rating':11}{'speed':12}"
        print(f"{groups}{'moves':>8}  top-1 stated  log loss")
    for line in lines:
        print(msgspec.json.encode(line).decode() if arguments.json else printable(_as_text(line)))
    return 0


def _stored(settings: Settings, since: str) -> list[bytes]:
    if settings.kafka:
        from kibitzd.output.kafka_connection import open_cluster
        from kibitzd_pipelines.kafka.table_reader import read_table

        return list(asyncio.run(read_table(open_cluster(settings), "scores")).values())
    with closing(MonitorStore(settings.folder)) as monitor_store:
        return monitor_store.scores.latest(-1, since)


def _as_text(line: ScoreboardRow) -> str:
    group = f"{line.window:15}{line.model:17}{line.stage:11}{line.rating:11}{line.speed:12}"
    loss = "" if line.log_loss is None else f"{line.log_loss:10.3f}"
    return (
        f"{group}{line.moves:8,}{line.top1:7.1%}{line.stated_top1:7.1%}{loss}"
        + "  drifting" * line.drifting
    )
