from dataclasses import replace

import chess
import msgspec
import numpy as np
import pytest

from kibitzd_models.errors import InputError
from kibitzd_models.game import Game, Player, Turn, player_key
from kibitzd_models.predictors.registry import reference_model
from kibitzd_models.profiles import piece_tracking, store
from kibitzd_models.profiles.builder import build_profile, usable_games
from kibitzd_models.profiles.chess2vec import likeness_in_style
from kibitzd_models.profiles.clock_model import ClockModel, clock_features
from kibitzd_models.profiles.index import ProfileIndex
from kibitzd_models.profiles.observed_moves import ObservedMoves
from kibitzd_models.profiles.personalizer import Personalizer
from kibitzd_models.profiles.plans import Plans
from kibitzd_models.profiles.repertoire import Repertoire
from kibitzd_models.profiles.setups import setup_keys
from kibitzd_pipelines.evaluation.fair_play.identity import gain
from kibitzd_pipelines.fair_play.evidence import games_by_player, predict_games
from support.games import OPERA, game_of, scripted
from support.synthetic_players import ANN, BO, CY, earlier, later


def opening(*sans):
    return game_of(scripted(" ".join(sans)).pgn())


def test_a_profile_helps_its_own_player_and_not_another(profile_store, bundle):
    profile_index, seats = (
        ProfileIndex(profile_store.profiles()),
        games_by_player(later(ANN))["ann"],
    )
    own, other = (
        gain(profile_index.get(key), seats, predict_games(seats, bundle)) for key in ("ann", "bo")
    )
    assert own.hits[0] / own.moves[0] > 0.03 and own.log_loss[0] < 0 < other.log_loss[0]


def test_scoring_under_every_profile_at_once_agrees_with_each_one_s_forecast(profile_store, bundle):
    profile_index = ProfileIndex(profile_store.profiles())
    for seat in games_by_player(later(ANN, 4))["ann"]:
        forecasts = bundle.predict(seat.turns)
        book, style = profile_index.weigh(ObservedMoves.of(seat.turns, forecasts))
        for place, profile in enumerate(profile_index.profiles):
            singly = [
                np.log(profile.personalize(t, f, f.shortlist).of(t.played)[0] / f.of(t.played)[0])
                for t, f in zip(seat.turns, forecasts, strict=True)
            ]
            assert (book + style)[:, place] == pytest.approx(singly, abs=0.01)


def test_a_personal_forecast_is_a_distribution_over_the_same_moves(profile_store, bundle):
    turns = later(ANN)[0].turns_of(True)
    profile = ProfileIndex(profile_store.profiles()).get("ann")
    for turn, forecast in zip(turns, bundle.predict(turns), strict=True):
        own = profile.personalize(turn, forecast, forecast.shortlist)
        assert sorted(own.moves) == sorted(forecast.moves)
        assert own.p.sum() == pytest.approx(1, abs=1e-3) and (np.diff(own.p) <= 0).all()


def test_recent_games_weigh_more_and_only_the_player_s_own_moves_count():
    sides = [(opening("e4", "e5"), True)] * 300 + [(opening("d4", "d5"), True)] * 200
    repertoire = Repertoire.tally(sides)
    assert repertoire.first_move == "d2d4" and len(repertoire.keys) == 2
    own, rest = repertoire.mixture()
    assert own.sum() + rest[0] == pytest.approx(1)


def test_a_set_up_is_the_same_whatever_the_opponent_did_and_in_whatever_order():
    london = setup_keys(opening("d4", "d5", "Nf3", "Nf6", "Bf4", "e6"), 6)[-1]
    other_defence = setup_keys(opening("d4", "g6", "Nf3", "Bg7", "Bf4", "d6"), 6)[-1]
    other_order = setup_keys(opening("d4", "d5", "Bf4", "Nf6", "Nf3", "e6"), 6)[-1]
    other_bishop = setup_keys(opening("d4", "d5", "Nf3", "Nf6", "Bg5", "e6"), 6)[-1]
    assert (london == other_defence).tolist() == [True, True, True]
    assert (london == other_order).tolist() == [False, True, True]
    assert (london == other_bishop).tolist() == [False, False, True]


def test_a_system_is_expected_against_a_defence_that_the_player_never_met(bundle):
    def system(*defence):
        sans = [san for pair in zip(("b3", "Bb2", "e3"), defence, strict=True) for san in pair]
        return replace(opening(*sans), white=Player("Dee", 1900))

    firsts, seconds = ("d5", "c5", "e6", "d6"), ("Nf6", "Nc6", "a6")
    games = [system(first, second, "h6") for first in firsts for second in seconds]
    profile, turn = build_profile("Dee", games, bundle), Turn(system("b6", "Bb7", "h6"), 4)
    [forecast] = bundle.predict([turn])
    with_plans, without = (
        one.personalize(turn, forecast, forecast.shortlist).of("e2e3")[0]
        for one in (profile, replace(profile, plans=Plans()))
    )
    assert with_plans > without + 0.05


def test_one_batch_mixes_enrolled_players_and_others(profile_store, bundle):
    (personalizer := Personalizer(profile_store, reference_model())).refresh()
    turns = [Turn(Game(white=Player(name, 1900)), 0) for name in ("ANN", "Cy", "Bo")]
    personal = personalizer.personalize(bundle, turns, forecasts := bundle.predict(turns))
    assert list(personal) == [0, 2]
    assert personal[0].forecast.of("e2e4") != personal[2].forecast.of("e2e4")
    assert personal[0].reference.p.tolist() == forecasts[0].p.tolist()


def test_clock_habits_tell_a_slow_starter_from_a_quick_one():
    rng, plies, expected = np.random.default_rng(0), np.arange(0, 60, 2), np.full(30, 3.0)

    def game(opening_factor):
        taken = expected * rng.lognormal(0, 0.7, 30) * np.where(plies < 20, opening_factor, 1)
        return clock_features(plies, taken, expected)

    slow = ClockModel.fit([("blitz", game(2)) for _ in range(40)])
    own, other = (np.mean([slow.likeness("blitz", game(f)) for _ in range(20)]) for f in (2, 0.6))
    assert own > 0 > other
    assert slow.likeness("bullet", game(2)) == pytest.approx(0)
    assert slow.adjust(3, "blitz", 4) > 5 > slow.adjust(3, "blitz", 40)


def test_games_are_taken_once_in_order_and_before_the_date():
    games = earlier(ANN)
    offered = [*games[::-1], games[0], games[1].cut(30), replace(games[2], date=None)]
    assert usable_games(offered, before="2020-01-06") == list(games[:5])


def test_too_few_games_make_no_profile(bundle):
    with pytest.raises(InputError, match="too few games: Ann has 9"):
        build_profile("Ann", earlier(ANN)[:9], bundle)


def test_a_profile_keeps_its_games_or_the_latest_that_fit(enrolled, monkeypatch):
    assert enrolled.games("ann") == list(earlier(ANN))
    profile = enrolled.read(path := enrolled.path("Ann"))
    monkeypatch.setattr(store, "_MAX_BYTES", limit := path.stat().st_size - 6000)
    enrolled.put(profile, earlier(ANN))
    assert 10 < len(kept := enrolled.games("Ann")) < 60 and kept[-1] == earlier(ANN)[-1]
    assert path.stat().st_size < limit + 2000  # the header


def test_a_profile_from_another_network_is_rebuilt_from_its_games(enrolled, bundle):
    profile = enrolled.read(enrolled.path("Ann"))
    old = replace(profile, metadata=msgspec.structs.replace(profile.metadata, network="00000000"))
    enrolled.put(old, earlier(ANN))
    (personalizer := Personalizer(enrolled, reference_model())).refresh()
    assert (
        personalizer.profile_index.get("ann").metadata
        == enrolled.read(enrolled.path("Ann")).metadata
        == profile.metadata
    )


def test_a_rebuilt_profile_keeps_what_it_learnt_from_games_that_it_no_longer_has(enrolled, logs):
    profile = enrolled.read(enrolled.path("Ann"))
    tuned = msgspec.structs.replace(profile.metadata, network="00000000", fine_tuned=True)
    enrolled.put(replace(profile, metadata=tuned), earlier(ANN)[-20:])
    Personalizer(enrolled, reference_model()).refresh()
    rebuilt = enrolled.read(enrolled.path("Ann"))
    assert (rebuilt.metadata.games, rebuilt.metadata.network) == (60, profile.metadata.network)
    np.testing.assert_equal(rebuilt.repertoire, profile.repertoire)
    assert rebuilt.has_seen(earlier(ANN)[0])
    assert rebuilt.metadata.awaits_tuning and "kibitzd refit" in logs[-1]["fix"]


def test_a_damaged_profile_is_skipped(enrolled, logs):
    enrolled.path("Ann").write_bytes(b"torn")
    assert [profile.key for profile in enrolled.profiles()] == ["bo"]
    assert logs[0]["event"] == "skipping a profile"


@pytest.mark.parametrize("name", ["../../x", "", "CON", "Ян", "a" * 300])
def test_no_name_leads_out_of_the_folder(profile_store, name):
    assert (
        profile_store.path(name).parent == profile_store.folder
        and len(profile_store.path(name).name) < 60
    )


def test_a_name_is_the_same_in_any_case_and_spacing():
    assert player_key("CARLSEN,Magnus ") == player_key("Carlsen,  magnus") != player_key("Carlsen")


def test_each_man_is_followed_from_its_starting_square():
    counts = piece_tracking.move_counts([(opening(OPERA), True)])
    moves = {
        (cell // piece_tracking.MOVES, chess.square_name(cell % piece_tracking.MOVES >> 6))
        for cell, _ in counts
    }
    assert {(chess.A1, "d7"), (chess.H1, "d1"), (chess.H1, "d8"), (chess.E1, "c1")} <= moves
    assert piece_tracking.destinations(counts).sum(1).tolist() == [3, 3, 4, 3, 3, 1]


def test_the_nearest_in_style_is_the_same_player_s_other_games():
    counts = [
        piece_tracking.move_counts(
            (game, game.white.key == persona.name.lower()) for game in games(persona)
        )
        for games in (earlier, later)
        for persona in (ANN, BO, CY)
    ]
    assert likeness_in_style(counts)[:3, 3:].argmax(1).tolist() == [0, 1, 2]
