"""The deep search at one move: what Stockfish makes of it and its rivals, and what people do."""

from dataclasses import dataclass, replace

import chess

from kibitzd_models.engine.stockfish import Effort, EngineLine, Query, Search, Searcher
from kibitzd_models.game import Game, Player, Pool, Turn
from kibitzd_models.predictors.protocol import Forecast, Predictor
from kibitzd_models.rules.sacrifice import MaterialOffer, offer_of

# With the effort to itself, a sacrifice is not pruned as it is among other moves.
ON_THE_MOVE, ON_RIVALS = Effort(nodes=200_000, lines=1), Effort(nodes=120_000, lines=2)
CLUB_RATING = 1900
_IMAGINED_PLIES = 9


@dataclass(frozen=True)
class MoveAnalysis:
    turn: Turn
    uci: str
    board: chess.Board
    offer: MaterialOffer
    probe: Search
    rivals: Search  # empty if the move is forced
    # None of these knows the clocks, which are not what makes a move beautiful.
    peers: Forecast  # for players of these ratings
    # This turn and the next ones along the best line, and each one's forecast for club players.
    club_turns: list[Turn]
    club: list[Forecast]

    @property
    def move(self) -> chess.Move:
        return chess.Move.from_uci(self.uci)

    @property
    def line(self) -> EngineLine:
        return self.probe[-1][0]

    @property
    def next_best(self) -> EngineLine:
        """The best of the other moves."""
        return self.rivals[-1][0] if self.rivals else self.line


def analyse_move(turn: Turn, uci: str, network: Predictor, search: Searcher) -> MoveAnalysis:
    """`uci` is a legal move. Nothing that came after the turn is read."""
    query, board = Query.of(turn), turn.game.board(turn.plies)
    probe = search(query.probe([uci], ON_THE_MOVE))
    others = [move.uci() for move in board.legal_moves if move.uci() != uci]
    rivals = search(query.probe(others, ON_RIVALS)) if others else ()

    club, line = as_club_game(turn), probe[-1][0].moves[:_IMAGINED_PLIES]
    rated = replace(club, white=turn.game.white, black=turn.game.black, pool=turn.game.pool)
    imagined = club.continued([*club.moves, *line], ())
    turns = [Turn(imagined, turn.plies + ahead) for ahead in range(len(line))]
    peers, *forecasts = network.predict([Turn(rated, turn.plies), *turns])
    return MoveAnalysis(
        turn, uci, board, offer_of(turn, uci), probe, rivals, peers, turns, forecasts
    )


def as_club_game(turn: Turn) -> Game:
    """The game so far, as if between two club players with no clocks."""
    game, player = turn.game, Player(rating=CLUB_RATING)
    return Game(
        white=player,
        black=player,
        pool=Pool.LICHESS,
        variant=game.variant,
        start_fen=game.start_fen,
        moves=game.moves[: turn.plies],
    )
