"""The tactical ideas that commentators name, each checked on the board.

A pattern alone is not enough: the engine's line must go on to use it. So a fork counts only if one
of the forked pieces falls, and a deflection only if the next move lands where the piece guarded.
Each check returns a phrase that can follow a comma, such as "forking the king and the queen".
"""

from collections.abc import Callable, Iterator
from enum import StrEnum
from typing import NamedTuple

import chess

from kibitzd_models.brilliance.variation import (
    MIN_PRIZE,
    Variation,
    crosses,
    exchange_gain,
    line_name,
    lined_up,
    piece_name,
    played,
    targets,
    worth,
)


class Motif(StrEnum):
    MATE = "mate"
    BACK_RANK_MATE = "back_rank_mate"
    SMOTHERED_MATE = "smothered_mate"
    MATE_THREAT = "mate_threat"
    THREAT = "threat"
    FORK = "fork"
    PIN = "pin"
    SKEWER = "skewer"
    DOUBLE_CHECK = "double_check"
    DISCOVERED_ATTACK = "discovered_attack"
    WINDMILL = "windmill"
    TRAPPED_PIECE = "trapped_piece"
    DEFLECTION = "deflection"
    DECOY = "decoy"
    DEFENDER_REMOVED = "defender_removed"
    INTERFERENCE = "interference"
    CLEARANCE = "clearance"
    GREEK_GIFT = "greek_gift"
    KING_EXPOSED = "king_exposed"
    PROMOTION = "promotion"
    PERPETUAL_CHECK = "perpetual_check"
    STALEMATE = "stalemate"


class Idea(NamedTuple):
    motif: Motif
    phrase: str


def ideas_at(line: Variation, ply: int) -> list[Idea]:
    """What one of the mover's moves does on the board at once, the most telling first."""
    return [Idea(motif, said) for motif, check in _DIRECT.items() if (said := check(line, ply))]


def preparations(line: Variation) -> list[Idea]:
    """How the first move makes the mover's next one work, the most telling first."""
    if len(line) < 3 or line.boards[0].is_castling(line.moves[0]):
        return []
    return [Idea(motif, said) for motif, check in _PREPARING.items() if (said := check(line))]


def _fork(line: Variation, ply: int) -> str | None:
    board, square = line.boards[ply + 1], line.moves[ply].to_square
    forked = targets(board, square) if board.color_at(square) == line.mover else []
    if len(forked) < 2 or not line.is_capture(ply + 2):
        return None
    capture = line.moves[ply + 2]
    if capture.from_square != square or capture.to_square not in forked:
        return None
    other = next(target for target in forked if target != capture.to_square)
    first, second = (piece_name(board, one) for one in forked if one in (other, capture.to_square))
    return f"forking {first} and {second}"


def _skewer(line: Variation, ply: int) -> str | None:
    board, square = line.boards[ply + 1], line.moves[ply].to_square
    for front, behind in lined_up(board, square) if ply + 2 < len(line) else ():
        if (
            worth(board, front) > worth(board, behind) > 1
            and line.moves[ply + 1].from_square == front
            and line.moves[ply + 2] == chess.Move(square, behind)
        ):
            return f"skewering {piece_name(board, front)} and {piece_name(board, behind)}"
    return None


def _pin(line: Variation, ply: int) -> str | None:
    """A new pin, which wins the pinned piece or the one behind it."""
    before, board, move = line.boards[ply], line.boards[ply + 1], line.moves[ply]
    follow_ups = range(ply + 2, min(ply + 5, len(line)), 2)
    for front, behind in lined_up(board, move.to_square):
        if (
            worth(board, front) > 1
            and worth(board, behind) > max(worth(board, front), worth(board, move.to_square))
            and (front, behind) not in lined_up(before, move.from_square)
            and (line.falls(front, ply, 4) or line.falls(behind, ply, 2))
            and any(line.lasting_gain(one) >= line.gain(ply + 1) + MIN_PRIZE for one in follow_ups)
        ):
            return f"pinning {piece_name(board, front)} to {piece_name(board, behind)}"
    return None


def _uses_pin(line: Variation, ply: int) -> str | None:
    """The piece lands where it is attacked, by one that may not or dare not take it."""
    board, square = line.boards[ply + 1], line.moves[ply].to_square
    for taker in board.attackers(board.turn, square):
        name = piece_name(board, taker)
        if square not in board.pin(board.turn, taker) and not exchange_gain(board, square):
            return f"using the pin on {name}"
        if ply + 2 < len(line) and line.moves[ply + 1] == chess.Move(taker, square):
            answer = line.moves[ply + 2]
            if (taker, answer.to_square) in lined_up(board, answer.from_square) and worth(
                board, answer.to_square
            ) > max(worth(board, taker), worth(board, square)):
                return f"using the pin on {name}"
    return None


def _any_pin(line: Variation, ply: int) -> str | None:
    return _pin(line, ply) or _uses_pin(line, ply)


def _double_check(line: Variation, ply: int) -> str | None:
    return "giving double check" if len(line.boards[ply + 1].checkers()) > 1 else None


def _discovered_attack(line: Variation, ply: int) -> str | None:
    board, move = line.boards[ply + 1], line.moves[ply]
    if len(board.checkers()) > 1 or line.boards[ply].is_castling(move):
        return None
    if _discovers_check(line, ply):
        return "giving discovered check"
    if not line.is_capture(ply + 2) or not crosses(
        capture := line.moves[ply + 2], move.from_square
    ):
        return None
    if capture.from_square != move.to_square and capture.to_square in targets(
        board, capture.from_square
    ):
        return f"uncovering an attack on {piece_name(board, capture.to_square)}"
    return None


def _discovers_check(line: Variation, ply: int) -> bool:
    move = line.moves[ply]
    others = line.boards[ply + 1].checkers() - chess.BB_SQUARES[move.to_square]
    return bool(others) and not line.boards[ply].is_castling(move)


def _windmill(line: Variation, ply: int) -> str | None:
    """One piece checks, steps aside with a discovered check, and comes back to do it again."""
    turns = range(ply, ply + 8, 2)
    if turns[-1] >= len(line) or not all(line.boards[one + 1].is_check() for one in turns):
        return None
    there, away, back, again = (line.moves[one] for one in turns)
    pivots = {there.to_square, away.from_square, back.to_square, again.from_square}
    turning = _discovers_check(line, ply + 2) and _discovers_check(line, ply + 6)
    return "starting a windmill" if turning and len(pivots) == 1 else None


def _trapped_piece(line: Variation, ply: int) -> str | None:
    before, board = line.boards[ply], line.boards[ply + 1]
    if board.is_check():
        return None
    pieces = board.occupied_co[board.turn] & ~board.pawns & ~board.kings
    for square in chess.SquareSet(pieces):
        if (
            line.falls(square, ply, 4)
            and not board.is_pinned(board.turn, square)
            and _is_trapped(board, square)
            and exchange_gain(before, square) < MIN_PRIZE
        ):
            return f"trapping {piece_name(board, square)}"
    return None


def _is_trapped(board: chess.Board, square: chess.Square) -> bool:
    """Whether a piece of the side to move is lost where it stands and wherever it goes."""
    if exchange_gain(played(board, chess.Move.null()), square) < MIN_PRIZE:
        return False
    return all(
        exchange_gain(played(board, move), move.to_square) - worth(board, move.to_square)
        >= MIN_PRIZE
        for move in board.generate_legal_moves(chess.BB_SQUARES[square])
    )


def _greek_gift(line: Variation) -> str | None:
    rank = "7" if line.mover == chess.WHITE else "2"
    knight_check = "Ng5+" if line.mover == chess.WHITE else "Ng4+"
    opening = [line.san(ply) for ply in range(3)]
    gift = opening == [f"Bxh{rank}+", f"Kxh{rank}", knight_check]
    return "offering the Greek gift" if gift else None


def _deflection(line: Variation) -> str | None:
    """The reply takes a piece away from a square that it guarded, or off a line that it closed."""
    move, reply = line.moves[:2]
    board = line.boards[1]
    if reply.to_square != move.to_square and not board.is_check():
        return None
    defender = piece_name(board, reply.from_square)
    for ply in _follow_ups(line):
        target = line.moves[ply].to_square
        if (
            target != reply.to_square
            and all(later.from_square != reply.to_square for later in line.moves[3:ply:2])
            and target in board.attacks(reply.from_square)
            and target not in line.boards[ply + 1].attacks(reply.to_square)
            and _cashes_in(line, ply)
        ):
            return f"deflecting {defender} from {chess.square_name(target)}"
    for ray in _rays(line, 2) if _strikes(line, 2) else ():
        if crosses(ray, reply.from_square) and ray.to_square != reply.to_square:
            opened = line_name(ray.from_square, ray.to_square)
            is_pawn = board.piece_type_at(reply.from_square) == chess.PAWN
            return f"opening {opened}" if is_pawn else f"deflecting {defender} to open {opened}"
    return None


def _follow_ups(line: Variation) -> Iterator[int]:
    """The mover's next plies, for as long as checks leave the opponent no time to repair things."""
    for ply in range(2, min(len(line), 7), 2):
        yield ply
        if not line.boards[ply + 1].is_check():
            return


def _decoy(line: Variation) -> str | None:
    """The king or queen has to take, and the next move hits it where it now stands."""
    move, reply, follow_up = line.moves[:3]
    board, square = line.boards[3], move.to_square
    lured = line.boards[2].piece_type_at(square)
    if reply.to_square != square or follow_up.to_square == square or line.gain(2) >= 0:
        return None
    if lured == chess.KING:
        hit = board.is_check()
    else:
        hit = lured == chess.QUEEN and line.falls(square, 2, 2) and line.is_forcing(2)
    name = piece_name(line.boards[1], reply.from_square)
    return f"luring {name} to {chess.square_name(square)}" if hit else None


def _defender_removed(line: Variation) -> str | None:
    move, reply, follow_up = line.moves[:3]
    board, target = line.boards[0], follow_up.to_square
    if (
        worth(board, move.to_square) > 1
        and reply.to_square == move.to_square
        and target in board.attacks(move.to_square)
        and target not in (move.from_square, reply.from_square)
        and _cashes_in(line, 2)
    ):
        return f"removing the defender of {chess.square_name(target)}"
    return None


def _interference(line: Variation) -> str | None:
    """The piece steps between a defender and the square on which the next move lands."""
    move, _, follow_up = line.moves[:3]
    board, target = line.boards[0], follow_up.to_square
    if board.is_capture(move) or not _cashes_in(line, 2):
        return None
    for defender in board.attackers(not line.mover, target):
        if (
            crosses(chess.Move(defender, target), move.to_square)
            and line.boards[2].piece_at(defender) == board.piece_at(defender)
            and follow_up.from_square != move.to_square
        ):
            return f"cutting {piece_name(board, defender)} off from {chess.square_name(target)}"
    return None


def _clearance(line: Variation) -> str | None:
    """The piece gets out of the way of another."""
    move, reply, follow_up = line.moves[:3]
    if follow_up.from_square == move.to_square or _discovered_attack(line, 0):
        return None
    if follow_up.to_square in (reply.to_square, move.to_square):
        return None
    other = piece_name(line.boards[2], follow_up.from_square)
    given_up = reply.to_square == move.to_square and line.gain(2) <= -MIN_PRIZE
    if follow_up.to_square == move.from_square and (given_up or _strikes(line, 2)):
        return f"clearing {chess.square_name(move.from_square)} for {other}"
    if crosses(follow_up, move.from_square) and _strikes(line, 2):
        return f"clearing {line_name(follow_up.from_square, follow_up.to_square)} for {other}"
    return None


def _king_exposed(line: Variation) -> str | None:
    """A pawn in front of the king is taken or made to take, and checks follow."""
    board, (move, reply) = line.boards[0], line.moves[:2]
    king = board.king(not line.mover)
    if king is None or reply.to_square != move.to_square or line.gain(2) >= 0:
        return None
    pawns = board.pieces(chess.PAWN, not line.mover)
    torn = any(
        square in pawns and _shelters(square, king, not line.mover)
        for square in (move.to_square, reply.from_square)
    )
    checked = any(board.is_check() for board in line.boards[3:8:2])
    return "breaking up the king's pawn cover" if torn and checked else None


def _shelters(pawn: chess.Square, king: chess.Square, side: chess.Color) -> bool:
    ahead = (chess.square_rank(pawn) - chess.square_rank(king)) * (1 if side else -1)
    at_home = chess.square_rank(king) in ((0, 1) if side else (6, 7))
    return (
        at_home and 0 <= ahead <= 2 and abs(chess.square_file(pawn) - chess.square_file(king)) < 2
    )


def _strikes(line: Variation, ply: int) -> bool:
    """Whether a move checks, promotes, or takes more than a pawn."""
    move = line.moves[ply]
    takes_piece = worth(line.boards[ply], move.to_square) > 1
    return takes_piece or bool(move.promotion) or line.boards[ply + 1].is_check()


def _cashes_in(line: Variation, ply: int) -> bool:
    """Whether a move lands safely, and wins material, promotes or checks on the way to mate."""
    move, before, after = line.moves[ply], line.boards[ply], line.boards[ply + 1]
    taken = worth(before, move.to_square)
    if not _strikes(line, ply) or exchange_gain(after, move.to_square) >= max(1, taken):
        return False
    return bool(taken or move.promotion or _fork(line, ply)) or line.boards[-1].is_checkmate()


def _rays(line: Variation, ply: int) -> list[chess.Move]:
    """The lines that a move uses: the one that it travels, and any along which it checks."""
    move, board = line.moves[ply], line.boards[ply + 1]
    king = board.king(board.turn)
    checks = king is not None and move.to_square in board.checkers()
    return [move, chess.Move(move.to_square, king)] if checks and king is not None else [move]


_DIRECT: dict[Motif, Callable[[Variation, int], str | None]] = {
    Motif.WINDMILL: _windmill,
    Motif.DOUBLE_CHECK: _double_check,
    Motif.FORK: _fork,
    Motif.SKEWER: _skewer,
    Motif.DISCOVERED_ATTACK: _discovered_attack,
    Motif.TRAPPED_PIECE: _trapped_piece,
    Motif.PIN: _any_pin,
}
_PREPARING: dict[Motif, Callable[[Variation], str | None]] = {
    Motif.GREEK_GIFT: _greek_gift,
    Motif.DEFENDER_REMOVED: _defender_removed,
    Motif.DEFLECTION: _deflection,
    Motif.DECOY: _decoy,
    Motif.INTERFERENCE: _interference,
    Motif.CLEARANCE: _clearance,
    Motif.KING_EXPOSED: _king_exposed,
}
