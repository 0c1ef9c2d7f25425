"""A position in python-chess's terms. It is public: the Python API takes it and plug-ins get it."""

from dataclasses import KW_ONLY, dataclass
from typing import Literal

import chess

from kibitzd_models.game import Pool

PoolName = Literal["lichess", "chess.com", "otb"]
POOLS: dict[PoolName, Pool] = {
    "lichess": Pool.LICHESS,
    "chess.com": Pool.CHESS_COM,
    "otb": Pool.OTHER,
}


class ControlInSeconds(str):
    """A time control that kibitzd wrote. If a plug-in hands it back, it cannot mean minutes."""

    __slots__ = ()


@dataclass(frozen=True, slots=True)
class Position:
    """A board, and what else is known before the move. Anything unknown is None.

    The board's move stack is the game so far. `time_control` is written as in PGN, in seconds:
    `300+3`, or `40/5400+30:1800+30`. `pool` says where the game is played, and so which scale
    the ratings are on; `otb` is over the board, with FIDE ratings.
    """

    board: chess.Board
    _: KW_ONLY
    white_rating: int | None = None
    black_rating: int | None = None
    time_control: str | None = None
    white_clock_s: float | None = None
    black_clock_s: float | None = None
    pool: PoolName = "lichess"


def pool_name(pool: Pool) -> PoolName:
    return next((name for name, known in POOLS.items() if known is pool), "otb")
