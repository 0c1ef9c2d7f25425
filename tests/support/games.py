"""Games for tests, made and read with python-chess alone, so that they check our code."""

import io
import random
from dataclasses import dataclass, field
from pathlib import Path

import chess
import chess.pgn
import pytest
import pyzstd

from kibitzd_models.io.pgn_reader import read_pgn

DATA = Path(__file__).resolve().parents[3] / "shared" / "data"
needs_data = pytest.mark.skipif(not DATA.is_dir(), reason="real games are not in ../shared/data")

OPERA = (
    "e4 e5 Nf3 d6 d4 Bg4 dxe5 Bxf3 Qxf3 dxe5 Bc4 Nf6 Qb3 Qe7 Nc3 c6 Bg5 b5 Nxb5 cxb5 Bxb5+ Nbd7 "
    "O-O-O Rd8 Rxd7 Rxd7 Rd1 Qe6 Bxd7+ Nxd7 Qb8+ Nxb8 Rd8#"
)
# White can now play 5. Nxe5, which leaves the queen.
LEGAL = "e4 e5 Nf3 d6 Bc4 Bg4 Nc3 g6"


@dataclass
class Script:
    """What really happens in a game."""

    id: str
    moves: list
    clocks: list
    white: str = "Ann"
    black: str = "Bo"
    rating: int = 1800
    base: int = 180
    increment: int = 2
    status: str = "resign"
    winner: str | None = "white"
    variant: str = "standard"
    fen: str = chess.STARTING_FEN
    rated: bool = True
    tags: dict = field(default_factory=dict)

    def board(self, plies=None):
        board = chess.Board(self.fen, chess960=self.variant == "chess960")
        for move in self.moves[:plies]:
            board.push(move)
        return board

    def sans(self, plies=None):
        board = self.board(0)
        return [board.san_and_push(move) for move in self.moves[:plies]]

    @property
    def ucis(self):
        return [move.uci() for move in self.moves]

    @property
    def result(self):
        return {"white": "1-0", "black": "0-1", None: "1/2-1/2"}[self.winner]

    def pgn(self, plies=None, *, result=None, clocks=True, **tags):
        """Finished, unless `plies` is given."""
        result = result or (self.result if plies is None else "*")
        game = chess.pgn.Game.from_board(self.board(plies))
        game.headers.update(White=self.white, Black=self.black, Result=result)
        game.headers.update(WhiteElo=str(self.rating), BlackElo=str(self.rating))
        game.headers.update({"TimeControl": f"{self.base}+{self.increment}", **self.tags, **tags})
        for node, clock in zip(game.mainline(), self.clocks if clocks else [], strict=False):
            node.set_clock(clock)
        return f"{game}\n\n\n"


def scripted(sans, game_id="game0001", **options):
    """Synthetic clocks, kept as Lichess keeps them: move n takes n / 4 seconds, the first none."""
    script = Script(game_id, [], [], **options)
    board = script.board()
    script.moves = [board.push_san(san) for san in sans.split()]
    for ply in range(len(script.moves)):
        before = script.clocks[ply - 2] + script.increment - (ply // 2 + 1) / 4 if ply > 1 else None
        script.clocks.append(script.base if before is None else max(before, 1))
    return script


def random_script(seed, plies=40, **options):
    """A synthetic game of random legal moves, with a taste for castling and promotion."""
    rng = random.Random(seed)
    board, sans = Script("", [], [], **options).board(), []
    while len(sans) < plies and (legal := list(board.legal_moves)):
        rare = [m for m in legal if m.promotion or board.is_castling(m) or board.is_en_passant(m)]
        sans.append(board.san_and_push(rng.choice(rare if rare and rng.random() < 0.5 else legal)))
    return scripted(" ".join(sans), f"g{seed:07}", **options)


def chess960(number):
    return {"variant": "chess960", "fen": chess.Board.from_chess960_pos(number).fen()}


def reference_games(path):
    raw = pyzstd.decompress(path.read_bytes()) if path.suffix == ".zst" else path.read_bytes()
    text = io.StringIO(raw.decode("utf-8-sig", "replace"), newline=None)
    while game := chess.pgn.read_game(text):
        yield game


def real_scripts(count):
    games = reference_games(DATA / "games/dev/clocked.pgn.zst")
    for number, game in zip(range(count), games, strict=False):
        base, _, increment = game.headers["TimeControl"].partition("+")
        yield Script(
            f"r{number:07}",
            list(game.mainline_moves()),
            [node.clock() for node in game.mainline()],
            rating=int(game.headers["WhiteElo"]),
            base=int(base),
            increment=int(increment or 0),
            winner={"1-0": "white", "0-1": "black"}.get(game.headers["Result"]),
        )


def readings(text):
    return list(read_pgn(io.StringIO(text), "test.pgn"))


def game_of(text):
    """Our own reading of one game."""
    (reading,) = readings(text)
    return reading.game
