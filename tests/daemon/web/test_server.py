import asyncio
import random
import socket
from dataclasses import replace
from types import SimpleNamespace

import aiohttp
import pytest
from prometheus_client.parser import text_string_to_metric_families

from kibitzd.web import throttle, websocket_hub
from kibitzd.web.access_rules import Tokens
from kibitzd.web.viewer_delay import DelayRules
from kibitzd_models.errors import InputError
from support.daemon import PATIENCE_S, until
from support.games import LEGAL, OPERA, random_script, scripted
from support.synthetic_players import CY, later
from support.web_server import ROUND, TV, serving, site_settings


@pytest.fixture
def serve(tmp_path, bundle, lichess):
    def start(pool=None, **options):
        return serving(site_settings(tmp_path / "data", lichess.url, **options), bundle, pool)

    return start


async def until_type(socket, kind):
    heard = []
    while not heard or heard[-1]["type"] != kind:
        heard.append(await socket.receive_json(timeout=PATIENCE_S))
    return heard


async def plies_shown(site, role):
    return [game["plies"] for game in await site.get("/api/games", role)]


async def test_each_route_needs_its_token(serve, tmp_path):
    least = {None: ["/healthz", "/metrics", "/static/feed.js", "/static/pieces/K.svg"]}
    least["viewer"] = ["/", "/overlay/", "/overlay/bar", "/api/games", "/api/caption"]
    least["operator"] = ["/review", "/review/report?player=x"]
    async with serve() as site:
        for needed, paths in enumerate(least.values()):
            for held, role in enumerate(least):
                statuses = {(await site.request(path, role))[0] for path in paths}
                assert statuses == {200 if held >= needed else 403 if held else 401}
        for path in ("/api/desk", "/review/dismiss"):
            assert (await site.request(path, "viewer", "POST", json={"hidden": True}))[0] == 403
        assert (await site.request("/api/games?token=%ff", None))[0] == 401
        assert (await site.request("/static/../access.py", None))[0] == 404
        first = site.tokens
    assert Tokens.of(tmp_path / "data") == first
    assert (tmp_path / "data/tokens.json").stat().st_mode & 0o077 == 0


async def test_another_site_can_neither_read_nor_steer(serve):
    async with serve(hosts=["studio.example"]) as site:
        for headers in (
            {"Host": "rebound.example"},
            {"Origin": "http://localhost:1"},
            {"Origin": "null"},
        ):
            assert (await site.request("/metrics", headers=headers))[0] == 403
            assert (await site.request("/api/desk", method="POST", headers=headers, json={}))[
                0
            ] == 403
        with pytest.raises(aiohttp.WSServerHandshakeError, match="403"):
            await site.socket("/api/events", origin="http://elsewhere.example")
        for headers in ({"Host": "studio.example:80"}, {"Origin": site.url}):
            assert (await site.request("/api/games", headers=headers))[0] == 200


async def test_only_lichess_targets_can_be_pasted_and_they_outlast_a_restart(
    serve, lichess, tmp_path
):
    (tmp_path / "local.pgn").write_text(scripted(OPERA).pgn())
    lichess.start(scripted(OPERA), played=12)
    async with serve() as site:
        for text in (str(tmp_path / "local.pgn"), f"{lichess.url}/a/b.pgn", "", "file:///x"):
            status, reply = await site.order(follow=text)
            assert status == 400 and "paste the Lichess address" in reply["error"]
        assert not lichess.requests
        await site.order(follow=f"{lichess.url}/game0001")
        await until(lambda: site.service.recorder.counts["move"] == 9)
        await site.order(feature="game0001", hidden=True)
    async with serve() as site, site.socket("/api/boards") as socket:
        desk = await socket.receive_json()
        assert (desk["pinned"], desk["hidden"], len(desk["pasted"])) == ("game0001", True, 1)
        assert [game["plies"] for game in desk["games"]] == [9]
        await site.order(drop="game0001")
        await until(lambda: not lichess.open["game"])
        assert await site.get("/api/games") == []


async def test_a_viewer_stays_three_plies_behind_an_online_game(serve):
    script = scripted(OPERA)
    async with serve() as site, site.socket("/api/events", "viewer") as socket:
        await site.show(script, 0, TV)
        assert (await site.get("/api/games/game0001", "viewer"))["prediction"] is None
        for plies, shown in ((10, 7), (11, 8), (None, 33)):
            await site.show(script, plies, TV)
            assert (await plies_shown(site, "operator"), await plies_shown(site, "viewer")) == (
                [plies or 33],
                [shown],
            )
            assert len((await site.get("/api/games/game0001", "viewer"))["history"]) == shown
        seqs = [event["seq"] for event in await until_type(socket, "game_ended")]
    assert seqs == list(range(1, 69))


async def test_lichess_s_own_lag_counts_toward_the_delay(serve):
    async with serve(delay=["@ann=5plies"]) as site:
        await site.show(random_script(1), 20, ROUND._replace(source="arena:x", lag_plies=3))
        await site.show(random_script(2), 20, ROUND._replace(source="@Ann", lag_plies=3))
        await site.show(random_script(3), 20, ROUND)
        assert await plies_shown(site, "viewer") == [20, 18, 20]


async def test_a_delay_in_seconds_holds_everything_even_across_a_restart(serve, lichess):
    address = f"{lichess.url}/broadcast/a/b/round001"
    async with (
        serve(delay=["0.3s", f"{address}=1h"]) as site,
        site.socket("/api/events", "viewer") as socket,
    ):
        await site.show(random_script(1), feed=ROUND._replace(source="broadcast:round001"))
        await site.show(random_script(2))
        assert {event["game"] for event in await until_type(socket, "game_ended")} == {"g0000002"}
    async with serve(delay=[f"{address}=1h"]) as site:
        assert [game["id"] for game in await site.get("/api/games", "viewer")] == ["g0000002"]
        assert (await site.request("/api/games/g0000001", "viewer"))[0] == 404
        assert (await site.get("/api/caption?game=g0000001", "viewer"))[0]["fen"] == ""


def test_a_delay_without_a_unit_is_refused(tmp_path):
    with pytest.raises(InputError, match="write 90s"):
        DelayRules(site_settings(tmp_path, delay=["15"]))


async def test_a_viewer_hears_nothing_private(serve, enrolled):
    async with serve() as site:
        for number, game in enumerate(later(CY, under="Ann")):
            await site.show(replace(game, id=f"g{number}"))
        await site.show(scripted(OPERA), 0)
        told = {}
        for role in ("operator", "viewer"):
            async with site.socket(
                "/api/events?after=0&types=alert,evidence,game_started", role
            ) as socket:
                told[role] = set()
                while (event := await socket.receive_json()).get("game") != "game0001":
                    told[role].add(event["type"])
    assert told == {"operator": {"alert", "evidence", "game_started"}, "viewer": {"game_started"}}


@pytest.mark.parametrize("role", ["operator", "viewer"])
async def test_a_client_that_keeps_reconnecting_gets_each_event_once(serve, role):
    rng, scripts, heard = random.Random(0), [random_script(n, 30) for n in range(3)], []

    async def play():
        for plies in [*range(30), None]:
            for script in scripts:
                await site.show(script, plies, TV if script is scripts[0] else ROUND)

    async with serve() as site, asyncio.TaskGroup() as tasks:
        tasks.create_task(play())
        while len(heard) < 90:
            async with site.socket(
                f"/api/events?type=move&after={heard[-1]['seq'] if heard else 0}", role
            ) as socket:
                for _ in range(min(rng.randint(1, 12), 90 - len(heard))):
                    heard.append(await socket.receive_json(timeout=PATIENCE_S))
    for script in scripts:
        assert [event["uci"] for event in heard if event["game"] == script.id] == script.ucis


async def test_a_slow_client_is_dropped_and_the_rest_go_on(serve, monkeypatch):
    monkeypatch.setattr(websocket_hub, "MAX_UNSENT_BYTES", 200_000)
    async with serve(top_moves=40) as site, site.socket("/api/events?type=game_ended") as quick:
        with socket.socket() as slow:
            slow.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1024)
            slow.connect(("127.0.0.1", int(site.url.rpartition(":")[2])))
            slow.sendall(
                f"GET /api/events?token={site.tokens.operator} HTTP/1.1\r\nHost: localhost\r\n"
                "Upgrade: websocket\r\nConnection: Upgrade\r\nSec-WebSocket-Version: 13\r\n"
                "Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n\r\n".encode()
            )
            for number in range(200):
                await site.show(random_script(number, 80))
                assert (await quick.receive_json())["game"] == f"g{number:07}"
                if "kibitzd_dropped_clients_total 1.0" in await site.get("/metrics"):
                    return
    pytest.fail("it was never dropped")


async def test_health_tells_a_dead_source_from_a_quiet_one(serve, lichess):
    lichess.start(scripted(OPERA, white="Secretive"), played=12)
    lichess.finish("game0001")

    async def states():
        status, health = await site.request("/healthz", None)
        assert "ecretive" not in str(health)
        return status, {source["state"] for source in health["sources"]}

    async with serve(targets=["@Secretive"]) as site:
        for fault, expected in ((False, (200, {"quiet"})), (True, (503, {"quiet", "dead"}))) * 2:
            lichess.canned = {"/api/users/status": (502, b"")} if fault else {}
            asked = len(lichess.requests)
            await until(lambda: len(lichess.requests) > asked + 2)  # noqa: B023
            assert await states() == expected


async def metrics(site):
    families = text_string_to_metric_families(await site.get("/metrics", None))
    return {(s.name, *s.labels.values()): s.value for family in families for s in family.samples}


async def test_metrics_count_what_happened(serve):
    async with serve() as site:
        await site.show(scripted(OPERA), 10)
        values = await metrics(site)
    assert (values["kibitzd_events_total", "move"], values["kibitzd_live_games",]) == (10, 1)


async def test_games_dropped_from_the_analysis_queue_are_still_counted_once_it_is_empty(
    serve, pool, monkeypatch
):
    monkeypatch.setattr("kibitzd_pipelines.storage.analysis_queue.MAX_GAMES", 0)
    async with serve(pool) as site:
        await site.show(scripted(OPERA), 20)
        values = await metrics(site)
    assert values["kibitzd_games_to_examine",] == 0
    assert values["kibitzd_unexamined_games_total",] == 1


async def test_board_n_follows_the_round_and_a_backfilled_move_fires_no_banner(serve, pool):
    found = f"{LEGAL} Nxe5"
    async with serve(pool) as site:
        await site.show(scripted(found, "second", white="B", tags={"Round": "1.2"}), 9)
        for plies in (8, 9):
            await site.show(scripted(found, "first", white="A", tags={"Round": "1.1"}), plies)
        captions = [(await site.get(f"/api/caption?board={n}", "viewer"))[0] for n in (1, 2, 3)]
        assert [(c["white"], c["brilliancy"]) for c in captions] == [
            ("A", "Nxe5!!"),
            ("B", ""),
            ("", ""),
        ]
        assert captions[0].keys() == captions[2].keys() and captions[0]["engine_move"] == "dxe5"
        assert (await site.get("/api/games/second"))["brilliancy"]["san"] == "Nxe5"

        await site.show(scripted("d4", "next", white="C", tags={"Round": "2.1"}), 1)
        assert (await site.get("/api/caption?board=1", "viewer"))[0]["white"] == "C"
        await site.show(scripted(found, "first", white="A", tags={"Round": "1.1"}), 8)
        assert (await site.get("/api/games/first"))["brilliancy"] is None


async def test_a_flood_is_refused_and_leaves_the_operator_in_control(serve, monkeypatch):
    monkeypatch.setattr("kibitzd.web.throttle.BURST", 4.5)
    monkeypatch.setattr("kibitzd.web.throttle.REQUESTS_PER_S", 1e-6)
    monkeypatch.setattr("kibitzd.web.routes.api.MAX_CLIENTS", 1)
    async with serve() as site, site.socket("/api/boards", "viewer") as first:
        await first.receive_json(timeout=PATIENCE_S)
        with pytest.raises(aiohttp.WSServerHandshakeError, match="503"):
            await site.socket("/api/events", "viewer")
        answers = [await site.request("/api/games", "viewer") for _ in range(5)]
        assert [status for status, _ in answers] == [200, 200, 200, 429, 429]
        assert "requests a second" in answers[-1][1]["error"]
        assert (await site.order(hidden=True))[0] == 200


def test_a_throttled_client_gets_its_allowance_back(monkeypatch):
    limit, now = throttle.Throttle(), 0
    monkeypatch.setattr(throttle, "time", SimpleNamespace(monotonic=lambda: now))
    assert sum(limit.admits("a") for _ in range(5000)) == pytest.approx(throttle.BURST, abs=1)
    now = 2
    again = sum(limit.admits("a") for _ in range(5000))
    assert again == pytest.approx(2 * throttle.REQUESTS_PER_S, abs=1)
