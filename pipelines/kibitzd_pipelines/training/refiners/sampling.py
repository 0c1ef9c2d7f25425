"""Chooses the positions on which refiners are fitted.

The choice depends on the games alone, so the searches in the cache serve any model.
"""

import zlib
from collections.abc import Iterable
from operator import itemgetter

from kibitzd_models.game import Game, Turn

# Judging a move takes the searches on both sides of it, which the moves of a run share.
_RUN_PLIES = 6
# By whether a game is classical, and whether it has clocks.
_SHARES = {(False, False): 0.36, (False, True): 0.38, (True, False): 0.15, (True, True): 0.11}


def sample_turns(games: Iterable[Game], count: int) -> list[Turn]:
    """Runs of turns in a shuffled order. A smaller sample is the start of a larger one."""
    kinds: dict[tuple[bool, bool], list[tuple[int, Turn]]] = {kind: [] for kind in _SHARES}
    for game in games:
        line = " ".join(game.moves)
        for start in range(0, len(game.moves), _RUN_PLIES):
            first, lot = Turn(game, start), zlib.crc32(f"{start} {line}".encode())
            kinds[first.classical, any(game.left_s)].append((lot, first))
    runs = [
        ((place + 0.5) / _SHARES[kind], first)
        for kind, firsts in kinds.items()
        for place, (_, first) in enumerate(sorted(firsts, key=itemgetter(0)))
    ]
    runs.sort(key=itemgetter(0))
    return [
        Turn(game, plies)
        for _, (game, start) in runs[: -(-count // _RUN_PLIES)]
        for plies in range(start, min(start + _RUN_PLIES, len(game.moves)))
    ]
