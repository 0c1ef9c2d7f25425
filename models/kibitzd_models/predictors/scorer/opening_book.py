"""An opening explorer: how often each move was played in the training games."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from kibitzd_models.arrays import Array
from kibitzd_models.game import Game, Turn
from kibitzd_models.kernels import gil_kernel, kernel
from kibitzd_models.rules.bitboards import shift_down, wrapping_product
from kibitzd_models.rules.notation import SETUP_PLY, pack, setup
from kibitzd_models.rules.position import Position, fingerprint, from_row, from_uci_view, play

BOOK_PLIES = 30
MIN_GAMES = 3
STRONG_RATING = 2000


class OpeningBook(NamedTuple):
    keys: Array  # int32, sorted: one for each position and move
    games: Array  # int32 (keys, 2): played by club players, and by strong ones
    least_games: int = MIN_GAMES  # A move played less often is left out.

    @classmethod
    def tally(cls, keys: Array, strong: Array, limit: int = 300_000) -> "OpeningBook":
        """Counts plays of moves, keeping at most `limit` of the commonest."""
        distinct, which, totals = np.unique(keys, return_inverse=True, return_counts=True)
        by_strong = np.bincount(which, strong, len(distinct)).astype(np.int32)
        least = MIN_GAMES
        while (totals >= least).sum() > limit:
            least += 1
        kept = totals >= least
        games = np.stack([totals - by_strong, by_strong], axis=1).astype(np.int32)
        return cls(distinct[kept], games[kept], least)

    def without(self, turns: Sequence[Turn]) -> "OpeningBook":
        """The book as it would be had these turns' own moves not been counted."""
        games = self.games.copy()
        for turn in turns:
            if (row := self._row(turn, turn.played)) is not None:
                band = int((turn.mover.rating or 0) >= STRONG_RATING)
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
def _key(p: Position, move: int) -> int:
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
def look_up(book: OpeningBook, p: Position, move: int) -> tuple[int, int]:
    """How often club players and strong players made a move."""
    key = _key(p, move)
    low, high = 0, len(book.keys)
    while low < high:
        middle = shift_down(low + high, 1)
        if book.keys[middle] < key:
            low = middle + 1
        else:
            high = middle
    if low < len(book.keys) and book.keys[low] == key:
        return int(book.games[low, 0]), int(book.games[low, 1])
    return 0, 0
