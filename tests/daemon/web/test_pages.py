"""Each page in headless Chromium, against the real daemon."""

import asyncio
import re
import shutil
from dataclasses import replace

import pytest
from playwright.async_api import async_playwright, expect

from kibitzd_models.game import Player
from kibitzd_models.io.game_files import read_games
from support.daemon import PATIENCE_S, journalled
from support.games import DATA, LEGAL, OPERA, game_of, needs_data, random_script, scripted
from support.synthetic_players import ANN, CY, later
from support.web_server import serving, site_settings

FLAGS = ["--disable-background-networking", "--disable-component-update", "--disable-gpu"]
NASTY = "<script>alert(1)</script><img src=x>"
expect.set_options(timeout=1000 * PATIENCE_S)


@pytest.fixture
async def browse():
    """Opens pages, and fails the test if any of them logs an error."""
    errors = []

    def note(message):
        # The browser itself reports each attempt to reach a daemon that is restarting.
        if message.type == "error" and not re.search("ERR_CONNECTION_|ERR_EMPTY", message.text):
            errors.append(message.text)

    chromium = shutil.which("chromium")
    assert chromium, "the tests need Chromium; `make test` installs it"
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=chromium, args=FLAGS)

        async def visit(site, path, role="operator", width=1920):
            page = await browser.new_page(viewport={"width": width, "height": 1080})
            page.on("console", note)
            page.on("pageerror", lambda error: errors.append(str(error)))
            await page.goto(
                f"{site.url}{path}{'&' if '?' in path else '?'}token={getattr(site.tokens, role)}"
            )
            return page

        yield visit
        await browser.close()
    assert not errors


@pytest.fixture
def settings(tmp_path, lichess):
    return site_settings(tmp_path / "data", lichess.url)


def synthetic_round():
    games = [
        game_of(random_script(n, 30, white=f"W{n}", tags={"Round": f"1.{n}"}).pgn()) for n in (1, 2)
    ]
    return [replace(game, id=f"round001/game000{n}") for n, game in enumerate(games)]


def real_round():
    games = list(read_games([min((DATA / "broadcasts/candidates-2024-women").iterdir())]))
    return [replace(game, id=game.id or f"round001/game000{n}") for n, game in enumerate(games)]


def position(game, plies):
    return f"Position {game.board(plies).fen()}"


@pytest.mark.parametrize("games", [synthetic_round, pytest.param(real_round, marks=needs_data)])
async def test_every_page_follows_a_broadcast_a_correction_and_a_restart(
    browse, settings, bundle, pool, games
):
    first, *others = games = games()

    async def all_show(plies):
        for page in (grid, view, overlays["board"]):
            await expect(page.locator(".chessboard").first).to_have_attribute(
                "aria-label", position(first, plies)
            )
        mover = first.players_at(plies)[0].name
        await expect(overlays["prediction"].locator("#stage.shown h2 .name")).to_have_text(mover)
        await expect(overlays["bar"].locator("#stage.shown .odds").first).to_contain_text("%")
        await expect(view.locator(".moves button")).to_have_count(plies)
        await expect(review.locator("main")).to_contain_text(first.white.name)

    async with serving(settings, bundle, pool) as site:
        for game in games:
            await site.show(game, 0)
        grid, view, review, composer = [
            await browse(site, path) for path in ("/", "/", "/review", "/overlay/")
        ]
        kinds = ("prediction", "board", "bar", "banner")
        overlays = {
            kind: await browse(site, f"/overlay/{kind}?board=1", "viewer") for kind in kinds
        }
        await view.locator(".card", has_text=first.white.name).click()
        for plies in range(1, 8):
            await site.show(first, plies)
        await site.show(others[0], 5)
        await all_show(7)
        await site.show(first, 4)
        await all_show(4)
    await expect(grid.locator("#notice")).to_contain_text("Disconnected")
    await expect(overlays["board"].locator("body")).not_to_contain_text(re.compile("onnect|rror"))

    async with serving(settings, bundle, pool) as site:
        await site.show(first, 9)
        await review.reload()
        await all_show(9)
        await expect(grid.locator(".card")).to_have_count(len(games))
        await expect(grid.locator("#notice")).to_be_empty()
        previewed = composer.frame_locator("iframe[title=Board]").locator(".chessboard")
        await composer.select_option("[name=which]", "board=1")
        await expect(previewed).to_have_attribute("aria-label", position(first, 9))
        address = await composer.locator(".address input").first.input_value()
        assert (
            site.tokens.viewer in address
            and "board=1" in address
            and site.tokens.operator not in grid.url
        )


async def test_the_operator_follows_steps_through_features_hides_and_drops(
    browse, settings, bundle, lichess
):
    lichess.start(scripted(OPERA), played=13)
    async with serving(settings, bundle) as site:
        page = await browse(site, "/")
        await page.fill("#target", f"{lichess.url}/game0001")
        await page.keyboard.press("Enter")
        await page.locator(".card").click()
        await expect(page.locator(".caveats")).to_contain_text("3 plies behind")
        for key, current in (("ArrowLeft", "Qxf3"), ("ArrowLeft", "Bxf3"), ("End", "dxe5")):
            await page.keyboard.press(key)
            await expect(page.locator(".moves [aria-current]")).to_have_text(current)
        await page.get_by_text("Feature").click()
        await expect(page.get_by_text("Featured")).to_have_attribute("aria-pressed", "true")

        overlay = await browse(site, "/overlay/prediction", "viewer")
        await expect(overlay.locator("#stage")).to_have_css("opacity", "1")
        await expect(overlay.locator("body")).to_have_css("background-color", "rgba(0, 0, 0, 0)")
        await page.click("#hide")
        await expect(overlay.locator("#stage")).to_have_css("opacity", "0")
        await page.get_by_text("Drop").click()
        await expect(page.locator("#count")).to_have_text("Waiting for games")


async def test_a_banner_fires_for_a_live_brilliancy_and_numbers_are_drawn_once(
    browse, settings, bundle, pool
):
    live, late = (scripted(f"{LEGAL} Nxe5 dxe5", name) for name in ("live", "late"))
    async with serving(settings, bundle, pool) as site:
        await site.show(late, 9)
        await site.show(live, 8)
        quiet, banner = [
            await browse(site, f"/overlay/banner?game={g}", "viewer") for g in ("late", "live")
        ]
        panel = await browse(site, "/overlay/prediction?game=live&engine=0", "viewer")
        await expect(panel.locator("h2 .name")).to_have_text("Ann")
        await panel.evaluate(
            "draws = 0; new MutationObserver(() => draws++).observe(stage, {childList: true})"
        )
        await site.show(live, 9)
        await expect(banner.locator("#stage.shown")).to_contain_text("Nxe5!!AnnGives up the queen")
        await expect(panel.locator("h2 .name")).to_have_text("Bo")
        await asyncio.sleep(1.2)
        assert await panel.evaluate("draws") == 1 and "engine" not in await panel.inner_text("body")
        assert await quiet.locator("#stage.shown").count() == 0
        await site.show(live, 8)
        await expect(banner.locator("#stage.shown")).to_have_count(0)


async def test_a_reviewer_finds_reads_downloads_and_dismisses(
    browse, settings, bundle, enrolled, kibitzd
):
    async with serving(settings, bundle) as site:
        for number, game in enumerate(later(CY, under="Ann")):
            await site.show(replace(game, id=f"g{number}"))
        await site.show(replace(later(ANN)[0], id="running"), 0)
        page = await browse(site, "/")
        await page.locator(".card:not(.over)").click()
        await expect(page.locator(".forecast")).to_contain_text(re.compile(r"others \S+%"))

        await page.get_by_role("link", name="Review").click()
        await page.fill("[name=q]", "AN")
        await page.keyboard.press("Enter")
        await expect(page.locator("td a")).to_have_text(["Ann"])
        await page.click("td a")
        await expect(page.locator(".chart circle")).to_have_count(24)
        await expect(page.locator(".map")).to_have_count(6)
        async with page.expect_download() as download:
            await page.get_by_text("Download report").click()
        assert re.fullmatch(
            r"review-Ann-\d{4}-\d\d-\d\d\.html", (await download.value).suggested_filename
        )
        await page.fill("[name=note]", NASTY)
        await page.get_by_role("button", name="Dismiss").click()
        await expect(page.locator("main")).to_contain_text(f": {NASTY}")
        await expect(page.locator(".alert")).to_have_count(0)
    assert [alert["state"] for alert in journalled(settings.folder, "alert")] == [
        "open",
        "dismissed",
    ]
    await asyncio.to_thread(kibitzd, "profiles", "update")
    assert len(enrolled.games("Ann")) == 60 + 24


async def test_names_stay_text_and_fit_a_phone(browse, settings, bundle):
    game = replace(game_of(scripted(OPERA).pgn()), id="g", white=Player(NASTY * 3), event=NASTY * 3)
    async with serving(settings, bundle) as site:
        await site.show(game, 6)
        for path in (
            "/",
            "/review",
            "/overlay/board",
            "/overlay/prediction",
            "/overlay/bar",
            "/overlay/",
        ):
            page = await browse(site, path, width=390)
            await expect(page.locator("body")).to_contain_text(NASTY)
            if path == "/":
                await page.click(".card")
                await expect(page.locator(".caveats")).to_contain_text("Assumed: white's rating")
            assert await page.locator("body img, body script").count() == 0
            if "/overlay/" not in path[:-1]:
                assert await page.evaluate("document.documentElement.scrollWidth") <= 390
