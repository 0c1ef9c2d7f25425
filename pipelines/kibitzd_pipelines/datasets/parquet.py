"""Archived games as rows, and rows as Parquet."""

from collections.abc import Iterator
from datetime import datetime
from math import isnan
from pathlib import Path
from typing import Any

import chess
import pyarrow as pa
import pyarrow.parquet as pq

from kibitzd_models.game import ONGOING, Game, Turn
from kibitzd_pipelines.events import GameSummary

_ROWS_AT_ONCE = 50_000
_TEXT, _WHOLE, _REAL, _FLAG = pa.string(), pa.int32(), pa.float32(), pa.bool_()
_SIDE = (("", _TEXT), ("_rating", _WHOLE), ("_title", _TEXT))
_CALL = (
    ("model", _TEXT),
    ("uci", _TEXT),
    ("p", _REAL),
    ("played_p", _REAL),
    ("played_rank", _WHOLE),
    ("timely", _FLAG),
)
GAMES = pa.schema(
    [
        ("game", _TEXT),
        *((colour + name, kind) for colour in ("white", "black") for name, kind in _SIDE),
        *((name, _TEXT) for name in ("result", "reason", "time_control", "speed", "event", "site")),
        *((name, _TEXT) for name in ("began", "variant", "start_fen", "moves", "source")),
        ("plies", _WHOLE),
        ("seen", pa.timestamp("ms", "UTC")),
        *((name, _FLAG) for name in ("rated", "complete", "bot", "backfilled", "replayed")),
    ]
)
MOVES = pa.schema(
    [
        ("game", _TEXT),
        ("ply", _WHOLE),
        *((name, _TEXT) for name in ("fen", "uci", "san")),
        *((name, _REAL) for name in ("clock_s", "think_s")),
        *((f"{stage}_{name}", kind) for stage in ("intuition", "refined") for name, kind in _CALL),
    ]
)


def is_complete(summary: GameSummary) -> bool:
    """From its first move to a result."""
    return not summary.partial and summary.record.result != ONGOING


def variant_of(game: Game) -> str:
    usual = game.chess960 or game.start_fen == chess.STARTING_FEN
    return game.variant if usual else "from position"


def game_row(summary: GameSummary, game: Game) -> dict[str, Any]:
    row = {
        name: getattr(game, name)
        for name in ("result", "reason", "speed", "event", "site", "start_fen", "rated")
    }
    for colour, side in (("white", game.white), ("black", game.black)):
        row |= {colour: side.name, f"{colour}_rating": side.rating, f"{colour}_title": side.title}
    return row | {
        "game": game.id,
        "time_control": game.time_control and str(game.time_control),
        "began": game.began or None,
        "variant": variant_of(game),
        "moves": " ".join(game.moves),
        "plies": len(game.moves),
        "source": summary.source,
        "seen": datetime.fromisoformat(summary.seen),
        "complete": is_complete(summary),
        "bot": game.white.bot or game.black.bot,
        "backfilled": summary.backfilled,
        "replayed": summary.replayed,
    }


def move_rows(summary: GameSummary, game: Game) -> Iterator[dict[str, Any]]:
    """`fen` is the position before the move."""
    said: list[dict[str, Any]] = [{} for _ in game.moves]
    for calls in summary.calls:
        columns = [getattr(calls, name) for name, _ in _CALL[1:]]
        for ply, *cells in zip(calls.ply, *columns, strict=True):
            names = (f"{calls.stage}_{name}" for name, _ in _CALL)
            said[ply - 1].update(zip(names, (calls.model, *cells), strict=True))
    board = game.board(0)
    for plies, uci in enumerate(game.moves):
        times = {"clock_s": game.clocks[plies + 2].left_s, "think_s": Turn(game, plies).think_s}
        row = {"game": game.id, "ply": plies + 1, "fen": board.fen(), "uci": uci}
        row["san"] = board.san_and_push(chess.Move.from_uci(uci))
        yield row | {name: s for name, s in times.items() if not isnan(s)} | said[plies]


class ParquetTable:
    """A Parquet file that is written a group of rows at a time."""

    def __init__(self, path: Path, schema: pa.Schema) -> None:
        self._writer = pq.ParquetWriter(path, schema, compression="zstd")
        self._rows: list[dict[str, Any]] = []

    def add(self, *rows: dict[str, Any]) -> None:
        self._rows += rows
        if len(self._rows) >= _ROWS_AT_ONCE:
            self._flush()

    def close(self) -> None:
        self._flush()
        self._writer.close()

    def _flush(self) -> None:
        self._writer.write_table(pa.Table.from_pylist(self._rows, self._writer.schema))
        self._rows.clear()
