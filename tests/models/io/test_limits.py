"""Past a limit, input is refused with its cause, and what came before it is kept."""

import gzip
import itertools
import json

import pytest
import pyzstd

from kibitzd_models.errors import InputError
from kibitzd_models.io import limits
from kibitzd_models.io.game_files import read_file, read_games
from kibitzd_models.io.pgn_reader import read_bytes, read_pgn
from kibitzd_models.io.text_files import read_text
from support.games import readings

GOOD = '[Event "Good"]\n\n1. e4 e5 *\n\n'
SHUFFLE = "Nf3 Nf6 Ng1 Ng8 " * (limits.MAX_PLIES // 4)


@pytest.mark.parametrize(
    ("text", "cause", "plies"),
    [
        (f"\n1. {SHUFFLE} e4 *", ":3: ? - ?: over 5,000 plies", 5000),
        ("\n1. e4 " + "(" * 1001 + ")" * 1001 + " e5 *", ":3: ? - ?: variations are nested", 1),
        ("\n1. e4\ne5 (1... c5\n2. Nf3 *", ":4: ? - ?: a variation is never closed", 2),
        ("\n1. e4\ne5 {so\nand so\n2. Nf3 *", ":4: ? - ?: a comment is never closed", 2),
        (f'[White "{"x" * 2001}"]\n1. e4 *', ":2: ? - ?: over 200 tags, or 2,000", None),
        ("".join(f'[T{n} "x"]\n' for n in range(300)) + "1. e4 *", ":201: ? - ?: over 200", None),
        (
            f'[FEN "k7/8/8/8/8/8/8/K7 w - - 0 {10**30}"]\n*',
            ":1: ? - ?: the starting position",
            None,
        ),
    ],
    ids=["plies", "nesting", "open variation", "open comment", "long tag", "many tags", "counter"],
)
def test_a_game_past_a_limit_stops_there_and_the_next_is_read(text, cause, plies):
    bad, good = readings(f'[Event "Bad"]\n{text}\n\n{GOOD}')
    assert bad.problem.startswith(f"test.pgn{cause}")
    assert (bad.game and len(bad.game.moves)) == plies
    assert (good.problem, good.game.moves) == (None, ("e2e4", "e7e5"))


def test_a_game_at_the_limits_is_read_whole():
    (reading,) = readings(f"1. {'(' * 1000}{')' * 1000} {SHUFFLE} *")
    assert (reading.problem, len(reading.game.moves)) == (None, limits.MAX_PLIES)


def test_an_export_with_too_many_moves_says_so(tmp_path):
    (tmp_path / "x").write_text(json.dumps({"id": "long", "moves": SHUFFLE + "e4"}))
    (reading,) = read_file(tmp_path / "x")
    assert reading.problem.startswith(f"{tmp_path / 'x'}:1: game long: over 5,000 plies")


@pytest.mark.parametrize("line", ["\n", "{" + "x" * 1_000_000 + "}\n"], ids=["blank", "comments"])
def test_endless_text_is_refused_after_the_games_before_it(line):
    found = read_pgn(itertools.chain(GOOD.splitlines(True), itertools.repeat(line)), "x")
    assert next(found).game.event == "Good"
    with pytest.raises(InputError, match="without a new game"):
        next(found)


@pytest.mark.parametrize("compress", [bytes, gzip.compress, pyzstd.compress])
def test_an_overlong_line_is_refused_with_its_number(tmp_path, compress):
    (tmp_path / "x").write_bytes(compress(GOOD.encode() + b"x" * 5_000_000))
    with pytest.raises(InputError, match="x:5: a line of over 4,000,000"):
        list(read_games([tmp_path / "x"]))


def test_a_file_that_unpacks_beyond_reason_is_refused(tmp_path):
    game = GOOD.replace("e5", "{" + "x" * 1_000_000 + "}").encode()
    (tmp_path / "x").write_bytes(pyzstd.compress(game * 40))
    with pytest.raises(InputError, match="unpacks to over 200 times"):
        list(read_games([tmp_path / "x"]))
    with pytest.raises(InputError, match="over 64 MB"):
        read_bytes(game * 65, "feed")


def test_a_small_file_that_is_not_small_is_refused(tmp_path):
    (tmp_path / "x").write_text("a\n" * 300_000)
    with pytest.raises(InputError, match="over 200,000 lines"):
        read_text(tmp_path / "x")


def test_a_zip_archive_is_named_as_one(tmp_path):
    (tmp_path / "x").write_bytes(b"PK\x03\x04" + GOOD.encode())
    with pytest.raises(InputError, match="zip archive"):
        list(read_games([tmp_path / "x"]))


@pytest.mark.parametrize("compress", [gzip.compress, pyzstd.compress])
def test_a_compressed_flood_of_tiny_games_is_refused_before_any_is_read(tmp_path, compress):
    (tmp_path / "x").write_bytes(compress(GOOD.encode() * 40_000) * 40)
    with pytest.raises(InputError, match="unpacks to over 200 times"):
        next(read_games([tmp_path / "x"]))
