"""Reads python-chess's boards and games into turns, and refuses what no model can be given."""

import io
from collections.abc import Iterable
from dataclasses import replace
from functools import lru_cache
from math import inf, nan
from numbers import Real

import chess
import chess.pgn

from kibitzd_models.errors import InputError
from kibitzd_models.game import CHESS960, STANDARD, Game, Player, Pool, Turn
from kibitzd_models.game.clock import Clock
from kibitzd_models.game.time_control import TimeControl, parse_time_control, possible_time_controls
from kibitzd_models.io.conventions import NO_CONVENTIONS, Conventions
from kibitzd_models.io.move_stack import MoveStackReader
from kibitzd_models.io.pgn_reader import read_pgn
from kibitzd_models.predictors.position import POOLS, ControlInSeconds, Position
from kibitzd_models.rules.notation import has_legal_move

AnyPosition = chess.Board | Position | chess.pgn.GameNode
_MAX_RATING = 5000
_NO_CLOCK = Clock()
_SHORTEST_ONLINE_BASE_S = 15


def read_turns(positions: Iterable[object], details: Position) -> list[Turn]:
    """Raises `InputError` or `TypeError`. A bare board takes all else from `details`."""
    turns: list[Turn] = []
    nodes: dict[chess.pgn.GameNode, Turn] = {}
    positions, stacks = list(positions), MoveStackReader()
    try:
        # Backwards, so that a game's later board vouches for the moves of its earlier ones.
        for position in reversed(positions):
            if isinstance(position, chess.Board):
                turns.append(_board_turn(position, details, stacks))
            elif isinstance(position, Position) and isinstance(position.board, chess.Board):
                turns.append(_board_turn(position.board, position, stacks))
            elif isinstance(position, chess.pgn.GameNode):
                turns.append(_node_turn(position, nodes))
            else:
                kind = type(position.board if isinstance(position, Position) else position)
                hint = "; for a FEN, pass chess.Board(fen)" if kind is str else ""
                raise TypeError(
                    "expected a chess.Board, a kibitzd.Position of one or a chess.pgn.GameNode, "
                    f"not {kind.__name__}{hint}"
                )
    except ValueError as error:
        which = f"at index {len(positions) - 1 - len(turns)}: " if len(positions) > 1 else ""
        raise InputError(f"{which}{error}") from error
    return turns[::-1]


def read_game(game: chess.pgn.Game, conventions: Conventions = NO_CONVENTIONS) -> Game:
    """Its main line, as if it had been read from a file. Raises `InputError`."""
    if game.errors:
        raise InputError(f"python-chess could not read the whole game: {game.errors[0]}")
    try:
        return _read_line(game.headers, game.mainline(), conventions)
    except ValueError as error:
        raise InputError(str(error)) from error


def _read_line(
    headers: chess.pgn.Headers, nodes: Iterable[chess.pgn.GameNode], conventions: Conventions
) -> Game:
    """By way of PGN text, so that tags and clocks mean just what they mean in a file."""
    tags, _, result = str(chess.pgn.Game(headers)).rpartition("\n")
    moves = [f"{node.move} {{{' '.join(node.comments).replace('}', '')}}}" for node in nodes]
    text = io.StringIO("\n".join([tags, *moves, result]))
    parsed = next(read_pgn(text, "the game", conventions))
    if parsed.problem or not parsed.game:
        raise ValueError(parsed.problem)
    if not parsed.game.playable:
        raise ValueError(f"{parsed.game.variant} is neither standard chess nor Chess960")
    return parsed.game


def _node_turn(node: chess.pgn.GameNode, known: dict[chess.pgn.GameNode, Turn]) -> Turn:
    """Adds every node of the same line to `known`, so that a game is read only once."""
    if node not in known:
        line = [node.end()]
        while parent := line[-1].parent:
            line.append(parent)
        line.reverse()
        game = _read_line(node.game().headers, line[1:], NO_CONVENTIONS)
        # The reader drops the king moves with which an electronic board signals the result.
        known |= {one: Turn(game, min(n, len(game.moves))) for n, one in enumerate(line)}
    game, plies = turn = known[node]
    if plies == len(game.moves) and not has_legal_move(game.start_fen, game.chess960, game.moves):
        raise ValueError(f"there is no legal move in {game.board().fen()}")
    return turn


def _board_turn(board: chess.Board, details: Position, stacks: MoveStackReader) -> Turn:
    if board.uci_variant != "chess":
        raise ValueError(f"{board.uci_variant} is neither standard chess nor Chess960")
    if details.pool not in POOLS:
        raise ValueError(f"pool cannot be {details.pool!r}; use one of {', '.join(POOLS)}")
    pool, text = POOLS[details.pool], details.time_control
    control = None if text is None else _time_control(text, pool)
    start_fen, moves = stacks.read(board)
    game = Game(
        white=_player(details.white_rating),
        black=_player(details.black_rating),
        time_control=control,
        pool=pool,
        variant=CHESS960 if board.chess960 else STANDARD,
        start_fen=start_fen,
        moves=moves,
    )
    white = _clock(details.white_clock_s, control, board, chess.WHITE)
    black = _clock(details.black_clock_s, control, board, chess.BLACK)
    present = [white, black] if board.turn == chess.WHITE else [black, white]
    return Turn(_with_clocks(game, [_NO_CLOCK] * len(moves) + present), len(moves))


def with_mover(turn: Turn, name: str) -> Turn:
    """The same turn, with that name for the player to move."""
    game, mover = turn.game, replace(turn.mover, name=name)
    white, black = (mover, game.black) if game.white_to_move(turn.plies) else (game.white, mover)
    return Turn(_with_clocks(replace(game, white=white, black=black), game.clocks), turn.plies)


def _with_clocks(game: Game, clocks: list[Clock]) -> Game:
    """A board has no reading for each move, from which a game would work its clocks out."""
    game._clocks[:] = clocks
    return game


@lru_cache(maxsize=1 << 12)
def _player(rating: object) -> Player:
    """pandas writes a missing number as NaN, and PGN a missing rating as 0."""
    if rating is None or rating != rating or rating == 0:
        return Player()
    if not (isinstance(rating, Real) and 1 <= float(rating) <= _MAX_RATING):
        raise ValueError(
            f"a rating cannot be {rating!r}; give a number up to {_MAX_RATING}, or None"
        )
    return Player(rating=round(float(rating)))


def _clock(
    left_s: float | None, control: TimeControl | None, board: chess.Board, colour: chess.Color
) -> Clock:
    if left_s is None or left_s != left_s:
        left_s = nan
    elif not (isinstance(left_s, (int, float, Real)) and 0 <= left_s < inf):
        raise ValueError(f"a clock cannot be {left_s!r}; give the seconds that are left, or None")
    if control is None:
        return Clock(left_s=float(left_s))
    own = control.of_side(white=colour)
    if left_s is nan and board.fullmove_number == 1 and (colour, board.turn) != (True, False):
        left_s = own.base_s  # This player has yet to move.
    return Clock(own.base_s, own.period_at(board.fullmove_number).increment_s, float(left_s))


@lru_cache(maxsize=256, typed=True)
def _time_control(text: object, pool: Pool) -> TimeControl | None:
    """Bare numbers are seconds, but those that people more often mean as minutes are refused."""
    if text != text or text in ("", "-", "?"):
        return None
    if not isinstance(text, str) or not (control := parse_time_control(text, online=True)):
        raise ValueError(f"time_control cannot be {text!r}; write it as '300+3' or '90min+30s'")
    readings, online = possible_time_controls(text), pool in (Pool.LICHESS, Pool.CHESS_COM)
    plausible = online and control in readings and control.base_s >= _SHORTEST_ONLINE_BASE_S
    if readings != (control,) and not (plausible or isinstance(text, ControlInSeconds)):
        base, increment = f"{control.base_s:g}", f"{control.increment_s:g}"
        raise ValueError(
            f"time_control {text!r} may be in minutes or seconds; "
            f"write '{base}min+{increment}s' or '{base}s+{increment}s'"
        )
    return control
