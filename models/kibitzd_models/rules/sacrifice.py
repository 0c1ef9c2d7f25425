"""What a move leaves to be taken."""

from typing import NamedTuple

import numpy as np

from kibitzd_models.arrays import Array
from kibitzd_models.game import Turn
from kibitzd_models.kernels import kernel
from kibitzd_models.rules.notation import SETUP_PLY, pack, setup, unpack
from kibitzd_models.rules.position import (
    MAX_MOVES,
    Bitboards,
    from_row,
    from_uci_view,
    in_check,
    legal_moves,
    play,
    to_uci_view,
    victim,
)
from kibitzd_models.rules.tactics import CAPTURES, MATE, exchange, material, search

# An exchange, or a piece for a pawn. Anything less is a gambit or a trade.
MIN_SACRIFICE = 2


class MaterialOffer(NamedTuple):
    """Amounts are in pawns, net of whatever the move itself takes."""

    capture: str | None  # the reply that wins most on one square
    pawns: int  # what that reply wins; negative if the move still comes out ahead
    doomed: int  # what the best of the other moves would lose in the same way
    settled: int  # what the move loses once captures on every square are over

    @property
    def given(self) -> int:
        """The part that was a choice."""
        return self.pawns - self.doomed

    @property
    def sacrifice(self) -> bool:
        return self.given >= MIN_SACRIFICE


def offer_of(turn: Turn, uci: str) -> MaterialOffer:
    game, plies = turn
    line = np.fromiter(map(pack, (*game.moves[:plies], uci)), np.int64, plies + 1)
    start, scratch = setup(game.start_fen, game.chess960), np.empty((2, MAX_MOVES), np.int64)
    capture, *amounts = _offer(start, game.chess960, line, scratch)
    return MaterialOffer(unpack(capture) if capture else None, *amounts)


@kernel
def _offer(start: Array, chess960: bool, line: Array, scratch: Array) -> tuple[int, int, int, int]:
    p, black = from_row(start), start[SETUP_PLY] % 2 == 1
    for written in line[:-1]:
        p, black = play(p, from_uci_view(p, written, black)), not black
    move = from_uci_view(p, line[-1], black)
    after = play(p, move)
    capture, pawns = _best_capture(p, after, scratch[1])

    doomed = max(pawns, 0)
    for other in scratch[0, : legal_moves(p, p.ours, scratch[0])]:
        instead = play(p, other)
        if doomed and not in_check(instead):  # A check saves nothing; it only puts the loss off.
            doomed = max(0, min(doomed, _best_capture(p, instead, scratch[1])[1]))
    settled = material(p) + search(after, -MATE, MATE, CAPTURES)
    written = to_uci_view(after, capture, not black, chess960) if capture else 0
    return written, pawns, doomed, max(-20, min(20, settled))


@kernel
def _best_capture(before: Bitboards, after: Bitboards, replies: Array) -> tuple[int, int]:
    best, most = 0, 0
    for reply in replies[: legal_moves(after, after.ours, replies)]:
        gain = exchange(after, reply) if victim(after, reply) else 0
        if gain > most:
            best, most = reply, gain
    return best, most + material(before) + material(after)
