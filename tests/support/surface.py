"""Lists what users' scripts may rely on: commands, flags, settings, event fields and metrics."""

import re

from kibitzd.cli import build_parser
from kibitzd.config import Settings
from kibitzd_pipelines import events

# The documented routes, as requests to a daemon that shows the game `game0001`.
ROUTES = [
    "GET /",
    "GET /overlay/",
    "GET /overlay/prediction",
    "GET /overlay/board",
    "GET /overlay/bar",
    "GET /overlay/banner",
    "GET /overlay/match",
    "GET /overlay/standings",
    "GET /review",
    "GET /review/report?player=Ann",
    "GET /review/players.csv",
    "POST /review/case",
    "POST /review/dismiss",
    "GET /api/games",
    "GET /api/games/game0001",
    "GET /api/standings",
    "GET /api/caption",
    "GET /api/events",
    "POST /api/desk",
    "GET /healthz",
    "GET /metrics",
]


def commands():
    """Each command's flags, and each fixed choice of a flag or of a positional argument."""
    (subparsers,) = build_parser()._subparsers._group_actions
    return {
        name: sorted(word for action in parser._actions for word in _spellings(action))
        for name, parser in subparsers.choices.items()
    }


def _spellings(action):
    yield from action.option_strings
    for choice in action.choices or ():
        yield " ".join([*action.option_strings[:1], choice])


def settings():
    return sorted(Settings.__struct_fields__)


def event_fields():
    """By the name of each object in the schema. An event's `type` is listed with its value."""
    return {
        name: sorted(
            f"type={schema['enum'][0]}" if field == "type" else field
            for field, schema in definition["properties"].items()
        )
        for name, definition in events.json_schema()["$defs"].items()
        if "properties" in definition
    }


def metric_names(exposition):
    return sorted(re.findall(r"^# TYPE (kibitzd_\w+ \w+)$", exposition, re.MULTILINE))


def public_surface(exposition):
    """`exposition` is the text of a daemon's /metrics."""
    return {
        "commands": commands(),
        "settings": settings(),
        "routes": ROUTES,
        "events": event_fields(),
        "metrics": metric_names(exposition),
    }
