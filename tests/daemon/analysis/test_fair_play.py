import asyncio
import json
import re
from contextlib import closing
from dataclasses import replace

import msgspec
import pytest

from kibitzd.analysis import assistance_worker
from kibitzd.config import Settings
from kibitzd.tracking.messages import Feed, Snapshot
from kibitzd_models.assistance.detector import AssistanceDetector
from kibitzd_models.assistance.features import Conditions
from kibitzd_models.errors import EngineError
from kibitzd_models.game import Game, Player
from kibitzd_pipelines.events import decode
from kibitzd_pipelines.fair_play.examiner import Examiner
from kibitzd_pipelines.fair_play.published_alerts import alerts_on
from kibitzd_pipelines.storage.analysis_queue import AnalysisQueue
from kibitzd_pipelines.storage.monitor_store import MonitorStore
from support.daemon import journalled, running, until
from support.evidence import scored
from support.synthetic_players import ANN, BO, CY, assisted, earlier, games_of, later, write
from support.web_server import serving, site_settings

FEED = Feed("broadcast:x", whole=True)


@pytest.fixture
def replay(kibitzd, tmp_path):
    def run(games, *options):
        file = write(tmp_path / "games.pgn", games)
        status, out, _ = kibitzd("replay", file, "--speed", "max", "--events", "-", *options)
        assert status == 0
        return list(map(json.loads, out.splitlines()))

    return run


@pytest.fixture
def live(tmp_path, bundle):
    async def forever(_ingest):
        await asyncio.Event().wait()

    settings = Settings(data_dir=str(tmp_path / "data"), poll_s=0.02)
    return lambda pool=None: running(settings, bundle, forever, pool)


async def show(daemon, game, plies=None):
    game = replace(game if plies is None else game.cut(plies), id="game0001")
    daemon.service.ingest.receive(Snapshot(FEED, game))
    await until(lambda: daemon.service.idle)


def of(events, kind):
    return [event for event in events if event["type"] == kind]


def test_a_player_s_own_games_are_personalised_and_raise_nothing(enrolled, replay):
    events = replay(later(ANN), "--no-engine")
    first_game = [e for e in of(events, "prediction") if e["game"] == events[0]["game"]]
    assert [event["personalized"] for event in first_game[:4]] == [True, False, True, False]
    assert len(of(events, "evidence")) == 24 and not of(events, "alert")


@pytest.mark.parametrize(("newcomer", "named"), [(BO, "Bo"), (CY, None)])
def test_a_handed_over_account_raises_one_alert(enrolled, replay, newcomer, named):
    (alert,) = of(replay(later(newcomer, under="Ann"), "--no-engine"), "alert")
    assert (alert["player"], alert["kind"], alert["resembles"]) == ("Ann", "identity", named)


def test_evidence_builds_up_across_restarts_and_is_not_doubled_by_a_repeat(enrolled, replay):
    games = later(CY, under="Ann")
    for _ in range(6):
        assert not of(replay(games[:2], "--no-engine"), "alert")
    (alert,) = of([e for game in games[2:] for e in replay([game], "--no-engine")], "alert")
    assert len(set(alert["games"])) == len(alert["games"]) > 2


def test_games_under_an_open_alert_never_update_a_profile(enrolled, replay, kibitzd, tmp_path):
    replay(later(CY, under="Ann"), "--no-engine")
    with closing(MonitorStore(tmp_path / "data")) as monitor_store:
        (alert,) = alerts_on(monitor_store, "ann")
    for command in (("profiles", "update"), ("enroll", tmp_path / "games.pgn", "--player", "Ann")):
        status, _, err = kibitzd(*command)
        assert status == 0 and "under an open alert" in err
        assert enrolled.games("Ann")[-1].date < alert.since


def test_a_profile_s_own_games_and_other_speeds_are_not_evidence(enrolled, replay):
    bullet = replace(later(ANN)[0], time_control=later(ANN)[0].time_control.of(60), left_s=())
    evidence = of(replay([earlier(ANN)[0], bullet], "--no-engine"), "evidence")
    assert [(event["moves"], event["identity"]) for event in evidence] == [(0, None)] * 2


async def test_evidence_comes_during_a_game_and_a_correction_undoes_it(enrolled, live):
    game = later(ANN)[0]
    async with live() as daemon:
        for plies in (19, 20, 41, 25, 3, None):
            await show(daemon, game, plies)
    told = daemon.events("evidence")
    expected = [(20, 10), (40, 20), (25, 13), (0, 0), (44, 22)]
    assert [(event["plies"], event["moves"]) for event in told] == expected
    assert [event["final"] for event in told] == [False] * 4 + [True]


async def test_evidence_follows_a_corrected_name(enrolled, live):
    game = later(ANN)[0]
    async with live() as daemon:
        await show(daemon, game)
        await show(daemon, replace(game, white=Player("Bo", 1900)))
    told = [(event["player"], event["moves"]) for event in daemon.events("evidence")]
    assert told == [("Ann", 22), ("Ann", 0), ("Bo", 22)]
    assert daemon.events("game_summary")[-1]["record"]["white"]["name"] == "Bo"


async def test_a_running_daemon_picks_up_and_drops_profiles(enrolled, live):
    profile = enrolled.read(enrolled.path("Ann"))
    async with live() as daemon:
        for plies, present in ((0, False), (2, True)):
            enrolled.put(profile, []) if present else enrolled.delete("Ann")
            await until(lambda: len(daemon.service.personalizer.profile_index) == 1 + present)  # noqa: B023
            await show(daemon, later(ANN)[0], plies)
    assert [event["personalized"] for event in daemon.events("prediction")] == [False, False, True]


def test_engine_moves_raise_an_alert_but_not_on_a_declared_bot(replay, kibitzd, pool, tmp_path):
    games = assisted(pool)
    status, out, _ = kibitzd(
        "review", write(tmp_path / "x.pgn", games), "--json", "--out", tmp_path / "r"
    )
    (reviewed,) = map(json.loads, out.splitlines())
    events = replay(games)
    (alert,) = of(events, "alert")
    assert (alert["player"], alert["kind"]) == ("Dee", "assistance")
    # The stored facts of each move are enough to score a game again.
    longest = max(of(events, "evidence"), key=lambda event: event["moves"])
    last = decode(json.dumps(longest)).assistance.examination
    conditions = Conditions(last.rating, "blitz", online=False)
    again = AssistanceDetector.load().score(last.examined, conditions, last.engine)
    assert last.examined and again.excess.sum() == pytest.approx(last.excess, abs=1e-3)
    # `review` gives the same findings.
    assert status == 0 and reviewed["assistance"]["alerts"][0]["episode"] == alert["episode"]
    final = {e["game"]: e["assistance"]["matches"] for e in of(events, "evidence")}
    totals = reviewed["assistance"]["totals"]
    assert sum(final.values()) == round(totals["matches"]["observed"] * totals["moves"])

    bot = replace(games[0], white=replace(games[0].white, title="BOT"))
    assert not of(replay([bot]), "evidence")


async def test_work_that_is_shed_waits_on_disk_and_shows_in_the_coverage(live, pool, tmp_path):
    async with live(pool) as daemon:
        daemon.service.ingest.receive(Snapshot(FEED, replace(later(ANN)[0], id="game0001")))
    assert [event["assistance"] for event in daemon.events("evidence")] == [None]
    with closing(AnalysisQueue(tmp_path / "data")) as analysis_queue:
        assert len(analysis_queue) == 1
    async with live(pool) as daemon:
        await daemon.sees("evidence")
    (done,) = daemon.events("evidence")
    assert done["final"] and done["assistance"]["expected_matches"] > 0


async def test_a_game_whose_search_fails_stays_in_the_queue(live, pool, monkeypatch):
    attempts = []

    def fail(*_):
        attempts.append(len(queue))
        raise EngineError("it is down")

    monkeypatch.setattr(assistance_worker, "RETRY_S", 0.05)
    async with live(pool) as daemon:
        queue = daemon.service.recorder.analysis_queue
        with monkeypatch.context() as outage:
            outage.setattr(Examiner, "evidence", fail)
            await show(daemon, replace(later(ANN)[0].cut(20), result="1-0"))
            await until(lambda: len(attempts) > 2)
        await until(lambda: daemon.events("evidence")[-1]["assistance"])
    assert [bool(event["assistance"]) for event in daemon.events("evidence")] == [False, True]
    assert set(attempts) == {1}


def test_a_new_game_does_not_wait_behind_those_whose_search_failed(tmp_path):
    with closing(AnalysisQueue(tmp_path)) as queue:
        queue.add(Game(id="failed"), "")
        queue.postpone(queue.next())
        for game in ("new", "newer"):
            queue.add(Game(id=game), "")
        for game in ("new", "newer", "failed"):
            assert queue.next().game.id == game and queue.complete(queue.next())


async def test_a_dismissal_clears_no_game_that_the_reviewer_has_not_seen(bundle, tmp_path):
    async def dismiss(page):
        form = dict(re.findall(r'type="hidden" name="(\w+)" value="(.*?)"', page))
        form |= {"status": "dismissed", "note": "Preparation"}
        return (await site.request("/review/case", method="POST", data=form))[0]

    async with serving(site_settings(tmp_path / "data"), bundle) as site:
        await site.publish(*(scored(game, 2) for game in range(5)))
        page = await site.get("/review?player=Ann")
        await site.publish(scored(5, 2))
        assert await dismiss(page) == 400
        assert await dismiss(await site.get("/review?player=Ann")) == 200
    assert [len(one["games"]) for one in journalled(tmp_path / "data", "alert")] == [4, 6]


async def test_the_field_lists_similar_names_and_a_search_gives_no_rank(bundle, tmp_path):
    async with serving(site_settings(tmp_path / "data"), bundle) as site:
        await site.publish(scored(0, 1, player="Doe, Ann"), scored(1, 0, player="Ann Doe"))
        await site.publish(scored(2, -1, player="Cy"))
        assert "may be one person" in await site.get("/review")
        assert "\n3,Cy," in await site.get("/review/players.csv")
        assert "\n,Cy," in await site.get("/review/players.csv?q=cy")


async def test_a_new_budget_opens_and_withdraws_alerts(bundle, tmp_path):
    settings = site_settings(tmp_path / "data")
    async with serving(settings, bundle) as site:
        games = [scored(game, 0.8) for game in range(9)]
        await site.service.in_worker(site.service.recorder.publish, games)
    for budget, verdict in ((4, "▲ alert"), (0.01, "nothing unusual")):
        changed = msgspec.structs.replace(settings, alert_budget=budget, roster_size=10)
        async with serving(changed, bundle) as site:
            assert verdict in await site.get("/review")
            assert verdict.removeprefix("▲ ") in await site.get("/review/players.csv")
    assert [one["state"] for one in journalled(settings.folder, "alert")] == ["open", "withdrawn"]


async def test_an_enrolled_player_without_games_is_not_said_to_have_no_profile(
    enrolled, bundle, tmp_path
):
    async with serving(site_settings(tmp_path / "data"), bundle) as site:
        for path in ("/review", "/review?player=Ann"):
            page = await site.get(path)
            assert "too few games" in page and not re.search("no profile|Only enrolled", page)
        assert "no profile" in await site.get("/review?player=Cy")


def test_a_roster_is_measured_and_its_norms_can_be_used(kibitzd, tmp_path):
    names = [f"P{number}" for number in range(20)]
    tastes = [(ANN, BO)[n % 2]._replace(name=name) for n, name in enumerate(names)]
    pairs = list(zip(tastes[::2], tastes[1::2], strict=True))
    old = write(tmp_path / "old.pgn", *(games_of(a, 10, 0, 6, b) for a, b in pairs))
    new = write(tmp_path / "new.pgn", *(games_of(a, 10, 1, 22, b) for a, b in pairs))
    rows = (f"{name}\tpair {number // 2}\n" for number, name in enumerate(names))
    (tsv := tmp_path / "roster.tsv").write_text("player\tgroup\n" + "".join(rows))
    command = ("eval", new, "--roster", tsv, "--no-engine")
    assert "first run `kibitzd enroll" in kibitzd(*command)[2]
    assert kibitzd("enroll", old, "--players", tsv)[0] == 0

    report = json.loads(kibitzd(*command, "--json")[1])
    figures = [(label, players, found["value"]) for _, label, players, found in report["figures"]]
    firsts = [
        (players, share) for label, players, share in figures if label == "all plies, 1 games"
    ]
    assert [players for players, _ in firsts] == [2] * 10
    assert sum(share for _, share in firsts) / 10 > 0.8
    handovers = [figure[:2] for figure in figures if figure[0].startswith("handover")]
    assert handovers == [("handover caught in 10 games", 20)]  # Nobody has 30.
    assert list(report["norms"]["kinds"]) == ["identity"]

    (tmp_path / "data/refiners").mkdir()
    (tmp_path / "data/refiners/norms.json").write_text(json.dumps(report["norms"]))
    options = ("--player", "P0", "--no-engine", "--out", tmp_path / "r.html")
    assert kibitzd("review", new, *options)[0] == 0
