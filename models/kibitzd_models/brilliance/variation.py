"""A line of play laid out board by board, and the questions that motifs ask of a board."""

from collections.abc import Iterator, Sequence

import chess

from kibitzd_models.rules.tactics import VALUES

# An exchange, or a piece for a pawn: enough to be worth a combination.
MIN_PRIZE = 2


class Variation:
    """`moves[ply]` leads from `boards[ply]` to `boards[ply + 1]`. The mover has the even plies."""

    def __init__(self, board: chess.Board, ucis: Sequence[str]) -> None:
        self.mover = board.turn
        self.moves = [chess.Move.from_uci(uci) for uci in ucis]
        self.boards = [board.copy(stack=False)]
        for move in self.moves:
            self.boards.append(played(self.boards[-1], move))

    def __len__(self) -> int:
        return len(self.moves)

    def san(self, ply: int) -> str:
        return self.boards[ply].san(self.moves[ply])

    def written(self, start: int, stop: int) -> str:
        """Those plies with their move numbers."""
        return self.boards[start].variation_san(self.moves[start:stop])

    def gain(self, plies: int) -> int:
        """What the mover has won, in pawns, after that many plies."""
        return balance(self.boards[plies], self.mover) - balance(self.boards[0], self.mover)

    def lasting_gain(self, ply: int) -> int:
        """What the mover has won with the move at `ply` and does not hand straight back."""
        retaken = exchange_gain(self.boards[ply + 1], self.moves[ply].to_square)
        later = (self.gain(plies) for plies in (ply + 3, ply + 5) if plies <= len(self))
        return min([self.gain(ply + 1) - retaken, *later])

    def is_forcing(self, ply: int) -> bool:
        """Whether there is such a move, and it is a check, a capture or a promotion."""
        return ply < len(self) and not is_quiet(self.boards[ply], self.moves[ply])

    def is_capture(self, ply: int) -> bool:
        return ply < len(self) and self.boards[ply].is_capture(self.moves[ply])

    def falls(self, square: chess.Square, ply: int, within: int) -> bool:
        """Whether the opponent's piece on `square` after the move at `ply` is soon captured."""
        for move in self.moves[ply + 1 : ply + 1 + within]:
            if move.from_square == square:
                square = move.to_square
            elif move.to_square == square:
                return True
        return False


def played(board: chess.Board, move: chess.Move) -> chess.Board:
    after = board.copy(stack=False)
    after.push(move)
    return after


def is_quiet(board: chess.Board, move: chess.Move) -> bool:
    return not (board.is_capture(move) or move.promotion or board.gives_check(move))


def worth(board: chess.Board, square: chess.Square) -> int:
    """In pawns. A king is worth more than any piece, and an empty square nothing."""
    return int(VALUES[board.piece_type_at(square) or 0])


def balance(board: chess.Board, side: chess.Color) -> int:
    return sum(
        int(VALUES[piece]) * (len(board.pieces(piece, side)) - len(board.pieces(piece, not side)))
        for piece in chess.PIECE_TYPES
    )


def exchange_gain(board: chess.Board, square: chess.Square) -> int:
    """What the side to move wins by legal captures on a square, if either side may stop."""
    captures = board.generate_legal_captures(to_mask=chess.BB_SQUARES[square])
    capture = min(captures, key=lambda move: worth(board, move.from_square), default=None)
    if capture is None:
        return 0
    return max(0, worth(board, square) - exchange_gain(played(board, capture), square))


def targets(board: chess.Board, attacker: chess.Square) -> list[chess.Square]:
    """The enemy pieces that one piece really threatens, dearest first. Pawns do not count."""
    enemy = not board.color_at(attacker)
    attacked = board.attacks(attacker) & board.occupied_co[enemy] & ~board.pawns
    threatened = (
        square
        for square in attacked
        if worth(board, square) > worth(board, attacker) or not board.is_attacked_by(enemy, square)
    )
    return sorted(threatened, key=lambda square: -worth(board, square))


def lined_up(board: chess.Board, attacker: chess.Square) -> Iterator[tuple[int, int]]:
    """Pairs of enemy pieces on one of a piece's lines: the one attacked, and the one behind it."""
    enemies = board.occupied_co[not board.color_at(attacker)]
    for front in board.attacks(attacker) & enemies:
        without = board.copy(stack=False)
        without.remove_piece_at(front)
        for behind in without.attacks(attacker) & ~board.attacks(attacker) & enemies:
            yield front, behind


def crosses(move: chess.Move, square: chess.Square) -> bool:
    return bool(chess.between(move.from_square, move.to_square) & chess.BB_SQUARES[square])


def piece_name(board: chess.Board, square: chess.Square) -> str:
    """As a commentator would point it out: "the queen", "the rook on a8", "the g-pawn"."""
    piece = board.piece_at(square)
    assert piece is not None
    if piece.piece_type == chess.PAWN:
        return f"the {chess.FILE_NAMES[chess.square_file(square)]}-pawn"
    alone = len(board.pieces(piece.piece_type, piece.color)) == 1
    place = "" if alone else f" on {chess.square_name(square)}"
    return f"the {chess.piece_name(piece.piece_type)}{place}"


def line_name(start: chess.Square, end: chess.Square) -> str:
    """The file, rank or diagonal through two squares."""
    if chess.square_file(start) == chess.square_file(end):
        return f"the {chess.FILE_NAMES[chess.square_file(start)]}-file"
    if (rank := chess.square_rank(start)) == chess.square_rank(end):
        return f"the {_ORDINALS[rank]} rank"
    squares = sorted(map(chess.square_name, chess.SquareSet(chess.ray(start, end))))
    return "the long diagonal" if len(squares) == 8 else f"the {squares[0]}-{squares[-1]} diagonal"


_ORDINALS = ("first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth")
