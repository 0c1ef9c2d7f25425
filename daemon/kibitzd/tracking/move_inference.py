"""Works out moves from a stream of positions."""

import re
from contextlib import suppress

import chess

from kibitzd.tracking.messages import PositionUpdate
from kibitzd_models.game import Game
from kibitzd_models.rules.fast_board import FastBoard

# Takebacks undo a move or two at a time, but can follow one another.
_MAX_TAKEN_BACK = 12
_Key = tuple[int, ...]
_TIDY_FEN = re.compile(r"(\S+ ([wb]))(?: [KQkqA-Ha-h-]{1,4} \S\S? \d+ ([1-9]\d{0,4}))?", re.ASCII)


def position_key(board: chess.Board) -> _Key:
    """The pieces and the side to move: all that every form of Lichess's FENs has."""
    pieces = (board.pawns, board.knights, board.bishops, board.rooks, board.queens, board.kings)
    return (*pieces, board.occupied_co[chess.WHITE], board.turn)


def read_position(fen: str, chess960: bool) -> chess.Board | None:
    """None if the FEN is broken, or does not say whose move it is."""
    fields = fen.split()
    if len(fields) == 2:
        fields.append("KQkq")  # Rights that the pieces' places rule out are ignored.
    try:
        return chess.Board(" ".join(fields), chess960=chess960) if len(fields) > 1 else None
    except ValueError:
        return None


def find_position(game: Game, wanted: chess.Board) -> int | None:
    """After how many plies a position stood in a game. Its move number settles repetitions."""
    board, key = game.board(0), position_key(wanted)
    claimed, found = wanted.ply() - board.ply(), []
    for plies, uci in enumerate([*game.moves, "0000"]):
        if position_key(board) == key:
            found.append(plies)
        board.push(chess.Move.from_uci(uci))
    if claimed in found:
        return claimed
    if not found or (claimed > len(game.moves) and _could_repeat(claimed - found[-1])):
        return None
    return found[-1]


def _could_repeat(unexplained_plies: int) -> bool:
    """Move numbers have been known to be wrong, so they only count where moves could be hidden."""
    return unexplained_plies >= 4 and unexplained_plies % 2 == 0


class MoveInferrer:
    """The moves that one connection has shown, from the position where it joined."""

    def __init__(self, start: chess.Board, first: PositionUpdate) -> None:
        self.start, self.first = start, first
        self.moves: list[str] = []
        self.left_s: list[float | None] = []
        self._root, self._last_ply = start, start.ply()  # `moves` are played from the first
        self._fast_board: FastBoard | None = None

    @property
    def anchored(self) -> bool:
        """Whether `moves` reach back to the start of the game."""
        return self._fast_board is not None

    def step(self, position_update: PositionUpdate) -> bool:
        """A quick `follow` for the usual case: the next move, rightly named. False if not that."""
        fen, fast_board = _TIDY_FEN.fullmatch(position_update.fen), self._fast_board
        if not (
            fen and fast_board and (uci := fast_board.read((position_update.last_move or "")[:6]))
        ):
            return False
        white_moved, fast_board = fast_board.white_to_move, fast_board.after(uci)
        ply = 2 * (int(fen[3] or 1) - 1) + (fen[2] == "b")
        if not fast_board.fen.startswith(fen[1]) or _could_repeat(ply - self._last_ply - 1):
            return False
        self.moves.append(uci)
        self.left_s.append(position_update.white_s if white_moved else position_update.black_s)
        self._fast_board, self._last_ply = fast_board, ply
        return True

    def follow(self, seen: chess.Board, position_update: PositionUpdate) -> bool:
        """Goes on to a position, taking moves back if it must. False if there is a gap."""
        board, key = self._board(), position_key(seen)
        advance, self._last_ply = seen.ply() - self._last_ply, seen.ply()
        if position_key(board) == key:
            return not _could_repeat(advance)
        for back in range(min(_MAX_TAKEN_BACK, len(board.move_stack)) + 1):
            if back:
                board.pop()
            if move := _move_to(board, key, position_update.last_move):
                if _could_repeat(advance + back - 1):
                    return False
                del self.moves[len(self.moves) - back :], self.left_s[len(self.left_s) - back :]
                self.moves.append(board.uci(move))
                self.left_s.append(
                    position_update.white_s if board.turn else position_update.black_s
                )
                if self.anchored:
                    self._rebuild_fast_board()
                return True
        return False

    def anchor(self, game: Game) -> bool:
        """Puts the game's earlier moves in front, if they lead to where this inferrer began."""
        plies = find_position(game, self.start)
        if plies is None:
            board, hint = game.board(), self.first.last_move
            move = _move_to(board, position_key(self.start), hint) if hint else None
            if move is None or _could_repeat(self.start.ply() - board.ply() - 1):
                return False
            left_s = self.first.white_s if board.turn else self.first.black_s
            game, plies = game.with_move(board.uci(move), left_s), len(game.moves) + 1
        # The inferrer's own board may have had castling rights or the variant wrong.
        board, moves = game.board(plies), []
        for uci in self.moves:
            try:
                move = board.parse_uci(uci)
            except ValueError:
                return False
            moves.append(board.uci(move))
            board.push(move)
        self.left_s[:0] = [*game.left_s, *[None] * plies][:plies]
        self.moves = [*game.moves[:plies], *moves]
        self._root = game.board(0)
        self._rebuild_fast_board()
        return True

    def _board(self) -> chess.Board:
        """Made anew each time, as its past positions would be most of a game's memory."""
        board = self._root.copy()
        for uci in self.moves:
            board.push(chess.Move.from_uci(uci))
        return board

    def _rebuild_fast_board(self) -> None:
        self._fast_board = FastBoard(self._root.fen(), self._root.chess960, self.moves)


def _move_to(board: chess.Board, key: _Key, hint: str | None) -> chess.Move | None:
    if board.turn == key[-1]:
        return None
    with suppress(ValueError):  # A bad hint only costs the search below.
        if hint and _leads_to(board, move := board.parse_uci(hint), key):
            return move
    return next((move for move in list(board.legal_moves) if _leads_to(board, move, key)), None)


def _leads_to(board: chess.Board, move: chess.Move, key: _Key) -> bool:
    board.push(move)
    reached = position_key(board) == key
    board.pop()
    return bool(move) and reached
