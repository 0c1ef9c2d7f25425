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
from kibitzd_pipelines.text_table import text_table

log = structlog.get_logger()
_WINDOWS = {"hour": 13, "day": 10, "all": 0}
_HEADERS = ("UTC", "model", "stage", "rating", "speed", "moves", "top-1", "stated", "log loss", "")


def run(arguments: Namespace, settings: Settings) -> int:
    since = (datetime.now(UTC) - timedelta(min(arguments.days, 36_500))).isoformat()
    cards = (
        card for card in map(decode_game_score, _stored(settings, since)) if card.seen >= since
    )
    rows = list(scoreboard(cards, _WINDOWS[arguments.window]))
    if not rows:
        log.info("no game has ended in that time")
    elif arguments.json:
        print(msgspec.json.Encoder().encode_lines(rows).decode(), end="")
    else:
        print(*text_table(map(_cells, rows), _HEADERS, "<<<<<>>>><"), sep="\n")
    return 0


def _stored(settings: Settings, since: str) -> list[bytes]:
    if settings.kafka:
        from kibitzd.output.kafka_connection import open_cluster
        from kibitzd_pipelines.kafka.table_reader import read_table

        return list(asyncio.run(read_table(open_cluster(settings), "scores")).values())
    with closing(MonitorStore(settings.folder)) as monitor_store:
        return monitor_store.scores.latest(-1, since)


def _cells(row: ScoreboardRow) -> list[str]:
    return [
        *map(printable, (row.window, row.model, row.stage, row.rating, row.speed)),
        f"{row.moves:,}",
        f"{row.top1:.1%}",
        f"{row.stated_top1:.1%}",
        "" if row.log_loss is None else f"{row.log_loss:.3f}",
        "drifting" if row.drifting else "",
    ]
