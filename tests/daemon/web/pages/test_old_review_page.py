"""The review page in Chromium, against the real daemon."""

import asyncio
import re
from dataclasses import replace

import pytest
from playwright.async_api import expect

from support.daemon import journalled
from support.synthetic_players import ANN, CY, later
from support.web_server import serving

pytestmark = pytest.mark.asyncio(loop_scope="module")
NASTY = "<script>alert(1)</script><img src=x>"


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
