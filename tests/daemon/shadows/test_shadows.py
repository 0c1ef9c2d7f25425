import asyncio
import json
from contextlib import closing

import pandas as pd
import pytest

from kibitzd.analysis.messages import Predicted
from kibitzd.config import Settings
from kibitzd.shadows import process
from kibitzd.shadows import shadow as shadow_module
from kibitzd.shadows.group import ShadowGroup
from kibitzd.shadows.shadow import Shadow
from kibitzd.tracking.messages import Feed, Snapshot
from kibitzd.web.journal_view import JournalView
from support.daemon import BRISK, journalled, running, until
from support.games import game_of, random_script

FIRST, FAULTY = "support.plugins:Alphabetical", "support.plugins:Faulty"
FEED = Feed("tv:best", whole=True)


def test_a_shadow_reaches_the_scoreboard_and_the_export_but_no_page(kibitzd, tmp_path, monkeypatch):
    monkeypatch.setattr("kibitzd.service._LATE_RESULTS_QUIET_S", 0.002)  # It must take none away.
    scripts = [random_script(seed, 14, rating=1500 + 100 * seed) for seed in range(6)]
    (games := tmp_path / "games.pgn").write_text("".join(script.pgn() for script in scripts))
    line = ("replay", games, "--speed", "max", "--no-engine", "--no-web", "--shadow", FIRST)
    status, shown, log = kibitzd(*line)
    assert status == 0 and "predicted=84 shed=0" in log and "first-" not in shown

    told = [event["type"] for event in journalled(tmp_path / "data") if "first-" in str(event)]
    assert told == ["game_summary"] * 6
    with closing(JournalView(tmp_path / "data")) as pages:
        bodies = pages.read()
    assert "first-" not in "".join(bodies) and json.loads(bodies[-1])["calls"]

    overall, *groups = map(json.loads, kibitzd("scoreboard", "--rank", "--json")[1].splitlines())
    (ours,) = (one for one in overall["models"] if one["model"].startswith("first-"))
    right = [s.ucis[n] == min(map(str, s.board(n).legal_moves)) for s in scripts for n in range(14)]
    assert overall["moves"] == 84 and ours["top1"]["value"] == pytest.approx(sum(right) / 84)
    assert ours["log_loss_difference"]["high"] < 0  # The moves are random, and not like people's.
    assert [group["rating"] for group in groups[2:]] == ["1200-1599", "1600-1999", "2000-2399"]
    assert f"1. {ours['model']}" in kibitzd("scoreboard")[1]
    assert kibitzd("scoreboard", "--plot", plot := tmp_path / "drift.svg")[0] == 0
    assert "days since its cut-off, 2020-02-02" in plot.read_text()

    kibitzd("export", out := tmp_path / "out")
    rows = pd.concat(map(pd.read_parquet, out.glob("*-predictions.parquet")))
    shadows = rows[rows.shadow]
    assert len(shadows) == 84 == len(rows) / 2 and shadows.think_s.isna().all()
    assert shadows[shadows.ply == 1].moves.iloc[0][0] == {"uci": "a2a3", "p": 0.5}


def test_a_shadow_that_cannot_load_stops_the_start(kibitzd, tmp_path):
    (games := tmp_path / "games.pgn").write_text("1. e4 *")
    status, _, log = kibitzd("replay", games, "--no-engine", "--no-web", "--shadow", "leela")
    assert status == 1 and "the shadow leela cannot start: 'leela' is not a model" in log


@pytest.mark.parametrize("fault", ["raise", "exit", "hang"])
async def test_a_failing_shadow_is_shed_and_delays_nothing(
    tmp_path, bundle, monkeypatch, logs, fault
):
    monkeypatch.setenv("FAULT", fault)
    monkeypatch.setenv("HANGING", str(hanging := tmp_path / "hanging"))
    monkeypatch.setattr(process, "ANSWER_TIMEOUT_S", 3600)
    monkeypatch.setattr(shadow_module, "MAX_WAITING", 2)
    monkeypatch.setattr(shadow_module, "STALE_S", 3600)
    settings = Settings(data_dir=str(tmp_path), shadow=[FAULTY], **BRISK)
    game = game_of(random_script(1, 16).pgn(Site="https://lichess.org/game0001"))
    async with running(settings, bundle, lambda _: asyncio.Event().wait()) as daemon:
        (shadow,), receive = daemon.service.shadows, daemon.service.ingest.receive
        for plies in range(16):
            receive(Snapshot(FEED, game.cut(plies)))
            await daemon.sees("prediction", plies + 1)
            if plies < 10:
                await until(lambda done=plies + 1: shadow.predicted == done)
            elif plies == 10:
                await until(lambda: shadow.shed or hanging.exists())
        receive(Snapshot(FEED, game))
        await daemon.sees("game_summary")
        (calls,) = daemon.events("game_summary")[0]["shadows"]
        assert calls["ply"] == list(range(1, 11)) and all(calls["timely"])
        if fault == "exit":
            with monkeypatch.context() as patch:  # What is still waiting would crash it again.
                patch.setattr(shadow_module, "STALE_S", -1)
                shadow.offer([])
            receive(
                Snapshot(
                    FEED, game_of(random_script(2).pgn(0, Site="https://lichess.org/game0002"))
                )
            )
            await until(lambda: shadow.predicted > 10)
    assert shadow.shed >= 6 and any("shadow" in entry["event"] for entry in logs)


def test_only_live_positions_are_offered(monkeypatch):
    offered, game = [], game_of(random_script(1, 30).pgn())
    monkeypatch.setattr(Shadow, "offer", lambda _, positions: offered.extend(positions))
    ShadowGroup(Settings(shadow=[FIRST, FIRST])).offer(
        [
            Predicted(known, FEED, plies, None, "main", False, refined)
            for known, refined in ((game.cut(20), False), (game.cut(20), True), (game, False))
            for plies in range(len(known.moves) + 1)
        ]
    )
    assert [position.plies for position in offered] == list(range(14, 21))
