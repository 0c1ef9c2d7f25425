"""Archived games as rows, and rows as Parquet."""

from collections.abc import Iterable, Iterator
from datetime import datetime
from itertools import zip_longest
from math import isnan
from pathlib import Path
from typing import Any

import chess
import pyarrow as pa
import pyarrow.parquet as pq

from kibitzd_models.game import ONGOING, Game, Turn
from kibitzd_models.predictors.position import pool_name
from kibitzd_pipelines.datasets.columns import Column, schema
from kibitzd_pipelines.events import Calls, GameSummary

_ROWS_AT_ONCE = 50_000
_JUDGED = ("white_cp", "white_mate", "best_uci", "win_chance_lost", "verdict", "confirmed")


def is_complete(summary: GameSummary) -> bool:
    """From its first move to a result."""
    return not summary.partial and summary.record.result != ONGOING


def variant_of(game: Game) -> str:
    usual = game.chess960 or game.start_fen == chess.STARTING_FEN
    return game.variant if usual else "from position"


def game_row(summary: GameSummary, game: Game) -> dict[str, Any]:
    row = {
        name: getattr(game, name)
        for name in ("result", "reason", "speed", "event", "site", "start_fen", "rated", "round")
    }
    for colour, side in (("white", game.white), ("black", game.black)):
        row |= {colour: side.name, f"{colour}_rating": side.rating, f"{colour}_title": side.title}
    return row | {
        **_setting(game),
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


def move_rows(summary: GameSummary, game: Game) -> list[dict[str, Any]]:
    """A column that a row lacks is null."""
    rows: list[dict[str, Any]] = []
    board, setting = game.board(0), _setting(game) | {"round": game.round}
    for plies, uci in enumerate(game.moves):
        mover, opponent = game.players_at(plies)
        times = {
            "mover_clock_before_s": game.clocks[plies].left_s,
            "opponent_clock_before_s": game.clocks[plies + 1].left_s,
            "clock_s": game.clocks[plies + 2].left_s,
            "think_s": Turn(game, plies).think_s,
        }
        row = setting | {name: time_s for name, time_s in times.items() if not isnan(time_s)}
        row |= {"mover_rating": mover.rating, "opponent_rating": opponent.rating}
        row |= {"ply": plies + 1, "fen": board.fen(), "uci": uci}
        row["san"] = board.san_and_push(chess.Move.from_uci(uci))
        rows.append(row)
    for calls in summary.calls:
        for ply, cells in _predictions(calls):
            rows[ply - 1] |= {f"{calls.stage}_{name}": cell for name, cell in cells.items()}
    for judged in summary.judgements:
        rows[judged.ply - 1] |= {name: getattr(judged, name) for name in _JUDGED} | {"flags": []}
    for flag in summary.flags:
        if flag.ply <= len(rows):  # The last position can have a trap, and no move.
            rows[flag.ply - 1].setdefault("flags", []).append(flag.type)
    return rows


def prediction_rows(summary: GameSummary, game: Game) -> Iterator[dict[str, Any]]:
    for shadow, stored in ((False, summary.calls), (True, summary.shadows)):
        for calls in stored:
            for ply, cells in _predictions(calls):
                yield cells | {"game": game.id, "ply": ply, "stage": calls.stage, "shadow": shadow}


def _setting(game: Game) -> dict[str, Any]:
    control = game.time_control and str(game.time_control)
    return {"game": game.id, "time_control": control, "pool": pool_name(game.pool)}


def _predictions(calls: Calls) -> Iterator[tuple[int, dict[str, Any]]]:
    same = ("uci", "p", "played_p", "played_rank", "timely", "think_s")
    names = ("ply", "top_uci", "top_p", "think_range_s", "outcome", *same)
    rows: Iterable[Any] = zip_longest(*(getattr(calls, name) for name in names))
    for ply, top_uci, top_p, think_range_s, outcome, *rest in rows:
        cells = dict(zip(same, rest, strict=True), model=calls.model)
        cells |= zip(("think_low_s", "think_high_s"), think_range_s or (), strict=False)
        cells |= zip(("white_p", "draw_p", "black_p"), outcome or (), strict=False)
        if top_uci and top_p:
            top = zip(top_uci.split(), top_p, strict=True)
            cells["moves"] = [{"uci": uci, "p": p} for uci, p in top]
        yield ply, cells


class ParquetTable:
    """A Parquet file that is written a group of rows at a time."""

    def __init__(self, path: Path, columns: tuple[Column, ...]) -> None:
        self._writer = pq.ParquetWriter(path, schema(columns), compression="zstd")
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
