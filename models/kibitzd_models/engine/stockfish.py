"""Stockfish, searched so that the same position always gives the same answer.

This speaks UCI itself. python-chess's client needs an event loop, and parsing every line of
every depth into its objects would add a third to a search this short.
"""

import os
import re
import shutil
import signal
import subprocess
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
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
_INFO = re.compile(
    r"info depth (\d+) .*?multipv (\d+) score (cp|mate) (-?\d+) (\w+bound )?.*?"
    r"nodes (\d+) .*?pv (\S+)(.*)"
)


class EngineLine(NamedTuple):
    uci: str
    mover_cp: int  # mate in n is MATE_CP - n; being mated is its negative
    # Only a probe keeps these.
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


class Query(NamedTuple):
    """All that a search's result depends on, besides the engine."""

    fen: str
    moves: str  # since the last capture or pawn move, so that repetitions are seen
    chess960: bool
    effort: Effort
    only: str = ""  # the moves that a probe is confined to

    def probe(self, moves: Iterable[str], effort: Effort) -> "Query":
        """The same position, with all of the effort spent on some of its moves."""
        return self._replace(effort=effort, only=" ".join(sorted(moves)))

    @classmethod
    def of(cls, turn: Turn) -> "Query":
        board = turn.game.board(turn.plies)
        since = min(board.halfmove_clock, turn.plies)
        for _ in range(since):
            board.pop()
        board.fullmove_number = 1
        moves = " ".join(turn.game.moves[turn.plies - since : turn.plies])
        return cls(board.fen(), moves, turn.game.chess960, CLASSICAL if turn.classical else QUICK)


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


def _kill(process: subprocess.Popen[str]) -> None:
    if hasattr(os, "killpg") and process.returncode is None:
        with suppress(OSError):  # The group, as the engine may be behind a script. It may be gone.
            os.killpg(process.pid, signal.SIGKILL)
    process.kill()


class Engine:
    """One single-threaded process, for one caller at a time. It is restarted if it fails."""

    def __init__(self, path: str, timeout_s: float = 10) -> None:
        self._path, self._timeout_s = path, timeout_s
        self._process: subprocess.Popen[str] | None = None
        self.name = ""
        try:
            self._start()
        except OSError as error:
            self.close()
            raise EngineError(
                f"{path} does not answer as a UCI engine; {HOW_TO_INSTALL}"
            ) from error

    def search(self, query: Query) -> Search:
        """Empty if there is no legal move. Raises `EngineError` after two failures."""
        if chess.Board(query.fen).status() & chess.STATUS_TOO_MUCH_MATERIAL:
            raise EngineError(f"Stockfish cannot search so many men: {query.fen}")
        for _ in range(2):
            try:
                if self._process is None:
                    self._start()
                return self._search(query)
            except OSError:
                self.close()
        raise EngineError(f"{self._path} died or hung twice on {query.fen} {query.moves}")

    def close(self) -> None:
        if process := self._process:
            self._process = None
            _kill(process)
            with suppress(OSError):  # A dead engine cannot take the input still buffered for it.
                process.__exit__(None, None, None)

    def _start(self) -> None:
        # In a group of its own, so that Ctrl-C reaches the daemon and not its engines.
        self._process = subprocess.Popen(
            [self._path],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            text=True,
            errors="replace",
            process_group=0,
        )
        if hasattr(os, "setpriority"):
            with suppress(OSError):  # Intuition should come first, but it is no fault if not.
                os.setpriority(os.PRIO_PROCESS, self._process.pid, os.nice(0) + 5)
        for line in self._ask("uci\nsetoption name Hash value 1", "uciok"):
            if line.startswith("id name "):
                self.name = line.removeprefix("id name ").strip()

    def _search(self, query: Query) -> Search:
        commands = (
            f"setoption name UCI_Chess960 value {str(query.chess960).lower()}\n"
            f"setoption name MultiPV value {query.effort.lines}\n"
            "ucinewgame\n"
            f"position fen {query.fen} moves {query.moves}\n"
            f"go nodes {query.effort.nodes} depth 24"
        )
        if query.only:
            commands += f" searchmoves {query.only}"
        reports: list[tuple[int, list[EngineLine]]] = []
        for text in self._ask(commands, "bestmove"):
            if info := _INFO.match(text):
                depth, rank, unit, score, bound, nodes, uci, replies = info.groups()
                if bound and query.only and query.effort.lines == 1 and reports:
                    continue  # Its variation is cut short, and its score is only a limit.
                cp = int(score)
                if unit == "mate":
                    cp = MATE_CP - cp if cp > 0 else -MATE_CP - cp
                if rank == "1" or not reports:
                    reports.append((int(depth), []))
                reports[-1][1].append(
                    EngineLine(uci, cp, replies.strip(), int(nodes))
                    if query.only
                    else EngineLine(uci, cp)
                )
        # The last report, cut off by the node limit, mixes two depths and may be out of order.
        by_depth = {
            d: tuple(sorted(lines, key=lambda line: -line.mover_cp)) for d, lines in reports
        }
        return tuple(by_depth.values())

    def _ask(self, commands: str, until: str) -> Iterator[str]:
        process = self._process
        assert process and process.stdin and process.stdout
        watchdog = threading.Timer(self._timeout_s, _kill, [process])
        watchdog.start()
        try:
            process.stdin.write(commands + "\n")
            process.stdin.flush()
            for line in process.stdout:
                if line.startswith(until):
                    return
                yield line
        finally:
            watchdog.cancel()
        raise BrokenPipeError
