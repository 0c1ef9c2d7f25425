import asyncio
import json
import re
from dataclasses import replace

import pytest

from kibitzd.config import Settings
from kibitzd.sources.lichess import past_games
from kibitzd.sources.lichess.rate_limiter import RateLimiter
from kibitzd.sources.player_list import read_players
from kibitzd_models.game import Game, Player, Turn
from kibitzd_models.game.time_control import TimeControl
from kibitzd_models.io.pgn_reader import pairing_id
from kibitzd_models.predictors.registry import reference_model
from kibitzd_models.profiles.personalizer import Personalizer
from kibitzd_models.profiles.store import ProfileStore
from kibitzd_pipelines.datasets.splits import HoldOut, fingerprint
from kibitzd_pipelines.fair_play import enrolment, monitor
from kibitzd_pipelines.training.fine_tuning import fine_tune
from support.daemon import BRISK, until
from support.games import random_script
from support.synthetic_players import ANN, BO, CY, earlier, later, write


def listing(kibitzd, *names):
    return list(map(json.loads, kibitzd("profiles", "list", *names, "--json")[1].splitlines()))


def test_profiles_are_made_listed_updated_and_deleted(kibitzd, tmp_path):
    games = write(tmp_path / "games.pgn", earlier(ANN), earlier(BO))
    (tmp_path / "names").write_text("player\tgroup\nANN\tx\nbo # a comment\nNobody\n")
    status, _, err = kibitzd(
        "enroll", games, "--players", tmp_path / "names", "--before", "2020-01-21"
    )
    assert status == 1 and "too few games: Nobody has 0" in err
    assert [(p["name"], p["speeds"], p["last_date"]) for p in listing(kibitzd)] == [
        (name, {"blitz": 20}, "2020-01-20") for name in ("Ann", "Bo")
    ]
    kibitzd("replay", write(games, later(ANN, 3)), "--speed", "max", "--no-engine")
    assert kibitzd("profiles", "update")[0] == 0
    (ann,) = listing(kibitzd, "ann")
    assert (ann["speeds"], list(ann["nearest"])) == ({"blitz": 23}, ["Bo"])
    assert kibitzd("profiles", "delete", "Ann")[0] == 0
    assert [profile["name"] for profile in listing(kibitzd)] == ["Bo"]
    assert "Ann has no profile" in kibitzd("profiles", "delete", "Ann")[2]


def test_a_player_in_the_archive_is_enrolled_from_it(kibitzd, tmp_path):
    kibitzd("replay", write(tmp_path / "x.pgn", later(CY, 12)), "--speed", "max", "--no-engine")
    assert kibitzd("enroll", "--player", "cy")[0] == 0
    assert listing(kibitzd)[0]["speeds"] == {"blitz": 12}


def test_a_limit_on_games_applies_to_the_new_ones_alone(enrolled, kibitzd, tmp_path):
    games = write(tmp_path / "x.pgn", later(ANN))
    assert kibitzd("enroll", games, "--player", "Ann", "--games", 12)[0] == 0
    assert [game.date for game in enrolled.games("Ann")] == [
        game.date for game in (*earlier(ANN), *later(ANN)[-12:])
    ]


def test_an_update_leaves_alone_a_profile_that_can_use_no_new_game(
    enrolled, kibitzd, tmp_path, monkeypatch
):
    monkeypatch.setattr(enrolment, "MAX_GAMES", 60)
    short, held, old = (replace(game, result="1-0") for game in later(ANN, 3))
    games = [replace(short.cut(3), result="1-0"), held, replace(old, date="2001-01-01")]
    kibitzd("replay", write(tmp_path / "x.pgn", games), "--speed", "max", "--no-engine")
    HoldOut(games={fingerprint(held)}).save(tmp_path / "data")
    stamps = enrolled.stamps()
    status, _, err = kibitzd("profiles", "update")
    assert status == 0 and "up_to_date=2" in err and enrolled.stamps() == stamps


def test_a_list_keeps_the_commas_in_names(tmp_path):
    (path := tmp_path / "names").write_text(
        '\ufeffName\r\n"Carlsen, Magnus"\r\n@bo;2100\r\ncy,1900\r\n\r\n', "utf-8"
    )
    assert [player.name for player in read_players(path)] == ["Carlsen, Magnus", "bo", "cy"]


def test_identify_ranks_profiles_by_the_moves_and_can_say_nobody(enrolled, kibitzd, tmp_path):
    games = write(tmp_path / "x.pgn", later(BO, under="X"), later(CY), later(ANN, 2))
    names = [part for name in ("X", "Cy", "Ann", "Absent") for part in ("--player", name)]
    status, out, _ = kibitzd("identify", games, *names, "--games", 20, "--json")
    lines = list(map(json.loads, out.splitlines()))
    assert status == 0 and [(line["player"], line["games"], line["verdict"]) for line in lines] == [
        ("X", 20, "Bo"),
        ("Cy", 20, "nobody enrolled"),
        ("Ann", 2, "too few games"),
        ("Absent", 0, "too few games"),
    ]
    assert [candidate["player"] for candidate in lines[0]["candidates"]] == ["Bo", "Ann"]


def test_only_the_chosen_speeds_are_enrolled(kibitzd, tmp_path):
    rapid = TimeControl.of(900, 10)
    slow = [replace(game, time_control=rapid, left_s=()) for game in later(ANN, 10)]
    games = write(tmp_path / "x.pgn", slow, later(ANN)[10:])
    assert kibitzd("enroll", games, "--player", "Ann", "--speeds", "rapid", "--games", 10)[0] == 0
    assert listing(kibitzd)[0]["speeds"] == {"rapid": 10}


def test_a_review_is_one_file_in_which_names_stay_text(enrolled, kibitzd, tmp_path):
    odd = later(BO, 2, under="<script>alert(1)</script>")
    games = write(tmp_path / "x.pgn", later(CY, under="Ann"), odd)
    status, out, _ = kibitzd("review", games, "--out", tmp_path / "r.html", "--no-engine")
    page = (tmp_path / "r.html").read_text()
    assert status == 0 and re.match(
        r"Ann +24 games +identity: alert +assistance: not examined", out
    )
    assert page.count("<script") == 1 and "&lt;script&gt;" in page
    assert 'class="chart"' in page and "Nearest in style: Bo" in page
    assert not re.search(r'(src|href)="(?!#|data:)', page) and "cheat" not in page


def test_a_review_judges_every_game_however_many(enrolled, kibitzd, tmp_path, monkeypatch):
    monkeypatch.setattr(monitor, "MAX_ENTRIES", 2)
    games = write(tmp_path / "x.pgn", later(ANN, 5))
    out = kibitzd("review", games, "--out", tmp_path / "r.html", "--no-engine")[1]
    assert re.match(r"Ann +5 games +identity: nothing unusual", out)


def test_a_review_gives_undated_games_no_date(enrolled, kibitzd, tmp_path):
    undated = [replace(game, date=None, time=None) for game in later(CY, 12, under="Ann")]
    options = ("--out", tmp_path / "r.html", "--no-engine", "--json")
    out = kibitzd("review", write(tmp_path / "x.pgn", undated), *options)[1]
    page, found = (tmp_path / "r.html").read_text(), json.loads(out)["identity"]
    assert found["alerts"] and {step["began"] for step in found["steps"]} == {""}
    assert [step["game"] for step in found["steps"]] == list(map(pairing_id, undated))
    assert "0000000" not in page and not re.search(r",\s*[:<]", page.split("<script")[0])


@pytest.mark.parametrize("margin", [0.1, -0.1])
def test_a_fine_tuned_network_is_kept_only_if_it_wins(
    kibitzd, tmp_path, bundle, monkeypatch, margin
):
    def tilted(*arguments):
        outcome = fine_tune(*arguments)
        return outcome._replace(adapter_log_loss=outcome.log_loss + margin)

    monkeypatch.setattr(enrolment, "fine_tune", tilted)
    games = write(tmp_path / "x.pgn", earlier(ANN))
    assert kibitzd("enroll", games, "--player", "Ann", "--fine-tune")[0] == 0
    profile_store = ProfileStore(tmp_path / "data" / "profiles")
    assert (
        profile_store.network_path("Ann").exists()
        == listing(kibitzd)[0]["fine_tuned"]
        == (margin > 0)
    )

    (personalizer := Personalizer(profile_store, reference_model())).refresh()
    turns = [Turn(Game(white=Player("Ann", 1900)), 0)]
    (anyone,) = bundle.predict(turns)
    own, reference = personalizer.personalize(bundle, turns, [anyone])[0]
    adapted = personalizer.profile_index.get("ann").personalize(turns[0], anyone, anyone.shortlist)
    assert (own.p.tolist() != adapted.p.tolist()) == (margin > 0)
    assert reference.p.tolist() == anyone.p.tolist()  # which is all that attribution sees


@pytest.fixture
def account(lichess):
    for number in range(100):
        live = lichess.start(random_script(number, 12), played=12)
        live.over, live.created = True, 1_700_000_000_000 + 86_400_000 * number


async def test_a_download_gives_way_between_pages_and_resumes(account, lichess, tmp_path):
    settings = Settings(data_dir=str(tmp_path), lichess_url=lichess.url, **BRISK)

    def download():
        return past_games.download_past_games(settings, None, {"ann": "Ann"}, 90, None, tmp_path)

    first = asyncio.create_task(download())
    await until(lambda: lichess.requests)
    async with RateLimiter(tmp_path).turn():  # as a daemon on the same folder would
        await until((tmp_path / "ann.latest.ndjson").read_bytes)
        asked = len(lichess.requests)
        await asyncio.sleep(0.5)
        assert len(lichess.requests) == asked < 3
        first.cancel()
        await asyncio.wait([first])
    games = (await download())["ann"]
    assert [game.id for game in games] == [f"g{number:07}" for number in range(99, 9, -1)]
    assert len(lichess.requests) == 3 and games[0].left_s


async def test_a_lichess_user_is_enrolled_by_name(account, lichess, kibitzd):
    names = ("--player", "@ann", "--player", "ghost", "--before", "2023-12-01")
    status, _, err = await asyncio.to_thread(
        kibitzd, "enroll", *names, "--lichess-url", lichess.url
    )
    assert status == 1 and "does not know the user ghost" in err
    assert [(p["name"], p["speeds"]) for p in listing(kibitzd)] == [("Ann", {"blitz": 17})]


async def test_lichess_is_asked_if_the_archive_s_games_are_too_late(
    account, lichess, kibitzd, tmp_path
):
    watched = [replace(g, date=f"2024-01-{10 + n}") for n, g in enumerate(later(ANN, 10))]
    games = write(tmp_path / "x.pgn", [replace(game.cut(8), result="1-0") for game in watched])
    await asyncio.to_thread(kibitzd, "replay", games, "--speed", "max", "--no-engine")
    options = ("--player", "Ann", "--before", "2023-12-01", "--lichess-url", lichess.url)
    assert (await asyncio.to_thread(kibitzd, "enroll", *options))[0] == 0
    assert listing(kibitzd)[0]["speeds"] == {"blitz": 17}
