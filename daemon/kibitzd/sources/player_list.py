"""A file of players, such as a roster: a name a line, or a sheet that has a column of them."""

import csv
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import structlog

from kibitzd.sources.targets import parse_user
from kibitzd_models.errors import InputError
from kibitzd_models.game import Player, player_key
from kibitzd_models.io.pgn_tags import has_number, parse_fide_id, parse_rating
from kibitzd_models.io.text_files import (
    GuessedLine,
    guessed_name,
    read_small_file,
    user_path,
)

log = structlog.get_logger()
# Each column's headings. The best is first, for a sheet that has several.
_HEADINGS = {
    "name": "username lichess lichessusername user player players playername name names fullname",
    "surname": "lastname surname familyname",
    "forename": "firstname forename givenname",
    "rating": "rating elo rtg fiderating rtgi",
    "fide_id": "fideid idfide idnumber fideno",
    "group": "group",
}
_NAME_COLUMNS = {"name", "surname"}
_TOTALS = ("total", "totals", "sum", "average")
_MAX_TITLE_ROWS = _MAX_LINES_IN_A_CELL = 10
_COMMENT_LINE = re.compile(r"\s*#(?![,;\t])|sep=.$|```")
_COMMENT = re.compile(r'\s#(?![,;\t"]).*')  # `Board #` is a heading.
_COMMENT_IN_SHEET = re.compile(r'\s#(?![,;\t"\d]|[A-Z][A-Z/]).*')  # Cells have `Team #2` or `#N/A`.
_CONTROL_CODES = re.compile(r"\x1b\[[\d;]*m|[\x00-\x1f]")
_OPEN_QUOTE = re.compile(r'(?:^|[,;\t]) *"[^"]*$')
_RATING_WORD = re.compile(r"rating|rtg|\belo\b", re.IGNORECASE)
_NUMBER = re.compile(r"[\d\s.,]*")
_FIX = "put one name on each line, or a heading such as `player` above the column of names"


class ListedPlayer(NamedTuple):
    name: str
    rating: int | None = None
    fide_id: int | None = None
    group: str | None = None
    line: int = 0


def read_players(path: Path, *, surnames: bool = True) -> list[ListedPlayer]:
    """`#` starts a comment. With `surnames`, `Lee, Ann` is one name, as it is in PGN.

    Raises `InputError` if there are no players, or if all stand on one line.
    """
    lines = read_small_file(path)
    rows = {
        n: line.strip(" \n") for n, line in enumerate(lines, 1) if not _COMMENT_LINE.match(line)
    }
    try:
        players = [player for player in _players(rows, path, surnames) if player.name]
    except csv.Error as error:
        raise InputError(f"{path} is not a list of players: {error}") from error
    if not players:
        raise InputError(f"{path} lists no players; put one name on each line")
    for player in players:
        if isinstance(lines[player.line - 1], GuessedLine) and not player.name.isascii():
            log.warning("unclear name", at=f"{path}:{player.line}", doubt=guessed_name(player.name))
    return players


def read_lichess_names(path: Path) -> frozenset[str]:
    """The Lichess users in a list, in lower case."""
    names = set()
    for player in read_players(path, surnames=False):
        if name := parse_user(player.name):
            names.add(name.lower())
        else:
            where = {"file": str(path), "line": player.line}
            log.warning("not a Lichess user name", **where, text=player.name)
    if not names:
        raise InputError(f"{path} lists no players; put one Lichess user name on each line")
    return frozenset(names)


def read_roster(path: Path) -> dict[str, str]:
    """Each player's group, under the player's key."""
    return {player_key(player.name): player.group or "all" for player in read_players(path)}


def chosen_players(named: list[str], file: str | None) -> list[Player]:
    """From `--player` and `--players`."""
    players = [Player(name) for name in map(plain_name, named) if name]
    listed = read_players(user_path(file)) if file else []
    return players + [Player(one.name, one.rating, fide_id=one.fide_id) for one in listed]


def chosen_names(named: list[str], file: str | None, *, required: bool = True) -> dict[str, str]:
    """The same, as names under their keys."""
    if not (players := chosen_players(named, file)) and required:
        raise InputError("say whose games, with --player NAME or --players FILE")
    return {player.key: player.name for player in players}


def plain_name(text: str) -> str:
    """Without an `@`, or the rest of a profile's address."""
    text = " ".join(_CONTROL_CODES.sub(" ", text).split())
    return parse_user(text) or text


def _uncommented(rows: dict[int, str], comment: re.Pattern[str]) -> dict[int, str]:
    """Without the rows that are then empty."""
    lines = ((number, comment.sub("", line).strip(" ")) for number, line in rows.items())
    return {number: line for number, line in lines if line.strip(' \xa0\t,;"')}


def _players(written: dict[int, str], path: Path, surnames: bool) -> Iterator[ListedPlayer]:
    top, columns = _heading(rows := _uncommented(written, _COMMENT))
    body = {number: line for number, line in written.items() if number > top}
    if top and not columns.keys() & _NAME_COLUMNS:
        raise InputError(f"{path}:{top} has no heading for the names; call their column `player`")
    if top and len(_cells(rows[top])) > 1:
        return _sheet_players(_uncommented(body, _COMMENT_IN_SHEET), rows[top], columns, path)
    return _plain_players(_uncommented(body, _COMMENT), path, surnames)


def _plain_players(rows: dict[int, str], path: Path, surnames: bool) -> Iterator[ListedPlayer]:
    names = {number: _possible_names(line, surnames) for number, line in rows.items()}
    if crowded := next((number for number in names if len(names[number]) > 1), None):
        if len(names) == 1:
            raise InputError(
                f"{path}:{crowded} has {len(names[crowded])} names on one line; {_FIX}"
            )
        log.warning("only a line's first name is read", at=f"{path}:{crowded}", fix=_FIX)
    for number, found in names.items():
        yield ListedPlayer(plain_name(found[0]), line=number)


def _sheet_players(
    rows: dict[int, str], heading: str, columns: dict[str, int], path: Path
) -> Iterator[ListedPlayer]:
    width, delimiter, last = len(_cells(heading)), _delimiter(heading), max(rows, default=0)
    if "rating" not in columns and (unread := list(filter(_RATING_WORD.search, _cells(heading)))):
        fix = "to have one read, call it `rating`"
        log.warning("no column of ratings is read", file=str(path), headings=unread, fix=fix)
    for number, line in _whole_rows(rows, path):
        row = _cells(line, delimiter)
        cells = {name: row[at] for name, at in columns.items() if at < len(row)}
        player, at = _from_cells(cells, number), f"{path}:{number}"
        if any(row[width:]):
            fix = "put quotes around a name that has a comma"
            log.warning("a row has more cells than the heading", at=at, fix=fix)
        if number == last and player.name.lower() in _TOTALS:
            log.warning("the last row is taken to be a total, and is left out", at=at)
            continue
        for name, value in (("rating", player.rating), ("fide_id", player.fide_id)):
            if not value and has_number(text := cells.get(name, "")):
                log.warning("a number is not understood, and is left out", at=at, **{name: text})
        yield player


def _whole_rows(rows: dict[int, str], path: Path) -> Iterator[tuple[int, str]]:
    """A quoted cell may hold a line break."""
    pending = iter(rows.items())
    for number, line in pending:
        following = islice(pending, _MAX_LINES_IN_A_CELL)
        while line.count('"') % 2 and _OPEN_QUOTE.search(line):
            if not (more := next(following, None)):
                raise InputError(f"{path}:{number} has a quote that is never closed")
            line += f" {more[1]}"
        yield number, line


def _from_cells(cells: dict[str, str], line: int) -> ListedPlayer:
    return ListedPlayer(
        plain_name(_name(cells)),
        parse_rating(cells.get("rating", "")),
        parse_fide_id(cells.get("fide_id", "")),
        cells.get("group") or None,
        line,
    )


def _name(cells: dict[str, str]) -> str:
    surname, forename = cells.get("surname", ""), cells.get("forename", "")
    if (rest := cells.get("rest_of_name")) and (surname or forename) not in rest:
        return f"{surname or rest}, {forename or rest}"
    return cells.get("name") or ", ".join(filter(None, (surname, forename)))


def _heading(rows: dict[int, str]) -> tuple[int, dict[str, int]]:
    """Its line, or 0, and where each known column is. Whatever stands above it is a title."""
    for number, line in islice(rows.items(), _MAX_TITLE_ROWS):
        words = [re.sub(r"[\W_]", "", cell).lower() for cell in _cells(line)]
        columns = {
            name: words.index(found[0])
            for name, headings in _HEADINGS.items()
            if (found := [heading for heading in headings.split() if heading in words])
        }
        # Beside only one part of a name, `Name` may be the other part.
        one_part = len(columns.keys() & {"surname", "forename"}) == 1
        if one_part and "name" in columns and words[columns["name"]] == "name":
            columns["rest_of_name"] = columns["name"]
        # Further down a plain list, `player` is someone's name.
        in_list = len(words) == 1 and any(parse_user(rows[n]) for n in rows if n < number)
        if (columns.keys() & _NAME_COLUMNS or len(columns) > 1) and not in_list:
            return number, columns
    return 0, {}


def _possible_names(line: str, surnames: bool) -> list[str]:
    """The cells that are no numbers."""
    cells = list(filter(None, _cells(line))) or [""]
    words = [cell for cell in cells if not _NUMBER.fullmatch(cell)] or cells[:1]
    bare = _delimiter(line) == "," and not re.search('["@/]', line)
    return [", ".join(words)] if surnames and bare and len(words) == 2 else words


def _delimiter(line: str) -> str:
    return next((mark for mark in "\t;" if mark in line), ",")


def _cells(line: str, delimiter: str | None = None) -> list[str]:
    (cells,) = csv.reader([line], delimiter=delimiter or _delimiter(line), skipinitialspace=True)
    return [cell.strip() for cell in cells]
