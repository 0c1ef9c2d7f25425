"""What is behind the public names of `kibitzd`. Users import those from `kibitzd` itself."""

import structlog

from kibitzd.runtime.logs import configure_logs

# Left as it is, structlog prints warnings to standard output, among the caller's own data.
if not structlog.is_configured():
    configure_logs("text")
