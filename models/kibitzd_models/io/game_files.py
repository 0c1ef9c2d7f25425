"""The one reader of game files, for every command: PGN or Lichess's JSON."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from pathlib import Path

import msgspec
import structlog

from kibitzd_models.errors import InputError
from kibitzd_models.game import Game
from kibitzd_models.io.conventions import NO_CONVENTIONS, Conventions
from kibitzd_models.io.lichess_json import decode_game
from kibitzd_models.io.pgn_reader import ParsedGame, read_pgn
from kibitzd_models.io.text_files import collect_lines, read_lines

log = structlog.get_logger()
_SUFFIXES = (".pgn", ".ndjson", ".zst", ".gz", ".bz2")
_MAX_DOUBTS, _OPENING_LINES = 5, 10
_JSON_DOCUMENT = re.compile(r'\s*+(?:\{[ \t]*+\n|\[\s*+\{)\s*+"')
_JSON_LINE = re.compile(r'\s*+\{\s*+"\w++"\s*+:')


def find_files(paths: Iterable[Path]) -> list[Path]:
    """The files themselves, and the game files in any folders."""
    files: list[Path] = []
    for path in paths:
        if not path.exists():
            raise InputError(f"there is no file or folder at {path}")
        found = [path]
        if path.is_dir():
            found = sorted(file for file in path.rglob("*") if file.suffix.lower() in _SUFFIXES)
        if not found:
            raise InputError(f"{path} holds no files ending in {', '.join(_SUFFIXES)}")
        files += found
    return files


def read_games(
    files: Iterable[Path],
    conventions: Conventions = NO_CONVENTIONS,
    unreadable: Callable[[str, InputError], None] | None = None,
) -> Iterator[Game]:
    """Yields every game that can be followed. Each bad game is logged, and the rest go on.

    A file that cannot be read to its end raises `InputError`, unless `unreadable` takes it.
    """
    for file in files:
        try:
            yield from _playable(file, conventions)
        except InputError as error:
            if unreadable is None:
                raise
            unreadable(str(file), error)


def _playable(file: Path, conventions: Conventions) -> Iterator[Game]:
    reading, doubted = None, defaultdict[str, set[str]](set)
    for reading in read_file(file, conventions):
        game = reading.game
        for doubt in reading.doubts:
            alike = doubted[doubt.partition(" ")[0]]  # Each begins with what it is about.
            if doubt not in alike and len(alike) < _MAX_DOUBTS:
                alike.add(doubt)
                log.warning("unclear tag", at=reading.where, doubt=doubt)
        if reading.problem:
            log.warning("bad game", problem=reading.problem)
        if game and not game.playable:
            log_skipped_variant(game)
        elif game and (game.moves or reading.complete):
            yield game
        elif game and not reading.problem:
            log.warning("bad game", problem=f"{reading.where}: tags, but no moves and no result")
    if reading is None:
        log.warning("no games in this file", file=str(file))
    elif reading.game and reading.game.moves and not (reading.complete or reading.problem):
        log.warning("the last game has no result after it; it may be cut short", at=reading.where)


def log_skipped_variant(game: Game) -> None:
    log.warning(
        "skipping a variant; only standard chess and Chess960 are predicted",
        variant=game.variant,
        game=game.id or f"{game.white.name} - {game.black.name}",
    )


def read_file(path: Path, conventions: Conventions = NO_CONVENTIONS) -> Iterator[ParsedGame]:
    lines = read_lines(path)
    opening = list(islice(lines, _OPENING_LINES))
    everything = chain(opening, lines)
    if _JSON_DOCUMENT.match("".join(opening)):
        yield from _read_document("".join(collect_lines(everything, str(path))), path)
    elif any(map(_JSON_LINE.match, opening)):
        for number, line in enumerate(everything, 1):
            if line.strip():
                yield _read_json(line, f"{path}:{number}")
    else:
        yield from read_pgn(everything, str(path), conventions)


def _read_document(text: str, path: Path) -> Iterator[ParsedGame]:
    """One export, or a list of them."""
    if text.lstrip().startswith("{"):
        yield _read_json(text, str(path))
        return
    try:
        exports = msgspec.json.decode(text, type=list[msgspec.Raw])
    except (msgspec.DecodeError, RecursionError) as error:
        raise InputError(f"{path} is not a list of games from Lichess: {error}") from error
    for number, export in enumerate(exports, 1):
        yield _read_json(export, f"{path}, game {number}")


def _read_json(text: str | msgspec.Raw, where: str) -> ParsedGame:
    try:
        reading = decode_game(text).read()
    except (msgspec.DecodeError, RecursionError) as error:
        return ParsedGame(None, f"{where}: not a game from a Lichess export: {error}")
    return reading._replace(problem=reading.problem and f"{where}: {reading.problem}")
