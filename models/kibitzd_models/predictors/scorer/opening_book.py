"""An opening explorer: how often each move was played in the training games."""

import zlib
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from kibitzd_models.arrays import Array
from kibitzd_models.game import Game, Pool, Turn
from kibitzd_models.kernels import gil_kernel, kernel
from kibitzd_models.rules.bitboards import shift_down, wrapping_product
from kibitzd_models.rules.notation import SETUP_PLY, pack, setup
from kibitzd_models.rules.position import Bitboards, fingerprint, from_row, from_uci_view, play

BOOK_PLIES = 30
MIN_GAMES = 3
_OVER_THE_BOARD = int(Pool.OTHER)
_STRONG_RATING = 2000
# Games are counted apart for club and strong players, first online and then over the board.
BANDS, ONLINE_BANDS = 4, 2


@gil_kernel
def band_of(rating: float, pool: int) -> int:
    return int(rating >= _STRONG_RATING) + ONLINE_BANDS * (pool == _OVER_THE_BOARD)


class OpeningBook(NamedTuple):
    keys: Array  # int32, sorted: one for each position and move
    games: Array  # int32 (keys, BANDS)
    least_games: int = MIN_GAMES  # A move played less often is left out.

    @classmethod
    def tally(cls, keys: Array, bands: Array, limit: int = 450_000) -> "OpeningBook":
        """Counts plays of moves, keeping at most `limit` of the commonest."""
        distinct, which, totals = np.unique(keys, return_inverse=True, return_counts=True)
        least = MIN_GAMES
        while (totals >= least).sum() > limit:
            least += 1
        kept = totals >= least
        games = [np.bincount(which, bands == band, len(distinct))[kept] for band in range(BANDS)]
        return cls(distinct[kept], np.stack(games, 1).astype(np.int32), least)

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> "OpeningBook":
        planes = np.frombuffer(zlib.decompress(arrays["zipped"].tobytes()), np.uint8)
        table = planes.reshape(4 * (1 + BANDS), -1).T.copy().view("<i4")
        keys = table[:, 0].cumsum(dtype=np.int32)
        return cls(keys, table[:, 1:].copy(), int(arrays["least_games"]))

    def to_arrays(self) -> dict[str, Array]:
        """The gaps between keys and the counts are small, so their high bytes zip to nothing."""
        table = np.column_stack([np.diff(self.keys, prepend=np.int32(0)), self.games])
        planes = table.astype("<i4", order="C").view(np.uint8).T.tobytes()
        zipped = np.frombuffer(zlib.compress(planes), np.uint8)
        return {"zipped": zipped, "least_games": np.array(self.least_games)}

    def without(self, turns: Sequence[Turn]) -> "OpeningBook":
        """The book as it would be had these turns' own moves not been counted."""
        games = self.games.copy()
        for turn in turns:
            if (row := self._row(turn, turn.played)) is not None:
                band = band_of(float(turn.mover.rating or 0), int(turn.game.pool))
                games[row, band] = max(0, games[row, band] - 1)
        kept = games.sum(1) >= self.least_games
        return OpeningBook(self.keys[kept], games[kept], self.least_games)

    def games_with(self, turn: Turn, uci: str) -> int:
        row = self._row(turn, uci)
        return 0 if row is None else int(self.games[row].sum())

    def _row(self, turn: Turn, uci: str) -> int | None:
        game, plies = turn
        if plies >= BOOK_PLIES:
            return None
        moves = np.array([*map(pack, game.moves[:plies]), pack(uci)], np.uint16)
        opening_keys(
            setup(game.start_fen, game.chess960), moves, keys := np.empty_like(moves, "i4")
        )
        row = int(np.searchsorted(self.keys, keys[-1]))
        return row if row < len(self.keys) and self.keys[row] == keys[-1] else None


@kernel
def _key(p: Bitboards, move: int) -> int:
    return wrapping_product(fingerprint(p) ^ move, 0x2545F4914F6CDD1D) >> 32


@kernel
def opening_keys(start: Array, moves: Array, keys: Array) -> None:
    p = from_row(start)
    for ply in range(len(keys)):
        move = from_uci_view(p, int(moves[ply]), (start[SETUP_PLY] + ply) % 2 == 1)
        keys[ply] = _key(p, move)
        p = play(p, move)


def position_keys(game: Game, plies: int) -> Array:
    """A hash of each position up to that many plies, that one included."""
    moves = np.fromiter(map(pack, game.moves[:plies]), np.uint16)
    keys = np.empty(len(moves) + 1, np.int64)
    _position_keys(setup(game.start_fen, game.chess960), moves, keys)
    return keys


@gil_kernel
def _position_keys(start: Array, moves: Array, keys: Array) -> None:
    p = from_row(start)
    for ply in range(len(keys)):
        black = (start[SETUP_PLY] + ply) % 2 == 1
        keys[ply] = fingerprint(p) ^ black
        if ply < len(moves):
            p = play(p, from_uci_view(p, int(moves[ply]), black))


@kernel
def find_move(book: OpeningBook, p: Bitboards, move: int) -> int:
    """The move's row in the book, or -1."""
    key = _key(p, move)
    low, high = 0, len(book.keys)
    while low < high:
        middle = shift_down(low + high, 1)
        if book.keys[middle] < key:
            low = middle + 1
        else:
            high = middle
    return low if low < len(book.keys) and book.keys[low] == key else -1
