"""The page of one game in Chromium, against the real daemon."""

import re
import time

import chess
import msgspec
import pytest
from playwright.async_api import expect

from support import engine_events as made_up
from support.games import OPERA, scripted
from support.web_server import serving, site_settings

pytestmark = pytest.mark.asyncio(loop_scope="module")
GAME = scripted(OPERA, base=3600)


async def shows(page, board):
    await expect(page.locator(".chessboard")).to_have_attribute(
        "aria-label", f"Position {board.fen()}"
    )


async def point_at(page, square):
    box, index = await page.locator(".chessboard").bounding_box(), chess.parse_square(square)
    column, row = chess.square_file(index) + 0.5, 7.5 - chess.square_rank(index)
    await page.mouse.move(box["x"] + box["width"] * column / 8, box["y"] + box["height"] * row / 8)


async def drag(page, start, end):
    await point_at(page, start)
    await page.mouse.down()
    await point_at(page, end)
    await page.mouse.up()


async def test_each_likely_move_has_its_odds_eval_and_line_and_the_odds_follow_the_think(
    browse, settings, bundle, time_passes
):
    odds, later = {"Qb3": 0.7, "O-O": 0.2}, {600: {"O-O": 0.55, "Qb3": 0.35}}
    lines = [(120, "Qb3 Qe7 Qxb7"), (156, "O-O Be7")]
    async with serving(settings, bundle) as site:
        for plies in (11, 12):
            await site.show(GAME, plies)
        await site.publish(made_up.refined(GAME, 12, think_range_s=(10, 240)))
        page = await browse(site, "/#game0001", "viewer")
        await expect(page.locator(".search")).to_have_text("quick search")
        await site.publish(made_up.judgement(GAME, 12))  # It searched deeper, so its score counts.
        await expect(page.locator(".odds").last).to_have_text("Engine+1.2")
        await site.publish(made_up.analysis(GAME, 12, odds, lines, if_thinking=later))
        rows = page.locator(".candidates li")
        await expect(rows).to_have_text(["Qb370%+1.27.Qb3 Qe7 8.Qxb7", "O-Oengine20%+1.67.O-O Be7"])
        await expect(page.locator(".search")).to_have_text("depth 22 · 1.5M nodes")
        await expect(page.locator(".mistake b")).to_have_text("10%")
        await expect(page.locator(".think")).to_contain_text("expected about 48 s (10 s to 4 min)")
        await expect(page.locator(".opening")).to_contain_text("Philidor Defense")

        time_passes(600)
        await expect(page.locator(".think.long")).to_contain_text("Thinking for 1")
        await expect(rows.first).to_contain_text("O-O▲ from 20%engine55%+1.6")
        assert (await site.get("/api/caption", "viewer"))[0]["move_1_chance"] == "55%"


async def test_a_past_move_has_the_odds_that_were_shown_and_a_phone_can_step_back_to_live(
    browse, settings, bundle
):
    game = scripted("e4 e5 Ke2 Ke7", tags={"Opening": "Bongcloud"})
    game.clocks[2] = 178
    async with serving(settings, bundle) as site:
        for plies, odds in enumerate(({"d4": 0.5}, {"c5": 0.5}, {"Ke2": 0.91})):
            await site.show(game, plies)
            await site.publish(made_up.refined(game, plies, odds))
        await site.show(game, 3)
        page = await browse(site, "/#game0001", "viewer", width=390)
        await expect(page.locator(".hit-rate")).to_have_text("predicted 1 of 3 (33%)")
        await expect(page.locator(".moves button").last).to_have_attribute(
            "title", re.compile("^91% expected")
        )
        await page.get_by_label("Step back").click()
        await shows(page, game.board(2))
        await expect(page.locator(".candidates .chance")).to_have_text("91%")
        await expect(page.locator(".think p > *")).to_have_text(["Took 4 s", "expected about 48 s"])
        await site.show(game, 4)
        await expect(page.locator(".moves button")).to_have_count(4)
        await shows(page, game.board(2))
        await page.get_by_text("Back to live").click()
        await shows(page, game.board(4))
        await expect(page.locator(".opening")).to_have_text(
            re.compile("Bongcloud( · 2.Ke[27] left the book)?")
        )
        assert await page.evaluate("document.documentElement.scrollWidth") <= 390


async def test_only_confirmed_marks_are_shown_and_the_recap_follows_revisions(
    browse, settings, bundle
):
    game = scripted("e4 e5 Nf3 Nc6 Ng1 Ke7 Ke2 Kd6 Kd3 Kc5")
    game.clocks = [180, 180, 172, 177, 114, 174, 113, 171, 112, 168]
    errors = {6: ("blunder", 0.3), 7: ("mistake", 0.12)}
    async with serving(settings, bundle) as site:
        await site.show(game)
        await site.publish(
            *(made_up.judgement(game, ply, *errors.get(ply, ())) for ply in range(1, 10)),
            made_up.judgement(game, 10, "blunder", 0.2, confirmed=False),
            flag := made_up.brilliance(game, 9),
        )
        page = await browse(site, "/#game0001")
        marked = page.locator(".moves button:not([data-mark='']) .san")
        await expect(marked).to_have_text(["Ke7??", "Ke2?", "Kd3!!"])
        await expect(page.locator(".graph circle")).to_have_count(3)
        await expect(page.locator(".opening")).to_contain_text("left the book")
        await expect(page.locator(".recap")).to_contain_text("Best moves")
        await expect(page.locator(".recap")).to_contain_text("5.Kd3!!")

        await site.publish(made_up.judgement(game, 7, revised=True), made_up.withdrawal(flag))
        await expect(marked).to_have_text(["Ke7??"])
        # Black's moves score 100, 100, 24.8, 100 and 40.0, whose means are 73.0 and 52.4.
        await expect(page.locator(".recap tr:not(:first-child) td")).to_have_text(
            ["100%", "63%", "0, 0, 0", "0, 0, 1", "1:18", "0:22", "60 s, 3.Ng1", "5 s, 2…Nc6"]
        )
        await page.get_by_role("button", name="3…Ke7??").click()
        await shows(page, game.board(5))


async def test_the_operator_tries_a_line_steps_back_and_returns_and_no_event_is_emitted(
    browse, settings, bundle, pool
):
    game = scripted("h4 g5 hxg5 h6 gxh6 a6 h7 a5 Nf3")
    deepening = msgspec.structs.replace(settings, effort=50_000)
    async with serving(deepening, bundle, pool) as site:
        await site.show(game, 8)
        page, viewer = [await browse(site, "/#game0001", role) for role in ("operator", "viewer")]
        await expect(page.locator(".chessboard.movable")).to_be_visible()
        await drag(page, "e2", "e5")
        await drag(page, "h7", "g8")
        await page.locator("[data-move=h7g8n]").click()
        (tried := game.board(8)).push_san("hxg8=N")
        await shows(page, tried)
        await expect(page.locator(".forecast h2")).to_contain_text("Bo would play")
        await expect(page.locator(".candidates .line").first).to_contain_text("5…")
        await drag(page, "h8", "h1")
        await expect(page.locator(".variation button")).to_have_text(["5.hxg8=N", "Rxh1"])
        await site.show(game, 9)
        await page.keyboard.press("ArrowLeft")
        await shows(page, tried)
        await page.get_by_text("Back to live").click()
        await shows(page, game.board(9))

        await shows(viewer, game.board(9))
        await expect(viewer.locator(".chessboard.movable")).to_have_count(0)
        question = {"game": game.id, "ply": 8, "moves": ["h7g8n"]}
        assert (await site.request("/api/what-if", "viewer", "POST", json=question))[0] == 403
        for wrong in ({"moves": ["e2e5"]}, {"moves": ["0000"]}, {"ply": 10}, {"step": 99}):
            assert (await site.request("/api/what-if", method="POST", json=question | wrong))[
                0
            ] == 400
        told = site.journal()
    assert {event["game"] for event in told if "game" in event} == {game.id}
    assert tried.fen() not in {event.get("fen") for event in told}


async def test_a_viewer_behind_by_plies_sees_no_withdrawn_move_and_nothing_ahead(
    browse, tmp_path, bundle
):
    wrong, right = scripted("e4 c5 a3 a6 h3"), scripted("e4 c5 Nf3 d6 d4 cxd4")
    wrong.tags = right.tags = {"Opening": "Sicilian Defense: Open"}
    async with serving(site_settings(tmp_path, delay=["3plies"]), bundle) as site:
        page = await browse(site, "/#game0001", "viewer")
        await site.show(wrong, 5)
        await site.publish(made_up.analysis(wrong, 5, {"h6": 0.5}, [(777, "h6")]))
        for plies in (2, 6):
            await site.show(right, plies)
        await expect(page.locator(".moves .san")).to_have_text(["e4", "c5", "Nf3"])
        await expect(page.locator(".opening")).to_have_text("Sicilian Defense")
        await expect(page.locator(".think")).not_to_contain_text("Thinking")
        async with site.socket("/api/events?after=0", "viewer") as socket:
            heard = [await socket.receive_json()]
            while (heard[-1]["type"], heard[-1].get("ply")) != ("prediction", 4):
                heard.append(await socket.receive_json())
    assert [event["san"] for event in heard if event["type"] == "move"] == ["e4", "c5", "Nf3"]
    assert "Open" not in str(heard) and "analysis" not in {event["type"] for event in heard}


@pytest.mark.parametrize("step_s", [3600, -3600])
async def test_setting_the_system_s_clock_neither_releases_moves_nor_holds_them(
    browse, tmp_path, bundle, time_passes, monkeypatch, step_s
):
    async with serving(site_settings(tmp_path, delay=["15m"]), bundle) as site:
        page = await browse(site, "/#game0001", "viewer")
        await site.show(GAME, 4)
        wall_clock = time.time
        monkeypatch.setattr(time, "time", lambda: wall_clock() + step_s)
        await site.show(GAME, 5)
        assert await site.get("/api/games", "viewer") == []
        time_passes(900)
        await shows(page, GAME.board(5))
