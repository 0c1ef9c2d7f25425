import random
from dataclasses import replace

import pytest

from kibitzd.tracking.messages import (
    ClockChanged,
    Corrected,
    Dropped,
    Ended,
    Ending,
    Feed,
    HeadersChanged,
    Moved,
    NoHistory,
    Pairing,
    Snapshot,
    ToMove,
)
from kibitzd_models.game import Game, Pool
from support.games import OPERA, chess960, game_of, random_script, scripted
from support.tracking import BROADCAST, POLL, STREAM, TV, CheckedTracker, export, seen

ID = "game0001"


def pgn(text):
    return Snapshot(BROADCAST, replace(game_of(text), id=ID))


@pytest.fixture
def table():
    return CheckedTracker()


@pytest.fixture
def opera():
    return scripted(OPERA, status="mate")


def test_moves_wait_for_backfill_when_joining_mid_game(table, opera):
    assert not table.receive(Pairing(TV, Game(ID)), *seen(opera, 10, 11, 12))
    assert table.tracker.needs_history(ID)
    table.receive(export(opera, 10))
    assert table.moves == opera.ucis[:12]
    assert not table.tracker.needs_history(ID)
    (started,) = table.of(HeadersChanged)
    assert (started.partial, started.feed.lag_plies) == (False, 0)


def test_a_game_starts_where_it_was_joined_if_backfill_fails(table, opera):
    table.receive(Pairing(TV, Game(ID, pool=Pool.LICHESS)), *seen(opera, 10, 11, 12), NoHistory(ID))
    (started,) = table.of(HeadersChanged)
    assert started.partial and started.game.start_fen == opera.board(10).fen()
    table.receive(export(opera))
    assert table.moves == opera.ucis[10:]
    assert table.game.result == "1-0" and not table.of(Corrected)


def test_a_reconnect_that_replays_history_adds_only_what_is_new(table, opera):
    table.receive(export(opera, 0), *seen(opera, *range(9), feed=STREAM))
    new = table.receive(*seen(opera, *range(11), feed=STREAM, live=False, reconnected=True))
    assert [change.plies for change in new if isinstance(change, Moved)] == [9, 10]
    assert not table.of(Corrected)


def test_a_replay_through_a_repeated_position_is_not_a_takeback(table):
    script = scripted("Nf3 Nf6 Ng1 Ng8 Nf3 Nf6 Ng1 Ng8 e4")
    table.receive(export(script, 8), *seen(script, *range(10), feed=STREAM, reconnected=True))
    assert table.moves == script.ucis and not table.of(Corrected)


SHUFFLE = "e4 e5 Bc4 Bc5 Nf3 Nf6 Ng1 Ng8 Nf3 Nf6 d3 d6"


@pytest.mark.parametrize("resumes_at", [8, 9, 10, 11])
def test_a_gap_that_hides_a_repetition_is_still_a_gap(table, resumes_at):
    script = scripted(SHUFFLE)
    table.receive(export(script, 4), *seen(script, 4, 5, 6), *seen(script, *range(resumes_at, 13)))
    table.receive(export(script, 7), export(script, 10), export(script, 11))
    assert table.moves == script.ucis and not table.of(Corrected)


def test_wrong_move_numbers_do_not_stop_a_stream(table, opera):
    numbered_one = [
        s._replace(fen=s.fen.rpartition(" ")[0] + " 1") for s in seen(opera, *range(12))
    ]
    table.receive(export(opera, 0), *numbered_one, *seen(opera, 12, 13, 14))
    table.receive(export(opera, 12))
    assert table.moves == opera.ucis[:14]


def test_a_slower_copy_of_a_broadcast_takes_nothing_back(table):
    copy = Feed("broadcast:y", whole=True)
    for text in ("1. e4 *", "1. e4 e5 *", "1. e4 e5 2. Nf3 1-0"):
        table.receive(pgn(text), pgn("1. e4 *")._replace(feed=copy))
    assert len(table.moves) == 3 and not table.of(Corrected)


def test_moves_after_a_gap_wait_until_it_is_filled(table, opera):
    table.receive(export(opera, 4), *seen(opera, 4, 5))
    assert not table.receive(*seen(opera, 9, 10))
    assert table.tracker.needs_history(ID)
    table.receive(export(opera, 7))
    assert table.moves == opera.ucis[:7]
    table.receive(export(opera, 9))
    assert table.moves == opera.ucis[:10]


def test_an_ending_waits_behind_a_gap(table, opera):
    table.receive(export(opera, 4), *seen(opera, 32, 33, feed=STREAM), Ending(ID, "1-0", "mate"))
    assert not table.of(Ended)
    table.receive(export(opera))
    assert table.moves == opera.ucis and len(table.of(Ended)) == 1


def test_the_same_game_from_two_sources_is_one_game(table, opera):
    table.receive(export(opera, 0))
    for ply in range(len(opera.moves) + 1):
        table.receive(*seen(opera, ply), *seen(opera, ply, feed=Feed("tv:best", pushed=True)))
        table.receive(*seen(opera, max(0, ply - 3), feed=STREAM))
    table.receive(export(opera), Ending(ID, "1-0", "mate"), export(opera))
    assert table.moves == opera.ucis
    assert len(table.of(Moved)) == len(opera.moves) and len(table.of(Ended)) == 1


def test_an_export_three_plies_shorter_than_tv_is_not_a_takeback(table, opera):
    table.receive(export(opera, 12, TV), *seen(opera, 12, 13))
    assert not table.receive(export(opera, 10))
    assert table.moves == opera.ucis[:13]


@pytest.mark.parametrize("hint", ["e1g1", "e1h1"])
def test_castling_is_read_in_either_form(table, hint):
    script = scripted("e4 e5 Nf3 Nc6 Bc4 Bc5 O-O")
    table.receive(export(script, 6), *seen(script, 6), *seen(script, 7, lm=hint))
    assert table.moves[-1] == "e1g1"


@pytest.mark.parametrize("piece", "QRBN")
def test_a_promotion_needs_no_piece_letter(table, piece):
    script = scripted(f"a4 b5 axb5 a6 bxa6 Bb7 axb7 Nc6 bxa8={piece}")
    table.receive(export(script, 8), *seen(script, 8), *seen(script, 9, lm="b7a8"))
    assert table.moves[-1] == "b7a8" + piece.lower()


@pytest.mark.parametrize("hint", ["e1c1", "d2d4", "0000", "nonsense", None])
def test_a_wrong_last_move_is_overruled_by_the_position(table, hint):
    script = scripted("Ra1", fen="4k3/8/8/8/8/8/3PP3/4R1K1 w - - 0 30")
    table.receive(export(script, 0), *seen(script, 0), *seen(script, 1, lm=hint))
    assert table.moves == ["e1a1"]


def test_a_takeback_is_a_correction_that_lagging_feeds_do_not_undo(table):
    before, after = scripted("e4 e5 Nf3 Nc6 Bb5 a6"), scripted("e4 e5 Nf3 Nc6 Bc4")
    table.receive(export(before, 0), *seen(before, *range(7)), *seen(after, 5))
    assert [change.plies for change in table.of(Corrected)] == [4]
    assert not table.receive(export(before, 5))
    assert table.moves == after.ucis


def test_think_time_is_the_difference_of_clocks_and_first_moves_are_free(table, opera):
    table.receive(export(opera, 6))
    assert [clock.think_s for clock in table.game.clocks[4:]] == [0.5, 0.5, 0.75, 0.75]
    assert str(table.game.clocks[2].think_s) == "nan"


def test_berserk_is_seen_from_the_halved_clock(table):
    script = replace(scripted("e4 e5 Nf3 Nc6"), clocks=[90, 180, 87, 179])
    table.receive(export(script, 0), *seen(script, *range(5)))
    white, black = table.game.clocks[4:]
    assert (white.base_s, white.increment_s, white.think_s) == (90, 0, 3)
    assert (black.base_s, black.increment_s, black.think_s) == (180, 2, 3)


def test_berserk_that_only_loses_the_increment_comes_from_the_arena(table):
    script = replace(scripted("e4 e5 Nf3 Nc6", base=60), clocks=[60, 60, 57, 59])
    game = export(script, 0).game
    table.receive(Pairing(POLL, replace(game, white=replace(game.white, berserk=True))))
    table.receive(export(script, 4))
    assert [clock.think_s for clock in table.game.clocks[4:]] == [3, 3]


def test_added_time_gives_no_negative_think_time(table):
    script = replace(scripted("e4 e5 Nf3 Nc6 Bb5"), clocks=[180, 180, 194, 178, 190])
    table.receive(export(script, 0), *seen(script, *range(6)))
    assert [clock.think_s for clock in table.game.clocks[4:]] == [0, 4, 6]


def test_a_broadcast_may_rewrite_earlier_moves(table):
    table.receive(
        pgn("1. e4 e5 2. Nf3 Nc6 3. Bc4 Bc5 *"), pgn("1. e4 e5 2. Nc3 Nc6 3. Bc4 Bc5 4. d3 *")
    )
    assert [change.plies for change in table.of(Corrected)] == [2]
    assert table.moves == scripted("e4 e5 Nc3 Nc6 Bc4 Bc5 d3").ucis


def test_a_broadcast_may_delete_moves(table):
    new = table.receive(pgn("1. e4 e5 2. Nf3 *"), pgn("1. e4 e5 *"))
    assert [type(change) for change in new[-2:]] == [Corrected, ToMove]
    assert table.moves == ["e2e4", "e7e5"]


def test_a_broadcast_may_rewrite_its_result(table):
    table.receive(pgn("1. e4 e5 1-0"))
    assert not table.receive(pgn("1. e4 e5 1-0"))
    corrected, ended = table.receive(pgn("1. e4 e5 0-1"))
    assert (type(corrected), corrected.plies, ended.game.result) == (Corrected, 2, "0-1")
    assert [type(change) for change in table.receive(pgn("1. e4 e5 *"))] == [Corrected, ToMove]
    assert table.tracker.is_running(ID)


def test_a_broadcast_may_lack_ratings_and_some_clocks(table):
    moves = "1. e4 {[%clk 1:30:00]} e5 2. Nf3 Nc6 {[%clk 1:20:00]} "
    moves += "3. Bb5 {[%clk 1:25:00]} a6 {[%clk 1:19:00]}"
    table.receive(pgn(f'[WhiteElo "?"]\n[TimeControl "5400+30"]\n\n{moves} *'))
    assert table.game.white.rating is None
    assert [str(clock.think_s) for clock in table.game.clocks[2:]] == ["30.0", *["nan"] * 4, "90.0"]


def test_a_clock_that_a_broadcast_stops_sending_is_kept(table):
    table.receive(pgn("1. e4 {[%clk 1:30:00]} *"), pgn("1. e4 e5 {[%clk 1:29:00]} *"))
    assert table.game.left_s == (5400, 5340)


def test_elapsed_times_alone_give_clocks(table):
    moves = "1. e4 {[%emt 0:00:05]} e5 {[%emt 0:00:20]} 2. Nf3 {[%emt 0:01:00]}"
    table.receive(pgn(f'[TimeControl "900+10"]\n\n{moves} *'))
    assert [(c.think_s, c.left_s) for c in table.game.clocks[2:]] == [
        (5, 905),
        (20, 890),
        (60, 855),
    ]


def test_a_broadcast_stops_at_an_illegal_move_until_it_is_mended(table):
    table.receive(pgn("1. e4 e5 2. Ke3 Nc6 *"))
    assert table.moves == ["e2e4", "e7e5"]
    table.receive(pgn("1. e4 e5 2. Ke2 Nc6 *"))
    assert len(table.moves) == 4 and not table.of(Corrected)


def test_kings_put_in_the_centre_are_withdrawn_when_the_result_comes(table):
    start = '[FEN "8/8/3k4/8/8/4K3/P7/8 w - - 0 60"]\n\n'
    moves = "60. a3 {[%clk 0:10:00]} Ke6 {[%clk 0:08:00]} 61. Ke4"
    table.receive(pgn(f"{start}{moves} *"), pgn(f"{start}{moves} 1-0"))
    assert table.moves == ["a2a3", "d6e6"]
    assert table.game.result == "1-0"


def test_a_corrected_name_updates_the_game(table):
    table.receive(pgn('[White "Dow, Ann"]\n\n1. e4 *'))
    (updated,) = table.receive(pgn('[White "Doe, Ann"]\n\n1. e4 *'))
    assert updated.was and updated.game.white.name == "Doe, Ann"


def test_a_corrected_starting_position_starts_the_moves_again(table):
    first, second = (random_script(1, 4, **chess960(number)) for number in (5, 700))
    table.receive(pgn(first.pgn(4)), pgn(second.pgn(4)))
    assert table.moves == second.ucis
    assert table.of(HeadersChanged)[-1].game.start_fen == second.fen


def test_chess960_is_followed_on_tv_before_its_variant_is_known(table):
    script = scripted(
        "O-O O-O a4", variant="chess960", fen="r4kr1/pppppppp/8/8/8/8/PPPPPPPP/R4KR1 w KQkq - 0 1"
    )
    table.receive(Pairing(TV, Game(ID)), *seen(script, 0, 1, 2, 3), export(script, 0))
    table.receive(export(script, 1))
    assert table.moves == ["f1g1", "f8g8", "a2a4"]


def test_another_variant_is_skipped_with_one_line(table, opera, logs):
    record = Snapshot(POLL, Game(ID, variant="atomic"))
    assert not table.receive(record, record, *seen(opera, 0, 1))
    assert [entry["variant"] for entry in logs] == ["atomic"]
    assert table.tracker.is_over(ID)


def test_a_dropped_game_is_new_when_it_comes_again(table, opera):
    table.receive(export(opera), Dropped(ID))
    assert isinstance(table.tracker.apply(export(opera))[0], HeadersChanged)


@pytest.mark.parametrize("seed", range(40))
def test_any_mix_of_repeats_gaps_and_stale_exports_gives_each_move_once(table, seed):
    rng = random.Random(seed)
    script = random_script(seed, 50, **(chess960(seed * 23) if seed % 3 == 0 else {}))
    for ply in range(rng.randrange(10), len(script.moves) + 1):
        if rng.random() < 0.8:
            table.receive(*seen(script, ply, live=rng.random() < 0.5))
        if rng.random() < 0.3:
            table.receive(export(script, max(0, ply - 3)))
        if rng.random() < 0.1:
            table.receive(*seen(script, *range(max(0, ply - 2)), feed=STREAM, reconnected=True))
    table.receive(export(script))
    assert table.moves == script.ucis
    assert not table.of(Corrected)


def test_a_clock_that_is_changed_or_filled_in_is_announced_while_it_is_on_show(table):
    table.receive(pgn("1. e4 {[%clk 0:10:00]} e5 {[%clk 0:09:00]} 2. Nf3 *"))
    table.receive(pgn("1. e4 {[%clk 0:08:00]} e5 {[%clk 0:11:00]} 2. Nf3 {[%clk 0:07:00]} *"))
    assert [(one.plies, one.clock_s) for one in table.of(ClockChanged)] == [(2, 660), (3, 420)]
    assert not table.of(Corrected)
