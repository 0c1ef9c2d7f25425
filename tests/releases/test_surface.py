"""Whatever a release let users type, request or read is still there. Its list is never changed."""

import json
from pathlib import Path

import pytest

from kibitzd import __version__
from support import surface
from support.games import OPERA, scripted
from support.web_server import serving, site_settings

LISTS = sorted(Path(__file__).parent.glob("*.surface.json"))


@pytest.fixture(params=LISTS, ids=lambda path: path.name.removesuffix(".surface.json"))
def released(request):
    return json.loads(request.param.read_text())


def lost(old, new):
    return [(owner, name) for owner in old for name in old[owner] if name not in new.get(owner, ())]


def test_this_version_has_left_a_list():
    assert f"{__version__}.surface.json" in [path.name for path in LISTS], "run `make sample`"


def test_no_command_or_flag_is_lost(released):
    assert lost(released["commands"], surface.commands()) == []


def test_no_setting_is_lost(released):
    assert set(released["settings"]) - set(surface.settings()) == set()


def test_no_event_type_or_field_is_lost(released):
    assert lost(released["events"], surface.event_fields()) == []


async def test_no_route_or_metric_is_lost(released, bundle, tmp_path):
    async with serving(site_settings(tmp_path), bundle) as site:
        await site.show(scripted(OPERA, "game0001", white="Ann"), 4)
        for route in released["routes"]:
            method, path = route.split()
            status, _ = await site.request(path, method=method)
            # These three turn away a request with no body, or one that is not for a WebSocket.
            assert status == (400 if method == "POST" or path == "/api/events" else 200), route
        metrics = surface.metric_names(await site.get("/metrics"))
    assert set(released["metrics"]) - set(metrics) == set()
