"""The alerts that were published, reviewers' decisions on them, and the games in doubt."""

from collections.abc import Callable

import msgspec

from kibitzd_models.errors import InputError
from kibitzd_models.game import Game, player_key
from kibitzd_models.io.pgn_reader import pairing_id
from kibitzd_pipelines.events import Alert, CaseNote, CaseStatus, event_id
from kibitzd_pipelines.storage.database import Table
from kibitzd_pipelines.storage.monitor_store import MonitorStore

_decode = msgspec.json.Decoder(Alert).decode


def record_alert(alerts: Table, alert: Alert) -> None:
    """Keeps the latest word on each episode, with all that reviewers have said of it."""
    if not is_known(alerts, alert):
        if not alert.revision and (known := alerts.get(_key(alert))):
            alert = msgspec.structs.replace(alert, history=_decode(known).history)
        alerts[_key(alert)] = msgspec.json.encode(alert)


def is_known(alerts: Table, alert: Alert) -> bool:
    """Whether it is a repeat, or outdated. Only a reviewer can undo a dismissal."""
    if (stored := alerts.get(_key(alert))) is None:
        return False
    known = _decode(stored)
    if alert.revision:
        # Of two decisions made at once on two daemons, both keep the later.
        return (alert.revision, alert.history) <= (known.revision, known.history)
    return known.state in (alert.state, "dismissed")


def alert_status(alert: Alert) -> str:
    """What an event announces: a reviewer's decision, or else the alert's state."""
    return alert.history[-1].status if alert.history else alert.state


def case_history(alert: Alert) -> list[CaseNote]:
    """What reviewers have decided, oldest first. A dismissal by 0.1.0 has only its note."""
    if alert.state == "dismissed" and not alert.history:
        return [CaseNote(alert.at, "dismissed", alert.note or "")]
    return alert.history


def decide(alert: Alert, status: CaseStatus, note: str, at: str) -> Alert:
    """The event for a reviewer's decision. Raises `InputError` if the case cannot take it."""
    if alert.state == "withdrawn" or (alert.state == "dismissed") != (status == "reopened"):
        raise InputError(f"that case is {alert.state} now, so it cannot be marked as {status}")
    history = [*case_history(alert), CaseNote(at, status, note)]
    state = "dismissed" if status == "dismissed" else "open"
    return msgspec.structs.replace(
        alert,
        id=event_id(Alert, alert.episode, (), status, len(history)),
        state=state,
        note=note,
        history=history,
    )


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
