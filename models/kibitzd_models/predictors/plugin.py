"""A user's own model as a `Predictor`: finds it, hands it positions and checks its answers."""

import re
import sys
import threading
import traceback
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import date
from importlib.metadata import EntryPoint, entry_points
from importlib.util import find_spec
from math import inf, isnan
from pathlib import Path
from typing import Any

import chess
import numpy as np

from kibitzd_models.errors import ModelError
from kibitzd_models.game import Turn
from kibitzd_models.predictors.position import ControlInSeconds, Position, pool_name
from kibitzd_models.predictors.protocol import Forecast
from kibitzd_models.rules.notation import pack

GROUP = "kibitzd.models"
_REFERENCE = re.compile(r"[^\W\d]\w*(\.\w+)*:[^\W\d]\w*(\.\w+)*")
_NAME = re.compile(r"\w[\w.-]{0,39}", re.ASCII)
_CONTRACT = "predict(positions) must return one {chess.Move: probability} for each position"


def find_plugin(spec: str) -> EntryPoint | None:
    """What `package.module:factory`, or an installed entry point's name, refers to."""
    if _REFERENCE.fullmatch(spec):
        module = spec.partition(":")[0]
        return EntryPoint(module.rpartition(".")[2], spec, GROUP)
    return next(iter(entry_points(group=GROUP, name=spec)), None)


def installed_plugins() -> list[str]:
    return sorted(entry_points(group=GROUP).names)


class Plugin:
    """Every failure of the user's code is raised as a `ModelError` that says where it was."""

    def __init__(self, entry: EntryPoint) -> None:
        self._reference, self._lock = entry.value, threading.Lock()
        _search_working_folder(entry.module.partition(".")[0])
        with self._user_code("could not be loaded"):
            self._model = entry.load()()
        if not callable(getattr(self._model, "predict", None)):
            raise self._error(
                f"returned {type(self._model).__name__}, not an object with predict(positions)"
            )
        self.name = str(getattr(self._model, "name", None) or entry.name)
        if not _NAME.fullmatch(self.name):
            raise self._error(
                f"is named {self.name!r}; give it a `name` of up to 40 ASCII letters, digits, "
                "dots, hyphens and underscores"
            )
        self.version = f"{entry.value} {getattr(self._model, 'version', '')}"
        self.cut_off = self._read_cut_off()

    def predict(self, turns: Sequence[Turn]) -> list[Forecast]:
        positions = list(map(position_at, turns))
        # Copied first, because a model may push moves on the boards that it is given.
        boards = [position.board.copy(stack=False) for position in positions]
        with self._lock, self._user_code("failed"):
            answers = self._model.predict(positions)
            answers = list(answers) if isinstance(answers, Iterator) else answers
        if not isinstance(answers, Sequence):
            raise self._error(f"returned {type(answers).__name__}, not a list; {_CONTRACT}")
        if len(answers) != len(turns):
            raise self._error(
                f"gave {len(answers)} answers for {len(turns)} positions; {_CONTRACT}"
            )
        forecasts = []
        for turn, board, answer in zip(turns, boards, answers, strict=True):
            try:
                forecasts.append(_forecast(board, answer))
            except ValueError as error:
                game = f" (game {turn.game.id}, ply {turn.plies + 1})" if turn.game.id else ""
                raise self._error(f"{error}, in {board.fen()}{game}") from None
        return forecasts

    def _read_cut_off(self) -> str | None:
        stated = getattr(self._model, "cut_off", None)
        try:
            return None if stated is None else date.fromisoformat(str(stated)[:10]).isoformat()
        except ValueError:
            raise self._error(f"has the cut_off {stated!r}; write it as 2026-01-31") from None

    @contextmanager
    def _user_code(self, failure: str) -> Iterator[None]:
        try:
            yield
        except (Exception, SystemExit) as error:
            frames = traceback.extract_tb(error.__traceback__)
            module = sys.modules.get(self._reference.partition(":")[0])
            own = [f for f in frames if f.filename == getattr(module, "__file__", None)]
            last = (own or frames)[-1]
            where = "" if "importlib" in last.filename else f" at {last.filename}:{last.lineno}"
            raise self._error(f"{failure}{where}: {type(error).__name__}: {error}") from error

    def _error(self, problem: str) -> ModelError:
        return ModelError(f"the plug-in {self._reference} {problem}")


def _search_working_folder(package: str) -> None:
    """A console script does not look there. It goes last, so that it hides no installed package."""
    if package not in sys.modules and find_spec(package) is None:
        sys.path.append(str(Path.cwd()))


def position_at(turn: Turn) -> Position:
    game, plies = turn
    clocks = [None if isnan(c.left_s) else c.left_s for c in game.clocks[plies : plies + 2]]
    white_s, black_s = clocks if game.white_to_move(plies) else clocks[::-1]
    return Position(
        game.board(plies),
        white_rating=game.white.rating,
        black_rating=game.black.rating,
        time_control=ControlInSeconds(game.time_control) if game.time_control else None,
        white_clock_s=white_s,
        black_clock_s=black_s,
        pool=pool_name(game.pool),
    )


def _forecast(board: chess.Board, answer: Any) -> Forecast:
    """Raises `ValueError` with what is wrong, worded to follow the plug-in's name."""
    if not isinstance(answer, Mapping):
        raise ValueError(f"answered with {type(answer).__name__}, not {{chess.Move: probability}}")
    legal = list(board.legal_moves)
    if answer.keys() != set(legal):
        answer = _with_legal_keys(board, answer)
        if missing := [move.uci() for move in legal if move not in answer]:
            raise ValueError(
                f"left out {len(missing)} of {len(legal)} legal moves, such as {missing[0]} "
                "(give each a probability, even if it is 0)"
            )
    p = np.array([_probability(move, answer[move]) for move in legal])
    if not 0 < p.sum() < inf:
        raise ValueError(f"gave probabilities that add up to {p.sum():g}")
    order = np.argsort(-p, kind="stable")
    moves = np.array([pack(move.uci()) for move in legal])
    return Forecast(moves[order], (p[order] / p.sum()).astype(np.float32))


def _with_legal_keys(board: chess.Board, answer: Mapping[Any, Any]) -> dict[chess.Move, Any]:
    """python-chess has two spellings of castling, and takes either as legal."""
    for move in answer:
        if not isinstance(move, chess.Move):
            raise ValueError(f"answered with the key {move!r:.40}, which is not a chess.Move")
        if not board.is_legal(move):
            raise ValueError(f"gave the illegal move {move}")
    return {board.parse_uci(move.uci()): p for move, p in answer.items()}


def _probability(move: chess.Move, value: Any) -> float:
    try:
        if 0 <= (p := float(value)) < inf:
            return p
    except (TypeError, ValueError, RuntimeError):  # torch raises the last for a whole tensor.
        raise ValueError(f"gave {move} a {type(value).__name__}, not a probability") from None
    raise ValueError(f"gave {move} the probability {'NaN' if isnan(p) else p}")
