import os
import signal
import threading
from contextlib import closing

import pytest

from kibitzd_models.engine.judgement import judge
from kibitzd_models.engine.pool import EnginePool
from kibitzd_models.engine.search_cache import SearchCache
from kibitzd_models.engine.stockfish import (
    CLASSICAL,
    MATE_CP,
    QUICK,
    Effort,
    EngineLine,
    Query,
    find_stockfish,
    win_chance,
)
from kibitzd_models.engine.stop_signal import SearchStopped, StopSignal
from kibitzd_models.engine.uci import Engine
from kibitzd_models.errors import EngineError, InputError
from kibitzd_models.game import Game, Turn
from kibitzd_models.rules.notation import unpack
from support.daemon import PATIENCE_S
from support.games import OPERA, chess960, game_of, random_script, scripted

GAME = game_of(scripted(OPERA).pgn())


@pytest.fixture
def engine(stockfish):
    with closing(Engine(stockfish, timeout_s=3)) as process:
        yield process


def test_a_search_repeats_whatever_came_before(engine):
    first, _, again = (engine.search(Query.of(Turn(GAME, plies))) for plies in (14, 15, 14))
    assert first == again
    assert len(first) > 4 and len(first[-1]) == QUICK.lines


def test_a_slow_game_is_searched_further():
    assert Query.of(Turn(game_of(scripted("e4", base=5400).pgn()), 1)).effort == CLASSICAL


def test_mates_and_finished_games(engine):
    assert engine.search(Query.of(Turn(GAME, 30)))[-1][0] == EngineLine("b3b8", MATE_CP - 2)
    assert engine.search(Query.of(Turn(GAME, 33))) == ()


@pytest.mark.parametrize("fault", [signal.SIGKILL, signal.SIGSTOP], ids=["dies", "hangs"])
def test_an_engine_is_restarted(engine, fault):
    query = Query.of(Turn(GAME, 14))
    expected = engine.search(query)
    os.kill(first := engine._process.pid, fault)
    assert engine.search(query) == expected
    assert engine._process.pid != first


def test_a_wrong_program_is_a_clear_error():
    with pytest.raises(EngineError, match="no program at /no/such"):
        find_stockfish("/no/such")
    with pytest.raises(EngineError, match="does not answer as a UCI engine"):
        Engine(find_stockfish("true"))


def test_a_position_is_searched_once_for_all_games(pool, monkeypatch):
    searched, search = [], Engine.search
    monkeypatch.setattr(Engine, "search", lambda *call: searched.append(call) or search(*call))
    transposed = [
        game_of(scripted(line).pgn()) for line in ("e4 e5 d4 d5", "d4 d5 e4 e5", "e4 d5 d4 e5")
    ]
    assert len({pool.search(Query.of(Turn(game, 4))) for game in transposed}) == len(searched) == 1


def script(folder, body):
    (path := folder / "engine").write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return str(path)


def test_an_engine_is_told_to_quit(stockfish, tmp_path):
    Engine(script(tmp_path, f"{stockfish}; echo $? >{tmp_path}/status")).close()
    assert (tmp_path / "status").read_text() == "0\n"


@pytest.mark.parametrize("answer", ["", "info depth 1 multipv 1 score cp 0 nodes 1 pv e2e5"])
def test_an_answer_without_a_legal_move_is_a_failure(tmp_path, answer):
    replies = f"uci) echo uciok;; go*) echo {answer}; echo bestmove;; quit) exit;;"
    path = script(tmp_path, f"while read line; do case $line in {replies} esac; done")
    with closing(EnginePool(path, 1)) as pool:
        with pytest.raises(EngineError, match="gave no legal move twice"):
            pool.search(Query.of(Turn(GAME, 0)))
        assert (pool.failures.total, pool.restarts) == (1, 1)


def test_a_stopped_search_leaves_the_engine_as_it_was(engine):
    engine._timeout_s = PATIENCE_S  # A large hash is slow to clear on a busy machine.
    query, stop = Query.of(Turn(GAME, 14)), StopSignal()
    expected = engine.search(query)
    threading.Timer(0.3, stop.set).start()
    with pytest.raises(SearchStopped):
        engine.search(query._replace(effort=Effort(10**11, 4)), stop)
    assert engine.search(query) == expected and engine.restarts == 0


@pytest.mark.parametrize("row", [b"[]", b'[[["e2e5", 0]]]', b"{"])
def test_a_bad_row_in_the_cache_is_searched_again(pool, tmp_path, row):
    with closing(SearchCache(tmp_path, pool)) as cache:
        expected = cache.search(query := Query.of(Turn(GAME, 0)))
        cache._db.execute("UPDATE searches SET result = ?", [row])
        assert cache.search(query) == expected


def test_a_damaged_cache_is_named(pool, tmp_path):
    (tmp_path / "searches-1.sqlite").write_text("not a database, " * 20)
    with pytest.raises(InputError, match=r"searches-1\.sqlite .* safe to delete"):
        SearchCache(tmp_path, pool)


def test_the_cache_answers_without_the_engine(pool, tmp_path):
    turns = [Turn(GAME, plies) for plies in (3, 33, 3)]
    with closing(SearchCache(tmp_path, pool)) as cache:
        searches = list(cache.search_all(turns))
    pool.close()
    with closing(SearchCache(tmp_path, pool)) as cache:
        assert list(cache.search_all(turns)) == searches


def judged(pool, sans, **options):
    game = game_of(scripted(sans, **options).pgn())
    before, after = (Turn(game, len(game.moves) - back) for back in (1, 0))
    return judge(before, pool.search(Query.of(before)), pool.search(Query.of(after)))


def test_judgements_are_from_white_s_side(pool):
    allows_mate = judged(pool, "e4 e5 Bc4 Nc6 Qh5 Nf6")
    assert (allows_mate.verdict, allows_mate.white_mate, allows_mate.white_cp) == (
        "blunder",
        1,
        None,
    )
    drops_queen = judged(pool, "e4 e5 Qh5 Nc6 Qxe5+")
    assert drops_queen.verdict == "blunder" and drops_queen.white_cp < -400
    assert judged(pool, "f3 e5 g4").white_mate == -1
    assert judged(pool, "f3 e5 g4 Qh4#")[:5] == (None, 0, "d8h4", 0, "best")


def test_a_refutation_that_only_the_next_search_sees_is_still_a_blunder(pool):
    judgement = judged(pool, "e4 e5 Nf3 Nc6 Bc4 d6 Nc3 Bg4 h3 Bh5 Nxe5 Bxd1")
    assert (judgement.verdict, judgement.white_mate) == ("blunder", 2)
    assert judgement.best_uci != "h5d1"


def test_stalemating_a_bare_king_is_a_blunder(pool):
    judgement = judged(pool, "Qc7", fen="k7/8/1K6/8/8/8/8/2Q5 w - - 0 60")
    assert (judgement.verdict, judgement.white_cp) == ("blunder", 0)


def test_win_chances_are_on_lichess_s_scale():
    assert (win_chance(0), round(win_chance(100), 3)) == (0.5, 0.591)


def test_the_refiner_finds_a_combination_for_a_master(bundle, pool):
    turn = Turn(game_of(scripted(OPERA, rating=2700).pgn()), 30)
    (intuition,) = bundle.predict([turn])
    refined = bundle.refine(turn, intuition, pool.search(Query.of(turn)))
    assert unpack(refined.moves[0]) == "b3b8" and refined.p[0] > intuition.of("b3b8")[0]
    assert refined.outcome[0] > intuition.outcome[0]


def test_the_engine_and_the_model_name_chess960_castling_alike(bundle, pool):
    script = random_script(3, 120, **chess960(99))
    game = game_of(script.pgn())
    castling = next(ply for ply, san in enumerate(script.sans()) if san.startswith("O-O"))
    for turn in (Turn(game, castling), Turn(Game(start_fen="5k2/8/8/8/8/8/8/4K2R w K - 0 1"), 0)):
        (forecast,) = bundle.predict([turn])
        search = pool.search(Query.of(turn))
        assert {line.uci for line in search[-1]} <= set(map(unpack, forecast.moves.tolist()))
