"""What the paper's trees do not show: how rare a move is, what it gives up, and what it gains."""

from collections.abc import Iterator
from math import inf, log, log1p
from statistics import fmean

import chess
import numpy as np

from kibitzd_models.arrays import Array
from kibitzd_models.brilliance.move_analysis import MoveAnalysis
from kibitzd_models.brilliance.variation import balance, worth
from kibitzd_models.engine.stockfish import Search
from kibitzd_models.game import Turn
from kibitzd_models.rules.sacrifice import MaterialOffer, offer_of
from kibitzd_models.rules.tactics import VALUES

# A classifier from 0.1.0 reads this many features by position, so new ones go after them.
VERSION_1_FEATURES = 87
_FOLLOWED_PLIES = 12
_SHALLOW_DEPTHS = (1, 3, 5, 8)
_CONVINCED = 0.07  # how near its final chance a move must stay to count as understood


def move_features(analysis: MoveAnalysis) -> Array:
    kinds = (_rarity, _follow_up, _material, _exposure, _strength, _move_type)
    return np.array([feature for kind in kinds for feature in kind(analysis)], np.float32)


def _rarity(analysis: MoveAnalysis) -> Iterator[float]:
    for forecast in (analysis.peers, analysis.club[0]):
        p, rank = forecast.of(analysis.uci)
        yield from (log(p + 1e-4), p, log(rank), float(forecast.p[0]))
    # How the position strikes a club player, before and after, against how it really stands.
    truth, before = 2 * analysis.line.chance - 1, analysis.club[0].lead
    reply = analysis.club[1] if len(analysis.club) > 1 else None
    after = -reply.lead if reply else truth
    yield from (before, after, after - before, truth - after)
    yield float(reply.p[0]) if reply else 1
    yield reply.of(analysis.offer.capture)[0] if reply and analysis.offer.capture else 0


def _follow_up(analysis: MoveAnalysis) -> Iterator[float]:
    """How hard the rest of the line is to see, and how long it goes on looking bad."""
    pairs = zip(analysis.club_turns, analysis.club, strict=True)
    odds = [log(forecast.of(turn.played)[0] + 0.01) for turn, forecast in pairs]
    own, theirs = odds[2::2] or [0], odds[1::2] or [0]
    yield from (own[0], min(own), fmean(own), theirs[0], fmean(theirs))
    truth = 2 * analysis.line.chance - 1
    doubts = [truth - forecast.lead * (-1) ** ply for ply, forecast in enumerate(analysis.club)]
    doubts += [0] * 8
    yield from (doubts[2], doubts[4], doubts[8], max(doubts[1:9]))
    later = [offer_of(turn, turn.played) for turn in analysis.club_turns[2::2]]
    later = later or [MaterialOffer(None, 0, 0, 0)]
    yield from map(_squashed, (later[0].given, max(offer.given for offer in later)))
    yield from (sum(offer.sacrifice for offer in later), _squashed(max(o.pawns for o in later)))
    for back in (1, 2, 4):
        earlier = Turn(analysis.turn.game, analysis.turn.plies - back)
        yield _squashed(offer_of(earlier, earlier.played).given) if earlier.plies >= 0 else 0


def _material(analysis: MoveAnalysis) -> Iterator[float]:
    offer = analysis.offer
    yield from map(_squashed, (offer.pawns, offer.given, offer.settled))
    yield from (offer.sacrifice, offer.given >= 1)
    yield from (analysis.offered == piece for piece in (chess.ROOK, chess.QUEEN))
    yield offer.capture is not None and offer.capture[2:4] == analysis.uci[2:4]
    deficits = list(_deficits(analysis))
    yield from map(_squashed, (max(deficits), *(deficits * 3)[1:3], deficits[-1]))
    yield sum(deficit >= 2 for deficit in deficits) / (_FOLLOWED_PLIES / 2)
    yield analysis.line.moves[1:2] == [offer.capture]
    yield _squashed(balance(analysis.board, analysis.board.turn))


def _exposure(analysis: MoveAnalysis) -> Iterator[float]:
    """What the opponent sees."""
    board, move = analysis.board.copy(stack=False), analysis.move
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
    loose = [worth(board, square) for square in chess.SquareSet(pieces) if _loose(board, square)]
    yield from (len(loose), _squashed(sum(loose)), log1p(board.legal_moves.count()))
    checks = int(board.is_check())
    for ply, turn in enumerate(analysis.club_turns[1:], 1):
        board.push(chess.Move.from_uci(turn.played))
        checks += ply % 2 == 0 and board.is_check()
    yield checks


def _loose(board: chess.Board, square: chess.Square) -> bool:
    attackers = [worth(board, attacker) or inf for attacker in board.attackers(board.turn, square)]
    guarded = board.is_attacked_by(not board.turn, square)
    return bool(attackers) and (not guarded or min(attackers) < worth(board, square))


def _strength(analysis: MoveAnalysis) -> Iterator[float]:
    chance, rival = analysis.line.chance, analysis.next_best.chance
    third = analysis.rivals[-1][-1].chance if analysis.rivals else rival
    yield from (chance, rival, abs(2 * rival - 1), max(chance - rival, 0), max(rival - chance, 0))
    yield from (chance - third, (analysis.line.mate or 0) > 0, analysis.line.mover_cp == 0)
    for depth in _SHALLOW_DEPTHS:
        early = _chance_at(analysis.probe, depth)
        yield from (chance - early, early - _chance_at(analysis.rivals or analysis.probe, depth))
    yield log(_depth_needed(analysis))


def _move_type(analysis: MoveAnalysis) -> Iterator[float]:
    board, move = analysis.board, analysis.move
    check, capture = board.gives_check(move), board.is_capture(move)
    yield from (check, capture, not (check or capture), move.promotion not in (None, chess.QUEEN))
    yield from (board.piece_type_at(move.from_square) == piece for piece in chess.PIECE_TYPES)
    rank = chess.square_rank(move.to_square)
    yield (rank if board.turn else 7 - rank) / 7
    yield (rank - chess.square_rank(move.from_square)) * (1 if board.turn else -1) < 0
    yield chess.square_distance(move.from_square, move.to_square)
    yield chess.square_distance(move.to_square, board.king(not board.turn) or 0) / 7
    yield chess.popcount(board.occupied) / 32
    yield len(analysis.peers.moves) / 40


def _depth_needed(analysis: MoveAnalysis) -> int:
    """The first depth from which Stockfish no longer underrates the move."""
    doubted = [lines[0].chance < analysis.line.chance - _CONVINCED for lines in analysis.probe]
    return max((depth for depth, doubt in enumerate(doubted, 1) if doubt), default=0) + 1


def _deficits(analysis: MoveAnalysis) -> Iterator[int]:
    """How far behind its starting material the mover is after each own move of the best line."""
    board, us = analysis.board.copy(stack=False), analysis.board.turn
    start = balance(board, us)
    for uci in analysis.line.moves[:_FOLLOWED_PLIES]:
        board.push(chess.Move.from_uci(uci))
        if board.turn != us:
            yield start - balance(board, us)


def _chance_at(search: Search, depth: int) -> float:
    return search[min(depth, len(search)) - 1][0].chance


def _squashed(pawns: int) -> float:
    return log1p(pawns) if pawns > 0 else -log1p(-pawns)
