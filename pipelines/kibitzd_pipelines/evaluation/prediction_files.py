"""Predictions that were made elsewhere, read from NDJSON or Parquet and scored like a model's."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import chess
import msgspec
import numpy as np

from kibitzd_models.arrays import Array
from kibitzd_models.errors import InputError
from kibitzd_models.game import Game, Turn
from kibitzd_models.io.pgn_reader import pairing_id
from kibitzd_models.io.text_files import read_lines
from kibitzd_models.predictors.protocol import Forecast
from kibitzd_models.rules.notation import pack

_EXAMPLE = '{"game": "ID", "ply": 1, "moves": {"e2e4": 0.6, "d2d4": 0.3}}'
_ROUNDING = 0.01
_Probability = Annotated[float, msgspec.Meta(ge=0, le=1 + _ROUNDING)]


class _Choice(msgspec.Struct):
    uci: str
    p: _Probability


class _Row(msgspec.Struct, gc=False):
    game: str | int  # its id, or its place in the set, from 1
    ply: Annotated[int, msgspec.Meta(ge=1)]
    moves: dict[str, _Probability] | list[_Choice]
    fen: str | None = None
    model: str | None = None
    # These are for kibitzd's own events and exports.
    shadow: bool = False
    stage: str | None = None
    type: str | None = None


class _Typed(msgspec.Struct):
    type: str | None = None


class StoredPredictions:
    """One model's rows of a file, as a `Predictor` for the games last given to `match`."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._rows: dict[tuple[str | int, int], tuple[str, _Row]] = {}
        self._matched: dict[tuple[int, int], tuple[str, _Row]] = {}
        self._used: set[str] = set()
        self.unlisted = 0  # how often the move played was not among those listed

    @property
    def unused(self) -> list[str]:
        """Where the rows are that matched no position."""
        return [where for where, _ in self._rows.values() if where not in self._used]

    def add(self, where: str, row: _Row) -> None:
        # After a takeback, a later event replaces an earlier one.
        if (earlier := self._rows.get((row.game, row.ply))) and not row.type:
            raise InputError(f"{where} predicts the same game and ply as {earlier[0]}")
        self._rows[row.game, row.ply] = where, row

    def match(self, games: Sequence[Game]) -> Array:
        """Whether there is a prediction, for each move of the games."""
        self._matched, self.unlisted, found = {}, 0, []
        for number, game in enumerate(games, 1):
            names = (game.id or pairing_id(game), number, str(number))
            for ply in range(1, len(game.moves) + 1):
                if entry := next(filter(None, (self._rows.get((n, ply)) for n in names)), None):
                    self._matched[id(game), ply - 1] = entry
                    self._used.add(entry[0])
                found.append(entry is not None)
        return np.array(found, np.bool_)

    def predict(self, turns: Sequence[Turn]) -> list[Forecast]:
        """A turn without a row gets a placeholder, which the caller must not score."""
        forecasts, board, reached = [], chess.Board(), (0, 0)
        for turn in turns:
            game, plies = turn
            if reached != (id(game), plies):
                board = game.board(plies)
            if entry := self._matched.get((id(game), plies)):
                forecasts.append(self._forecast(board, turn.played, *entry))
            else:
                forecasts.append(Forecast(np.array([pack(turn.played)]), np.ones(1)))
            board.push(chess.Move.from_uci(turn.played))
            reached = id(game), plies + 1
        return forecasts

    def _forecast(self, board: chess.Board, played: str, where: str, row: _Row) -> Forecast:
        """The moves that are not listed share what is left, and the move played comes last."""
        if row.fen and row.fen.split()[:2] != board.fen().split()[:2]:
            raise InputError(
                f"{where}: its fen is not the position before ply {row.ply}, which is {board.fen()}"
            )
        given = row.moves if isinstance(row.moves, dict) else {c.uci: c.p for c in row.moves}
        legal = [move.uci() for move in board.legal_moves]
        listed = {
            uci if uci in legal else _respelled(uci, board, where): p
            for uci, p in sorted(given.items(), key=lambda item: -item[1])
        }
        if not 0 < (total := sum(listed.values())) <= 1 + _ROUNDING:
            raise InputError(f"{where}: the probabilities add up to {total:.3g}, and not to 1")
        others = sorted((uci for uci in legal if uci not in listed), key=played.__eq__)
        self.unlisted += played not in listed
        p = np.array([*listed.values(), *(max(0, 1 - total) / len(others) for _ in others)])
        return Forecast(np.array([pack(uci) for uci in (*listed, *others)]), p / p.sum())


def _respelled(uci: str, board: chess.Board, where: str) -> str:
    """Castling may be written as the king taking its rook."""
    with suppress(ValueError):
        if move := board.parse_uci(uci.strip().lower()):
            return move.uci()
    raise InputError(
        f"{where}: {uci!r:.20} is not a legal move, in UCI, in {board.fen()}. "
        "Ply 1 is White's first move, and ply 2 is Black's"
    )


def read_predictions(path: Path) -> list[StoredPredictions]:
    """One for each model and stage in the file. Raises `InputError`."""
    models: dict[str, StoredPredictions] = {}
    for where, row in _parquet_rows(path) if path.suffix == ".parquet" else _json_rows(path):
        traits = ["file", *["refined"] * (row.stage == "refined"), *["shadow"] * row.shadow]
        name = f"{row.model} ({', '.join(traits)})" if row.model else path.name
        if name not in models:
            models[name] = StoredPredictions(name)
        models[name].add(where, row)
    if not models:
        raise InputError(f"{path} holds no predictions; write a line for each, like {_EXAMPLE}")
    return list(models.values())


def _json_rows(path: Path) -> Iterator[tuple[str, _Row]]:
    for number, line in enumerate(read_lines(path), 1):
        try:
            if line.strip() and msgspec.json.decode(line, type=_Typed).type in (None, "prediction"):
                yield f"{path}:{number}", msgspec.json.decode(line, type=_Row, strict=False)
        except (msgspec.DecodeError, RecursionError) as error:
            cause = "it has a NaN" if "NaN" in line else error
            raise InputError(
                f"{path}:{number} is not a prediction: {cause}. Each line is like {_EXAMPLE}"
            ) from error


def _parquet_rows(path: Path) -> Iterator[tuple[str, _Row]]:
    import pyarrow as pa  # Slow to import.
    import pyarrow.parquet as pq

    number = 0
    try:
        for batch in pq.ParquetFile(path).iter_batches():
            for cells in batch.to_pylist(maps_as_pydicts="strict"):
                number += 1
                if isinstance(moves := cells.get("moves"), dict):
                    # pandas writes dictionaries as one struct, with nulls for other rows' moves.
                    cells["moves"] = {uci: p for uci, p in moves.items() if p is not None}
                if moves is not None or "moves" not in cells:
                    yield f"{path}, row {number}", msgspec.convert(cells, _Row, strict=False)
    except msgspec.ValidationError as error:
        raise InputError(f"{path}, row {number}, is not a prediction: {error}") from error
    except (pa.ArrowException, KeyError) as error:
        raise InputError(f"{path} cannot be read as Parquet: {error}") from error
