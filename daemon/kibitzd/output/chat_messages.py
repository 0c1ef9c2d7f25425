"""An alert as a message for Discord or Slack, in which a player's name is only text."""

import html
import re
from collections.abc import Callable

from kibitzd.runtime.logs import printable
from kibitzd_pipelines.events import Alert
from kibitzd_pipelines.fair_play.published_alerts import alert_status

_MAX_CHARS = 2000  # Discord's limit, in UTF-16 units
_NO_LINK_PREVIEWS = 1 << 2  # Discord's flag


def discord_message(alert: Alert) -> dict[str, object]:
    text = re.sub(r"[\\*_~`|<>#\[\]]", r"\\\g<0>", _text(alert))
    return {
        "content": _shortened(text),
        "allowed_mentions": {"parse": []},
        "flags": _NO_LINK_PREVIEWS,
    }


def slack_message(alert: Alert) -> dict[str, object]:
    text = html.escape(_shortened(_text(alert)), quote=False)  # A mention is written in <>.
    return {"text": text, "mrkdwn": False, "unfurl_links": False, "unfurl_media": False}


MESSAGES: dict[str, Callable[[Alert], dict[str, object]]] = {
    "discord": discord_message,
    "slack": slack_message,
}


def _text(alert: Alert) -> str:
    status = alert_status(alert)
    lines = [f"kibitzd: {alert.kind} alert on {alert.player}, {status}"]
    if status == "open":
        lines += ["This is a lead for a person to look into, not a finding.", *alert.grounds]
    elif alert.note:
        lines.append(f"Note: {alert.note}")
    # A zero-width space, as services that copy Slack's format take a bare @name for a mention.
    return "\n".join(map(printable, lines)).replace("@", "@\u200b")


def _shortened(text: str) -> str:
    units = text.encode("utf-16-le")
    if len(units) <= 2 * _MAX_CHARS:
        return text
    return units[: 2 * (_MAX_CHARS - 1)].decode("utf-16-le", "ignore") + "…"
