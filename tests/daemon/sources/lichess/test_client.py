import asyncio
import ssl
import subprocess
from contextlib import asynccontextmanager

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from kibitzd.config import Settings
from kibitzd.sources.http import Refused, open_session
from kibitzd.sources.lichess.client import LichessClient
from kibitzd.sources.lichess.rate_limiter import RateLimiter
from kibitzd.sources.lichess.teams import team_members
from support.daemon import BRISK, until


@asynccontextmanager
async def connected(folder, url, **options):
    settings = Settings(data_dir=str(folder), lichess_url=url, **BRISK | options)
    async with open_session(settings) as session:
        yield LichessClient(session, settings, None)


@pytest.mark.parametrize("ending", ["timed out", "cancelled"])
async def test_a_call_through_berserk_ends_with_its_turn(lichess, tmp_path, logs, ending):
    lichess.teams["knights"], lichess.games_per_s = [f"p{n}" for n in range(5000)], 20
    async with connected(tmp_path, lichess.url, silence_s=0.25, backoff_s=3600) as client:
        call = asyncio.create_task(team_members(client, "knights"))
        await until(lambda: logs if ending == "timed out" else lichess.open["download"])
        if ending == "cancelled":
            call.cancel()
        async with RateLimiter(tmp_path).turn(), asyncio.timeout(60):  # The list takes 250 s.
            await until(lambda: not lichess.open["download"])
        call.cancel()


async def test_a_live_request_waits_for_one_bulk_download_at_most(tmp_path):
    rate_limiter, order = RateLimiter(tmp_path), []

    async def request(name):
        async with rate_limiter.turn(bulk=name != "poll"):
            order.append(name)
            await asyncio.sleep(0)

    await asyncio.gather(*map(request, ["round 1", "round 2", "round 3", "poll"]))
    assert order == ["round 1", "poll", "round 2", "round 3"]


@pytest.mark.parametrize("through_berserk", [False, True])
async def test_an_untrusted_certificate_is_explained_and_not_retried(tmp_path, through_berserk):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    command = "openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=test"
    line = [*command.split(), "-keyout", key, "-out", certificate]
    await asyncio.to_thread(subprocess.run, line, check=True, capture_output=True)
    tls, server = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), TestServer(web.Application())
    tls.load_cert_chain(certificate, key)
    await server.start_server(ssl=tls)
    async with server, connected(tmp_path, str(server.make_url(""))) as client:
        with pytest.raises(Refused, match=r"127.0.0.1 is not trusted .*SSL_CERT_FILE"):
            await (team_members(client, "a") if through_berserk else client.json("/api", dict))
