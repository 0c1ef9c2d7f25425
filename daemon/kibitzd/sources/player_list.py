"""A file of players: a name a line, or a sheet that has a column of them."""

import csv
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from kibitzd.sources.targets import parse_user
from kibitzd_models.errors import InputError
from kibitzd_models.game import player_key
from kibitzd_models.io.text_files import read_text, user_path

# The best first, for a sheet that has several.
_HEADINGS = ("username", "lichess", "lichessusername", "user", "player", "players", "name", "names")
_MAX_TITLE_ROWS = 10
_REMARK = re.compile(r"(?:^|\s)#.*|^sep=.$|^```.*")
_NUMBER = re.compile(r"[\d\s.,]*")


def listed_names(path: Path) -> dict[int, str]:
    """By line. `#` starts a comment. Raises `InputError` if there are none."""
    lines = map(_uncommented, read_text(path).split("\n"))
    rows = {number: line for number, line in enumerate(lines, 1) if line.strip(' \xa0\t,;"')}
    try:
        names = {number: plain_name(name) for number, name in _names(rows) if name}
    except csv.Error as error:
        raise InputError(f"{path} is not a list of players: {error}") from error
    if not names:
        raise InputError(f"{path} lists no players; put one name on each line")
    return names


def plain_name(text: str) -> str:
    """Without an `@`, or the rest of a profile's address."""
    return parse_user(text := text.strip()) or text


def _uncommented(line: str) -> str:
    numbered_sheet = re.match(r"#[,;\t]", line)
    return line if numbered_sheet else _REMARK.sub("", line).strip(" ")


def _names(rows: dict[int, str]) -> Iterator[tuple[int, str]]:
    top, column = _heading(rows)
    sheet = top and len(_cells(rows[top])) > 1
    for number, line in rows.items():
        if number > top:
            cells = _cells(line, _delimiter(rows[top]))[column:] if sheet else [_first_name(line)]
            yield number, cells[0] if cells else ""


def _heading(rows: dict[int, str]) -> tuple[int, int]:
    """Its line, or 0, and the column of names. Whatever stands above it is a title."""
    for number, line in islice(rows.items(), _MAX_TITLE_ROWS):
        words = [re.sub(r"[\W_]", "", cell).lower() for cell in _cells(line)]
        found = next((heading for heading in _HEADINGS if heading in words), None)
        # Further down a plain list, `player` is someone's name.
        if found and (len(words) > 1 or not any(parse_user(rows[n]) for n in rows if n < number)):
            return number, words.index(found)
    return 0, 0


def _first_name(line: str) -> str:
    """The first cell that is no number. PGN's names have a comma, so one may span two cells."""
    cells = list(filter(None, _cells(line))) or [""]
    words = [cell for cell in cells if not _NUMBER.fullmatch(cell)] or cells
    bare = _delimiter(line) == "," and not re.search('["@/]', line)
    return ", ".join(words) if bare and len(words) == 2 else words[0]


def _delimiter(line: str) -> str:
    return next((mark for mark in "\t;" if mark in line), ",")


def _cells(line: str, delimiter: str | None = None) -> list[str]:
    (cells,) = csv.reader([line], delimiter=delimiter or _delimiter(line), skipinitialspace=True)
    return [cell.strip() for cell in cells]


def chosen_names(named: list[str], file: str | None, *, required: bool = True) -> dict[str, str]:
    """From `--player` and `--players`, each under its key."""
    names = [
        *map(plain_name, named),
        *(listed_names(user_path(file)).values() if file else ()),
    ]
    if required and not any(names):
        raise InputError("say whose games, with --player NAME or --players FILE")
    return {player_key(name): name for name in names if name}
