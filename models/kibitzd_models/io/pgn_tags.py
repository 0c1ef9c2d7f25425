"""What a game's tags say: who played, when, how fast, and how it ended."""

import re
from collections.abc import Mapping
from math import log

from kibitzd_models.game import ONGOING, Game, Player, Pool
from kibitzd_models.game.time_control import TimeControl, possible_time_controls
from kibitzd_models.io.conventions import Conventions
from kibitzd_models.io.dates import parse_date, parse_time
from kibitzd_models.io.pgn_syntax import RawGame, plain

_LICHESS_GAME = re.compile(r"lichess\.org/(\w{8})(?:\w{4})?(?:/white|/black)?$")
_BROADCAST_GAME = re.compile(r"/broadcast/[^/]+/[^/]+/(\w{8}/\w{8})$")
_RATING = re.compile(r"(\d)[,.\s']?(\d{3})(?:[.,]0+)?\??|(\d{3})(?:[.,]0)?\??", re.ASCII)
_FIDE_ID = re.compile(r"(\d{1,12})(?:\.0)?", re.ASCII)
_ROUND_AND_BOARD = re.compile(r"\d+\.(\d+(?:\.\d+)*)", re.ASCII)
_RESULTS = {"1-0": "1-0", "1:0": "1-0", "+/-": "1-0", "0-1": "0-1", "0:1": "0-1", "-/+": "0-1"}
_RESULTS |= {"+--": "1-0", "--+": "0-1"}
_RESULTS |= dict.fromkeys(("1/2-1/2", "1/2", "0.5-0.5", "1/2:1/2"), "1/2-1/2")


def read_tags(raw: RawGame, conventions: Conventions) -> tuple[Game, list[str]]:
    """The game without its moves, and a sentence on each tag that could not be read for sure."""
    tags = {tag: value for tag, value in raw.tags.items() if value.strip("?.-")}
    site, doubts = tags.get("site", ""), list[str]()
    broadcast = _BROADCAST_GAME.search(tags.get("gameurl", site))
    online = _LICHESS_GAME.search(site)
    pool = Pool.LICHESS if online else Pool.CHESS_COM if "chess.com" in site.lower() else Pool.OTHER
    stated = plain(tags.get("result", "")).replace(" ", "")
    result = _RESULTS.get(stated) or _RESULTS.get(raw.result or "", ONGOING)
    reason = tags.get("termination", "").lower() or None if result != ONGOING else None
    if result == ONGOING and raw.result not in (None, ONGOING):
        reason = raw.result  # over, but not with one of the three results: a double forfeit, say
    time = parse_time(tags.get("utctime", ""))
    game = Game(
        id=broadcast[1] if broadcast else online[1] if online else "",
        white=_player(tags, "white"),
        black=_player(tags, "black"),
        time_control=_time_control(tags.get("timecontrol", ""), raw, pool, conventions, doubts),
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


def _player(tags: Mapping[str, str], colour: str) -> Player:
    rating = _RATING.fullmatch(plain(tags.get(f"{colour}elo", "")).replace("\xa0", " "))
    fide_id = _FIDE_ID.fullmatch(tags.get(f"{colour}fideid", ""))
    return Player(
        tags.get(colour, "?"),
        int("".join(rating.groups(""))) or None if rating else None,
        tags.get(f"{colour}title", "").upper() or None,
        tags.get(f"{colour}berserk", "").lower() == "true",
        tags.get(f"{colour}team"),
        int(fide_id[1]) or None if fide_id else None,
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


def _time_control(
    text: str, raw: RawGame, pool: Pool, conventions: Conventions, doubts: list[str]
) -> TimeControl | None:
    if pool is Pool.OTHER and conventions.time_control:
        return conventions.time_control
    candidates = possible_time_controls(text, online=pool is not Pool.OTHER)
    # The first reading only, so that a game read live and read afterwards agree.
    if first_s := raw.left_s.get(0):
        return min(candidates, key=lambda c: _mismatch(c, first_s), default=None)
    fix = "pass --time-control, as in 25min+10s"
    if raw.moves and len(candidates) > 1:
        base_s = candidates[0].base_s
        taken = (
            f"{base_s / 60:g} minutes" if base_s > candidates[1].base_s else f"{base_s:g} seconds"
        )
        doubts.append(
            f'TimeControl "{text}" may be in seconds or minutes, and no clock says which; '
            f"it is taken to be {taken}; otherwise {fix}"
        )
    elif raw.moves and text and not candidates and pool is Pool.OTHER:
        doubts.append(f'TimeControl "{text}" is not understood; {fix}')
    return candidates[0] if candidates else None


def _mismatch(control: TimeControl, first_s: float) -> float:
    return abs(log((control.base_s + control.increment_s) / first_s))
