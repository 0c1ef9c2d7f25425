"""Where Stockfish is, what it is asked, and what it answers."""

import shutil
from collections.abc import Callable, Iterable
from math import exp
from typing import NamedTuple

import chess

from kibitzd_models.errors import EngineError
from kibitzd_models.game import Turn

MATE_CP = 100_000
HOW_TO_INSTALL = (
    "install Stockfish (apt install stockfish, or brew install stockfish), "
    "or give its path with --engine"
)
# The engines with which docs/evaluation.md's figures were measured.
MEASURED_ENGINES = ("Stockfish 15.1", "Stockfish 17.1")
_MAX_SHORT_NODES = 30_000


class EngineLine(NamedTuple):
    uci: str
    mover_cp: int  # mate in n is MATE_CP - n; being mated is its negative
    # A short search leaves these two empty.
    replies: str = ""
    nodes: int = 0  # searched by the time of this report

    @property
    def moves(self) -> list[str]:
        return [self.uci, *self.replies.split()]

    @property
    def chance(self) -> float:
        return win_chance(self.mover_cp)

    @property
    def mate(self) -> int | None:
        """Moves to mate, negative if the mover is mated."""
        to_mate = MATE_CP - abs(self.mover_cp)
        return None if to_mate > 1000 else to_mate if self.mover_cp > 0 else -to_mate

    def for_white(self, white_to_move: bool) -> tuple[int | None, int | None]:
        """Centipawns and moves to mate, one of which is None."""
        side = 1 if white_to_move else -1
        return (side * self.mover_cp, None) if self.mate is None else (None, side * self.mate)


# The best lines at each depth, shallowest first and best first.
Search = tuple[tuple[EngineLine, ...], ...]


class Effort(NamedTuple):
    nodes: int
    lines: int


QUICK, CLASSICAL = Effort(nodes=9000, lines=5), Effort(nodes=25_000, lines=4)


def first_effort(turn: Turn) -> Effort:
    """The search that every position gets."""
    return CLASSICAL if turn.classical else QUICK


class Query(NamedTuple):
    """All that a search's result depends on, besides the engine."""

    fen: str
    moves: str  # since the last capture or pawn move, so that repetitions are seen
    chess960: bool
    effort: Effort
    only: str = ""  # the moves that a probe is confined to

    @classmethod
    def of(cls, turn: Turn, effort: Effort | None = None) -> "Query":
        """With no `effort`, the position's first search."""
        board = turn.game.board(turn.plies)
        since = min(board.halfmove_clock, turn.plies)
        for _ in range(since):
            board.pop()
        board.fullmove_number = 1
        moves = " ".join(turn.game.moves[turn.plies - since : turn.plies])
        return cls(board.fen(), moves, turn.game.chess960, effort or first_effort(turn))

    def probe(self, moves: Iterable[str], effort: Effort) -> "Query":
        """The same position, with all of the effort spent on some of its moves."""
        return self._replace(effort=effort, only=" ".join(sorted(moves)))

    @property
    def is_short(self) -> bool:
        """Short searches are made by the thousand, so they keep no variations."""
        return not self.only and self.effort.nodes <= _MAX_SHORT_NODES

    @property
    def hash_mb(self) -> int:
        """The hash is cleared for each search, which takes time, so it is no larger than needed."""
        if self.is_short:
            return 1
        nodes = self.effort.nodes
        return 16 if nodes <= 1_000_000 else 64 if nodes <= 8_000_000 else 256

    @property
    def max_depth(self) -> int:
        """Stops a search early where there is little to find, as in a dead draw."""
        return 24 if self.effort.nodes <= 1_000_000 else 60

    def board(self) -> chess.Board:
        board = chess.Board(self.fen, chess960=self.chess960)
        for uci in self.moves.split():
            board.push(chess.Move.from_uci(uci))
        return board

    def is_answered_by(self, search: Search) -> bool:
        """Whether every line begins with a legal move, and there are lines if there are moves."""
        legal = {move.uci() for move in self.board().legal_moves}
        named = {line.uci for lines in search for line in lines}
        return all(search) and bool(named) == bool(legal) and named <= legal


# Blocks until it has the result. It raises `EngineError` if there can be none.
Searcher = Callable[[Query], Search]


def win_chance(cp: float) -> float:
    """Lichess's scale from centipawns to a chance between 0 and 1."""
    return 1 / (1 + exp(-0.00368208 * max(-2000, min(2000, cp))))


def find_stockfish(path: str | None = None) -> str | None:
    """Raises `EngineError` only if `path` was given and is not a program."""
    if path is None:
        return shutil.which("stockfish") or shutil.which("stockfish", path="/usr/games")
    if found := shutil.which(path):
        return found
    raise EngineError(f"there is no program at {path}; {HOW_TO_INSTALL}")
