"""Small files, written after bug reports, that a lenient reader gets wrong without a word."""

from math import isnan
from pathlib import Path

import pytest

from kibitzd_models.io.game_files import read_file
from support.games import readings

CASES = Path(__file__).parents[2] / "cases"


def case(name):
    (parsed,) = read_file(CASES / f"{name}.pgn")
    assert (parsed.problem, parsed.doubts, parsed.complete) == (None, (), True)
    return parsed.game


def test_brackets_in_tags_are_kept():
    games = [parsed.game for parsed in read_file(CASES / "brackets-in-tags.pgn")]
    assert [(game.event, game.black.name, len(game.moves)) for game in games] == [
        ("Club Open [U1800] 2024", "Smith, Bob", 7),
        ("League [Div 2] 1-0 bonus", "Brown, Dee", 4),
        ("x", "Stockfish [dev] 15.1", 4),
    ]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("plus-minus-glyph", (24, "1/2-1/2", None, "standard")),
        ("result-0-0.5", (8, "*", "0-0.5", "standard")),
        ("broadcast-decimal-draw.2", (8, "1/2-1/2", None, "standard")),
        ("chess960-without-variant", (14, "1-0", None, "chess960")),
    ],
)
def test_games_are_read_to_their_end(name, expected):
    game = case(name)
    assert (len(game.moves), game.result, game.reason, game.variant) == expected


def test_pieces_in_another_language_stop_the_game():
    (parsed,) = read_file(CASES / "cyrillic-pieces.pgn")
    assert len(parsed.game.moves) == 2 and 'f3", at ply 3' in parsed.problem


@pytest.mark.parametrize(
    ("name", "think_s"),
    [
        ("emt-in-seconds", [1.7, 0.69, 2.8, 1.3]),
        ("emt-without-time-control", [40, 35, 95, 40]),
        ("daily", [7686, 587, 2603, 288]),
        ("armageddon", [5, 5, 5, 5]),
    ],
)
def test_think_times_at_plies_3_to_6(name, think_s):
    assert [clock.think_s for clock in case(name).clocks[4:8]] == think_s


def test_black_s_shorter_time_is_no_think():
    clock = case("armageddon").clocks[3]
    assert clock.base_s == 240 and isnan(clock.think_s)


@pytest.mark.parametrize(
    ("name", "control"),
    [
        ("time-control-for-each-side", "180+2"),
        ("periods-in-minutes", "40/5400+30:1800+30"),
        ("delay-clock", "2700+5"),
    ],
)
def test_time_controls(name, control):
    assert str(case(name).time_control) == control


@pytest.mark.parametrize(
    ("name", "left_s"),
    [
        ("clock-tags.1", (None, 5389)),
        ("clock-tags.2", (None, None, 5378)),
        ("clock-in-hours-and-minutes", (5340, 5340, 5160, 5160, 4980, 4980, 4800, 4800)),
    ],
)
def test_clocks(name, left_s):
    assert case(name).left_s == left_s


def test_clock_tags_that_give_the_starting_times_fit_no_move():
    (parsed,) = readings('[WhiteClock "0:03:00.000"]\n[BlackClock "0:03:00.000"]\n\n1. e4 e5 *')
    assert parsed.game.left_s == ()


@pytest.mark.parametrize(
    ("text", "doubt"),
    [
        ("1. e4 {[%clk 1:29]} *", "hours and minutes"),
        ("1. e4 {[%clk 1h29]} *", '%clk "1h29" is left out'),
        ('[Result "1-0"]\n1. e4 0-1', "the moves end with 0-1"),
        ('[WhiteElo "2410 FIDE"]\n1. e4 *', 'WhiteElo "2410 FIDE" is left out'),
        ('[Result "won"]\n1. e4 *', 'Result "won" is not understood'),
        ('[TimeControl "300"]\n[BlackTimeControl "less"]\n1. e4 *', '"less" is not understood'),
    ],
)
def test_what_cannot_be_read_for_sure_is_mentioned(text, doubt):
    (parsed,) = readings(text)
    assert doubt in parsed.doubts[0]


def test_chess960_from_the_middle_of_a_game_is_known_by_its_castling():
    (parsed,) = readings('[FEN "1r4kr/pp6/8/8/8/8/PP6/1R4KR w KQkq - 0 20"]\n\n20. O-O-O a6 *')
    assert (parsed.game.variant, parsed.game.moves) == ("chess960", ("g1b1", "a7a6"))
