"""The review page against the real daemon, and the report as a file, in Chromium."""

import asyncio
import re
from dataclasses import replace

import chess
import pytest
from playwright.async_api import expect

from kibitzd_models.game import Game, Player
from support.daemon import journalled
from support.synthetic_players import ANN, CY, assisted, later, write
from support.web_server import serving

pytestmark = pytest.mark.asyncio(loop_scope="module")
NASTY = "<script>alert(1)</script><img src=x>"
# It has both kinds of castling, a capture en passant and a promotion.
EVENTFUL = "e4 Nf6 e5 d5 exd6 Be6 dxe7 Nc6 exf8=N Qd7 Nf3 O-O-O Be2 h6 O-O a6 d3"


async def test_a_reviewer_finds_reads_downloads_dismisses_and_reopens(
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
        for query, found in (("Anne", "main p a"), ("ÁN", "td a")):
            await page.fill("[name=q]", query)
            await page.keyboard.press("Enter")
            await expect(page.locator(found)).to_have_text(["Ann"])
        await page.click("td a")
        await expect(page.locator(".chart circle")).to_have_count(24)
        async with page.expect_download() as download:
            await page.get_by_text("Download report").click()
        assert re.fullmatch(
            r"review-Ann-\d{4}-\d\d-\d\d\.html", (await download.value).suggested_filename
        )

        grounds = await page.locator(".alert ul").inner_text()
        await page.get_by_role("button", name="Mark under review").click()
        await expect(page.locator(".history li")).to_have_count(1)
        await page.fill("[name=note]", NASTY)
        form = await page.evaluate("Object.fromEntries(new FormData(document.forms[1]))")
        await page.get_by_role("button", name="Dismiss").click()
        await expect(page.locator(".history")).to_contain_text(f"Dismissed: {NASTY}")
        await expect(page.locator(".closed ul")).to_have_text(grounds, use_inner_text=True)

        # The second click of a double click, and then a form that has gone stale.
        for status, says in (("dismissed", "alert dismissed"), ("referred", "Nothing was saved")):
            reply = await page.request.post(
                page.url.partition("?")[0] + "/case",
                form=form | {"status": status},
                headers={"Accept": "text/html"},
            )
            assert reply.headers["content-type"].startswith("text/html")
            assert says in await reply.text()

        for button, entries in (("Reopen", 3), ("Refer", 4), ("Dismiss", 5)):
            await page.fill("[name=note]", "A reason")
            await page.get_by_role("button", name=button).first.click()
            await expect(page.locator(".history li")).to_have_count(entries)
    decisions = [one for one in journalled(settings.folder, "alert") if one["history"]]
    assert [one["state"] for one in decisions] == ["open", "dismissed", "open", "open", "dismissed"]
    await asyncio.to_thread(kibitzd, "profiles", "update")
    assert len(enrolled.games("Ann")) >= 60 + len(decisions[-1]["games"])


async def test_the_report_sorts_and_opens_a_game_on_a_board(browser, kibitzd, pool, tmp_path):
    board = chess.Board()
    moves = tuple(board.push_san(san).uci() for san in EVENTFUL.split())
    eventful = Game(white=Player(NASTY, 2500), moves=moves, result="1-0", event="Spring Open")
    games = write(tmp_path / "x.pgn", assisted(pool)[:2], [eventful])
    await asyncio.to_thread(kibitzd, "review", games, "--out", report := tmp_path / "report.html")

    page, errors = await browser.new_page(), []
    page.on("console", lambda message: errors.append(message.text))
    page.on("pageerror", errors.append)
    await page.goto(report.as_uri())
    await expect(page.locator("h1")).to_contain_text("Spring Open")
    for first in ("Dee", NASTY):
        await page.get_by_role("button", name="Games examined").click()
        await expect(page.locator(".field .name").first).to_have_text(first)
    async with page.expect_download() as download:
        await page.get_by_text("Download as CSV").click()
    assert "\n1,Dee,1700,game,2,2," in (await (await download.value).path()).read_text()

    await page.get_by_role("link", name="Dee").click()
    await page.get_by_role("button", name="Show").first.click()
    await page.locator(".moves tbody button").last.click()
    move = await page.locator(".moves .current button").inner_text()
    await expect(page.locator(".viewer [aria-live]")).to_have_text(f"Before {move}")

    await page.go_back()
    await page.get_by_role("link", name=NASTY).click()
    await page.get_by_role("button", name="Show").click()
    viewer = page.locator("article:target .viewer")
    await viewer.get_by_role("button", name="Next move").click()
    for _ in moves:
        await page.keyboard.press("ArrowRight")
    shown = await viewer.locator("[data-square]").evaluate_all(
        "uses => Object.fromEntries(uses.map(use => [use.dataset.square, use.href.baseVal]))"
    )
    assert shown == {
        chess.square_name(square): f"#{chess.COLOR_NAMES[p.color]}-{chess.piece_name(p.piece_type)}"
        for square, p in board.piece_map().items()
    }
    assert not errors and await page.locator("img").count() == 0
    await page.close()
