import asyncio
import hashlib
import json
import sqlite3
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import duckdb
import pandas as pd
import pytest
import pyzstd

from kibitzd_models.game import Player
from kibitzd_models.game.stored_game import StoredGame
from kibitzd_models.io.game_files import read_games
from kibitzd_models.predictors.registry import load_model
from kibitzd_models.predictors.self_play import SyntheticPlayer
from kibitzd_pipelines.datasets.export import Filters
from kibitzd_pipelines.datasets.splits import SPLITS
from kibitzd_pipelines.monitors.scoreboard import GameScore, Group, Sums, scoreboard
from kibitzd_pipelines.storage.archive import Archive
from kibitzd_pipelines.training import retraining
from kibitzd_pipelines.training.corpus import Corpus
from support.daemon import journalled, until
from support.games import OPERA, chess960, game_of, random_script, scripted
from support.synthetic_players import ANN, BO, CY, games_of, later, write
from support.web_server import serving, site_settings


@pytest.fixture
def collect(kibitzd, tmp_path):
    def run(games):
        assert (
            kibitzd("replay", write(tmp_path / "in.pgn", games), "--speed", "max", "--no-engine")[0]
            == 0
        )

    return run


@pytest.fixture
def export(kibitzd, tmp_path):
    def run(*options):
        status, _, err = kibitzd("export", out := tmp_path / "out", *options)
        assert status == 0, err
        tables = {split: pd.read_parquet(out / f"{split}-games.parquet") for split in SPLITS}
        return pd.concat(tables, names=["split", "row"]).reset_index()

    return run


def dated(count, year=2030, first=0):
    games = (game_of(random_script(seed, 12).pgn()) for seed in range(first, first + count))
    return [
        replace(game, date=f"{year}-01-{1 + number % 28:02}") for number, game in enumerate(games)
    ]


def test_an_export_opens_in_duckdb_and_reads_back_as_the_same_games(collect, export, tmp_path):
    odd = replace(dated(1)[0], white=Player('"] =1+1', 1500, "BOT"), result="1/2-1/2")
    games = [*later(ANN, 10), odd, game_of(random_script(7, **chess960(3)).pgn())]
    collect(games)
    collect(games[:3])
    table, out = export(), tmp_path / "out"
    assert (
        len(table) == 12 and table.bot.sum() == 1 and table.replayed.all() and table.complete.all()
    )
    assert sorted(table.variant)[:2] == ["chess960", "standard"] and '"] =1+1' in set(table.white)

    def essence(game):
        return game.white.name, game.moves, game.left_s, game.result, game.variant

    assert sorted(map(essence, read_games(out.glob("*.pgn")))) == sorted(map(essence, games))
    query = f"SELECT game, ply, uci, intuition_played_p FROM '{out}/*-moves.parquet' ORDER BY 1, 2"
    told = {
        (m["game"], m["ply"]): (m["uci"], m["predicted_p"])
        for m in journalled(tmp_path / "data", "move")
    }
    rows = duckdb.sql(query).fetchall()
    assert [row[:3] for row in rows] == [(*key, uci) for key, (uci, _) in sorted(told.items())]
    assert [row[3] for row in rows] == pytest.approx(
        [p for _, (_, p) in sorted(told.items())], rel=1e-3
    )

    manifest = json.loads((out / "manifest.json").read_text())
    assert sum(split["games"] for split in manifest["splits"].values()) == 12
    assert manifest["models"] == {load_model().name: len(rows)}
    assert len(manifest["files"]) == 17
    for name, file in manifest["files"].items():
        assert hashlib.sha256((out / name).read_bytes()).hexdigest() == file["sha256"]
    assert (
        len(export("--without", "bot,variant", "--ratings", "1850-", "--until", "2021-01-05")) == 5
    )


def test_splits_are_stable_as_the_archive_grows_and_the_future_is_later(collect, export):
    collect(dated(150))
    first = export().set_index("game").split
    collect(dated(30, 2031, first=200))
    second = export("--cut-off", "2030-12-31").set_index("game").split
    assert (second[first.index] == first).all() and (second.drop(first.index) == "future").all()
    assert first.value_counts(normalize=True)[
        ["train", "validation", "test"]
    ].tolist() == pytest.approx([0.8, 0.1, 0.1], abs=0.08)


def test_pseudonyms_are_stable_and_leave_no_name_or_id(collect, export, tmp_path):
    collect(
        [
            replace(game, site="https://lichess.org/secret01", event="Zanzibar Open")
            for game in later(ANN, 1, "Zanzibar")
        ]
    )
    first, second = (export("--pseudonyms", "--player", "Zanzibar") for _ in range(2))
    assert len(first) == 1 and first.equals(second)
    text = first.to_csv() + "".join(
        p.read_text() for p in (tmp_path / "out").iterdir() if p.suffix != ".parquet"
    )
    assert "zanzibar" not in text.lower() and "secret01" not in text


def test_an_export_never_overwrites_other_files(collect, kibitzd, tmp_path):
    assert "is empty" in kibitzd("export", tmp_path / "out")[2]
    collect(dated(1))
    status, _, err = kibitzd("export", tmp_path)
    assert status == 1 and "other than an export" in err


@pytest.mark.parametrize("names", [["train.pgn", "test.pgn"], ["train.pgn", "manifest.json"]])
def test_files_that_are_only_named_like_an_export_s_are_kept(collect, kibitzd, tmp_path, names):
    collect(dated(1))
    (out := tmp_path / "own").mkdir()
    for name in names:
        (out / name).write_text("{}")
    status, _, err = kibitzd("export", out)
    assert status == 1 and "other than an export" in err
    assert {path.name: path.read_text() for path in out.iterdir()} == dict.fromkeys(names, "{}")


def test_a_readme_that_the_user_added_to_an_export_of_0_1_0_is_kept(collect, kibitzd, tmp_path):
    collect(dated(1))
    kibitzd("export", out := tmp_path / "out")
    manifest = json.loads((out / "manifest.json").read_text())
    del manifest["files"]["README.md"]
    (out / "manifest.json").write_text(json.dumps(manifest))
    (out / "README.md").write_text("mine")
    status, _, err = kibitzd("export", out)
    assert status == 1 and "README.md" in err and (out / "README.md").read_text() == "mine"


def test_an_interrupted_export_can_be_repeated(collect, export, kibitzd, tmp_path):
    collect(dated(1))
    move = Path.replace
    for stop_at in ("train.pgn", "validation.pgn"):

        def interrupted(path, target, stop_at=stop_at):
            if path.name == stop_at:
                raise KeyboardInterrupt
            return move(path, target)

        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(Path, "replace", interrupted)
            assert kibitzd("export", tmp_path / "out")[0] == 130
    # Four files for each of the four splits, the manifest and the data card.
    assert len(export()) == 1 and len(list((tmp_path / "out").iterdir())) == 18


def test_rated_leaves_out_only_games_that_are_known_to_be_casual():
    games = [replace(dated(1)[0], rated=rated) for rated in (True, None, False)]
    metadata = dict.fromkeys(("partial", "replayed", "backfilled"), False)
    summaries = [SimpleNamespace(record=StoredGame.of(game), **metadata) for game in games]
    assert list(map(Filters(rated=True).admit, summaries, games)) == [True, True, False]


async def test_a_replay_does_not_replace_what_was_predicted_live(collect, bundle, tmp_path):
    game = replace(
        game_of(scripted(OPERA).pgn()), id="game0001", site="https://lichess.org/game0001"
    )
    async with serving(site_settings(tmp_path / "data"), bundle) as site:
        for plies in (0, 1, None):
            await site.show(game, plies)
    await asyncio.to_thread(collect, [game])
    with closing(Archive(tmp_path / "data")) as archive:
        (summary,) = archive.summaries()
    assert not summary.replayed and summary.calls[0].timely == [True] * 2 + [False] * 31


def test_eval_reads_the_archive_and_says_which_games_the_model_may_have_seen(collect, kibitzd):
    collect([*dated(3, 2020), *dated(2, first=10)])
    _, out, err = kibitzd("eval", "--no-engine")
    assert "archive: 5 games" in out and "3 of them predate" in out and "cut-off" in err


def test_a_frozen_hold_out_feeds_no_training_and_no_profile(
    collect, export, kibitzd, enrolled, tmp_path
):
    collect(later(ANN))
    kibitzd("profiles", "update")
    export("--cut-off", "2021-01-12", "--freeze", "future", "--pseudonyms")
    assert enrolled.games("Ann")[-1].date == "2021-01-12"
    kibitzd("enroll", tmp_path / "in.pgn", "--player", "Ann")
    assert len(enrolled.games("Ann")) == 60 + 12
    train = ("train", "--positions", 64, "--batch", 32, "--no-engine", "--out")
    assert kibitzd(*train, tmp_path / "a", *(tmp_path / "out").glob("*.pgn"))[0] == 0
    assert kibitzd(*train, tmp_path / "b")[0] == 0
    sizes = sorted(
        len(Corpus(folder).games) for folder in (tmp_path / "data/cache/corpora").iterdir()
    )
    assert 0 < sizes[0] <= sizes[1] == 12


async def test_only_a_better_model_is_promoted_and_the_daemon_switches_both_ways(
    collect, kibitzd, bundle, enrolled, tmp_path
):
    quirky = games_of(
        SyntheticPlayer("A", 1500, "h2h4 a7a5"),
        140,
        seed=10,
        plies=24,
        opponent=SyntheticPlayer("B", 1500, "h2h4 a7a5"),
    )
    await asyncio.to_thread(collect, quirky[:20])
    assert "too few games" in (await asyncio.to_thread(kibitzd, "retrain"))[2]
    await asyncio.to_thread(collect, quirky)
    async with serving(site_settings(tmp_path / "data"), bundle) as site:
        script, models = scripted(OPERA), []
        for plies, options in enumerate([("--positions", 1), ("--positions", 10_000), ("--back",)]):
            with pytest.MonkeyPatch.context() as patch:
                patch.setattr(retraining, "_PACE", 0.3 * plies)  # The first run learns nothing.
                _, _, err = await asyncio.to_thread(kibitzd, "retrain", *options)
            assert ("promoted;" in err) == (plies == 1), err
            await until(lambda: (site.service.bundle.name != bundle.name) == (plies == 1))  # noqa: B023
            await site.show(script, 2 * plies)
            models.append(site.service.bundle.name)
        await site.show(script)
    told = [e for e in journalled(tmp_path / "data", "prediction") if e["game"] == script.id]
    assert [event["model"] for event in told[:5:2]] == models and len(told) == 33
    assert all(event["personalized"] for event in told)


def test_an_erased_player_leaves_no_trace_and_others_keep_the_rest(
    collect, kibitzd, enrolled, tmp_path
):
    name = "Zanzibar"
    own = games_of(BO._replace(name=name), 60, opponent=ANN)
    kibitzd("enroll", write(tmp_path / "x.pgn", own), "--player", name, "--player", "Ann")
    kibitzd("profiles", "delete", "Bo")
    # Against the openings that the profile knows, so that the likeness is beyond doubt.
    handed_over = games_of(BO._replace(name="Ann"), 24, 1, opponent=ANN._replace(name="Anonymous"))
    collect([*own[:3], *handed_over, *later(CY, 2)])
    assert journalled(tmp_path / "data", "alert")[0]["resembles"] == name
    assert kibitzd("erase", name.upper())[0] == 0

    contents = [path.read_bytes() for path in (tmp_path / "data").rglob("*") if path.is_file()]
    with closing(sqlite3.connect(tmp_path / "data/archive.sqlite")) as db:
        contents += [pyzstd.decompress(row[0]) for row in db.execute("SELECT accounts FROM games")]
    assert not [content for content in contents if name.lower().encode() in content.lower()]
    assert len(enrolled.games("Ann")) == 60
    assert len(journalled(tmp_path / "data", "game_summary")) == 26 and journalled(
        tmp_path / "data", "alert"
    )


def test_the_scoreboard_adds_up_the_journal_s_predictions(collect, kibitzd, tmp_path):
    for _ in range(2):
        collect(later(ANN, 5))
    (line,) = map(json.loads, kibitzd("scoreboard", "--json", "--window", "all")[1].splitlines())
    moves = journalled(tmp_path / "data", "move")
    assert (line["games"], 2 * line["moves"], line["rating"], line["speed"]) == (
        5,
        len(moves),
        "1600-1999",
        "blitz",
    )
    assert line["top1"] == pytest.approx(
        sum(move["predicted_rank"] == 1 for move in moves) / len(moves), abs=1e-3
    )


@pytest.mark.parametrize(
    ("games", "hits", "drifting"), [(50, 50, False), (50, 44, True), (5, 30, False)]
)
def test_drift_is_a_lasting_gap_between_the_stated_and_the_real_hit_rate(games, hits, drifting):
    sums = [(Group("m", "intuition", "unrated", "blitz"), Sums(100, hits, 52.0))]
    (line,) = scoreboard([GameScore(f"g{n}", "2026-01-01", n, "", sums) for n in range(games)], 10)
    assert line.drifting == drifting
