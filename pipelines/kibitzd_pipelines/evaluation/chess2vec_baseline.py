"""Chess2vec as a baseline: each piece is a vector, from the moves that it makes."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

import chess
import chess.polyglot
import numpy as np
from scipy import sparse
from sklearn.decomposition import NMF, PCA
from sklearn.preprocessing import normalize

from kibitzd_models.game import Game, Turn
from kibitzd_models.predictors.protocol import Forecast
from kibitzd_models.profiles.piece_tracking import MOVES, PIECES_PER_SIDE, own_view, pieces_by_ply
from kibitzd_models.rules.notation import pack

_DIMENSIONS = 10


class PieceVectors:
    """The paper's move predictor: the sum of the rows of the pieces on the board, as rebuilt.

    With `buckets`, each piece has a row for each bucket of the position's Zobrist hash.
    """

    def __init__(self, games: Iterable[Game], method: str, buckets: int = 1) -> None:
        self._buckets = buckets
        cells = Counter(cell for game in games for cell in self._cells(game))
        rows, columns = np.array(list(cells)).T
        counts = sparse.csr_array(
            (np.array(list(cells.values()), float), (rows, columns)),
            (PIECES_PER_SIDE * buckets, MOVES),
        )
        if method == "pca":
            # The paper scales each piece's counts to shares for this, as some pieces move far more.
            pca = PCA(_DIMENSIONS, svd_solver="arpack", random_state=0)
            vectors = pca.fit_transform(normalize(counts, "l1"))
            self.vectors = np.column_stack([vectors, np.ones(len(vectors))])
            self._basis = np.vstack([pca.components_, np.ravel(pca.mean_)])
        else:
            nmf = NMF(_DIMENSIONS, init="nndsvd", tol=1e-3, max_iter=500, random_state=0)
            self.vectors, self._basis = nmf.fit_transform(counts), nmf.components_

    def predict(self, turns: Sequence[Turn]) -> list[Forecast]:
        return list(map(self._forecast, turns))

    def _forecast(self, turn: Turn) -> Forecast:
        board = turn.game.board(turn.plies)
        *_, pieces = pieces_by_ply(turn.game, turn.plies)
        rows = [
            self._row(board, piece_id)
            for square, piece_id in pieces.items()
            if board.color_at(square) == board.turn
        ]
        legal = np.array([pack(board.uci(move)) for move in board.legal_moves])
        counts = self.vectors[rows].sum(0) @ self._basis[:, own_view(legal, board.turn)]
        return Forecast.from_logits(legal, np.log(counts.clip(1e-6)))

    def _cells(self, game: Game) -> Iterator[tuple[int, int]]:
        board = game.board(0)
        for uci, pieces in zip(game.moves, pieces_by_ply(game, len(game.moves)), strict=False):
            if (piece_id := pieces.get(pack(uci) & 63)) is not None:
                yield self._row(board, piece_id), int(own_view(pack(uci), board.turn))
            board.push(chess.Move.from_uci(uci))

    def _row(self, board: chess.Board, piece_id: int) -> int:
        bucket = chess.polyglot.zobrist_hash(board) % self._buckets if self._buckets > 1 else 0
        return bucket * PIECES_PER_SIDE + piece_id
