"""Posts each alert to an address, in order, until it has been taken."""

import re
import time
from contextlib import suppress
from email.utils import parsedate_to_datetime
from urllib.parse import urlsplit

import aiohttp
import msgspec
import structlog

from kibitzd.config import Settings
from kibitzd.output.chat_messages import MESSAGES
from kibitzd.output.journal_consumer import JournalConsumer
from kibitzd.sources.backoff import Backoff
from kibitzd.sources.http import certificate_advice, user_agent
from kibitzd_pipelines.events import Alert
from kibitzd_pipelines.storage.journal import JournalRow

log = structlog.get_logger()
# These say that the alert itself is unwanted. A wrong address or password can be mended.
_REFUSALS = (400, 413, 415, 422)
_REPLY_BYTES, _MAX_RETRY_AFTER_S = 300, 3600
_FORMAT_BY_ADDRESS = {
    "slack": r"//hooks\.slack(-gov)?\.com/|/services/T\w+/B\w+/\w+|/webhooks/\d+/[\w-]+/slack\b",
    "discord": r"//(\w+\.)?discord(app)?\.com/|/api(/v\d+)?/webhooks/\d+/[\w-]+",
}
# How each refuses a bare event, which tells it from behind a proxy.
_FORMAT_BY_REFUSAL = {"slack": r"^(no_text|missing_text)", "discord": r'"code": ?50006\b'}


async def post_alerts(url: str, consumer: JournalConsumer, settings: Settings) -> None:
    headers = {"User-Agent": user_agent(settings), "Content-Type": "application/json"}
    async with aiohttp.ClientSession(headers=headers, timeout=aiohttp.ClientTimeout(20)) as session:
        await consumer.run(Webhook(session, url, settings).post)


class Webhook:
    def __init__(self, session: aiohttp.ClientSession, url: str, settings: Settings) -> None:
        self._session, self._url, self._backoff = session, url, Backoff(settings.backoff_s)
        self._name = f"the webhook at {urlsplit(url).hostname}"  # The rest is often a secret.
        self._format: str = settings.webhook_format
        self._detect_format(_FORMAT_BY_ADDRESS, url)

    async def post(self, rows: list[JournalRow]) -> None:
        for row in rows:
            while retry := await self._attempt(row):
                await self._backoff.wait(self._name, retry[0], at_least_s=retry[1])

    async def _attempt(self, row: JournalRow) -> tuple[str, float] | None:
        """Why it must be made again and after how many seconds at least, if it must."""
        try:
            body = self._body(row)
            async with self._session.post(self._url, data=body, allow_redirects=False) as response:
                if response.status < 300:
                    return None
                if response.status not in _REFUSALS:
                    return f"HTTP {response.status}", _retry_after_s(response)
                reply = (await response.content.read(_REPLY_BYTES)).decode(errors="replace")
        except aiohttp.ClientConnectorCertificateError as error:
            return certificate_advice(error), 0
        except (aiohttp.ClientError, TimeoutError) as error:
            return type(error).__name__, 0
        if self._detect_format(_FORMAT_BY_REFUSAL, reply):
            return await self._attempt(row)
        log.error(
            "the webhook refused an alert; it is still in the journal and on the review page",
            status=response.status,
            seq=row.seq,
            fix="check webhook_format",
        )
        return None

    def _detect_format(self, patterns: dict[str, str], text: str) -> bool:
        """Whether that has settled it."""
        if self._format != "auto":
            return False
        self._format = next((name for name in patterns if re.search(patterns[name], text)), "auto")
        return self._format != "auto"

    def _body(self, row: JournalRow) -> bytes:
        if message := MESSAGES.get(self._format):
            return msgspec.json.encode(message(msgspec.json.decode(row.body, type=Alert)))
        return row.body.encode()


def _retry_after_s(response: aiohttp.ClientResponse) -> float:
    """The header has either seconds or a date."""
    text, wait_s = response.headers.get("Retry-After", ""), 0.0
    with suppress(ValueError, OverflowError):
        in_seconds = re.fullmatch(r"[\d.]+", text)
        wait_s = (
            float(text) if in_seconds else parsedate_to_datetime(text).timestamp() - time.time()
        )
    return min(wait_s, _MAX_RETRY_AFTER_S)
