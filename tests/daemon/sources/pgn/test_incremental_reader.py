from unittest.mock import Mock

import pytest

from kibitzd.sources.pgn import incremental_reader
from kibitzd.sources.pgn.incremental_reader import IncrementalPgnReader
from kibitzd_models.io.pgn_reader import read_bytes
from support.games import OPERA, random_script, scripted


@pytest.mark.parametrize(
    "encode", [str.encode, lambda text: text.replace("\n", "\r\n").encode("utf-8-sig")]
)
def test_only_games_whose_text_has_changed_are_parsed_again(monkeypatch, encode):
    one, two = random_script(1), scripted(OPERA)
    faulty = two.pgn().replace("Nf3", "Nf4")
    reader, content = (
        IncrementalPgnReader("x:1.pgn"),
        encode(one.pgn(6) + two.pgn() + faulty + one.pgn()[:300]),
    )
    reader.read(encode(one.pgn(2) + two.pgn() + faulty))
    monkeypatch.setattr(incremental_reader, "read_bytes", parse := Mock(wraps=read_bytes))
    readings = reader.read(content)
    assert readings == read_bytes(content, "x:1.pgn") and readings[2].problem
    assert parse.call_count == 2


def test_a_game_quoted_in_a_comment_is_not_split_off():
    content = b'[Event "A"]\n\n1. e4 {as in 1. d4 1-0\n[Event "B"]\n} e5 *\n'
    (parsed,) = IncrementalPgnReader("x").read(content)
    assert parsed.game.moves == ("e2e4", "e7e5")
