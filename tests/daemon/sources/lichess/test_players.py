import asyncio

import pytest

from kibitzd.config import Settings
from kibitzd.sources.lichess import past_games, teams
from kibitzd.sources.player_list import read_lichess_names
from kibitzd_models.errors import InputError
from support.daemon import assert_played, until
from support.games import random_script


async def test_a_user_is_followed_from_game_to_game(watch, lichess):
    first, second = random_script(1), random_script(2, white="Cy", black="Ann")
    lichess.start(first, played=8)
    async with watch("@ANN", once=False) as daemon:
        await daemon.sees("game_started")
        lichess.finish(first.id)
        lichess.start(second)
        await daemon.sees("game_started", 2)
        lichess.finish(second.id)
        await daemon.sees("game_ended", 2)
        assert_played(daemon.events(), [first, second])


async def test_a_game_played_wholly_within_a_pause_is_fetched(watch, lichess):
    first, missed = random_script(1), random_script(2)
    lichess.start(first, played=8)
    async with watch("@ann", once=False, pause_s=1) as daemon:
        await daemon.sees("game_started")
        lichess.refuse_next = 1
        await until(lambda: lichess.refused_at)
        lichess.start(missed)
        lichess.finish(first.id)
        lichess.finish(missed.id)
        await daemon.sees("game_ended", 2)
        assert_played(daemon.events(), [first, missed])


async def test_an_outage_is_made_up_for_though_the_people_followed_have_changed(
    watch, lichess, tmp_path
):
    lichess.users |= {"ann", "cy", "di", "ed"}
    (league := tmp_path / "league").write_text("ann\ndi")
    async with watch("@cy", players=str(league), once=False):
        await until(lambda: lichess.count("/api/users/status") > 1)
    scripts = [random_script(n, 6, white=name) for n, name in enumerate(("Ann", "Cy", "Ed"))]
    for script in scripts:
        lichess.start(script)
        lichess.finish(script.id)
    await asyncio.sleep(0.15)  # Four polls, or it is no outage.
    league.write_text("ann")
    async with watch("@cy", "@ed", players=str(league), once=False) as daemon:
        await daemon.sees("game_ended", 2)
    assert_played(daemon.events(), scripts[:2])
    assert not lichess.count("/api/games/user/ed")


async def test_a_league_is_filtered_and_unknown_names_are_reported(watch, lichess, tmp_path, logs):
    wanted = random_script(1, white="P1", black="P2", base=2700, increment=45)
    for script in (
        wanted,
        random_script(2, white="P3", black="P4"),
        random_script(3, white="P5", black="P6", base=2700, rated=False),
        random_script(4, white="P7", black="Outsider", base=2700),
    ):
        lichess.start(script, played=10)
    names = [f"P{number}" for number in range(1, 151)]
    lichess.users |= {name.lower() for name in names}
    (tmp_path / "league.txt").write_text("\n".join([*names, "Typo"]))
    filters = {"speeds": ["classical"], "rated": True, "both_listed": True}
    async with watch(players=str(tmp_path / "league.txt"), **filters) as daemon:
        await daemon.sees("game_started")
        lichess.finish(wanted.id)
        events = await daemon.exits()
    assert_played(events, [wanted])
    assert {event["game"] for event in events} == {wanted.id}
    assert [entry["names"] for entry in logs if "names" in entry] == ["typo"]


async def test_a_team_is_followed(watch, lichess):
    script = random_script(1)
    lichess.start(script, played=8)
    lichess.teams["knights"] = ["bo"]
    async with watch("https://lichess.org/team/knights") as daemon:
        await daemon.sees("game_started")
    assert daemon.events("game_started")[0]["source"] == "team:knights"


@pytest.mark.parametrize(
    ("private", "scope", "followed"),
    [(False, "study:read", True), (True, "team:read", True), (True, "study:read", False)],
)
async def test_only_a_private_team_needs_a_token_to_have_its_scope(
    watch, lichess, logs, private, scope, followed
):
    lichess.start(random_script(1), played=8)
    lichess.teams["knights"], lichess.scopes = ["bo"], {scope}
    lichess.private_teams = {"knights"} if private else set()
    async with watch("lichess.org/team/knights", token="lip_secret") as daemon:
        await (daemon.sees("game_started") if followed else daemon.exits())
    errors = [entry["cause"] for entry in logs if entry["log_level"] == "error"]
    assert len(errors) == (not followed)
    assert all("scopes[]=study:read&scopes[]=team:read" in error for error in errors)


async def test_a_team_too_large_for_lichess_to_list_is_warned_of(watch, lichess, logs, monkeypatch):
    monkeypatch.setattr(teams, "MAX_MEMBERS", 2)
    lichess.start(random_script(1), played=8)
    lichess.teams["knights"], lichess.most_members = ["cy", "ann", "bo"], 2
    async with watch("lichess.org/team/knights") as daemon:
        await daemon.sees("game_started")
    assert [entry["listed"] for entry in logs if "newest members" in entry["event"]] == [2]


@pytest.mark.parametrize("target", ["@nobody", "lichess.org/team/nothing"])
async def test_an_unknown_user_or_team_is_an_error(watch, logs, target):
    async with watch(target) as daemon:
        assert await daemon.exits() == []
    assert daemon.service.ingest.failed
    assert (
        target.split("/")[-1].lstrip("@")
        in next(e for e in logs if e["log_level"] == "error")["cause"]
    )


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_list_of_players_is_read_as_people_write_it(tmp_path, encoding, logs):
    text = '# Round 1\r\nAnn\r\n\r\n@Bo # captain\r\n"Cy",1500\r\nlichess.org/@/Di\r\nno one\r\n'
    (tmp_path / "list").write_bytes(text.encode(encoding))
    assert read_lichess_names(tmp_path / "list") == {"ann", "bo", "cy", "di"}
    assert [entry["line"] for entry in logs] == [7]


def test_an_empty_list_of_players_is_an_error(tmp_path):
    (tmp_path / "list").write_text("# nobody\n")
    with pytest.raises(InputError, match="lists no players"):
        read_lichess_names(tmp_path / "list")


async def test_a_named_user_s_game_is_kept_though_the_league_would_not_want_it(
    watch, lichess, tmp_path
):
    lichess.start(random_script(1, white="Zed"), played=8)
    (tmp_path / "league").write_text("bo")
    async with watch("@zed", players=str(tmp_path / "league"), both_listed=True) as daemon:
        await daemon.sees("game_started")


@pytest.mark.parametrize(
    ("standard", "found"), [(range(0, 60, 2), [58, 56, 54, 52]), ([0, 58], [58])]
)
async def test_other_variants_in_a_history_are_passed_over_but_not_without_end(
    lichess, tmp_path, monkeypatch, standard, found
):
    monkeypatch.setattr(past_games, "_PAGE_GAP_S", 0)
    for number in range(60):
        variant = "standard" if number in standard else "atomic"
        live = lichess.start(random_script(number, 2, variant=variant), played=2)
        live.over, live.created = True, 1_700_000_000_000 + number
    settings = Settings(data_dir=str(tmp_path), lichess_url=lichess.url)
    games = await past_games.download_past_games(settings, None, {"ann": "Ann"}, 4, None, tmp_path)
    assert [game.id for game in games["ann"]] == [f"g{number:07}" for number in found]
