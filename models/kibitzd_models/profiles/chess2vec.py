"""Chess2vec: how alike players are, by the moves that each of their sixteen pieces makes."""

from collections.abc import Sequence

from scipy import sparse
from sklearn.decomposition import PCA
from sklearn.preprocessing import normalize

from kibitzd_models.arrays import Array
from kibitzd_models.profiles.piece_tracking import MOVES, PIECES_PER_SIDE

_STYLE_DIMENSIONS = 20


def likeness_in_style(move_counts: Sequence[Array]) -> Array:
    """The cosine between each pair of players' piece vectors. The counts are `move_counts`."""
    players = sparse.vstack([_shares(counts) for counts in move_counts])
    if players.shape[0] > 2:
        dimensions = min(_STYLE_DIMENSIONS, players.shape[0] - 1)
        players = PCA(dimensions, svd_solver="arpack", random_state=0).fit_transform(players)
    else:
        players = players.toarray()
    directions = normalize(players)
    cosines: Array = directions @ directions.T
    return cosines


def _shares(counts: Array) -> sparse.csr_array:
    """One row of every piece's moves. Roots, so that a few opening moves do not drown the rest."""
    cells, plays = counts.T
    by_man = sparse.csr_array((plays.astype(float), divmod(cells, MOVES)), (PIECES_PER_SIDE, MOVES))
    return sparse.csr_array(normalize(by_man, "l1").sqrt().reshape(1, -1))
