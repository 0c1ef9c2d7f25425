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
def checked():
    return CheckedTracker()


@pytest.fixture
def opera():
    return scripted(OPERA, status="mate")


def test_moves_wait_for_backfill_when_joining_mid_game(checked, opera):
    assert not checked.receive(Pairing(TV, Game(ID)), *seen(opera, 10, 11, 12))
    assert checked.tracker.needs_history(ID)
    checked.receive(export(opera, 10))
    assert checked.moves == opera.ucis[:12]
    assert not checked.tracker.needs_history(ID)
    (started,) = checked.of(HeadersChanged)
    assert (started.partial, started.feed.lag_plies) == (False, 0)


def test_a_game_starts_where_it_was_joined_if_backfill_fails(checked, opera):
    checked.receive(
        Pairing(TV, Game(ID, pool=Pool.LICHESS)), *seen(opera, 10, 11, 12), NoHistory(ID)
    )
    (started,) = checked.of(HeadersChanged)
    assert started.partial and started.game.start_fen == opera.board(10).fen()
    checked.receive(export(opera))
    assert checked.moves == opera.ucis[10:]
    assert checked.game.result == "1-0" and not checked.of(Corrected)


def test_a_reconnect_that_replays_history_adds_only_what_is_new(checked, opera):
    checked.receive(export(opera, 0), *seen(opera, *range(9), feed=STREAM))
    new = checked.receive(*seen(opera, *range(11), feed=STREAM, live=False, reconnected=True))
    assert [change.plies for change in new if isinstance(change, Moved)] == [9, 10]
    assert not checked.of(Corrected)


def test_a_replay_through_a_repeated_position_is_not_a_takeback(checked):
    script = scripted("Nf3 Nf6 Ng1 Ng8 Nf3 Nf6 Ng1 Ng8 e4")
    checked.receive(export(script, 8), *seen(script, *range(10), feed=STREAM, reconnected=True))
    assert checked.moves == script.ucis and not checked.of(Corrected)


SHUFFLE = "e4 e5 Bc4 Bc5 Nf3 Nf6 Ng1 Ng8 Nf3 Nf6 d3 d6"


@pytest.mark.parametrize("resumes_at", [8, 9, 10, 11])
def test_a_gap_that_hides_a_repetition_is_still_a_gap(checked, resumes_at):
    script = scripted(SHUFFLE)
    checked.receive(
        export(script, 4), *seen(script, 4, 5, 6), *seen(script, *range(resumes_at, 13))
    )
    checked.receive(export(script, 7), export(script, 10), export(script, 11))
    assert checked.moves == script.ucis and not checked.of(Corrected)


def test_wrong_move_numbers_do_not_stop_a_stream(checked, opera):
    numbered_one = [
        s._replace(fen=s.fen.rpartition(" ")[0] + " 1") for s in seen(opera, *range(12))
    ]
    checked.receive(export(opera, 0), *numbered_one, *seen(opera, 12, 13, 14))
    checked.receive(export(opera, 12))
    assert checked.moves == opera.ucis[:14]


def test_a_slower_copy_of_a_broadcast_takes_nothing_back(checked):
    copy = Feed("broadcast:y", whole=True)
    for text in ("1. e4 *", "1. e4 e5 *", "1. e4 e5 2. Nf3 1-0"):
        checked.receive(pgn(text), pgn("1. e4 *")._replace(feed=copy))
    assert len(checked.moves) == 3 and not checked.of(Corrected)


def test_moves_after_a_gap_wait_until_it_is_filled(checked, opera):
    checked.receive(export(opera, 4), *seen(opera, 4, 5))
    assert not checked.receive(*seen(opera, 9, 10))
    assert checked.tracker.needs_history(ID)
    checked.receive(export(opera, 7))
    assert checked.moves == opera.ucis[:7]
    checked.receive(export(opera, 9))
    assert checked.moves == opera.ucis[:10]


def test_an_ending_waits_behind_a_gap(checked, opera):
    checked.receive(export(opera, 4), *seen(opera, 32, 33, feed=STREAM), Ending(ID, "1-0", "mate"))
    assert not checked.of(Ended)
    checked.receive(export(opera))
    assert checked.moves == opera.ucis and len(checked.of(Ended)) == 1


def test_the_same_game_from_two_sources_is_one_game(checked, opera):
    checked.receive(export(opera, 0))
    for ply in range(len(opera.moves) + 1):
        checked.receive(*seen(opera, ply), *seen(opera, ply, feed=Feed("tv:best", pushed=True)))
        checked.receive(*seen(opera, max(0, ply - 3), feed=STREAM))
    checked.receive(export(opera), Ending(ID, "1-0", "mate"), export(opera))
    assert checked.moves == opera.ucis
    assert len(checked.of(Moved)) == len(opera.moves) and len(checked.of(Ended)) == 1


def test_an_export_three_plies_shorter_than_tv_is_not_a_takeback(checked, opera):
    checked.receive(export(opera, 12, TV), *seen(opera, 12, 13))
    assert not checked.receive(export(opera, 10))
    assert checked.moves == opera.ucis[:13]


@pytest.mark.parametrize("hint", ["e1g1", "e1h1"])
def test_castling_is_read_in_either_form(checked, hint):
    script = scripted("e4 e5 Nf3 Nc6 Bc4 Bc5 O-O")
    checked.receive(export(script, 6), *seen(script, 6), *seen(script, 7, lm=hint))
    assert checked.moves[-1] == "e1g1"


@pytest.mark.parametrize("piece", "QRBN")
def test_a_promotion_needs_no_piece_letter(checked, piece):
    script = scripted(f"a4 b5 axb5 a6 bxa6 Bb7 axb7 Nc6 bxa8={piece}")
    checked.receive(export(script, 8), *seen(script, 8), *seen(script, 9, lm="b7a8"))
    assert checked.moves[-1] == "b7a8" + piece.lower()


@pytest.mark.parametrize("hint", ["e1c1", "d2d4", "0000", "nonsense", None])
def test_a_wrong_last_move_is_overruled_by_the_position(checked, hint):
    script = scripted("Ra1", fen="4k3/8/8/8/8/8/3PP3/4R1K1 w - - 0 30")
    checked.receive(export(script, 0), *seen(script, 0), *seen(script, 1, lm=hint))
    assert checked.moves == ["e1a1"]


def test_a_takeback_is_a_correction_that_lagging_feeds_do_not_undo(checked):
    before, after = scripted("e4 e5 Nf3 Nc6 Bb5 a6"), scripted("e4 e5 Nf3 Nc6 Bc4")
    checked.receive(export(before, 0), *seen(before, *range(7)), *seen(after, 5))
    assert [change.plies for change in checked.of(Corrected)] == [4]
    assert not checked.receive(export(before, 5))
    assert checked.moves == after.ucis


def test_think_time_is_the_difference_of_clocks_and_first_moves_are_free(checked, opera):
    checked.receive(export(opera, 6))
    assert [clock.think_s for clock in checked.game.clocks[4:]] == [0.5, 0.5, 0.75, 0.75]
    assert str(checked.game.clocks[2].think_s) == "nan"


def test_berserk_is_seen_from_the_halved_clock(checked):
    script = replace(scripted("e4 e5 Nf3 Nc6"), clocks=[90, 180, 87, 179])
    checked.receive(export(script, 0), *seen(script, *range(5)))
    white, black = checked.game.clocks[4:]
    assert (white.base_s, white.increment_s, white.think_s) == (90, 0, 3)
    assert (black.base_s, black.increment_s, black.think_s) == (180, 2, 3)


def test_berserk_that_only_loses_the_increment_comes_from_the_arena(checked):
    script = replace(scripted("e4 e5 Nf3 Nc6", base=60), clocks=[60, 60, 57, 59])
    game = export(script, 0).game
    checked.receive(Pairing(POLL, replace(game, white=replace(game.white, berserk=True))))
    checked.receive(export(script, 4))
    assert [clock.think_s for clock in checked.game.clocks[4:]] == [3, 3]


def test_added_time_gives_no_negative_think_time(checked):
    script = replace(scripted("e4 e5 Nf3 Nc6 Bb5"), clocks=[180, 180, 194, 178, 190])
    checked.receive(export(script, 0), *seen(script, *range(6)))
    assert [clock.think_s for clock in checked.game.clocks[4:]] == [0, 4, 6]


def test_a_broadcast_may_rewrite_earlier_moves(checked):
    checked.receive(
        pgn("1. e4 e5 2. Nf3 Nc6 3. Bc4 Bc5 *"), pgn("1. e4 e5 2. Nc3 Nc6 3. Bc4 Bc5 4. d3 *")
    )
    assert [change.plies for change in checked.of(Corrected)] == [2]
    assert checked.moves == scripted("e4 e5 Nc3 Nc6 Bc4 Bc5 d3").ucis


def test_a_broadcast_may_delete_moves(checked):
    new = checked.receive(pgn("1. e4 e5 2. Nf3 *"), pgn("1. e4 e5 *"))
    assert [type(change) for change in new[-2:]] == [Corrected, ToMove]
    assert checked.moves == ["e2e4", "e7e5"]


def test_a_broadcast_may_rewrite_its_result(checked):
    checked.receive(pgn("1. e4 e5 1-0"))
    assert not checked.receive(pgn("1. e4 e5 1-0"))
    corrected, ended = checked.receive(pgn("1. e4 e5 0-1"))
    assert (type(corrected), corrected.plies, ended.game.result) == (Corrected, 2, "0-1")
    assert [type(change) for change in checked.receive(pgn("1. e4 e5 *"))] == [Corrected, ToMove]
    assert checked.tracker.is_running(ID)


def test_a_broadcast_may_lack_ratings_and_some_clocks(checked):
    moves = "1. e4 {[%clk 1:30:00]} e5 2. Nf3 Nc6 {[%clk 1:20:00]} "
    moves += "3. Bb5 {[%clk 1:25:00]} a6 {[%clk 1:19:00]}"
    checked.receive(pgn(f'[WhiteElo "?"]\n[TimeControl "5400+30"]\n\n{moves} *'))
    assert checked.game.white.rating is None
    assert [str(clock.think_s) for clock in checked.game.clocks[2:]] == [
        "30.0",
        *["nan"] * 4,
        "90.0",
    ]


def test_a_clock_that_a_broadcast_stops_sending_is_kept(checked):
    checked.receive(pgn("1. e4 {[%clk 1:30:00]} *"), pgn("1. e4 e5 {[%clk 1:29:00]} *"))
    assert checked.game.left_s == (5400, 5340)


def test_elapsed_times_alone_give_clocks(checked):
    moves = "1. e4 {[%emt 0:00:05]} e5 {[%emt 0:00:20]} 2. Nf3 {[%emt 0:01:00]}"
    checked.receive(pgn(f'[TimeControl "900+10"]\n\n{moves} *'))
    assert [(c.think_s, c.left_s) for c in checked.game.clocks[2:]] == [
        (5, 905),
        (20, 890),
        (60, 855),
    ]


def test_a_broadcast_stops_at_an_illegal_move_until_it_is_mended(checked):
    checked.receive(pgn("1. e4 e5 2. Ke3 Nc6 *"))
    assert checked.moves == ["e2e4", "e7e5"]
    checked.receive(pgn("1. e4 e5 2. Ke2 Nc6 *"))
    assert len(checked.moves) == 4 and not checked.of(Corrected)


def test_kings_put_in_the_centre_are_withdrawn_when_the_result_comes(checked):
    start = '[FEN "8/8/3k4/8/8/4K3/P7/8 w - - 0 60"]\n\n'
    moves = "60. a3 {[%clk 0:10:00]} Ke6 {[%clk 0:08:00]} 61. Ke4"
    checked.receive(pgn(f"{start}{moves} *"), pgn(f"{start}{moves} 1-0"))
    assert checked.moves == ["a2a3", "d6e6"]
    assert checked.game.result == "1-0"


def test_a_corrected_name_updates_the_game(checked):
    checked.receive(pgn('[White "Dow, Ann"]\n\n1. e4 *'))
    (updated,) = checked.receive(pgn('[White "Doe, Ann"]\n\n1. e4 *'))
    assert updated.was and updated.game.white.name == "Doe, Ann"


def test_a_corrected_starting_position_starts_the_moves_again(checked):
    first, second = (random_script(1, 4, **chess960(number)) for number in (5, 700))
    checked.receive(pgn(first.pgn(4)), pgn(second.pgn(4)))
    assert checked.moves == second.ucis
    assert checked.of(HeadersChanged)[-1].game.start_fen == second.fen


def test_chess960_is_followed_on_tv_before_its_variant_is_known(checked):
    script = scripted(
        "O-O O-O a4", variant="chess960", fen="r4kr1/pppppppp/8/8/8/8/PPPPPPPP/R4KR1 w KQkq - 0 1"
    )
    checked.receive(Pairing(TV, Game(ID)), *seen(script, 0, 1, 2, 3), export(script, 0))
    checked.receive(export(script, 1))
    assert checked.moves == ["f1g1", "f8g8", "a2a4"]


def test_another_variant_is_skipped_with_one_line(checked, opera, logs):
    record = Snapshot(POLL, Game(ID, variant="atomic"))
    assert not checked.receive(record, record, *seen(opera, 0, 1))
    assert [entry["variant"] for entry in logs] == ["atomic"]
    assert checked.tracker.is_over(ID)


def test_a_dropped_game_is_new_when_it_comes_again(checked, opera):
    checked.receive(export(opera), Dropped(ID))
    assert isinstance(checked.tracker.apply(export(opera))[0], HeadersChanged)


@pytest.mark.parametrize("seed", range(40))
def test_any_mix_of_repeats_gaps_and_stale_exports_gives_each_move_once(checked, seed):
    rng = random.Random(seed)
    script = random_script(seed, 50, **(chess960(seed * 23) if seed % 3 == 0 else {}))
    for ply in range(rng.randrange(10), len(script.moves) + 1):
        if rng.random() < 0.8:
            checked.receive(*seen(script, ply, live=rng.random() < 0.5))
        if rng.random() < 0.3:
            checked.receive(export(script, max(0, ply - 3)))
        if rng.random() < 0.1:
            checked.receive(*seen(script, *range(max(0, ply - 2)), feed=STREAM, reconnected=True))
    checked.receive(export(script))
    assert checked.moves == script.ucis
    assert not checked.of(Corrected)


def test_a_clock_that_is_changed_or_filled_in_is_announced_while_it_is_on_show(checked):
    checked.receive(pgn("1. e4 {[%clk 0:10:00]} e5 {[%clk 0:09:00]} 2. Nf3 *"))
    checked.receive(pgn("1. e4 {[%clk 0:08:00]} e5 {[%clk 0:11:00]} 2. Nf3 {[%clk 0:07:00]} *"))
    assert [(one.plies, one.clock_s) for one in checked.of(ClockChanged)] == [(2, 660), (3, 420)]
    assert not checked.of(Corrected)
