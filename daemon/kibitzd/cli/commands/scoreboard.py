import asyncio
from argparse import Namespace
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

import msgspec
import structlog

from kibitzd.config import Settings
from kibitzd.runtime.logs import printable
from kibitzd_models.errors import InputError
from kibitzd_pipelines.monitors.scoreboard import (
    GameScore,
    ScoreboardRow,
    best_accounts,
    decode_game_score,
    model_label,
    scoreboard,
)
from kibitzd_pipelines.storage.monitor_store import MonitorStore
from kibitzd_pipelines.text_table import text_table

log = structlog.get_logger()
_DEFAULT_DAYS, _ALL_DAYS = 7, 36_500
_WINDOWS = {"hour": 13, "day": 10, "all": 0}
_HEADERS = ("UTC", "model", "stage", "rating", "speed", "moves", "top-1", "stated", "log loss", "")


def run(arguments: Namespace, settings: Settings) -> int:
    days = arguments.days or (_ALL_DAYS if arguments.plot else _DEFAULT_DAYS)
    since = (datetime.now(UTC) - timedelta(min(days, _ALL_DAYS))).isoformat()
    cards = best_accounts(
        card for card in map(decode_game_score, _stored(settings, since)) if card.seen >= since
    )
    if arguments.plot:
        return _plot(cards, arguments.plot)
    window_chars, only_ranks = _WINDOWS[arguments.window], arguments.rank is not None
    if not (rows := list(scoreboard(cards, window_chars))):
        log.info("no game has ended in that time")
        return 0
    if arguments.json and not only_ranks:
        print(msgspec.json.Encoder().encode_lines(rows).decode(), end="")
        return 0
    if not only_ranks:
        print(*text_table(map(_cells, rows), _HEADERS, "<<<<<>>>><"), sep="\n")
    if only_ranks or any(card.shared for card in cards):
        _print_rankings(cards, window_chars, arguments)
    return 0


def _print_rankings(cards: list[GameScore], window_chars: int, arguments: Namespace) -> None:
    from kibitzd_pipelines.evaluation import shadow_ranking  # SciPy is slow to import.

    if not (ranked := list(shadow_ranking.rankings(cards, window_chars, arguments.rank or ()))):
        log.info("no such shadow has predicted a game that ended in that time; see --shadow")
    elif arguments.json:
        print(msgspec.json.Encoder().encode_lines(ranked).decode(), end="")
    else:
        gap = [""] if arguments.rank is None else []
        print(*gap, *map(printable, shadow_ranking.render(ranked)), sep="\n")


def _plot(cards: list[GameScore], path: Path) -> int:
    from kibitzd_pipelines.evaluation import drift_plot  # So is matplotlib.

    if not (drifts := drift_plot.measure_drift(cards)):
        raise InputError("there is nothing to draw, as no game has ended in that time")
    drift_plot.draw_drift(drifts, path)
    log.info("written", file=str(path))
    return 0


def _stored(settings: Settings, since: str) -> list[bytes]:
    if settings.kafka:
        from kibitzd.output.kafka_connection import open_cluster
        from kibitzd_pipelines.kafka.table_reader import read_table

        return list(asyncio.run(read_table(open_cluster(settings), "scores")).values())
    with closing(MonitorStore(settings.folder)) as monitor_store:
        return monitor_store.scores.latest(-1, since)


def _cells(row: ScoreboardRow) -> list[str]:
    model = model_label(row.model, shadow=row.shadow)
    return [
        *map(printable, (row.window, model, row.stage, row.rating, row.speed)),
        f"{row.moves:,}",
        f"{row.top1:.1%}",
        f"{row.stated_top1:.1%}",
        "" if row.log_loss is None else f"{row.log_loss:.3f}",
        "drifting" if row.drifting else "",
    ]
