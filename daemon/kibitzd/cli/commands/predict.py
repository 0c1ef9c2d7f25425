import re
from argparse import Namespace
from itertools import islice
from typing import Any

import chess
import msgspec
import structlog
from tabulate import tabulate

from kibitzd.cli.resources import stray_prints_to_stderr
from kibitzd.config import Settings
from kibitzd.python_api.model import Prediction, load_model
from kibitzd_models.engine.stockfish import HOW_TO_INSTALL, find_stockfish
from kibitzd_models.errors import InputError
from kibitzd_models.game import CHESS960
from kibitzd_models.game.start_position import parse_setup

log = structlog.get_logger()


def run(arguments: Namespace, settings: Settings) -> int:
    board = _board(" ".join(arguments.fen), arguments.moves)
    data_dir = settings.folder if settings.folder.is_dir() else None
    if arguments.player and not data_dir:
        raise InputError(f"there are no profiles in {settings.folder}; see `kibitzd enroll`")
    with stray_prints_to_stderr():
        model = load_model(settings.model, device=settings.device, data_dir=data_dir)
        prediction = model.predict(
            board,
            white_rating=arguments.white_rating or arguments.rating,
            black_rating=arguments.black_rating or arguments.rating,
            time_control=arguments.control,
            white_clock_s=arguments.white_clock,
            black_clock_s=arguments.black_clock,
            pool=arguments.pool,
            player=arguments.player,
            engine=_engine(settings),
            effort=settings.effort or "normal",
        )
    fields = {"fen": board.fen(), "model": model.name}
    fields |= _fields(board, prediction, settings.top_moves)
    print(msgspec.json.encode(fields).decode() if arguments.json else _text(board, fields))
    return 0


def _board(fen: str, moves: str) -> chess.Board:
    try:
        variant, fen = parse_setup(None, fen.strip())
    except ValueError as error:
        raise InputError(str(error).removeprefix("the starting ")) from error
    board = chess.Board(fen, chess960=variant == CHESS960)
    for san in re.sub(r"\d+\.+|[,!?]", " ", moves).split():
        try:
            board.push_san(san)
        except ValueError as error:
            raise InputError(f"--moves cannot be played: {error}") from error
    return board


def _engine(settings: Settings) -> bool | str:
    if settings.engine is True and find_stockfish() is None:
        log.warning("no Stockfish, so the prediction is not refined", fix=HOW_TO_INSTALL)
        return False
    return settings.engine


def _fields(board: chess.Board, prediction: Prediction, top_moves: int) -> dict[str, Any]:
    """Named as in a `prediction` event."""

    def named(move: chess.Move) -> dict[str, Any]:
        return {"uci": move.uci(), "san": board.san(move)}

    engine = None
    if prediction.engine_move and prediction.engine_score:
        score = prediction.engine_score.white()
        engine = named(prediction.engine_move)
        engine |= {"white_cp": score.score(), "white_mate": score.mate()}
    return {
        "stage": prediction.stage,
        "moves": [named(m) | {"p": p} for m, p in islice(prediction.moves.items(), top_moves)],
        "think_s": prediction.think_s,
        "think_range_s": prediction.think_range_s,
        "outcome": prediction.outcome,
        "engine": engine,
    }


def _text(board: chess.Board, fields: dict[str, Any]) -> str:
    moves = [(move["san"], move["p"], "#" * round(30 * move["p"])) for move in fields["moves"]]
    lines = [
        f"{chess.COLOR_NAMES[board.turn].title()} to move; {fields['model']}, {fields['stage']}",
        "",
        tabulate(moves, tablefmt="plain", floatfmt=".1%"),
        "",
        "result: " + ", ".join(f"{name} {p:.0%}" for name, p in fields["outcome"].items()),
    ]
    if fields["think_s"] is not None:
        low_s, high_s = fields["think_range_s"]
        lines.append(f"think time: {fields['think_s']:.1f} s, mostly {low_s:.1f} to {high_s:.1f}")
    if engine := fields["engine"]:
        mate = engine["white_mate"]
        score = f"{engine['white_cp'] / 100:+.2f}" if mate is None else f"#{mate}"
        lines.append(f"Stockfish: {engine['san']}, {score}")
    return "\n".join(lines)
