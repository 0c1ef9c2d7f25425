from math import isnan

import pytest

from kibitzd_models.game import Turn
from kibitzd_models.game.stored_game import StoredGame
from kibitzd_models.game.time_control import parse_time_control
from kibitzd_models.io.pgn_writer import as_pgn
from support.games import DATA, OPERA, game_of, needs_data, scripted


@pytest.mark.parametrize(
    ("text", "standard"),
    [
        ("180+2", "180+2"),
        ("60+0", "60+0"),
        ("25+10", "1500+10"),
        ("90 + 30", "5400+30"),
        ("40/5400+30:1800+30", "40/5400+30:1800+30"),
        ("40/7200:0", "40/7200+0"),
        ("01:40:30", "6000+30"),
        ("10 min. + 5 s. per move", "600+5"),
        ("3'+2''", "180+2"),
        ("G60 d10", "3600+10"),
        ("2 hours", "7200+0"),
        ("1,5 h", "5400+0"),
        ("1h 30min + 30s", "5400+30"),
        ("1 min 30 sec + 1 sec", "90+1"),
        ("1h30m+30s", "5400+30"),
        ("1 hr 30 minutes", "5400+0"),
        ("2h30", "9000+0"),
        ("2 hours for 40 moves, then 30 minutes", "40/7200+0:1800+0"),
        ("1:30:00+30", "5400+30"),
        ("5:00+3", "300+3"),
        ("1:30+30", "None"),
        ("3|2", "180+2"),
        ("25min+10s", "1500+10"),
        ("15s+0s", "15+0"),
        ("1/1209600", "1/1209600+0"),
        ("90 minutes with an increment of 30", "5400+30"),
        (
            "100 minutes for 40 moves, then 20 minutes, adding 30 seconds from move 41",
            "40/6000+0:1200+30",
        ),
        ("-", "None"),
        ("0+0", "None"),
        ("fast", "None"),
    ],
)
def test_time_controls(text, standard):
    assert str(parse_time_control(text)) == standard


def test_a_server_s_time_control_is_in_seconds():
    assert parse_time_control("15+0", online=True).speed == "ultraBullet"


@needs_data
def test_real_spellings_give_plausible_controls():
    spellings = (DATA / "broadcasts/time-controls.txt").read_text().splitlines()
    controls = {text: parse_time_control(text) for text in spellings}
    assert [text for text, control in controls.items() if not control] == ["-", "1/0"]
    assert all(c.base_s >= 300 and c.increment_s <= 30 for c in controls.values() if c)


def timed(control, *clocks):
    sans = OPERA.split()[: len(clocks)]
    moves = " ".join(f"{san} {{[%clk {clock}]}}" for san, clock in zip(sans, clocks, strict=True))
    return game_of(f'[TimeControl "{control}"]\n\n1. {moves} *')


def test_a_missing_control_is_inferred_from_the_first_readings():
    game = timed("?", "1:40:56", "1:40:01", "1:41:01", "1:40:22")
    assert [clock[:2] for clock in game.clocks[4:]] == [(6000, 30), (6000, 30)]
    assert [clock.think_s for clock in game.clocks[4:]] == [25, 9]
    assert isnan(Turn(game, 0).budget_s) and Turn(game, 2).classical


def test_a_game_joined_late_gets_think_times_but_no_guess_at_its_control():
    moves = "60. a3 {[%clk 0:06:40]} Kd8 {[%clk 0:05:00]} 61. a4 {[%clk 0:06:00]}"
    game = game_of(f'[FEN "4k3/8/8/8/8/8/P7/4K3 w - - 0 60"]\n\n{moves} *')
    assert game.clocks[-1].think_s == 40
    assert isnan(Turn(game, 3).budget_s) and Turn(game, 3).classical


def test_clocks_overrule_a_wrong_control():
    clock = timed("25+10", "0:15:19", "0:15:03", "0:15:27").clocks[-1]
    assert (clock.base_s, clock.increment_s, clock.think_s) == (900, 10, 2)


def test_a_new_period_s_time_is_not_negative_thinking():
    game = timed("2/3600:1800+30", "0:59:00", "0:58:00", "1:28:00", "0:57:00", "1:28:10")
    assert [clock.think_s for clock in game.clocks[4:]] == [60, 60, 20]


def test_a_game_grown_move_by_move_has_the_clocks_of_the_whole():
    whole = game_of(scripted(OPERA).pgn())
    grown = whole.cut(0)
    for uci, left_s in zip(whole.moves, whole.left_s, strict=True):
        grown = grown.with_move(uci, left_s)
    assert repr(grown.clocks) == repr(whole.clocks)


def thinks(game):
    return [None if isnan(clock.think_s) else clock.think_s for clock in game.clocks[2:]]


def spent(control, *seconds):
    sans = OPERA.split()[: len(seconds)]
    moves = " ".join(f"{san} {{[%emt {s}]}}" for san, s in zip(sans, seconds, strict=True))
    return game_of(f'[TimeControl "{control}"]\n\n1. {moves} *')


@pytest.mark.parametrize(
    ("text", "tag"),
    [
        ("2700d5", "2700d5"),
        ("2700+5d", "2700d5"),
        ("45d5", "2700d5"),
        ("G/45;d5", "2700d5"),
        ("45 minutes, 5 second delay", "2700d5"),
        ("40/120, SD/30 d10", "40/7200d10:1800d10"),
        ("40/7200d30:3600d30", "40/7200d30:3600d30"),
        ("G/90+30", "5400+30"),
        ("40/120:20/60:30", "40/7200+0:20/3600+0:1800+0"),
    ],
)
def test_delays_and_american_spellings(text, tag):
    assert parse_time_control(text).as_tag() == tag


@pytest.mark.parametrize(
    "text", ["300+0 vs 240+0", "5 min v 4 min", "White 5 minutes, Black 4 minutes", "W:300 B:240"]
)
def test_time_odds_give_each_side_its_own_clock(text):
    game = timed(text, "0:04:55", "0:03:53")
    assert [clock.base_s for clock in game.clocks] == [300, 240, 300, 240]
    assert thinks(game) == [5, 7]


@pytest.mark.parametrize("control", ["300+0 vs 240+0", "2700d5", "40/7200"])
def test_any_control_survives_storing_and_writing(control):
    game = timed(control, "0:04:55")
    assert StoredGame.of(game).game() == game_of(as_pgn(game)) == game


@pytest.mark.parametrize(
    ("control", "reading", "base_s", "think_s"),
    [
        ("600+0", "0:06:56", 420, None),
        ("900+3", "0:10:01", 600, None),
        ("3600+0", "0:44:58", 2700, None),
        ("300+0", "0:04:40", 300, 20),
        ("5400+30", "1:14:46", 5400, 944),  # a player who came late
    ],
)
def test_unstated_odds_are_told_from_a_long_first_think(control, reading, base_s, think_s):
    game = timed(control, reading)
    assert (game.clocks[2].base_s, thinks(game)) == (base_s, [think_s])


def test_a_delay_is_not_saved_up_and_hides_a_quick_move_s_time():
    assert [clock.left_s for clock in spent("300d5", 2, 9, 6).clocks[2:]] == [300, 296, 299]
    assert thinks(timed("300d5", "0:05:00", "0:04:56", "0:04:59")) == [None, 9, 6]


def test_a_last_period_with_a_number_of_moves_repeats():
    whites = spent("2/600", *[10] * 9).clocks[2::2]
    assert [clock.left_s for clock in whites] == [590, 1180, 1170, 1760, 1750]
    assert thinks(timed("2/600", "0:09:50", "0:09:50", "0:19:30")) == [10, 10, 20]


def test_a_wait_for_the_round_that_is_written_as_a_think_changes_no_control():
    game = game_of('[TimeControl "900+10"]\n\n1. e4 {[%clk 0:15:20] [%emt 0:53:26]} *')
    assert game.clocks[2][:4] == (900, 10, 920, 0)


def test_a_clock_in_hours_and_minutes_may_change_to_minutes_and_seconds():
    game = timed("1800+0", "0:29", "0:30", "0:21", "0:28", "19:45", "0:25")
    assert game.left_s == (1740, 1800, 1260, 1680, 1185, 1500)
