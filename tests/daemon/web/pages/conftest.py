"""One Chromium for each module, whose tests therefore share an event loop."""

import re
import shutil

import pytest
import pytest_asyncio
from playwright.async_api import async_playwright, expect

from kibitzd.web import clock
from support.daemon import PATIENCE_S
from support.fake_lichess import FakeLichess
from support.web_server import site_settings

FLAGS = ["--disable-background-networking", "--disable-component-update", "--disable-gpu"]
# The browser itself reports each refused request, and each attempt to reach a stopped daemon.
EXPECTED_ERRORS = re.compile("ERR_CONNECTION_|ERR_SOCKET_NOT_CONNECTED|ERR_EMPTY|status of 40[014]")
expect.set_options(timeout=1000 * PATIENCE_S)


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def browser():
    chromium = shutil.which("chromium")
    assert chromium, "the tests need Chromium; `make test` installs it"
    async with async_playwright() as playwright:
        yield (launched := await playwright.chromium.launch(executable_path=chromium, args=FLAGS))
        await launched.close()


@pytest_asyncio.fixture(loop_scope="module")
async def browse(browser):
    """Opens pages, each as another user, and fails the test if any of them logs an error."""
    errors, pages = [], []

    def record(message):
        if message.type == "error" and not EXPECTED_ERRORS.search(message.text):
            errors.append(message.text)

    async def visit(site, path, role="operator", width=1920):
        pages.append(page := await browser.new_page(viewport={"width": width, "height": 1080}))
        page.set_default_timeout(1000 * PATIENCE_S)
        page.on("console", record)
        page.on("pageerror", lambda error: errors.append(str(error)))
        await page.goto(site.link(path, role))
        return page

    yield visit
    for page in pages:
        await page.close()
    assert not errors


@pytest_asyncio.fixture(loop_scope="module")
async def lichess():
    server = FakeLichess()
    await server.open_server()
    yield server
    await server.close()
    assert not server.faults


@pytest.fixture
def settings(tmp_path, lichess):
    return site_settings(tmp_path / "data", lichess.url)


@pytest.fixture
def time_passes(monkeypatch):
    """Moves the web server's clock on."""
    return lambda seconds: monkeypatch.setattr(clock, "_EPOCH", clock._EPOCH + seconds)
