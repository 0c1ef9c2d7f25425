import asyncio
import csv
import json
from dataclasses import replace

import pytest

from kibitzd_models.engine.uci import Engine
from kibitzd_models.errors import EngineError
from kibitzd_models.game import Player, Pool
from kibitzd_models.game.time_control import TimeControl
from support.games import random_script
from support.synthetic_players import ANN, assisted, later, write


@pytest.fixture
def review(kibitzd, tmp_path):
    def run(games, *options):
        file = write(tmp_path / "games.pgn", games)
        status, out, log = kibitzd("review", file, "--json", "--out", tmp_path / "r.html", *options)
        assert status == 0, log
        return {line["player"]: line for line in map(json.loads, out.splitlines())}, log

    return run


def recast(games, old, *new):
    """With the new players, by turns, in place of the one of that name."""
    return [
        replace(game, **{"white" if game.white.name == old else "black": new[number % len(new)]})
        for number, game in enumerate(games)
    ]


def test_a_missing_rating_comes_from_the_entry_list_or_is_warned_of(review, pool, tmp_path):
    games = recast(assisted(pool)[:5], "Dee", Player("Dee, Ida"), Player("Ida Dée"))
    found, log = review(games)
    unrated = found["Dee, Ida"]["assistance"]
    assert "No rating was given for Dee, Ida" in log and "counted as one player" in log
    assert not unrated["calibrated"] and unrated["totals"]["rating"] == 2200
    assert "honest player in" not in (tmp_path / "r.html").read_text()

    (entries := tmp_path / "entries.csv").write_text("Name,Rating\nIda Dee,1700\n")
    found, log = review(games, "--players", entries)
    rated = found["Ida Dee"]["assistance"]
    assert (rated["totals"]["rating"], rated["totals"]["rating_source"]) == (1700, "entry list")
    assert rated["games"] == 5 and rated["score"] > unrated["score"] and "No rating" not in log


def test_the_field_is_ranked_and_a_later_round_reuses_the_searches(
    review, pool, tmp_path, monkeypatch
):
    games = [*recast(later(ANN, 2), "Ann", Player("=1+1", 1900)), *assisted(pool)[:2]]
    found, _ = review(games, "--csv", tmp_path / "field.csv")
    with (tmp_path / "field.csv").open(encoding="utf-8-sig") as file:
        first, second = csv.DictReader(file)
    assert [(row["rank"], row["player"]) for row in (first, second)] == [
        ("1", "Dee"),
        ("2", "'=1+1"),
    ]
    assert float(first["score"]) == found["Dee"]["assistance"]["score"] > float(second["score"])
    assert float(first["match_percent_observed"]) > float(first["match_percent_expected"])

    def fail(*_):
        raise EngineError("it is down")

    monkeypatch.setattr(Engine, "search", fail)
    again, log = review([*games, later(ANN, 3)[2]])
    assert again["Dee"] == found["Dee"] and "The engine failed on 1 of" in log
    assert again["Ann"]["assistance"]["verdict"] == "not examined"


def test_games_are_chosen_by_exact_time_control_and_date(review, kibitzd, tmp_path):
    slow = [TimeControl.of(2700, 45), TimeControl.of(1800, 30)]
    games = [
        replace(game, time_control=slow[number % 2], left_s=(), pool=Pool.LICHESS)
        for number, game in enumerate(later(ANN, 6))
    ]
    review(games, "--no-engine", "--speeds", "45+45", "--since", games[1].date)
    assert "2 games from games.pgn" in (tmp_path / "r.html").read_text()
    status, _, log = kibitzd("review", tmp_path / "games.pgn", "--speeds", "30+0")
    assert status and "30min+0" in log


def test_a_misspelt_player_is_offered_near_names(kibitzd, tmp_path):
    games = write(tmp_path / "x.pgn", recast(later(ANN, 1), "Ann", Player("Müller, Ann")))
    options = ("--no-engine", "--out", tmp_path / "r.html")
    status, _, log = kibitzd("review", games, "--player", "Miller", *options)
    assert status and "Müller, Ann" in log
    status, out, _ = kibitzd("review", games, "--player", "ann muller", *options)
    assert status == 0 and out.startswith("Müller, Ann")


def test_an_entry_list_finds_a_player_who_is_enrolled_under_another_spelling(
    review, kibitzd, tmp_path
):
    games = recast(later(ANN, 12), "Ann", *[Player("Doe, Ann", 1900)] * 11, Player("Ann Doe"))
    status, _, log = kibitzd("enroll", write(tmp_path / "x.pgn", games), "--player", "Doe, Ann")
    assert status == 0 and log.count("another spelling") == 1
    (entries := tmp_path / "entries.csv").write_text("Name,Rating\nAnn Doe,1700\n")
    found, log = review(games, "--players", entries, "--no-engine")
    assert found["Doe, Ann"]["identity"]["games"] == 12 and "another spelling" not in log
    assert "another spelling" in review(games[-1:], "--no-engine")[1]


@pytest.mark.parametrize(
    "options", [("--out", "list"), ("--out", "r", "--csv", "list"), ("--out", "r", "--csv", "r")]
)
def test_no_output_is_written_over_the_entry_list_or_the_other_output(
    kibitzd, tmp_path, monkeypatch, options
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "list").write_text("Ann\n")
    games = write(tmp_path / "x.pgn", later(ANN, 1))
    status, _, log = kibitzd("review", games, "--players", "list", "--no-engine", *options)
    assert status and "another name" in log and (tmp_path / "list").read_text() == "Ann\n"


@pytest.mark.parametrize(("source", "players"), [("@ann", 1), ("lichess.org/swiss/event001", 2)])
async def test_games_are_fetched_from_lichess(kibitzd, lichess, tmp_path, source, players):
    lichess.finish(lichess.start(random_script(1, 24), played=24).script.id)
    lichess.tournaments["event001"] = {"games": list(lichess.games), "round": 1}
    options = ("--lichess-url", lichess.url, "--out", tmp_path / "r.html", "--json")
    status, out, log = await asyncio.to_thread(kibitzd, "review", source, *options)
    assert status == 0, log
    assert [json.loads(line)["assistance"]["examined"] for line in out.splitlines()] == [
        1
    ] * players


def test_eval_scores_games_against_their_labels(kibitzd, pool, tmp_path):
    games = write(tmp_path / "x.pgn", assisted(pool)[:3], later(ANN, 3))
    (labels := tmp_path / "labels.csv").write_text("Player,Assisted\nDee,yes\nann,0\nZed,1\n")
    report = json.loads(kibitzd("eval", games, "--labels", labels, "--json")[1])
    assert [side["assisted"] for side in report["sides"]] == [True] * 3 + [False] * 3
    assert (report["unlabelled_sides"], report["unused_labels"]) == (6, 1)
    assert report["figures"][0][3]["value"] > 0.6

    assert report["sides"][0]["rating"] == 1700

    for text, cause in (
        ("player,assisted\nDee,maybe\n", "line 2"),
        ("name\nDee\n", "a header"),
        ("player,colour,assisted\nDee,,1\n,white,0\n", "opposite labels"),
    ):
        labels.write_text(text)
        status, _, log = kibitzd("eval", games, "--labels", labels)
        assert status and cause in log
