"""Logs go to standard error, as text for people or as JSON for machines."""

import logging
import sys

import structlog
from structlog.typing import EventDict, Processor, WrappedLogger


def printable(text: str) -> str:
    """Text from outside, unable to move the cursor or start a line of its own."""
    return text if text.isprintable() else "".join(c if c.isprintable() else "\ufffd" for c in text)


def configure_logs(log_format: str) -> None:
    processors: list[Processor] = [structlog.processors.add_log_level]
    if log_format == "json":
        processors += [
            structlog.processors.TimeStamper("iso"),
            structlog.processors.format_exc_info,
            structlog.processors.JSONRenderer(),
        ]
    else:
        # The plain formatter, because the rich one prints local variables, a token among them.
        console = structlog.dev.ConsoleRenderer(
            colors=sys.stderr.isatty(),
            pad_event_to=0,
            sort_keys=False,
            exception_formatter=structlog.dev.plain_traceback,
        )
        processors += [
            structlog.processors.TimeStamper("%H:%M:%S", utc=False),
            _make_printable,
            console,
        ]
    structlog.configure(
        processors,
        structlog.make_filtering_bound_logger(logging.INFO),
        logger_factory=lambda *_: structlog.PrintLogger(sys.stderr),
    )


def _make_printable(_logger: WrappedLogger, _level: str, fields: EventDict) -> EventDict:
    return {name: printable(v) if isinstance(v, str) else v for name, v in fields.items()}
