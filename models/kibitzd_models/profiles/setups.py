"""Hashes of the parts of a position that a player aims for, whatever the opponent does."""

import numpy as np

from kibitzd_models.arrays import Array
from kibitzd_models.game import Game
from kibitzd_models.kernels import gil_kernel
from kibitzd_models.rules.notation import SETUP_PLY, pack, setup
from kibitzd_models.rules.position import Bitboards, fingerprint, from_row, from_uci_view, play

SETUP_PLIES = 40
SETUP_KINDS = 3


def setup_keys(game: Game, plies: int) -> Array:
    """A row for each position up to that many plies, that one included.

    Its columns hash the mover's previous move, the mover's men, and the mover's pawns.
    """
    moves = np.fromiter(map(pack, game.moves[:plies]), np.uint16)
    keys = np.empty((len(moves) + 1, SETUP_KINDS), np.int64)
    _setup_keys(setup(game.start_fen, game.chess960), moves, keys)
    return keys


@gil_kernel
def _setup_keys(start: Array, moves: Array, keys: Array) -> None:
    p = from_row(start)
    for ply in range(len(keys)):
        black = (start[SETUP_PLY] + ply) % 2 == 1
        previous, ours = int(moves[ply - 2]) if ply >= 2 else 0, p.ours
        pawns, kings = p.pawns & ours, p.kings & ours
        knights, bishops = p.knights & ours, p.bishops & ours
        rooks, queens = p.rooks & ours, p.queens & ours
        side = int(black)
        keys[ply, 0] = fingerprint(Bitboards(0, 0, 0, 0, 0, 0, 0, side, previous, 0))
        keys[ply, 1] = fingerprint(
            Bitboards(pawns, knights, bishops, rooks, queens, kings, 0, side, 0, 1)
        )
        keys[ply, 2] = fingerprint(Bitboards(pawns, 0, 0, 0, 0, 0, 0, side, 0, 2))
        if ply < len(moves):
            p = play(p, from_uci_view(p, int(moves[ply]), black))
