from datetime import UTC, datetime

import pytest

from kibitzd.config import Settings
from kibitzd.sources.http import Refused
from kibitzd.sources.lichess import past_games
from kibitzd.sources.lichess.downloads import download_games
from kibitzd.sources.targets import parse_target
from support.games import random_script


@pytest.fixture
def download(lichess, tmp_path):
    settings = Settings(data_dir=str(tmp_path), lichess_url=lichess.url)
    return lambda text, **options: download_games(
        settings, None, parse_target(text, lichess.url), **options
    )


@pytest.mark.parametrize(
    ("path", "event"),
    [
        ("g0000001", None),
        ("@/Ann", None),
        ("tournament/event001", "Spring Arena"),
        ("swiss/event001", "Spring Swiss"),
        ("broadcast/open/event001", None),
        ("broadcast/open/round-1/round001", None),
    ],
)
async def test_finished_games_come_with_their_clocks(download, lichess, path, event):
    finished, running = (lichess.start(random_script(n, 8), played=8).script for n in (1, 2))
    lichess.finish(finished.id)
    lichess.broadcast("round001", finished)
    lichess.broadcast("round001", running, 4)
    lichess.events["event001"] = ["round001"]
    lichess.tournaments["event001"] = {"games": list(lichess.games), "round": 1}
    (game,) = await download(f"lichess.org/{path}")
    assert (list(game.moves), game.event) == (finished.ucis, event)
    assert game.left_s == pytest.approx(finished.clocks, abs=0.06)


async def test_a_player_s_games_are_paged_between_two_dates(download, lichess, monkeypatch):
    monkeypatch.setattr(past_games, "PAGE", 3)
    monkeypatch.setattr(past_games, "_PAGE_GAP_S", 0)
    days = [datetime(2024, 1, day, tzinfo=UTC) for day in range(1, 13)]
    for number, day in enumerate(days):
        live = lichess.start(random_script(number, 2, rated=number != 7), played=2)
        live.over, live.created = True, round(1000 * day.timestamp())
    games = await download("@ann", since=days[2], until=days[10], wanted=lambda game: game.rated)
    assert [int(game.id[1:]) for game in games] == [9, 8, 6, 5, 4, 3, 2]
    assert len(await download("@ann", limit=4)) == 4


@pytest.mark.parametrize("path", ["nothing1", "@/nobody", "swiss/nothing1", "broadcast/a/nothing1"])
async def test_what_does_not_exist_is_refused(download, path):
    with pytest.raises(Refused, match="check"):
        await download(f"lichess.org/{path}")
