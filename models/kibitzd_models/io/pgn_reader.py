"""Reads PGN into game records."""

import hashlib
import io
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from types import MappingProxyType
from typing import NamedTuple

from kibitzd_models.game import CHESS960, STANDARD, Game
from kibitzd_models.game.start_position import parse_setup
from kibitzd_models.io.conventions import NO_CONVENTIONS, Conventions
from kibitzd_models.io.electronic_board import without_result_signal
from kibitzd_models.io.limits import MAX_FEED_BYTES, MAX_PLIES
from kibitzd_models.io.pgn_clocks import with_clock_from_tags
from kibitzd_models.io.pgn_syntax import RawGame, split_games
from kibitzd_models.io.pgn_tags import read_tags
from kibitzd_models.io.text_files import decode_lines
from kibitzd_models.rules.notation import read_moves


class ParsedGame(NamedTuple):
    """A game as far as it could be read, and what stopped the reading, if anything did."""

    game: Game | None
    problem: str | None = None
    complete: bool = True  # False if the text broke off, as a half-written file does
    doubts: tuple[str, ...] = ()  # the same spelling of a tag or clock gets the same sentence
    where: str = ""  # the file and line at which it begins
    evals: Mapping[int, str] = MappingProxyType({})  # each `%eval`, by index into the moves


def read_pgn(
    lines: Iterable[str], name: str, conventions: Conventions = NO_CONVENTIONS
) -> Iterator[ParsedGame]:
    """Yields every game. A bad one carries a problem that gives `name` and the line.

    Raises `InputError` at text that goes on for longer than any game.
    """
    for raw in split_games(lines, name):
        header, doubts = read_tags(raw, conventions)
        game, fault = _with_moves(header, raw)
        pairing = f"{header.white.name} - {header.black.name}"
        problem = fault and f"{name}:{fault[0]}: {pairing}: {fault[1]}"
        complete, where = raw.result is not None, f"{name}:{raw.line}"
        yield ParsedGame(game, problem, complete, tuple(doubts), where, raw.evals)


def read_bytes(
    content: bytes, name: str, conventions: Conventions = NO_CONVENTIONS
) -> list[ParsedGame]:
    """Raises `InputError` if it cannot be read as text, or is too long to keep in memory."""
    return list(
        read_pgn(decode_lines(io.BytesIO(content), name, MAX_FEED_BYTES), name, conventions)
    )


def pairing_id(game: Game) -> str:
    """An id for a game that no site has named. A finished game's also depends on its moves."""
    facts = [game.event, game.date, game.round, game.white.name, game.black.name]
    facts += game.moves if game.over else ()
    return hashlib.blake2b(repr(facts).casefold().encode(), digest_size=6).hexdigest()


def with_line(game: Game, written: list[str]) -> tuple[Game, str | None]:
    """The game with those moves as far as they can be played, and why they go no further."""
    moves, fault = read_moves(game.start_fen, game.chess960, written[:MAX_PLIES])
    game = replace(game, moves=moves)
    if len(moves) == len(written):
        return game, None
    cause = f"{fault} move {written[len(moves)][:20]}" if fault else f"over {MAX_PLIES:,} plies"
    return game, _stopped_by(cause, game)


def _with_moves(game: Game, raw: RawGame) -> tuple[Game | None, tuple[int, str] | None]:
    """A fault is a line number and a cause."""
    if raw.fault and not raw.moves:
        return None, raw.fault
    try:
        variant, fen = parse_setup(raw.tags.get("variant"), raw.tags.get("fen"))
    except ValueError as error:
        return None, (raw.line, str(error))
    if variant == STANDARD and "@" in "".join(raw.moves):
        variant = "crazyhouse"
    if variant not in (STANDARD, CHESS960):
        return replace(game, variant=variant, left_s=(), elapsed_s=()), None

    game, stopped = with_line(replace(game, variant=variant, start_fen=fen), raw.moves)
    if stopped and "fen" in raw.tags and "variant" not in raw.tags:
        game, stopped = _as_chess960(game, raw) or (game, stopped)
    plies, fault = len(game.moves), raw.fault
    if stopped:
        game = replace(game, left_s=game.left_s[:plies], elapsed_s=game.elapsed_s[:plies])
    elif raw.unread:
        line, word = raw.unread
        fault = line, _stopped_by(f'text that is not PGN, "{word[:20]}",', game)
    if not game.pool.online and (real := without_result_signal(game, raw.moves[plies:])):
        return real, fault
    if stopped:
        return game, (raw.move_lines[plies], stopped)
    return with_clock_from_tags(game, raw.tags) if raw.result and not fault else game, fault


def _as_chess960(game: Game, raw: RawGame) -> tuple[Game, str | None] | None:
    """If the moves go further that way. A FEN from the middle of a game need not show it."""
    variant, fen = parse_setup(CHESS960, raw.tags["fen"])
    other, stopped = with_line(replace(game, variant=variant, start_fen=fen), raw.moves)
    return (other, stopped) if len(other.moves) > len(game.moves) else None


def _stopped_by(cause: str, game: Game) -> str:
    return f"{cause} at ply {len(game.moves) + 1} in {game.board().fen()}; the game stops there"
