import msgspec
import pytest

from kibitzd_models.game.stored_game import StoredGame
from kibitzd_models.game.time_control import TimeControl
from kibitzd_models.io.conventions import Conventions
from kibitzd_models.io.game_files import read_games
from kibitzd_models.io.lichess_json import decode_game
from kibitzd_models.io.pgn_reader import read_pgn
from kibitzd_models.io.pgn_writer import as_pgn
from support.games import game_of


def reading(moves="1. e4 e5 *", conventions=None, **tags):
    lines = [*(f'[{name} "{value}"]\n' for name, value in tags.items()), moves]
    (found,) = read_pgn(lines, "test.pgn", conventions or Conventions())
    return found


@pytest.mark.parametrize(
    "text",
    [
        "2024.03.17",
        "2024-3-17",
        "2024/03/17",
        "20240317",
        "2024-03-17T14:00:00Z",
        "17.03.2024",
        "17.3.24",
        "17/03/2024",
        "3/17/2024 09:15PM",
        "17 Mar 2024",
        "17-Mar-24",
        "March 17th, 2024",
    ],
)
def test_a_date_is_read_in_any_spelling(text):
    found = reading(Date=text)
    assert (found.game.date, found.doubts) == ("2024-03-17", ())


@pytest.mark.parametrize("text", ["????.??.??", "2024.??.??", "2024", "2024.00.00", ""])
def test_a_date_that_is_partly_unknown_is_left_out_quietly(text):
    found = reading(Date=text)
    assert (found.game.date, found.doubts) == (None, ())


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("01/02/2024", "may be 2024-01-02 or 2024-02-01; pass --date-order"),
        ("2024.02.30", "is not a date"),
        ("Easter", "is not a date"),
    ],
)
def test_a_date_is_never_guessed(text, advice):
    found = reading(Date=text)
    assert found.game.date is None and advice in found.doubts[0]


@pytest.mark.parametrize(("order", "date"), [("dmy", "2024-02-01"), ("mdy", "2024-01-02")])
def test_the_order_of_a_date_can_be_given(order, date):
    assert reading(conventions=Conventions(None, order), Date="01/02/2024").game.date == date


@pytest.mark.parametrize(
    ("text", "time"), [("9:05", "09:05:00"), ("12:30 AM", "00:30:00"), ("25:00:00", None)]
)
def test_times_of_day(text, time):
    assert reading(UTCTime=text).game.time == time


@pytest.mark.parametrize(
    ("text", "rating"),
    [("2450?", 2450), ("2,450", 2450), ("2450.0", 2450), ("950", 950), ("?", None), ("0", None)],
)
def test_ratings(text, rating):
    assert reading(WhiteElo=text).game.white.rating == rating


@pytest.mark.parametrize(
    ("text", "clock", "control"),
    [
        ("60+0", "0:59:58", "3600+0"),
        ("60+0", "0:00:59.4", "60+0"),
        ("15+0", "0:00:15", "15+0"),
        ("15+0", "0:14:59", "900+0"),
        ("25+10", "0:25:18", "1500+10"),
    ],
)
def test_the_first_clock_tells_minutes_from_seconds(text, clock, control):
    found = reading(f"1. e4 {{[%clk {clock}]}} *", TimeControl=text)
    assert (str(found.game.time_control), found.doubts) == (control, ())


def test_an_unclear_time_control_is_reported_once_and_can_be_overridden(tmp_path, logs):
    game = '[Site "{}"]\n[TimeControl "{}"]\n\n1. e4 *\n\n'.format
    (path := tmp_path / "club.pgn").write_text(
        2 * game("Club", "60+0") + game("Club", "brisk") + game("Chess.com", "60+0")
    )
    assert [str(g.time_control) for g in read_games([path])] == ["60+0", "60+0", "None", "60+0"]
    assert [entry["at"] for entry in logs] == [f"{path}:1", f"{path}:11"]
    assert all("--time-control" in entry["doubt"] for entry in logs)
    stated = read_games([path], Conventions(TimeControl.of(3600)))
    assert [game.time_control.base_s for game in stated] == [3600, 3600, 3600, 60]
    assert len(logs) == 2


@pytest.mark.parametrize(
    ("tags", "board"),
    [({"Round": "3.2"}, "2"), ({"Round": "3.2", "Board": "8.6"}, "8.6"), ({"Round": "3"}, None)],
)
def test_the_board_comes_from_its_tag_or_the_round(tags, board):
    assert reading(**tags).game.board_label == board


def test_teams_fide_ids_and_openings_survive_storing_and_writing():
    players = {"WhiteTeam": "Leeds A", "WhiteFideId": "2047640", "BlackFideId": "0"}
    game = reading(Board="4", ECO="C20", Opening="Open Game", Variation="Main", **players).game
    assert (game.white.team, game.white.fide_id, game.black.fide_id) == ("Leeds A", 2047640, None)
    assert (game.eco, game.opening) == ("C20", "Open Game: Main")
    stored = msgspec.json.decode(msgspec.json.encode(StoredGame.of(game)), type=StoredGame)
    assert stored.game() == game_of(as_pgn(game)) == game


@pytest.mark.parametrize("created_at", [1790000000, 1790000000123])
def test_an_export_gives_the_opening_the_team_and_the_start_in_either_unit(created_at):
    export = {"id": "x", "createdAt": created_at, "opening": {"eco": "B20", "name": "Sicilian"}}
    export["players"] = {"white": {"userId": "ann", "team": "leeds"}}
    game = decode_game(msgspec.json.encode(export)).read().game
    assert (game.opening, game.eco, game.white.team) == ("Sicilian", "B20", "leeds")
    assert game.began == "2026-09-21T14:13:20"


@pytest.mark.parametrize(
    ("tag", "game_id"),
    [("0a1b2c3d4e5f-2", "0a1b2c3d4e5f-2"), ("Rr12Rr34/Gg56Gg78", "Rr12Rr34/Gg56Gg78"), ("17", "")],
)
def test_an_export_of_ours_keeps_its_ids_and_its_server(tag, game_id):
    game = reading(GameId=tag, Site="lichess.org").game
    assert (game.id, game.pool.name) == (game_id, "LICHESS")
