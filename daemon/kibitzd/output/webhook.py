"""Posts each alert to an address, in order, until it has been taken."""

from functools import partial
from urllib.parse import urlsplit

import aiohttp
import structlog

from kibitzd.config import Settings
from kibitzd.output.journal_consumer import JournalConsumer
from kibitzd.sources.backoff import Backoff
from kibitzd.sources.http import user_agent
from kibitzd_pipelines.storage.journal import JournalRow

log = structlog.get_logger()
# These say that the alert itself is unwanted. A wrong address or password can be mended.
_REFUSALS = (400, 413, 415, 422)


async def post_alerts(url: str, consumer: JournalConsumer, settings: Settings) -> None:
    headers = {"User-Agent": user_agent(settings), "Content-Type": "application/json"}
    async with aiohttp.ClientSession(headers=headers, timeout=aiohttp.ClientTimeout(20)) as session:
        await consumer.run(partial(_post, session, url, Backoff(settings.backoff_s)))


async def _post(
    session: aiohttp.ClientSession, url: str, backoff: Backoff, rows: list[JournalRow]
) -> None:
    host = urlsplit(url).hostname  # The rest of the address is often a secret.
    for row in rows:
        while True:
            try:
                async with session.post(url, data=row.body, allow_redirects=False) as response:
                    if response.status in _REFUSALS:
                        log.error(
                            "the webhook refused an alert", status=response.status, seq=row.seq
                        )
                    if response.status < 300 or response.status in _REFUSALS:
                        break
                    cause = f"HTTP {response.status}"
            except (aiohttp.ClientError, TimeoutError) as error:
                cause = type(error).__name__
            await backoff.wait(f"the webhook at {host}", cause)
