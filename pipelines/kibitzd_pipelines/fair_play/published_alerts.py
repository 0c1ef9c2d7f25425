"""The alerts that stand, and the games that they cast doubt on."""

from collections.abc import Callable

import msgspec

from kibitzd_models.game import Game, player_key
from kibitzd_models.io.pgn_reader import pairing_id
from kibitzd_pipelines.events import Alert
from kibitzd_pipelines.storage.database import Table
from kibitzd_pipelines.storage.monitor_store import MonitorStore

_decode = msgspec.json.Decoder(Alert).decode


def record_alert(alerts: Table, alert: Alert) -> None:
    """Keeps the latest word on each episode. A dismissal is the last."""
    if not is_known(alerts, alert):
        alerts[_key(alert)] = msgspec.json.encode(alert)


def is_known(alerts: Table, alert: Alert) -> bool:
    known = alerts.get(_key(alert))
    return known is not None and _decode(known).state in (alert.state, "dismissed")


def _key(alert: Alert) -> str:
    return f"{player_key(alert.player)}\n{alert.episode}"


def alerts_on(monitor_store: MonitorStore, player: str | None = None) -> list[Alert]:
    prefix = f"{player_key(player)}\n" if player else ""
    return [_decode(value) for _, value in monitor_store.alerts.items(prefix)]


def under_alert(monitor_store: MonitorStore, player: str) -> Callable[[Game], bool]:
    """Whether a game is one of an open alert's, or could have been played since it began."""
    standing = [alert for alert in alerts_on(monitor_store, player) if alert.state == "open"]
    if not standing:
        return lambda _: False
    named = {game for alert in standing for game in alert.games}
    since = min(alert.since for alert in standing)
    return lambda game: (
        (game.id or pairing_id(game)) in named or game.began >= since[: len(game.began)]
    )
