"""How the predictions fare, hour by hour, and whether they have stopped meaning what they say."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from math import log, sqrt

import msgspec
import structlog

from kibitzd_models.game import Game
from kibitzd_pipelines.events import Calls, GameSummary, Stage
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
    shadow: bool = False


class Sums(msgspec.Struct, array_like=True):
    moves: int = 0
    hits: int = 0
    stated: float = 0  # the hits that the model expected
    known: int = 0  # moves whose chance is known, which are all that the log loss covers
    log_loss: float = 0

    def add(self, other: "Sums") -> None:
        for name in self.__struct_fields__:
            setattr(self, name, getattr(self, name) + getattr(other, name))


class SharedPositions(msgspec.Struct, array_like=True):
    """The positions of one game and rating band that exactly these models predicted."""

    rating: str
    speed: str
    models: list[str]  # the main one first; `hits` and `log_loss` have a sum for each
    moves: int
    hits: list[int]
    log_loss: list[float]


class GameScore(msgspec.Struct, array_like=True):
    """One daemon's account of one game."""

    game: str
    seen: str
    seq: int
    precedence: str
    sums: list[tuple[Group, Sums]]
    # 0.1.0 stored none of these.
    played: str = ""  # when the game began, if that is known
    cut_offs: dict[str, str] = {}  # by model
    shared: list[SharedPositions] = []  # only if there were shadows


class ScoreboardRow(msgspec.Struct):
    window: str  # the hour or day in which the games were first seen
    model: str
    stage: Stage
    rating: str
    speed: str
    shadow: bool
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
        game, models = summary.record.game(), (*summary.calls, *summary.shadows)
        card = GameScore(
            *(summary.game, summary.seen, summary.seq, precedence(summary), _sums(summary, game)),
            played=game.began,
            cut_offs={calls.model: calls.cut_off for calls in models if calls.cut_off},
            shared=_shared(summary, game) if summary.shadows else [],
        )
        scores[key] = msgspec.json.encode(card)


def model_label(model: str, *, shadow: bool) -> str:
    return f"{model} (shadow)" if shadow else model


def _sums(summary: GameSummary, game: Game) -> list[tuple[Group, Sums]]:
    sums, sides, speed = defaultdict[Group, Sums](Sums), game.players_at(0), game.speed
    for shadow, calls in _all_calls(summary):
        totals = [Sums(), Sums()]
        for ply, uci, p, played_p in zip(
            calls.ply, calls.uci, calls.p, calls.played_p, strict=True
        ):
            own = totals[(ply - 1) % 2]
            own.moves, own.stated = own.moves + 1, own.stated + p
            own.hits += uci == game.moves[ply - 1]
            if played_p is not None:
                own.known, own.log_loss = own.known + 1, own.log_loss + _log_loss(played_p)
        for side, own in zip(sides, totals, strict=True):
            if own.moves and not side.bot:
                sums[Group(calls.model, calls.stage, _band(side.rating), speed, shadow)].add(own)
    return list(sums.items())


def _shared(summary: GameSummary, game: Game) -> list[SharedPositions]:
    """Shadows have no engine, so they are compared with the main model's intuition."""
    by_ply = defaultdict[int, list[tuple[bool, str, bool, float]]](list)
    for shadow, calls in _all_calls(summary):
        label = model_label(calls.model, shadow=shadow)
        for ply, uci, played_p in zip(calls.ply, calls.uci, calls.played_p, strict=True):
            if calls.stage == "intuition" and played_p is not None:
                by_ply[ply].append((shadow, label, uci == game.moves[ply - 1], played_p))
    groups: dict[tuple[str, ...], SharedPositions] = {}
    for ply, results in by_ply.items():
        is_shadow, labels, hits, played = zip(*sorted(results), strict=True)
        if is_shadow[0] or (mover := game.players_at(ply - 1)[0]).bot:
            continue
        rating, count = _band(mover.rating), len(labels)
        empty = SharedPositions(rating, game.speed, list(labels), 0, [0] * count, [0] * count)
        group = groups.setdefault((rating, *labels), empty)
        group.moves += 1
        for place in range(count):
            group.hits[place] += hits[place]
            group.log_loss[place] += _log_loss(played[place])
    return list(groups.values())


def _all_calls(summary: GameSummary) -> list[tuple[bool, Calls]]:
    """Each with whether it is a shadow's."""
    return [(False, one) for one in summary.calls] + [(True, one) for one in summary.shadows]


def _log_loss(played_p: float) -> float:
    return -log(max(played_p, 1e-9))


def _band(rating: int | None) -> str:
    low = (rating or 0) // _BAND * _BAND
    return f"{low}-{low + _BAND - 1}" if rating else "unrated"


def best_accounts(cards: Iterable[GameScore]) -> list[GameScore]:
    """One for each game, of those that several daemons or replays gave."""
    best: dict[str, GameScore] = {}
    for card in cards:
        rival = best.setdefault(card.game, card)
        if (card.precedence, -card.seq) < (rival.precedence, -rival.seq):
            best[card.game] = card
    return [best[game] for game in sorted(best)]


def scoreboard(cards: Iterable[GameScore], window_chars: int) -> Iterator[ScoreboardRow]:
    """A window is so many characters of a time: 13 for an hour, 10 for a day, 0 for all."""
    games = defaultdict[tuple[str, Group], int](int)
    totals = defaultdict[tuple[str, Group], Sums](Sums)
    for card in best_accounts(cards):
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
    """Returns how many of the main model's groups are drifting."""
    drifting = [line for line in scoreboard(cards, 0) if line.drifting and not line.shadow]
    for line in drifting:
        structlog.get_logger().warning(
            "predictions are drifting; see `kibitzd scoreboard`, and consider `kibitzd retrain`",
            **{
                name: getattr(line, name)
                for name in ("model", "stage", "rating", "speed", "top1", "stated_top1")
            },
        )
    return len(drifting)
