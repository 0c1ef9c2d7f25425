from contextlib import closing

import pytest

from kibitzd_models.profiles.store import ProfileStore
from kibitzd_pipelines import events
from kibitzd_pipelines.datasets.erasure import erase
from kibitzd_pipelines.storage import running_games
from kibitzd_pipelines.storage.journal import Journal
from kibitzd_pipelines.storage.running_games import RunningGames, RunningGamesWriter


def started(game, replayed=False):
    side = events.Side(f"{game}'s player", None, None)
    unknown = dict.fromkeys(("time_control", "event", "site", "date", "round"))
    known = {"start_fen": "", "variant": "", "source": "", "lag_plies": 0, "partial": False}
    return events.GameStarted(
        id="", game=game, white=side, black=side, replayed=replayed, **unknown, **known
    )


def ended(game):
    return events.GameEnded(id="", game=game, result="1-0", reason=None)


def keep(folder, *told):
    """One run, whose journal is trimmed to nothing."""
    with closing(Journal(folder)) as journal, closing(RunningGamesWriter(journal)) as store:
        journal.append(told)
        store.copy()
        journal.prune(journal.last_seq)


def kept(folder):
    with closing(RunningGames(folder)) as store:
        return {told[0].game: [event.type for event in told] for told in store.by_game()}


def test_only_live_games_that_have_not_ended_are_kept(tmp_path):
    keep(
        tmp_path, started("a"), started("b"), started("c"), started("d", replayed=True), ended("c")
    )
    keep(tmp_path, ended("a"), events.Correction(id="", game="c", keep_plies=0))
    assert kept(tmp_path) == {"b": ["game_started"], "c": ["correction"]}


def test_the_oldest_games_that_never_ended_are_let_go(tmp_path, monkeypatch):
    monkeypatch.setattr(running_games, "MAX_GAMES", 2)
    for game in "cba":
        keep(tmp_path, started(game))
    assert kept(tmp_path).keys() == {"a", "b"}


@pytest.mark.parametrize("how", ["erased", "journal deleted"])
def test_a_game_goes_with_its_player_or_its_journal(tmp_path, how):
    keep(tmp_path, started("a"))
    if how == "erased":
        erase("a's player", tmp_path, ProfileStore(tmp_path / "profiles"), tmp_path / "cache")
    else:
        (tmp_path / "journal.sqlite").unlink()
    keep(tmp_path, started("b"))
    assert kept(tmp_path).keys() == {"b"}


def test_copying_ahead_in_pieces_keeps_the_same_games(tmp_path):
    with closing(Journal(tmp_path)) as journal, closing(RunningGamesWriter(journal)) as store:
        journal.append([started("a"), started("b"), started("c")])
        store.copy_ahead(0)
        assert not kept(tmp_path)
        store.copy_ahead(2)
        assert kept(tmp_path).keys() == {"a", "b"}
        journal.append([ended("a")])
        store.copy_ahead(0)
        assert kept(tmp_path).keys() == {"b"}
        store.copy_ahead(99)
        journal.append([started("d")])
        store.copy()
    assert kept(tmp_path).keys() == {"b", "c", "d"}
