"""Against local servers that refuse a bare event, as Discord and Slack do."""

import time
from email.utils import formatdate

import aiohttp
import msgspec
import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from kibitzd.config import Settings
from kibitzd.output.webhook import Webhook
from kibitzd_pipelines.events import Alert
from kibitzd_pipelines.storage.journal import JournalRow

DISCORD, SLACK = "/api/webhooks/123/a-b_c", "/services/T01/B02/abc"


def alert(player="Ann", grounds=("About 1 honest player in 100 reaches this.",)):
    facts = {"games": [], "since": "", "until": "", "moves": 9, "strength": 6.0, "resembles": None}
    facts |= {"id": "a", "episode": "e", "false_alarm_rate": 0.01, "grounds": list(grounds)}
    event = Alert(player=player, kind="assistance", state="open", **facts)
    return JournalRow(1, "alert", None, player, msgspec.json.encode(event).decode())


def discord(body):
    if not body.get("content"):
        return web.json_response(
            {"message": "Cannot send an empty message", "code": 50006}, status=400
        )
    return web.Response(status=400 if len(body["content"].encode("utf-16-le")) > 4000 else 204)


def slack(body):
    return web.Response(text="ok") if body.get("text") else web.Response(status=400, text="no_text")


async def post(path, answer, *rows, **options):
    """Each request's body, with the status of its answer."""
    requests = []

    async def handler(request):
        response = answer(body := await request.json())
        requests.append((body, response.status))
        return response

    app = web.Application()
    app.router.add_post(path, handler)
    async with TestServer(app) as server, aiohttp.ClientSession() as session:
        settings = Settings(backoff_s=0.01, **options)
        await Webhook(session, str(server.make_url(path)), settings).post(list(rows))
    return requests


@pytest.mark.parametrize(
    ("path", "service", "options", "statuses"),
    [
        (DISCORD, discord, {}, [204, 204]),
        (DISCORD + "/slack", slack, {}, [200, 200]),
        (SLACK, slack, {}, [200, 200]),
        ("/proxy", discord, {}, [400, 204, 204]),
        ("/proxy", slack, {}, [400, 200, 200]),
        ("/proxy", slack, {"webhook_format": "slack"}, [200, 200]),
    ],
)
async def test_a_chat_service_gets_a_readable_message(path, service, options, statuses):
    requests = await post(path, service, alert(), alert("Bo"), **options)
    assert [status for _, status in requests] == statuses
    text = requests[-1][0].get("content") or requests[-1][0]["text"]
    assert "assistance alert on Bo, open" in text and "1 honest player in 100" in text


@pytest.mark.parametrize(("path", "options"), [("/hook", {}), (SLACK, {"webhook_format": "event"})])
async def test_any_other_address_gets_the_event_and_may_refuse_it(path, options, logs):
    requests = await post(path, lambda _: web.Response(status=400), row := alert(), **options)
    assert requests == [(msgspec.json.decode(row.body), 400)]
    assert [entry["log_level"] for entry in logs] == ["error"]


async def test_a_name_is_never_a_mention_a_link_or_a_new_line():
    row = alert("@everyone <!here> <@1>\n[x_y](z)")
    ((to_discord, _),) = await post(DISCORD, discord, row)
    ((to_slack, _),) = await post(SLACK, slack, row)
    assert to_discord["allowed_mentions"] == {"parse": []} and to_slack["mrkdwn"] is False
    assert "@\u200beveryone \\<!here\\> \\<@\u200b1\\>\ufffd\\[x\\_y\\](z)" in to_discord["content"]
    assert "@\u200beveryone &lt;!here&gt; &lt;@\u200b1&gt;\ufffd[x_y](z)" in to_slack["text"]


async def test_a_long_alert_is_cut_to_discord_s_limit():
    ((body, status),) = await post(DISCORD, discord, alert(grounds=["_😀" * 900]))
    assert status == 204 and body["content"].endswith("…")


@pytest.mark.parametrize(
    "header", [lambda: "0.5", lambda: formatdate(time.time() + 1.6, usegmt=True)]
)
async def test_retry_after_is_honoured(header):
    times = []

    def busy_at_first(_body):
        times.append(time.monotonic())
        return web.Response(status=204 if times[1:] else 429, headers={"Retry-After": header()})

    await post("/hook", busy_at_first, alert())
    assert times[1] - times[0] >= 0.5
