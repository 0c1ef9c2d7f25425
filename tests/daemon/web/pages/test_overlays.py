"""The overlays and their composer in Chromium, against the real daemon."""

import re
from dataclasses import replace
from itertools import combinations

import pytest
from playwright.async_api import expect

from kibitzd.web.overlays import scene
from support import engine_events as made_up
from support.games import LEGAL, OPERA, random_script, scripted
from support.web_server import ROUND, serving, team_round

pytestmark = pytest.mark.asyncio(loop_scope="module")
OPEN, WOMEN = (ROUND._replace(source=f"pgn:{name}.pgn") for name in ("open", "women"))


def pairing(number, white, black, round_tag, event="Open", base=5400):
    tags = {"Round": round_tag, "Event": event}
    return random_script(number, 12, white=white, black=black, base=base, tags=tags)


async def overlay(browse, site, path):
    return (await browse(site, f"/overlay/{path}", "viewer")).locator("#stage.shown")


async def shows_white(board, name):
    await expect(board.locator(".name").last).to_have_text(name)


async def caption(site, options=""):
    return (await site.get(f"/api/caption?{options}", "viewer"))[0]


async def test_board_n_is_the_tagged_board_of_the_named_event(browse, settings, bundle):
    second, third = pairing(2, "C", "D", "3.2"), pairing(3, "E", "F", "3.3")
    women = pairing(4, "G", "H", "3.2", "Women's Open")
    async with serving(settings, bundle) as site:
        for script, feed in ((third, OPEN), (second, OPEN), (women, WOMEN)):
            await site.show(script, 2, feed)
        board = await overlay(browse, site, "board?board=2")
        await shows_white(board, "C")
        await shows_white(await overlay(browse, site, "board?board=2&event=women"), "G")
        for options, name in (("board=1", ""), ("board=2&event=women.pgn", "G"), ("event=x", "")):
            assert (await caption(site, options))["white"] == name

        await site.order(drop=second.id)
        await expect(board).to_have_count(0)
        await site.order(restore=second.id)
        for script in (second, third):
            await site.show(script, None, OPEN)
        await site.show(women, 4, WOMEN)
        await expect(board.locator(".clock")).to_have_text(["0", "1"])
        await shows_white(board, "C")


@pytest.mark.parametrize("tags", [("1.1", "1.2", "2.1"), ("?", "?", "?")])
async def test_scenes_reach_the_next_round_and_a_game_with_no_result_does_not_pull_them_back(
    browse, settings, bundle, tags
):
    first, left_over = pairing(1, "A", "B", tags[0]), pairing(2, "C", "D", tags[1])
    following = pairing(3, "D", "A", tags[2])
    async with serving(settings, bundle) as site:
        await site.show(first)
        await site.show(left_over, 4)
        await site.show(following, 0)
        boards = [await overlay(browse, site, path) for path in ("board?board=1", "board")]
        for board, name in zip(boards, "AC", strict=True):
            await shows_white(board, name)
        for plies in (1, None):
            await site.show(following, plies)
            await site.show(left_over, 5)
            await shows_white(boards[0], "D")
            assert (await caption(site, "board=1"))["white"] == "D"
            if plies:
                await shows_white(boards[1], "D")


async def test_the_automatic_overlay_leaves_a_stalled_game_and_can_follow_the_drama(
    browse, settings, bundle, time_passes
):
    stalling, other = pairing(1, "A", "B", "1.1", base=1500), pairing(2, "C", "D", "1.2")
    async with serving(settings, bundle) as site:
        for script in (stalling, other):
            await site.show(script, 4)
        await site.publish(made_up.judgement(other, 4, "mistake", 0.1))
        steady = await overlay(browse, site, "board")
        dramatic = await overlay(browse, site, "board?follow=drama&hold=600")
        await shows_white(dramatic, "C")
        await site.publish(made_up.judgement(stalling, 4, "blunder", 0.5))
        assert (await caption(site, "follow=drama&hold=600"))["white"] == "C"
        time_passes(600)
        await shows_white(dramatic, "A")
        await shows_white(steady, "A")
        time_passes(1100)
        await shows_white(steady, "C")


async def test_the_caption_and_the_overlays_agree_and_a_delay_starts_with_the_past(
    browse, settings, bundle, time_passes
):
    game, options = scripted(OPERA, base=5400), "game=game0001&delay=900"
    async with serving(settings, bundle) as site:
        await site.show(game, 4)
        await site.publish(made_up.refined(game, 4, {"d4": 0.625, "Bc4": 0.004}, white_cp=-25))
        time_passes(1000)
        await site.show(game, 5)
        panel, bar, board = [
            await overlay(browse, site, f"{kind}?{options}")
            for kind in ("prediction", "bar", "board")
        ]
        await expect(panel.locator("li")).to_have_text(["d463%", "Bc4engine<1%"])
        await expect(bar.locator(".odds").last).to_have_text("Engine-0.3")
        row = await caption(site, options)
        fields = "last_move", "move_1_chance", "move_2_chance", "engine_score", "think"
        assert [row[name] for name in fields] == ["d6", "63%", "<1%", "-0.3", "48 s"]
        await expect(board.locator(".nameplate").first).to_have_text(
            f"Bo {row['black_rating']}{row['black_clock']}"
        )
        assert "1:2" in row["white_clock"]  # It has run for 100 seconds.

        row = await caption(site, f"{options}&engine=0")
        assert (row["move_1"], row["engine_move"], row["engine_score"]) == ("d4", "", "")
        plain = await overlay(browse, site, f"prediction?{options}&engine=0")
        await expect(plain).to_have_text("Annwill playd463%Bc4<1%in about 48 s")
        time_passes(900)
        await expect(panel.locator("h2 .name")).to_have_text("Bo")


async def test_new_numbers_wait_for_the_first_search_and_then_follow_each_deeper_one(
    browse, settings, bundle, monkeypatch
):
    game = scripted(OPERA, base=5400)
    monkeypatch.setattr(scene, "_SEARCH_WAIT_S", 3000)
    monkeypatch.setattr(
        "kibitzd.web.live_state.Scenes",
        lambda *args, has_engine: scene.Scenes(*args, has_engine=True),
    )
    async with serving(settings, bundle) as site:
        await site.show(game, 4)
        await site.publish(made_up.refined(game, 4, {"d4": 0.5}))
        panel = await overlay(browse, site, "prediction?engine=0")
        await expect(panel.locator("li")).to_have_text("d450%")
        await site.show(game, 5)
        await expect(panel).to_have_class(re.compile("outdated"))
        await expect(panel.locator("li")).to_have_text("d450%")
        await site.publish(made_up.refined(game, 5, {"exd4": 0.5}))
        await expect(panel.locator("li")).to_have_text("exd450%")
        await site.publish(made_up.analysis(game, 5, {"Nf6": 0.6}, [(0, "Nf6")]))
        await expect(panel.locator("li")).to_have_text("Nf660%")


async def test_hide_acts_at_once_and_says_so_if_it_fails(browse, settings, bundle, time_passes):
    async with serving(settings, bundle) as site:
        await site.show(scripted(OPERA), 4)
        time_passes(3600)
        board, page = await overlay(browse, site, "board?delay=3600"), await browse(site, "/")
        await expect(board).to_have_count(1)
        await page.click("#hide")
        await expect(board).to_have_count(0)
        assert not any((await caption(site, "delay=3600")).values())
        await expect(page.locator("#hide")).to_have_text("Overlays hidden: show")
        await page.click("#hide")
        await expect(page.locator("#hide")).to_have_text("Hide overlays")
    await page.click("#hide")
    await expect(page.locator("#toast")).to_contain_text("NOT hidden")


async def test_a_banner_fires_only_for_a_move_seen_live_and_no_older_one_cuts_it_short(
    browse, settings, bundle, time_passes
):
    game = scripted(OPERA)
    async with serving(settings, bundle) as site:
        await site.show(game, 18)
    async with serving(settings, bundle) as site:
        banner = await overlay(browse, site, "banner?game=game0001&engine=0")
        await site.show(game, 19)
        await site.publish(made_up.brilliance(game, 19))
        assert (await caption(site))["brilliancy"] == ""
        await site.show(game, 21)
        await site.publish(live := made_up.brilliance(game, 21), made_up.brilliance(game, 9))
        await expect(banner).to_have_text("!!Bxb5+!!AnnGives up the queen.")
        await site.publish(made_up.withdrawal(live))
        await expect(banner).to_have_count(0)

        await site.show(game, 23)
        await site.publish(made_up.brilliance(game, 23))
        assert (await caption(site))["brilliancy"] == "O-O-O!!"
        time_passes(12)
        assert (await caption(site))["brilliancy"] == ""


async def test_a_real_brilliancy_fires_the_banner_and_a_takeback_removes_it(
    browse, settings, bundle, pool
):
    game = scripted(f"{LEGAL} Nxe5 dxe5")
    async with serving(settings, bundle, pool) as site:
        await site.show(game, 8)
        banner = await overlay(browse, site, "banner")
        await site.show(game, 9)
        await expect(banner).to_contain_text("Nxe5!!Ann")
        await site.show(game, 8)
        assert (await caption(site))["brilliancy"] == ""
        await expect(banner).to_have_count(0)


async def test_a_mate_with_no_result_clears_the_prediction_and_stops_the_clocks(
    browse, settings, bundle, time_passes
):
    game = scripted(OPERA, base=5400)
    async with serving(settings, bundle) as site:
        await site.show(game, 32)
        panel = await overlay(browse, site, "prediction")
        await expect(panel).to_contain_text("Rd8#")
        await site.show(game, 33)
        await expect(panel).to_have_count(0)
        row = await caption(site)
        time_passes(100)
        assert await caption(site) == row and row["last_move"] == "Rd8#"


async def test_a_correction_gives_no_time_back_and_a_corrected_clock_is_shown(
    browse, settings, bundle, time_passes
):
    def game(sans, white_s=5400):
        return replace(scripted(sans), clocks=[5400, 5400, white_s, 5400, 4000])

    async with serving(settings, bundle) as site:
        await site.show(game("e4 e5 Nf3 d6"), 4)
        board = await overlay(browse, site, "board")
        time_passes(1800)
        for sans, plies in (("e4 c5 Nf3 d6", 4), ("e4 c5 Nf3 d6 d4", 5), ("e4 c5 Nf3 d6", 4)):
            await site.show(game(sans), plies)
        await expect(board.locator(".clock").last).to_have_text(re.compile(r"^5\d:"))
        await site.show(game("e4 c5 Nf3 d6", white_s=3600), 4)
        await expect(board.locator(".clock").last).to_have_text(re.compile(r"^2\d:"))


async def test_the_match_and_the_standings_go_on_air(browse, settings, bundle):
    (top, second), following = team_round(1), team_round(2)
    async with serving(settings, bundle) as site:
        for script in (top, second):
            await site.show(replace(script, winner="white" if script is top else None))
        for script in following:
            await site.show(script, 2)
            await site.publish(made_up.refined(script, 2, outcome=(0.5, 0.5, 0)))
        match = await overlay(browse, site, "match?team=norway")
        await expect(match.locator("h2")).to_have_text("India0 \u2013 0Norway")
        await expect(match.locator(".bar span")).to_have_text(["25%", "Draw 50%", "25%"])
        row = await caption(site, "team=Norway&board=2")
        assert (row["white"], row["team_2"], row["match_draw_chance"]) == ("N2", "Norway", "50%")
        standings = await overlay(browse, site, "standings?rows=1")
        await expect(standings.locator("td")).to_have_text(["1", "India", "1", "2", "1½"])


async def test_the_composer_copies_at_once_keeps_its_options_and_no_panels_overlap(
    browse, settings, bundle
):
    game = scripted(OPERA)
    async with serving(settings, bundle) as site:
        await site.show(game, 18)
        page = await browse(site, "/overlay/")
        await page.context.grant_permissions(["clipboard-read", "clipboard-write"])
        await page.select_option("[name=which]", "game=game0001")
        await page.locator("[name=scale]").press_sequentially("1.5")
        await page.get_by_text("Copy").first.click()
        await page.wait_for_function("() => navigator.clipboard.readText()")
        copied = await page.evaluate("navigator.clipboard.readText()")
        assert "scale=1.5" in copied and "game=game0001" in copied

        await page.reload()
        await expect(page.locator(".address input").first).to_have_value(copied)
        await expect(page.frame_locator("[title=Board]").locator("#stage.shown")).to_be_visible()
        await site.show(game, 19)
        await site.publish(made_up.brilliance(game, 19))
        boxes = []
        for title in ("Brilliancy", "Prediction", "Board", "Bar"):
            panel = page.frame_locator(f"[title={title}]").locator("#stage.shown")
            boxes.append(await panel.evaluate(MEASURE))
    for box in boxes:
        assert min(box["left"], box["top"]) >= 0 and box["right"] <= 1920 and box["bottom"] <= 1080
    for a, b in combinations(boxes, 2):
        apart = (
            one[end] <= other[start] for one, other in ((a, b), (b, a)) for end, start in EDGES
        )
        assert any(apart), (a, b)


EDGES = (("right", "left"), ("bottom", "top"))
MEASURE = """async (panel) => {
    for (const _ of [1, 2]) await new Promise(requestAnimationFrame);
    return panel.getBoundingClientRect().toJSON();
}"""
