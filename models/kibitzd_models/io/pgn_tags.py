"""What a game's tags say: who played, when, how fast, and how it ended."""

import re
from collections.abc import Mapping
from unicodedata import normalize

from kibitzd_models.game import ONGOING, Game, Player, Pool
from kibitzd_models.io.conventions import Conventions
from kibitzd_models.io.dates import parse_date, parse_time
from kibitzd_models.io.pgn_clocks import read_timing
from kibitzd_models.io.pgn_syntax import RawGame
from kibitzd_models.io.pgn_tokens import FORFEIT, SCORE, plain
from kibitzd_models.io.text_files import guessed_name

_LICHESS_GAME = re.compile(
    r"lichess\.org/(?!analysis|training|practice)(\w{8})(?:\w{4})?(?:/white|/black)?$"
)
_BROADCAST_GAME = re.compile(r"/broadcast/[^/]+/[^/]+/(\w{8}/\w{8})$")
# Only ids that kibitzd gave, since other programs number their games afresh in each file.
_EXPORTED_ID = re.compile(r"([0-9a-f]{12}(?:-\d+)?|\w{8}/\w{8})")
_RATING = re.compile(r"(\d)[,.\s']?(\d{3})(?:[.,]0+)?\??|(\d{3})(?:[.,]0)?\??", re.ASCII)
_FIDE_ID = re.compile(r"(\d{1,12})(?:\.0)?", re.ASCII)
_ROUND_AND_BOARD = re.compile(r"\d+\.(\d+(?:\.\d+)*)", re.ASCII)
_SPELLINGS = {
    "1-0": "1:0 1.0-0.0 1-0F 1F-0F +/- +-- +:- +-",
    "0-1": "0:1 0.0-1.0 0-1F 0F-1 0F-1F -/+ --+ -:+ -+",
    "1/2-1/2": "1/2 1/2:1/2 0.5-0.5 0,5-0,5 0.5:0.5 0,5:0,5 =-= =",
}
_RESULTS = {
    text: result for result, texts in _SPELLINGS.items() for text in (result, *texts.split())
}
_ODD_RESULT = re.compile(f"{SCORE}|{FORFEIT}")


def read_tags(raw: RawGame, conventions: Conventions) -> tuple[Game, list[str]]:
    """The game with its clocks but not its moves, and a sentence on each thing in doubt."""
    tags = {tag: value for tag, value in raw.tags.items() if value.strip("?.-")}
    site = tags.get("site", "")
    pool = _pool(tags)
    doubts = [guessed_name(tags[tag]) for tag in raw.guessed_tags if tag in ("white", "black")]
    result, reason = _ending(tags, raw.result, doubts)
    override = None if pool.online else conventions.time_control
    timing = read_timing(raw, tags, override, doubts, online=pool.online)
    time = parse_time(tags.get("utctime", ""))
    game = Game(
        id=_game_id(tags),
        white=_player(tags, "White", doubts),
        black=_player(tags, "Black", doubts),
        time_control=timing.control,
        left_s=timing.left_s,
        elapsed_s=timing.elapsed_s,
        pool=pool,
        result=result,
        reason=reason,
        event=tags.get("event"),
        site=site or None,
        round=tags.get("round"),
        # Late in the evening, the local date may not be that of the time.
        date=_date(tags, ("UTCDate", "Date") if time else ("Date", "UTCDate"), conventions, doubts),
        time=time,
        board_label=tags.get("board") or _board_in_round(tags.get("round", "")),
        opening=": ".join(filter(None, map(tags.get, ("opening", "variation")))) or None,
        eco=tags.get("eco"),
    )
    return game, doubts


def parse_rating(text: str) -> int | None:
    rating = _RATING.fullmatch(plain(normalize("NFKC", text)))
    return int("".join(rating.groups(""))) or None if rating else None


def parse_fide_id(text: str) -> int | None:
    return int(found[1]) or None if (found := _FIDE_ID.fullmatch(normalize("NFKC", text))) else None


def has_number(text: str) -> bool:
    """Unlike `unrated`, `0` or `-1`, which say that there is none."""
    return text != "-1" and bool(re.search("[1-9]", text))


def _pool(tags: Mapping[str, str]) -> Pool:
    site = tags.get("site", "").lower()
    # A pseudonymised export names the server, but not the game.
    if _LICHESS_GAME.search(site) or (site == "lichess.org" and "gameurl" not in tags):
        return Pool.LICHESS
    return Pool.CHESS_COM if "chess.com" in site else Pool.OTHER


def _game_id(tags: Mapping[str, str]) -> str:
    site = tags.get("site", "")
    found = (
        _BROADCAST_GAME.search(tags.get("gameurl", site))
        or _LICHESS_GAME.search(site)
        or _EXPORTED_ID.fullmatch(tags.get("gameid", ""))
    )
    return found[1] if found else ""


def _ending(
    tags: Mapping[str, str], marker: str | None, doubts: list[str]
) -> tuple[str, str | None]:
    """The result and its reason, from the tag or else the marker after the moves.

    A game may be over with none of the three results, as after a double forfeit. What was written
    is then the reason.
    """
    written = [plain(text).replace(" ", "") for text in (tags.get("result", "*"), marker or "*")]
    results = [_RESULTS[text] for text in written if text in _RESULTS]
    odd = [text for text in written if _ODD_RESULT.fullmatch(text) and text not in _RESULTS]
    if len(set(results)) > 1:
        doubts.append(f'Result "{tags["result"]}" is used, though the moves end with {marker}')
    elif written[0] not in (ONGOING, *_RESULTS, *odd):
        doubts.append(f'Result "{tags["result"]}" is not understood')
    if results and written[0] not in odd:
        return results[0], tags.get("termination", "").lower() or None
    return ONGOING, odd[0] if odd else None


def _player(tags: Mapping[str, str], side: str, doubts: list[str]) -> Player:
    colour = side.lower()
    rating = parse_rating(text := tags.get(f"{colour}elo", ""))
    if not rating and has_number(text):
        doubts.append(f'{side}Elo "{text}" is left out, as it is not a rating such as 2410')
    return Player(
        tags.get(colour, "?"),
        rating,
        tags.get(f"{colour}title", "").upper() or None,
        tags.get(f"{colour}berserk", "").lower() == "true",
        tags.get(f"{colour}team"),
        parse_fide_id(tags.get(f"{colour}fideid", "")),
    )


def _board_in_round(text: str) -> str | None:
    return board[1] if (board := _ROUND_AND_BOARD.fullmatch(text)) else None


def _date(
    tags: Mapping[str, str], names: tuple[str, ...], conventions: Conventions, doubts: list[str]
) -> str | None:
    troubles = []
    for name in names:
        text = tags.get(name.lower(), "")
        try:
            if date := parse_date(text, conventions.date_order):
                return date
        except ValueError as error:
            troubles.append(f'{name} "{text}" is left out, as it {error}')
    doubts += troubles[:1]
    return None
