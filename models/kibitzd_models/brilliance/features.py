"""What the paper's trees do not show: how rare a move is, what it gives up, and what it gains."""

from collections.abc import Iterator
from math import inf, log, log1p
from statistics import fmean

import chess
import numpy as np

from kibitzd_models.arrays import Array
from kibitzd_models.brilliance.move_analysis import Look
from kibitzd_models.engine.stockfish import Search
from kibitzd_models.game import Turn
from kibitzd_models.rules.sacrifice import Offer, offer_of
from kibitzd_models.rules.tactics import VALUES

_FOLLOWED_PLIES = 12
_SHALLOW_DEPTHS = (1, 3, 5, 8)
_CONVINCED = 0.07  # how near its final chance a move must stay to count as understood


def facts(look: Look) -> Array:
    kinds = (_rarity, _follow_up, _material, _exposure, _strength, _manner)
    return np.array([fact for kind in kinds for fact in kind(look)], np.float32)


def _rarity(look: Look) -> Iterator[float]:
    for forecast in (look.peers, look.club[0]):
        p, rank = forecast.of(look.uci)
        yield from (log(p + 1e-4), p, log(rank), float(forecast.p[0]))
    # How the position strikes a club player, before and after, against how it really stands.
    truth, before = 2 * look.line.chance - 1, look.club[0].lead
    reply = look.club[1] if len(look.club) > 1 else None
    after = -reply.lead if reply else truth
    yield from (before, after, after - before, truth - after)
    yield float(reply.p[0]) if reply else 1
    yield reply.of(look.offer.capture)[0] if reply and look.offer.capture else 0


def _follow_up(look: Look) -> Iterator[float]:
    """How hard the rest of the line is to see, and how long it goes on looking bad."""
    pairs = zip(look.club_turns, look.club, strict=True)
    odds = [log(forecast.of(turn.played)[0] + 0.01) for turn, forecast in pairs]
    own, theirs = odds[2::2] or [0], odds[1::2] or [0]
    yield from (own[0], min(own), fmean(own), theirs[0], fmean(theirs))
    truth = 2 * look.line.chance - 1
    doubts = [truth - forecast.lead * (-1) ** ply for ply, forecast in enumerate(look.club)]
    doubts += [0] * 8
    yield from (doubts[2], doubts[4], doubts[8], max(doubts[1:9]))
    later = [offer_of(turn, turn.played) for turn in look.club_turns[2::2]]
    later = later or [Offer(None, 0, 0, 0)]
    yield from map(_squashed, (later[0].given, max(offer.given for offer in later)))
    yield from (sum(offer.sacrifice for offer in later), _squashed(max(o.pawns for o in later)))
    for back in (1, 2, 4):
        earlier = Turn(look.turn.game, look.turn.plies - back)
        yield _squashed(offer_of(earlier, earlier.played).given) if earlier.plies >= 0 else 0


def _material(look: Look) -> Iterator[float]:
    offer = look.offer
    yield from map(_squashed, (offer.pawns, offer.given, offer.settled))
    yield from (offer.sacrifice, offer.given >= 1)
    yield from (offered_piece(look) == piece for piece in (chess.ROOK, chess.QUEEN))
    yield offer.capture is not None and offer.capture[2:4] == look.uci[2:4]
    deficits = list(_deficits(look))
    yield from map(_squashed, (max(deficits), *(deficits * 3)[1:3], deficits[-1]))
    yield sum(deficit >= 2 for deficit in deficits) / (_FOLLOWED_PLIES / 2)
    yield look.line.moves[1:2] == [offer.capture]
    yield _squashed(_balance(look.board, look.board.turn))


def _exposure(look: Look) -> Iterator[float]:
    """What the opponent sees."""
    board, move = look.board.copy(stack=False), look.move
    taken = board.piece_type_at(move.to_square)
    yield from (_squashed(int(VALUES[taken or 0])), board.is_check())
    board.push(move)
    takers = [reply.from_square for reply in board.legal_moves if reply.to_square == move.to_square]
    yield from (
        len(takers),
        bool(takers) and not taken,
        bool(chess.SquareSet(takers) & board.pawns),
    )
    pieces = board.occupied_co[not board.turn] & ~board.pawns & ~board.kings
    loose = [_worth(board, square) for square in chess.SquareSet(pieces) if _loose(board, square)]
    yield from (len(loose), _squashed(sum(loose)), log1p(board.legal_moves.count()))
    checks = int(board.is_check())
    for ply, turn in enumerate(look.club_turns[1:], 1):
        board.push(chess.Move.from_uci(turn.played))
        checks += ply % 2 == 0 and board.is_check()
    yield checks


def _loose(board: chess.Board, square: chess.Square) -> bool:
    attackers = [_worth(board, attacker) or inf for attacker in board.attackers(board.turn, square)]
    guarded = board.is_attacked_by(not board.turn, square)
    return bool(attackers) and (not guarded or min(attackers) < _worth(board, square))


def _worth(board: chess.Board, square: chess.Square) -> int:
    return int(VALUES[board.piece_type_at(square) or 0])


def _strength(look: Look) -> Iterator[float]:
    chance, rival = look.line.chance, look.next_best.chance
    third = look.rivals[-1][-1].chance if look.rivals else rival
    yield from (chance, rival, abs(2 * rival - 1), max(chance - rival, 0), max(rival - chance, 0))
    yield from (chance - third, (look.line.mate or 0) > 0, look.line.mover_cp == 0)
    for depth in _SHALLOW_DEPTHS:
        early = _chance_at(look.probe, depth)
        yield from (chance - early, early - _chance_at(look.rivals or look.probe, depth))
    yield log(depth_needed(look))


def _manner(look: Look) -> Iterator[float]:
    board, move = look.board, look.move
    check, capture = board.gives_check(move), board.is_capture(move)
    yield from (check, capture, not (check or capture), move.promotion not in (None, chess.QUEEN))
    yield from (board.piece_type_at(move.from_square) == piece for piece in chess.PIECE_TYPES)
    rank = chess.square_rank(move.to_square)
    yield (rank if board.turn else 7 - rank) / 7
    yield (rank - chess.square_rank(move.from_square)) * (1 if board.turn else -1) < 0
    yield chess.square_distance(move.from_square, move.to_square)
    yield chess.square_distance(move.to_square, board.king(not board.turn) or 0) / 7
    yield chess.popcount(board.occupied) / 32
    yield len(look.peers.moves) / 40


def offered_piece(look: Look) -> chess.PieceType | None:
    if look.offer.capture is None:
        return None
    board = look.board.copy(stack=False)
    board.push(look.move)
    return board.piece_type_at(chess.parse_square(look.offer.capture[2:4])) or chess.PAWN


def depth_needed(look: Look) -> int:
    """The first depth from which Stockfish no longer underrates the move."""
    doubted = [lines[0].chance < look.line.chance - _CONVINCED for lines in look.probe]
    return max((depth for depth, doubt in enumerate(doubted, 1) if doubt), default=0) + 1


def _deficits(look: Look) -> Iterator[int]:
    """How far behind its starting material the mover is after each own move of the best line."""
    board, us = look.board.copy(stack=False), look.board.turn
    start = _balance(board, us)
    for uci in look.line.moves[:_FOLLOWED_PLIES]:
        board.push(chess.Move.from_uci(uci))
        if board.turn != us:
            yield start - _balance(board, us)


def _balance(board: chess.Board, us: chess.Color) -> int:
    return sum(
        int(VALUES[piece]) * (len(board.pieces(piece, us)) - len(board.pieces(piece, not us)))
        for piece in chess.PIECE_TYPES
    )


def _chance_at(search: Search, depth: int) -> float:
    return search[min(depth, len(search)) - 1][0].chance


def _squashed(pawns: int) -> float:
    return log1p(pawns) if pawns > 0 else -log1p(-pawns)
