"""Every column of an export's tables: its type, when its value is known, and what it means."""

from enum import Enum
from typing import NamedTuple

import pyarrow as pa

_TEXT, _WHOLE, _REAL, _FLAG = pa.string(), pa.int32(), pa.float32(), pa.bool_()
_CHOICES = pa.list_(pa.struct([("uci", _TEXT), ("p", _REAL)]))


class Known(Enum):
    """Whether a column is known before the move, or in the table of games, before the game."""

    BEFORE = "yes"
    # Live, a search goes on for as long as the player thinks, and may not finish at all.
    DURING = "yes, but it hints at the think time"
    AFTER = "**no**"


class Column(NamedTuple):
    name: str
    type: pa.DataType
    known: Known
    meaning: str


_BEFORE, _AFTER = Known.BEFORE, Known.AFTER
_GAME = Column("game", _TEXT, _BEFORE, "The game's id, the same in every table")
_PLY = Column("ply", _WHOLE, _BEFORE, "1 for the first move after the game's `start_fen`")
_ROUND = Column("round", _TEXT, _BEFORE, "As the source gives it; null with pseudonyms")
_CONTROL = Column("time_control", _TEXT, _BEFORE, "As in PGN, in seconds: `180+2`")
_POOL = Column(
    "pool", _TEXT, _BEFORE, "The ratings' scale: `lichess`, `chess.com` or `otb`, over the board"
)
_START = Column("start_fen", _TEXT, _BEFORE, "The position before ply 1")


def _prediction(prefix: str, known: Known) -> tuple[Column, ...]:
    columns = (
        Column("model", _TEXT, known, "The kind of model, and a hash of its weights"),
        Column("uci", _TEXT, known, "The likeliest move"),
        Column("p", _REAL, known, "Its probability"),
        Column("played_p", _REAL, _AFTER, "The probability of the move that was played"),
        Column("played_rank", _WHOLE, _AFTER, "Its rank, from 1"),
        Column("timely", _FLAG, _AFTER, "The prediction was made before kibitzd knew the move"),
        Column("moves", _CHOICES, known, "The five likeliest moves, each with `uci` and `p`"),
        Column("think_s", _REAL, known, "The median think time that was expected"),
        Column("think_low_s", _REAL, known, "Its 10th percentile"),
        Column("think_high_s", _REAL, known, "Its 90th percentile"),
        Column("white_p", _REAL, known, "The probability that White wins"),
        Column("draw_p", _REAL, known, "The probability of a draw"),
        Column("black_p", _REAL, known, "The probability that Black wins"),
    )
    return tuple(column._replace(name=prefix + column.name) for column in columns)


def _side(colour: str) -> tuple[Column, ...]:
    return (
        Column(colour, _TEXT, _BEFORE, f"The name or pseudonym of {colour.title()}"),
        Column(f"{colour}_rating", _WHOLE, _BEFORE, f"{colour.title()}'s rating"),
        Column(f"{colour}_title", _TEXT, _BEFORE, "Such as `GM`, or `BOT` for a declared bot"),
    )


# The columns of 0.1.0 come first and in their old order, for programs that read by position.
_INTUITION, _REFINED = _prediction("intuition_", _BEFORE), _prediction("refined_", Known.DURING)
GAMES = (
    _GAME,
    *_side("white"),
    *_side("black"),
    Column("result", _TEXT, _AFTER, "`1-0`, `0-1`, `1/2-1/2`, or `*` for none"),
    Column("reason", _TEXT, _AFTER, "How it ended, such as `mate`, `resign` or `outoftime`"),
    _CONTROL,
    Column("speed", _TEXT, _BEFORE, "Such as `blitz`; from the clocks if there is no time control"),
    Column("event", _TEXT, _BEFORE, "As the source gives it; null with pseudonyms"),
    Column(
        "site", _TEXT, _BEFORE, "As the source gives it; only the server's name with pseudonyms"
    ),
    Column("began", _TEXT, _BEFORE, "The date and any time, in ISO 8601"),
    Column("variant", _TEXT, _BEFORE, "`standard`, `chess960` or `from position`"),
    _START,
    Column("moves", _TEXT, _AFTER, "Every move in UCI, with spaces between"),
    Column("source", _TEXT, _BEFORE, "The target through which it was followed"),
    Column("plies", _WHOLE, _AFTER, "How many moves it has, counting both players'"),
    Column("seen", pa.timestamp("ms", "UTC"), _AFTER, "When kibitzd first saw it"),
    Column("rated", _FLAG, _BEFORE, "Null if the source does not say"),
    Column("complete", _FLAG, _AFTER, "It runs from its first move to a result"),
    Column("bot", _FLAG, _BEFORE, "A declared bot or Lichess's AI played"),
    Column("backfilled", _FLAG, _AFTER, "It was over when kibitzd first saw it"),
    Column("replayed", _FLAG, _AFTER, "It came from `kibitzd replay`"),
    _ROUND,
    _POOL,
)
MOVES = (
    _GAME,
    _PLY,
    Column("fen", _TEXT, _BEFORE, "The position before the move"),
    Column("uci", _TEXT, _AFTER, "The move; castling is `e1g1`, and king takes rook in Chess960"),
    Column("san", _TEXT, _AFTER, "The move in algebraic notation"),
    Column(
        "clock_s", _REAL, _AFTER, "The mover's clock after the move, which gives `think_s` away"
    ),
    Column("think_s", _REAL, _AFTER, "The time that the move took"),
    *_INTUITION[:6],
    *_REFINED[:6],
    Column("mover_clock_before_s", _REAL, _BEFORE, "The mover's clock as the turn began"),
    Column("opponent_clock_before_s", _REAL, _BEFORE, "The opponent's clock"),
    Column("mover_rating", _WHOLE, _BEFORE, "The rating of the player to move"),
    Column("opponent_rating", _WHOLE, _BEFORE, "The opponent's rating"),
    _CONTROL,
    _POOL,
    _ROUND,
    *_INTUITION[6:],
    *_REFINED[6:],
    Column("white_cp", _WHOLE, _AFTER, "Stockfish's evaluation after the move, for White"),
    Column("white_mate", _WHOLE, _AFTER, "Or the moves to mate, negative if Black gives it"),
    Column("best_uci", _TEXT, _AFTER, "Stockfish's choice, which is the move played in a tie"),
    Column("win_chance_lost", _REAL, _AFTER, "By the move, from 0 to 1, on Lichess's scale"),
    Column("verdict", _TEXT, _AFTER, "`best`, `good`, `inaccuracy`, `mistake` or `blunder`"),
    Column("confirmed", _FLAG, _AFTER, "False if no deeper search has checked the verdict"),
    Column(
        "flags",
        pa.list_(_TEXT),
        _AFTER,
        "Any of `brilliance`, `missed_brilliance`, `opportunity` and `trap` that still stood",
    ),
)
PREDICTIONS = (
    _GAME,
    _PLY,
    Column("stage", _TEXT, _BEFORE, "`intuition`, or `refined` with Stockfish's help"),
    Column("shadow", _FLAG, _BEFORE, "The model was a shadow, and not the main one"),
    *_prediction("", _BEFORE),
)
TABLES = {"games": GAMES, "moves": MOVES, "predictions": PREDICTIONS}


def schema(columns: tuple[Column, ...]) -> pa.Schema:
    return pa.schema([(column.name, column.type) for column in columns])
