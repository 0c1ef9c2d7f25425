"""The command line. It imports nothing heavy until it knows which command is wanted."""

import os
import sys
from collections.abc import Sequence
from importlib import import_module

import structlog

from kibitzd.cli.damaged_file_errors import naming_damaged_files
from kibitzd.cli.ignored_flags import ignored_flags
from kibitzd.cli.parser import build_parser
from kibitzd.config import load_settings
from kibitzd.runtime.logs import configure_logs, printable
from kibitzd_models.errors import KibitzError

log = structlog.get_logger()
_INTERRUPTED = 130


def main(argv: Sequence[str] | None = None) -> int:
    argv = sys.argv[1:] if argv is None else argv
    arguments = build_parser().parse_args(argv)
    if reconfigure := getattr(sys.stdout, "reconfigure", None):
        reconfigure(encoding="utf-8")  # JSON is UTF-8 whatever the locale.
    status = 1
    try:
        settings = load_settings(vars(arguments), os.environ)
        configure_logs(settings.log_format)
        for flag, reason in ignored_flags(argv, arguments):
            log.warning(f"ignoring {flag}: {reason}")
        command = import_module(f"kibitzd.cli.commands.{arguments.module}")
        with naming_damaged_files(settings.folder):
            status = command.run(arguments, settings)
    except* BrokenPipeError:
        # The reader has all it wants. Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        status = 0
    except* KeyboardInterrupt:
        status = _INTERRUPTED
    except* (KibitzError, OSError) as errors:
        error: BaseException = errors
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        print(f"kibitzd: {printable(str(error))}", file=sys.stderr)
    return status
