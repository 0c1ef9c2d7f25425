"""Deletes the fair-play records of players who have not been seen for a long time."""

from collections.abc import Iterable
from datetime import UTC, datetime

from kibitzd_pipelines.fair_play.player_history import decode_player_history
from kibitzd_pipelines.fair_play.published_alerts import alerts_on
from kibitzd_pipelines.storage.database import storage_errors
from kibitzd_pipelines.storage.monitor_store import MonitorStore


def players_unseen_since(store: MonitorStore, since: datetime) -> list[str]:
    """Their keys. It reads every player's history."""
    seen: dict[str, bool] = {}
    with storage_errors("read", store.path):
        for key, history in store.player_histories.items():
            player = key.partition("\n")[0]
            seen[player] = seen.get(player) or _seen_since(history, since)
    return [player for player in seen if not seen[player]]


def expire_players(store: MonitorStore, players: Iterable[str], since: datetime) -> int:
    """Returns how many went. It keeps those who are under an alert, or have been seen after all.

    A dismissed alert counts: it is a reviewer's decision, and can be reopened.
    """
    expired = 0
    with storage_errors("write to", store.path):
        for player in players:
            prefix = f"{player}\n"
            if any(
                _seen_since(history, since) for _, history in store.player_histories.items(prefix)
            ):
                continue
            if any(alert.state != "withdrawn" for alert in alerts_on(store, player)):
                continue
            for table in (store.player_histories, store.evidence, store.alerts):
                for key in [key for key, _ in table.items(prefix)]:
                    del table[key]
            expired += 1
    store.commit()
    return expired


def _seen_since(history: bytes, since: datetime) -> bool:
    start = since.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%S")
    return any(entry.seen >= start for entry in decode_player_history(history).entries)
