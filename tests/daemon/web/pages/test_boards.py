"""The grid, the standings and the operator's controls in Chromium, against the real daemon."""

import asyncio
import re
from dataclasses import replace

import pytest
from playwright.async_api import expect

from kibitzd.cli.commands import demo
from kibitzd.web.access_rules import links
from kibitzd_models.game import Player
from kibitzd_models.io.game_files import read_games
from support import engine_events
from support.daemon import until
from support.games import DATA, OPERA, game_of, needs_data, random_script, scripted
from support.web_server import serving, site_settings, team_round

pytestmark = pytest.mark.asyncio(loop_scope="module")
NASTY = "<script>alert(1)</script><img src=x>"
WHITE_NAMES_IN_ORDER = """[...document.querySelectorAll(".card:not([hidden])")]
    .sort((a, b) => a.style.order - b.style.order)
    .map((card) => card.querySelectorAll(".name")[1].textContent).join()"""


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
        await expect(page.locator(".moves button")).to_have_count(10)
        for key, current in (("ArrowLeft", "Qxf3"), ("ArrowLeft", "Bxf3"), ("End", "dxe5")):
            await page.keyboard.press(key)
            await expect(page.locator(".moves [aria-current] .san")).to_have_text(current)
        await page.get_by_role("button", name="Feature").click()
        await expect(page.get_by_text("Featured")).to_have_attribute("aria-pressed", "true")

        overlay = await browse(site, "/overlay/prediction", "viewer")
        await expect(overlay.locator("#stage")).to_have_css("opacity", "1")
        await expect(overlay.locator("body")).to_have_css("background-color", "rgba(0, 0, 0, 0)")
        await page.click("#hide")
        await expect(overlay.locator("#stage")).to_have_css("opacity", "0")
        await page.get_by_role("button", name="Drop").click()
        await expect(page.locator("#count")).to_have_text("Waiting for games")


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


async def grid_shows(page, *names):
    await page.wait_for_function(f"names => {WHITE_NAMES_IN_ORDER} === names", arg=",".join(names))


async def test_the_grid_searches_puts_live_boards_first_and_remembers_its_sort_and_place(
    browse, settings, bundle
):
    long_name = "Praggnanandhaa Rameshbabu Bhāratiya Grandmaster"
    names = ["Done", long_name, *(f"W{n}" for n in range(3, 9))]
    scripts = [
        random_script(n, 6, white=name, rating=2000 + n, tags={"Round": f"1.{n}"})
        for n, name in enumerate(names, 1)
    ]
    scripts[2].tags["WhiteTeam"] = "Norway"
    async with serving(settings, bundle) as site:
        for script in scripts:
            await site.show(script, None if script.white == "Done" else 4)
        await site.publish(engine_events.refined(scripts[1], 4, white_cp=300))
        page = await browse(site, "/", width=700)
        await page.select_option("#sort", "board")
        await grid_shows(page, *names[1:], "Done")
        card = page.locator(".card", has_text=long_name)
        await expect(card.locator(".eval-bar")).to_have_attribute("aria-label", "Evaluation +3.0")
        player = card.locator(".player").last
        assert await player.evaluate("one => one.scrollWidth <= one.clientWidth")
        for text, found in (("bharatiya", long_name), ("NORWAY", "W3")):
            await page.fill("#search", text)
            await grid_shows(page, found)
        await page.fill("#search", "")

        await page.select_option("#sort", "rating")
        await page.evaluate("scrollTo(0, 500)")
        await page.wait_for_function("() => sessionStorage.scroll === '500'")
        await page.evaluate("location.hash = 'g0000003'")
        await page.get_by_text("All boards").click()
        await page.wait_for_function("() => scrollY === 500")
        await page.reload()
        await grid_shows(page, *names[:0:-1], "Done")
        await page.wait_for_function("() => scrollY === 500")


async def test_standings_have_each_match_s_score_and_odds_and_outlast_the_boards(
    browse, settings, bundle, time_passes
):
    top, second = team_round(1)
    async with serving(settings, bundle) as site:
        await site.show(top)
        await site.show(second, 4)
        await site.publish(engine_events.refined(second, 4, outcome=(0.3, 0.5, 0.2)))
        page = await browse(site, "/", "viewer")
        await page.get_by_role("link", name="Standings").click()
        await expect(page.locator(".match-score")).to_have_text("India1 \u2013 0Norway")
        # Norway has White on the second board, and must win there to draw the match.
        await expect(page.locator(".match .bar span")).to_have_text(["Win 70%", "Draw 30%", ""])
        await site.show(replace(second, winner=None))
    time_passes(3 * 24 * 3600)
    async with serving(settings, bundle) as site:
        assert await site.get("/api/games") == []
        rows = page.locator(".standings").first.locator("tr:not(:first-child)")
        await expect(rows).to_have_text(["1India121½", "2Norway10½"])


async def test_a_round_paired_long_ago_is_still_there_after_a_restart(
    browse, settings, bundle, time_passes
):
    followed, forgotten = random_script(1, white="Followed"), random_script(2, white="Forgotten")
    async with serving(settings, bundle) as site:
        for script in (followed, forgotten):
            await site.show(script, 0)
    time_passes(13 * 3600)
    async with serving(settings, bundle) as site:
        page = await browse(site, "/", "viewer")
        await site.show(followed, 3)
        await grid_shows(page, "Followed")
        await expect(page.locator(".chessboard")).to_have_attribute(
            "aria-label", f"Position {followed.board(3).fen()}"
        )


async def test_a_running_game_whose_start_the_journal_has_trimmed_is_there_after_a_restart(
    settings, bundle
):
    script = random_script(1)
    async with serving(settings, bundle) as site:
        await site.show(script, 6)
        await site.service.in_worker(site.service.recorder._running_games.copy)
        await site.service.in_worker(site.service.journal.prune, 8)
    async with serving(settings, bundle) as site:
        await site.show(script, 7)
        game = await site.get(f"/api/game-view/{script.id}", "viewer")
    assert [move["uci"] for move in game["history"]] == script.ucis[:7]


async def test_a_drop_can_be_undone_and_following_can_be_stopped(browse, settings, bundle, lichess):
    lichess.start(scripted(OPERA, white="Single"), played=8)
    lichess.broadcast("round001", random_script(1, white="Relayed"), 5)
    game, broadcast = f"{lichess.url}/game0001", f"{lichess.url}/broadcast/a/b/round001"

    async def paste(address):
        await page.fill("#target", address)
        await page.keyboard.press("Enter")
        await expect(page.locator("#target")).to_have_value("")

    async with serving(settings, bundle) as site:
        page = await browse(site, "/")
        await paste(game)
        for undo in ("Undo", "Restore Single", None):
            await page.locator(".card").click()
            await page.get_by_role("button", name="Drop").click()
            await grid_shows(page)
            await until(lambda: not lichess.open["game"])
            if undo == "Restore Single":
                await page.get_by_text("1 dropped").click()
            await (page.get_by_role("button", name=undo).click() if undo else paste(game))
            await grid_shows(page, "Single")
            await until(lambda: lichess.open["game"])

        await paste(broadcast)
        await expect(page.locator(".card")).to_have_count(2)
        await page.locator(".chip", has_text=broadcast).click()
        await grid_shows(page, "Single")
        await page.locator(".chip").click()
        await grid_shows(page)
        await until(lambda: not lichess.open.total())
    async with serving(settings, bundle) as site:
        assert await site.get("/api/games", "viewer") == []


async def test_a_mistyped_address_is_explained_to_the_operator_and_to_no_viewer(
    browse, settings, bundle, lichess
):
    async with serving(settings, bundle) as site:
        operator, viewer = [await browse(site, "/", role) for role in ("operator", "viewer")]
        for address, cause in ((f"{lichess.url}/nothing1", "no such game"), ("@Nobdy", "Nobdy")):
            await site.order(follow=address)
            await expect(operator.locator("#notice")).to_contain_text(cause)
        await site.show(scripted(OPERA), 2)
        await expect(viewer.locator(".card")).to_have_count(1)
        await expect(viewer.locator("#notice")).to_be_empty()
        for _ in range(2):
            await operator.locator(".chip").first.click()
            await expect(operator.locator(".chip")).to_have_count(1 - _)
        await expect(operator.locator("#notice")).to_be_empty()


async def test_an_illegal_move_that_rolls_the_board_back_is_announced(browse, tmp_path, bundle):
    path, text = tmp_path / "round.pgn", scripted(OPERA).pgn(8)
    path.write_text(text)
    async with serving(site_settings(tmp_path / "data", targets=[str(path)]), bundle) as site:
        operator, viewer = [await browse(site, "/", role) for role in ("operator", "viewer")]
        await expect(viewer.locator(".card")).to_have_count(1)
        path.write_text(text.replace("Bg4", "Bg3"))
        await expect(viewer.locator(".card .warning")).to_have_text(
            "The source withdrew 3 plies, from 3…Bg4"
        )
        await expect(operator.locator("#notice")).to_contain_text("Bg3")
        await expect(viewer.locator("#notice")).to_be_empty()


async def test_a_wrong_token_gets_a_page_and_the_viewer_s_link_opens_the_boards(
    browse, settings, bundle
):
    async with serving(settings, bundle) as site:
        page = await browse(site, "/", "viewer")
        assert (await page.goto(f"{site.url}/?token=wrong")).status == 401
        await expect(page.locator("main")).to_contain_text("kibitzd links")
        printed = links("127.0.0.1", int(site.url.rpartition(":")[2]), site.tokens)
        await page.goto(next(line.split()[1] for line in printed if line.startswith("Viewers")))
        await expect(page.locator("#count")).to_have_text("Waiting for games")
        await expect(page.locator("#hide")).to_be_hidden()


async def test_the_demo_s_boards_start_again_when_they_end(browse, settings, bundle, monkeypatch):
    monkeypatch.setattr(demo, "_RECAP_S", 0)
    async with serving(settings, bundle) as site:
        showcase = asyncio.create_task(demo._play_showcase(site.service.ingest, 1000, 2, True))
        await until(lambda: site.service.recorder.counts["game_started"] >= 4 or showcase.done())
        assert showcase.cancel()
        page = await browse(site, "/")
        await expect(page.locator(".card .head")).to_contain_text(["synthetic clocks"] * 2)
        await expect(page.locator(".card")).to_have_count(2)
