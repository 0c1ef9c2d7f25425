import bz2
import gzip
import json

import pytest
import pyzstd

from kibitzd_models.errors import InputError
from kibitzd_models.game import Pool
from kibitzd_models.io.game_files import read_file, read_games
from kibitzd_models.io.pgn_reader import pairing_id
from support.fake_lichess import Live
from support.games import (
    DATA,
    OPERA,
    chess960,
    game_of,
    needs_data,
    random_script,
    readings,
    reference_games,
    scripted,
)

TAGS = '[Event "Café Open"]\n[White "Müller"]\n[Black "Roe"]\n[Result "1-0"]\n'
CLEAN = f"{TAGS}\n1. e4 e5 2. Nf3 Nc6 3. Bc4 Bc5 4. O-O 1-0\n\n"


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n\n", "\n"),
        CLEAN.replace("\n", " "),
        "Round 3, from e4 to mate (annotated)\n\n" + CLEAN,
        "Results :( see below\n" + CLEAN,
        CLEAN.replace('"Roe"', "“Roe”"),
        CLEAN.replace("O-O", "0-0!?"),
        CLEAN.replace("1-0", "1\u20130"),
        CLEAN.replace(". ", "."),
        CLEAN.replace("Nf3", "♘f3 $1 (2. f4 {a (gambit} exf4 (2... d5)) ; Bb5 next\n"),
        CLEAN.replace("Nc6", "{ over\n\n[two] lines } 2... Nc6"),
    ],
)
@pytest.mark.parametrize("copies", [1, 2])
def test_a_file_as_people_have_it_reads_like_a_clean_one(tmp_path, text, copies, logs):
    (tmp_path / "games.pgn").write_bytes(text.encode() * copies)
    assert list(read_games([tmp_path / "games.pgn"])) == [game_of(CLEAN)] * copies
    assert not logs


@pytest.mark.parametrize("encoding", ["utf-8-sig", "cp1252", "utf-16", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("compress", [bytes, gzip.compress, bz2.compress, pyzstd.compress])
def test_encodings_and_compression_are_told_from_the_content(tmp_path, encoding, compress, logs):
    (tmp_path / "games").write_bytes(compress(CLEAN.encode(encoding)))
    (game,) = read_games([tmp_path / "games"])
    assert (game.white.name, game.moves[-1]) == ("Müller", "e1g1")
    warnings = [entry["doubt"].partition(";")[0] for entry in logs]
    assert warnings == ['the name "Müller" is not in UTF-8'] * (encoding == "cp1252")


@pytest.mark.parametrize("compress", [gzip.compress, bz2.compress, pyzstd.compress])
def test_an_archive_that_is_cut_short_says_so(tmp_path, compress):
    (tmp_path / "games").write_bytes(compress(CLEAN.encode())[:-20])
    with pytest.raises(InputError, match="cut short"):
        list(read_games([tmp_path / "games"]))


def test_a_bad_game_is_reported_with_its_line_and_the_rest_go_on():
    unplayable = '[FEN "8/8/8/8/8/8/8/K7 w - - 0 1"]\n\n*\n'
    illegal, no_king, good = readings(CLEAN.replace("3. Bc4", "\n3. Bc5") + unplayable + CLEAN)
    assert illegal.problem.startswith("test.pgn:7: Müller - Roe: illegal move Bc5 at ply 5 in r1bq")
    assert len(illegal.game.moves) == 4
    assert no_king.game is None and "test.pgn:9" in no_king.problem
    assert good.problem is None


def test_a_file_cut_off_anywhere_keeps_its_whole_games_and_warns_of_the_last(tmp_path, logs):
    script = scripted(" ".join(OPERA.split()[:4]))
    text, whole = script.pgn().rstrip(), game_of(script.pgn())
    for cut in range(text.index("]") + 1, len(text)):
        (tmp_path / "games.pgn").write_text(CLEAN + text[:cut], "utf-8")
        first, *rest = read_games([tmp_path / "games.pgn"])
        assert first == game_of(CLEAN) and logs.pop() and not logs
        for game in rest:
            assert game.moves == whole.moves[: len(game.moves)]
            assert set(game.left_s) <= {None, *whole.left_s}


def test_a_whole_file_on_one_line_is_read():
    assert [r.game for r in readings(CLEAN.replace("\n", " ") * 300)] == [game_of(CLEAN)] * 300


@pytest.mark.parametrize(
    "write",
    [
        lambda game: f"{json.dumps(game)}\r\n\r\n",
        lambda game: f"# exported today\n{json.dumps(game)}",
        lambda game: json.dumps(game, indent=2),
        lambda game: json.dumps([game]),
        lambda game: json.dumps([game], indent=2),
        lambda game: json.dumps(game).replace("1800", "1800.0"),
    ],
)
def test_an_export_reads_the_same_after_other_tools_have_had_it(tmp_path, write):
    export = Live(scripted(OPERA), 33, 0).export(delayed=False, clocks=True)
    (tmp_path / "x").write_text(write(export))
    (game,) = read_games([tmp_path / "x"])
    assert (game.white.rating, len(game.moves), game.left_s[-1]) == (1800, 33, 174)


def test_clocks_are_read_in_tenths_and_across_lines():
    game = game_of(
        "1. e4 {[%clk 0:02:58.7]} e5 {[%clk\n1:00:00]} {[%emt 0:05]} (1... c5 {[%clk 0:00:01]}) *"
    )
    assert (game.left_s, game.elapsed_s) == ((178.7, 3600), (None, 5))


@pytest.mark.parametrize(
    ("stated", "ending"), [("0-0", ("*", "0-0")), ("½-0", ("*", "1/2-0")), ("+--", ("1-0", None))]
)
def test_an_odd_result_ends_the_game_and_is_no_move(stated, ending):
    (reading,) = readings(f'[Result "{stated}"]\n\n1. e4 e5 2. Nf3 Nc6 3. Bc4 Bc5 {stated}\n')
    assert (len(reading.game.moves), reading.complete) == (6, True)
    assert (reading.game.result, reading.game.reason) == ending


def test_games_take_their_ids_from_lichess():
    online = game_of('[Site "https://lichess.org/abcd1234"]\n\n1. e4 *')
    relayed = game_of('[GameURL "https://lichess.org/broadcast/a/b/Rr12Rr34/Gg56Gg78"]\n\n1. e4 *')
    assert (online.id, online.pool) == ("abcd1234", Pool.LICHESS)
    assert (relayed.id, relayed.pool) == ("Rr12Rr34/Gg56Gg78", Pool.OTHER)


def test_only_a_finished_game_s_id_depends_on_its_moves():
    one, two = scripted(OPERA), scripted("d4 d5")
    assert pairing_id(game_of(one.pgn(2))) == pairing_id(game_of(two.pgn(1)))
    assert pairing_id(game_of(one.pgn())) != pairing_id(game_of(two.pgn()))


def test_chess960_castles_as_king_takes_rook():
    script = random_script(3, 120, **chess960(99))
    assert "O-O" in " ".join(script.sans())
    assert list(game_of(script.pgn()).moves) == script.ucis


KINGS = '[FEN "8/8/3k4/8/8/5K2/P7/8 w - - 0 60"]\n\n'
TIMED = KINGS + "60. a3 {[%clk 0:10:00]} Ke6 {[%clk 0:08:00]} 61. Ke4"


@pytest.mark.parametrize(
    ("text", "plies"),
    [
        (TIMED + " 1-0", 2),
        (TIMED + " {[%clk 0:10:00]} 1-0", 2),  # the clock was not pressed
        (TIMED + " {[%clk 0:09:41]} 1-0", 3),
        (TIMED + " 0-1", 3),  # the wrong colour of square for this result
        (TIMED + " *", 3),
        (KINGS + "60. a3 Ke6 61. Ke4 1-0", 3),  # with no clocks, it may well be a real move
        (KINGS + "60. a3 Ke6 61. Ke4 Kd5 1-0", 2),  # but kings are never side by side
    ],
)
def test_kings_put_in_the_centre_are_not_moves(text, plies):
    (reading,) = readings(text)
    assert (len(reading.game.moves), reading.problem) == (plies, None)


@needs_data
def test_public_test_files_read_at_least_as_far_as_in_python_chess():
    for path in sorted((DATA / "pgn-forms").rglob("*.pgn")):
        ours = [reading.game for reading in read_file(path) if reading.game]
        if all(game.playable for game in ours):
            lines = [game.moves for game in ours]
            for game in reference_games(path):
                theirs = () if game.errors else tuple(move.uci() for move in game.mainline_moves())
                theirs = theirs[: [*theirs, "0000"].index("0000")]  # A pass is not a move.
                assert not theirs or any(line[: len(theirs)] == theirs for line in lines), path


@needs_data
def test_every_public_test_file_gives_games_and_only_the_two_invalid_ones_a_problem():
    files = {path.name: list(read_file(path)) for path in (DATA / "pgn-forms").rglob("*.pgn")}
    faulty = {name for name, found in files.items() if any(one.problem for one in found)}
    assert faulty == {"anastasian-lewis.pgn", "festivalFigueira.pgn"}  # a pass; an illegal move
    assert all(files.values())
    exports = ("ChessCom_erik_200910.pgn", "HumansVsComputers.pgn")
    for game in (reading.game for name in exports for reading in files[name]):
        assert game.over and game.moves and "\ufffd" not in repr(game)
