"""An engine process, run so that the same query always gives the same answer.

This speaks UCI itself. python-chess's client needs an event loop, and parsing every line of
every depth into its objects would add a third to a short search.
"""

import os
import re
import signal
import subprocess
import threading
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, suppress

import chess

from kibitzd_models.engine.stockfish import HOW_TO_INSTALL, MATE_CP, EngineLine, Query, Search
from kibitzd_models.engine.stop_signal import StopSignal
from kibitzd_models.errors import EngineError

_MIN_NODES_PER_S = 10_000  # An engine that is slower than this counts as hung.
_QUIT_S = 2
_INFO = re.compile(
    r"info depth (\d+) .*?multipv (\d+) score (cp|mate) (-?\d+) (\w+bound )?.*?"
    r"nodes (\d+) .*?pv (\S+)(.*)"
)


class UnsearchablePositionError(EngineError):
    """The fault is the position's, and the engine is well."""


class Engine:
    """One single-threaded process, for one caller at a time. It is restarted if it fails."""

    def __init__(self, path: str, timeout_s: float = 10) -> None:
        self._path, self._timeout_s = path, timeout_s
        self._process: subprocess.Popen[str] | None = None
        self._hash_mb = 0
        self.name, self.restarts = "", 0
        try:
            self._start()
        except OSError as error:
            self.close()
            raise EngineError(
                f"{path} does not answer as a UCI engine; {HOW_TO_INSTALL}"
            ) from error

    def search(self, query: Query, stop: StopSignal | None = None) -> Search:
        """Empty if there is no legal move.

        Raises `EngineError` after two failures, and `SearchStopped` if `stop` is set meanwhile.
        """
        if chess.Board(query.fen).status() & chess.STATUS_TOO_MUCH_MATERIAL:
            raise UnsearchablePositionError(f"Stockfish cannot search so many pieces: {query.fen}")
        stop = stop or StopSignal()
        for _ in range(2):
            stop.check()
            try:
                if self._process is None:
                    self.restarts += 1
                    self._start()
                search = self._search(query, stop)
            except OSError:
                fault = "died or hung"
            else:
                stop.check()
                if query.is_answered_by(search):
                    return search
                fault = "gave no legal move"
            self.close()
        raise EngineError(f"{self._path} {fault} twice on {query.fen} {query.moves}")

    def close(self) -> None:
        if process := self._process:
            self._process = None
            # Stockfish 18 leaves its shared memory behind unless it is allowed to quit.
            with suppress(OSError, subprocess.TimeoutExpired):
                _send(process, "quit")
                process.wait(_QUIT_S)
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
        self._hash_mb = 0
        if hasattr(os, "setpriority"):
            with suppress(OSError):  # Intuition should come first, but it is no fault if not.
                os.setpriority(os.PRIO_PROCESS, self._process.pid, os.nice(0) + 5)
        for line in self._ask("uci", "uciok", self._timeout_s, StopSignal()):
            if line.startswith("id name "):
                self.name = line.removeprefix("id name ").strip()

    def _search(self, query: Query, stop: StopSignal) -> Search:
        commands = (
            f"setoption name UCI_Chess960 value {str(query.chess960).lower()}\n"
            f"setoption name MultiPV value {query.effort.lines}\n"
            "ucinewgame\n"
            f"position fen {query.fen} moves {query.moves}\n"
            f"go nodes {query.effort.nodes} depth {query.max_depth}"
        )
        if query.only:
            commands += f" searchmoves {query.only}"
        if query.hash_mb != self._hash_mb:
            commands = f"setoption name Hash value {query.hash_mb}\n{commands}"
            self._hash_mb = query.hash_mb
        timeout_s = self._timeout_s + query.effort.nodes / _MIN_NODES_PER_S
        return _parse(query, self._ask(commands, "bestmove", timeout_s, stop))

    def _ask(self, commands: str, until: str, timeout_s: float, stop: StopSignal) -> Iterator[str]:
        """Yields the engine's lines up to one that starts with `until`, or raises `OSError`."""
        process = self._process
        assert process and process.stdout
        with ExitStack() as stack:

            def kill_after(seconds: float) -> None:
                (timer := threading.Timer(seconds, _kill, [process])).start()
                timers.callback(timer.cancel)

            def send_stop() -> None:
                kill_after(self._timeout_s)
                with suppress(OSError):  # The reader will find that the engine has died.
                    _send(process, "stop")

            timers = stack.enter_context(ExitStack())
            kill_after(min(timeout_s, threading.TIMEOUT_MAX))
            _send(process, commands)
            stack.enter_context(stop.calling(send_stop))
            for line in process.stdout:
                if line.startswith(until):
                    return
                yield line
        raise BrokenPipeError


def _parse(query: Query, output: Iterable[str]) -> Search:
    reports: list[tuple[int, list[EngineLine]]] = []
    short = query.is_short
    for text in output:
        if info := _INFO.match(text):
            depth, rank, unit, score, bound, nodes, uci, replies = info.groups()
            if bound and not short and query.effort.lines == 1 and reports:
                continue  # Its variation is cut short, and its score is only a limit.
            cp = int(score)
            if unit == "mate":
                cp = MATE_CP - cp if cp > 0 else -MATE_CP - cp
            if rank == "1" or not reports:
                reports.append((int(depth), []))
            line = (
                EngineLine(uci, cp) if short else EngineLine(uci, cp, replies.strip(), int(nodes))
            )
            reports[-1][1].append(line)
    # The last report, cut off by the node limit, mixes two depths and may be out of order.
    by_depth = {d: tuple(sorted(lines, key=lambda line: -line.mover_cp)) for d, lines in reports}
    return tuple(by_depth.values())


def _send(process: subprocess.Popen[str], commands: str) -> None:
    assert process.stdin
    process.stdin.write(commands + "\n")
    process.stdin.flush()


def _kill(process: subprocess.Popen[str]) -> None:
    if hasattr(os, "killpg") and process.returncode is None:
        with suppress(OSError):  # The group, as the engine may be behind a script. It may be gone.
            os.killpg(process.pid, signal.SIGKILL)
    process.kill()
