"""Names the main openings, for games whose tags do not."""

from functools import cache
from importlib.resources import files

import chess


def opening_name(fen: str) -> str | None:
    """Of exactly that position, by whatever order of moves it was reached."""
    return _names().get(_key(fen))


@cache
def _names() -> dict[str, str]:
    names = {}
    for line in files("kibitzd.web").joinpath("openings.tsv").read_text("utf-8").splitlines():
        name, _, sans = line.partition("\t")
        board = chess.Board()
        for san in sans.split():
            board.push_san(san)
        names[_key(board.fen())] = name
    return names


def _key(fen: str) -> str:
    """The pieces, and whose move it is."""
    return fen[: fen.index(" ") + 2]
