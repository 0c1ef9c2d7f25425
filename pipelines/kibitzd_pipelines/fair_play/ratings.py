"""The rating that a player is measured against, where a game does not state one."""

from collections.abc import Mapping, Sequence
from statistics import median_low
from typing import NamedTuple

from kibitzd_models.game import Player
from kibitzd_pipelines.events import RatingSource
from kibitzd_pipelines.fair_play.evidence import PlayerGame

_LAST_RESORT = 1800


class Rating(NamedTuple):
    value: int
    source: RatingSource


def fallback_ratings(
    listed: Sequence[Player], games: Mapping[str, Sequence[PlayerGame]]
) -> dict[str, Rating]:
    """By player's key: the entry list's, or that of other games, or the opponents' median."""
    ratings = {
        player.key: Rating(player.rating, "entry list") for player in listed if player.rating
    }
    for key, sides in games.items():
        if own := [side.player.rating for side in sides if side.player.rating]:
            ratings.setdefault(key, Rating(median_low(own), "other games"))
    known = dict(ratings)
    for key in games.keys() - known.keys():
        others = [_rating(side.opponent, known) for side in games[key]]
        if values := [rating.value for rating in others if rating]:
            ratings[key] = Rating(median_low(values), "assumed")
    return ratings


def with_ratings(side: PlayerGame, fallbacks: Mapping[str, Rating]) -> tuple[PlayerGame, Rating]:
    """The game with any missing ratings filled in, and the rating of that side's player."""
    theirs = _rating(side.opponent, fallbacks)
    own = _rating(side.player, fallbacks) or Rating(
        theirs.value if theirs else _LAST_RESORT, "assumed"
    )
    if theirs:
        side = side._replace(white=not side.white).rerated(theirs.value)._replace(white=side.white)
    return side.rerated(own.value), own


def _rating(player: Player, fallbacks: Mapping[str, Rating]) -> Rating | None:
    return Rating(player.rating, "game") if player.rating else fallbacks.get(player.key)
