import pytest

from kibitzd_models.game import Game, Player, Pool
from kibitzd_pipelines.fair_play.names import (
    matches_search,
    merge_spellings,
    near_names,
    similar_pairs,
)


def merged(*players, pool=Pool.OTHER, **options):
    games = [Game(white=player, pool=pool) for player in players]
    people = merge_spellings(games, **options)
    return [game.white.name for game in people.games], people.notes


def test_word_order_accents_and_commas_make_no_second_player():
    names, (note,) = merged(*map(Player, ["Núñez, Ana", "Ana Nunez", "Núñez, Ana", "NUNEZ Ana"]))
    assert set(names) == {"Núñez, Ana"} and "counted as one player" in note


def test_every_way_of_typing_an_apostrophe_is_one_name():
    typed = [f"O{mark}Roe, Ann" for mark in ("'", "'", "\u2019", "\u00b4", "`", "")]
    assert set(merged(*map(Player, typed))[0]) == {"O'Roe, Ann"}


def test_a_fide_id_joins_different_names_and_parts_equal_ones():
    ann = Player("Doe, Ann", fide_id=1), Player("Roe, Ann", fide_id=1), Player("Ann Roe")
    assert set(merged(*ann)[0]) == {"Doe, Ann"}
    twins = Player("Li, Wei", fide_id=2), Player("Li, Wei", fide_id=3)
    assert merged(*twins) == (["Li, Wei (FIDE 2)", "Li, Wei (FIDE 3)"], [])


def test_the_entry_list_s_spelling_wins_unless_a_profile_has_another():
    players, listed = map(Player, ["Doe, Ann", "Doe Ann"]), [Player("Ann Doe", 1500)]
    assert set(merged(*players, listed=listed)[0]) == {"Ann Doe"}
    assert merged(Player("Doe, Ann"), listed=listed, preferred={"doe, ann"})[0] == ["Doe, Ann"]


def test_a_listed_player_is_found_under_the_name_that_the_games_are_given():
    listed = Player("Ann Doe", 1500), Player("Wei Li", fide_id=3), Player("Absent, Al")
    players = Player("Doe, Ann"), Player("Li, Wei", fide_id=2), Player("Li, Wei", fide_id=3)
    people = merge_spellings([Game(white=p) for p in players], listed[::2], {"doe, ann"})
    assert [people.renamed(player).name for player in listed] == [
        "Doe, Ann",
        "Li, Wei (FIDE 3)",
        "Absent, Al",
    ]
    assert merged(Player("Doe, Ann"), listed=[Player("DOE, ANN")])[0] == ["Doe, Ann"]


def test_similar_names_are_paired_but_similar_accounts_are_not():
    names = ["Doe, Ann", "Ann Doe", "Doe, Bo", "ann-lee", "ann-lee-2"]
    assert similar_pairs(names) == [("Ann Doe", "Doe, Ann")]


def test_two_who_met_and_accounts_on_a_server_stay_apart():
    (game,) = merge_spellings([Game(white=Player("Wei Li"), black=Player("Li Wei"))]).games
    assert game.white.name != game.black.name
    assert merged(Player("a-b"), Player("b-a"), pool=Pool.LICHESS) == (["a-b", "b-a"], [])


@pytest.mark.parametrize(
    ("other", "doubted"),
    [("Doe, A.", True), ("Ann Marie Doe", True), ("Doe, B", False), ("Doe, Abe", False)],
)
def test_a_name_that_may_be_the_same_is_warned_of(other, doubted):
    names, notes = merged(Player("Doe, Ann"), Player(other))
    assert names == ["Doe, Ann", other] and bool(notes) == doubted


def test_search_ignores_accents_and_word_order_and_suggests_near_names():
    assert matches_search("soren muller", "Müller, Søren") and matches_search("MÜL", "Muller")
    assert not matches_search("soren miller", "Müller, Søren")
    assert near_names("miller", ["Müller, Søren", "Doe, Ann"]) == ["Müller, Søren"]
