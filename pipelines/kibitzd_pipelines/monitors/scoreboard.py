"""How the predictions fare, hour by hour, and whether they have stopped meaning what they say."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from math import log, sqrt

import msgspec
import structlog

from kibitzd_pipelines.events import GameSummary, Stage
from kibitzd_pipelines.storage.archive import precedence, summary_author
from kibitzd_pipelines.storage.database import Table

RECENT_GAMES = 5000  # in which a running process looks for drift
_BAND = 400
# Drift is a gap this large between the stated and the real hit rate, and too large for chance.
_DRIFT, _DRIFT_Z, _MIN_MOVES = 0.03, 4.5, 1000


class Group(msgspec.Struct, array_like=True, frozen=True, order=True):
    model: str
    stage: Stage
    rating: str
    speed: str


class Sums(msgspec.Struct, array_like=True):
    moves: int = 0
    hits: int = 0
    stated: float = 0  # the hits that the model expected
    known: int = 0  # moves whose chance is known, which are all that the log loss covers
    log_loss: float = 0

    def add(self, other: "Sums") -> None:
        for name in self.__struct_fields__:
            setattr(self, name, getattr(self, name) + getattr(other, name))


class GameScore(msgspec.Struct, array_like=True):
    """One daemon's account of one game."""

    game: str
    seen: str
    seq: int
    precedence: str
    sums: list[tuple[Group, Sums]]


class ScoreboardRow(msgspec.Struct):
    window: str  # the hour or day in which the games were first seen
    model: str
    stage: Stage
    rating: str
    speed: str
    games: int
    moves: int
    top1: float
    stated_top1: float
    log_loss: float | None
    drifting: bool


decode_game_score = msgspec.json.Decoder(GameScore).decode


def score_game(scores: Table, summary: GameSummary) -> None:
    """A card is replaced, never added to, so a repeat changes nothing. Keys sort by time."""
    key = "\n".join(map(str, (summary.seen, summary.game, *summary_author(summary))))
    if (stored := scores.get(key)) is None or decode_game_score(stored).seq < summary.seq:
        card = GameScore(
            summary.game, summary.seen, summary.seq, precedence(summary), _sums(summary)
        )
        scores[key] = msgspec.json.encode(card)


def _sums(summary: GameSummary) -> list[tuple[Group, Sums]]:
    game, sums = summary.record.game(), defaultdict[Group, Sums](Sums)
    sides, speed = game.players_at(0), game.speed
    for calls in summary.calls:
        totals = [Sums(), Sums()]
        for ply, uci, p, played_p in zip(
            calls.ply, calls.uci, calls.p, calls.played_p, strict=True
        ):
            own = totals[(ply - 1) % 2]
            own.moves, own.stated = own.moves + 1, own.stated + p
            own.hits += uci == game.moves[ply - 1]
            if played_p is not None:
                own.known, own.log_loss = own.known + 1, own.log_loss - log(max(played_p, 1e-9))
        for side, own in zip(sides, totals, strict=True):
            if own.moves and not side.bot:
                sums[Group(calls.model, calls.stage, _band(side.rating), speed)].add(own)
    return list(sums.items())


def _band(rating: int | None) -> str:
    low = (rating or 0) // _BAND * _BAND
    return f"{low}-{low + _BAND - 1}" if rating else "unrated"


def scoreboard(cards: Iterable[GameScore], window_chars: int) -> Iterator[ScoreboardRow]:
    """A window is so many characters of a time: 13 for an hour, 10 for a day, 0 for all."""
    best: dict[str, GameScore] = {}
    for card in cards:
        rival = best.setdefault(card.game, card)
        if (card.precedence, -card.seq) < (rival.precedence, -rival.seq):
            best[card.game] = card
    games = defaultdict[tuple[str, Group], int](int)
    totals = defaultdict[tuple[str, Group], Sums](Sums)
    for _, card in sorted(best.items()):
        for group, sums in card.sums:
            games[card.seen[:window_chars], group] += 1
            totals[card.seen[:window_chars], group].add(sums)
    for (window, group), sums in sorted(totals.items(), key=lambda item: item[0]):
        top1, stated = sums.hits / sums.moves, sums.stated / sums.moves
        gap = max(_DRIFT, _DRIFT_Z * sqrt(0.25 / sums.moves))
        yield ScoreboardRow(
            window,
            **msgspec.structs.asdict(group),
            games=games[window, group],
            moves=sums.moves,
            top1=round(top1, 4),
            stated_top1=round(stated, 4),
            log_loss=round(sums.log_loss / sums.known, 4) if sums.known else None,
            drifting=sums.moves >= _MIN_MOVES and abs(top1 - stated) > gap,
        )


def warn_of_drift(cards: Iterable[GameScore]) -> int:
    """Returns how many groups are drifting."""
    drifting = [line for line in scoreboard(cards, 0) if line.drifting]
    for line in drifting:
        structlog.get_logger().warning(
            "predictions are drifting; see `kibitzd scoreboard`, and consider `kibitzd retrain`",
            **{
                name: getattr(line, name)
                for name in (*Group.__struct_fields__, "top1", "stated_top1")
            },
        )
    return len(drifting)
