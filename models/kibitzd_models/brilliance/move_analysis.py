"""A close study of one move: what Stockfish makes of it and its rivals, and what people play."""

from dataclasses import dataclass, replace

import chess

from kibitzd_models.brilliance.variation import played
from kibitzd_models.engine.stockfish import Effort, EngineLine, Query, Search, Searcher
from kibitzd_models.game import Game, Player, Pool, Turn
from kibitzd_models.predictors.protocol import Forecast, Predictor
from kibitzd_models.rules.sacrifice import MaterialOffer, offer_of

# With the effort to itself, a sacrifice is not pruned as it is among other moves.
DEEP = Effort(nodes=400_000, lines=1)
_ON_QUIET_MOVE = Effort(nodes=100_000, lines=1)  # It gives nothing up, so it is sooner understood.
_ON_RIVALS = Effort(nodes=120_000, lines=2)
_ON_ACCEPTANCE = Effort(nodes=80_000, lines=1)
_ON_THREAT = Effort(nodes=20_000, lines=1)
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
    # Only `deepened` finds these, as they explain a move but do not help to score it.
    accepted: EngineLine | None = None  # from the move on, if it is a sacrifice and is taken
    threat: EngineLine | None = None  # the mover's best play if the opponent could pass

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

    @property
    def quiet(self) -> bool:
        """Whether the move gives up nothing, not even a pawn."""
        return self.offer.given <= 0

    @property
    def offered(self) -> chess.PieceType | None:
        """The piece that the move leaves to be taken."""
        if self.offer.capture is None:
            return None
        square = chess.parse_square(self.offer.capture[2:4])
        return played(self.board, self.move).piece_type_at(square) or chess.PAWN  # en passant

    @property
    def after_pass(self) -> chess.Board:
        """Where `threat` begins."""
        return _after_pass(self.board, self.move)


def analyse_move(turn: Turn, uci: str, network: Predictor, search: Searcher) -> MoveAnalysis:
    """`uci` is a legal move. Nothing that came after the turn is read."""
    board, offer = turn.game.board(turn.plies), offer_of(turn, uci)
    probe = search(Query.of(turn).probe([uci], _ON_QUIET_MOVE if offer.given <= 0 else DEEP))
    club, line = as_club_game(turn), probe[-1][0]
    imagined = club.continued([*club.moves, *line.moves[:_IMAGINED_PLIES]], ())
    turns = [Turn(imagined, plies) for plies in range(turn.plies, len(imagined.moves))]
    peers, *forecasts = network.predict([without_clocks(turn), *turns])
    rivals = search_rivals(turn, uci, _ON_RIVALS, search)
    return MoveAnalysis(turn, uci, board, offer, probe, rivals, peers, turns, forecasts)


def deepened(analysis: MoveAnalysis, search: Searcher) -> MoveAnalysis:
    """The move and its rivals at one deep budget, so that the gap can be quoted, and its ideas."""
    turn, uci = analysis.turn, analysis.uci
    probe = search(Query.of(turn).probe([uci], DEEP))
    return replace(
        analysis,
        probe=probe,
        rivals=search_rivals(turn, uci, DEEP, search),
        accepted=_accepted(turn, probe[-1][0], analysis.offer, search),
        threat=_threat(analysis.board, analysis.move, search),
    )


def search_rivals(turn: Turn, uci: str, effort: Effort, search: Searcher) -> Search:
    """A search of every move but this one. Empty if there is no other."""
    others = {move.uci() for move in turn.game.board(turn.plies).legal_moves} - {uci}
    return search(Query.of(turn).probe(others, effort)) if others else ()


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


def without_clocks(turn: Turn) -> Turn:
    game = turn.game
    rated = replace(as_club_game(turn), white=game.white, black=game.black, pool=game.pool)
    return Turn(rated, turn.plies)


def _accepted(
    turn: Turn, line: EngineLine, offer: MaterialOffer, search: Searcher
) -> EngineLine | None:
    if not (offer.sacrifice and offer.capture):
        return None
    if line.moves[1:2] == [offer.capture]:
        return line
    after = Turn(turn.game.cut(turn.plies).with_move(line.uci), turn.plies + 1)
    theirs = search(Query.of(after).probe([offer.capture], _ON_ACCEPTANCE))[-1][0]
    # Counted from before the sacrifice, a mate by the mover is one move further off.
    mover_cp = -theirs.mover_cp - ((theirs.mate or 0) < 0)
    return EngineLine(line.uci, mover_cp, " ".join(theirs.moves))


def _threat(board: chess.Board, move: chess.Move, search: Searcher) -> EngineLine | None:
    after = played(board, move)
    if after.is_check() or after.is_stalemate():
        return None
    passed = _after_pass(board, move)
    moves = [one.uci() for one in passed.legal_moves]
    query = Query(passed.fen(), "", board.chess960, _ON_THREAT)
    return search(query.probe(moves, _ON_THREAT))[-1][0] if moves else None


def _after_pass(board: chess.Board, move: chess.Move) -> chess.Board:
    passed = played(played(board, move), chess.Move.null())
    passed.halfmove_clock, passed.fullmove_number = 0, 1  # so that like positions share a search
    return passed
