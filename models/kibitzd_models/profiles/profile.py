"""What is known of one player, and how it changes a forecast."""

import hashlib
from dataclasses import dataclass
from functools import cached_property

import msgspec

from kibitzd_models.arrays import Array
from kibitzd_models.game import Game, Turn, player_key
from kibitzd_models.predictors.protocol import Forecast, Shortlist
from kibitzd_models.predictors.scorer.opening_book import BOOK_PLIES, position_keys
from kibitzd_models.profiles.clock_model import ClockModel
from kibitzd_models.profiles.plans import Plans
from kibitzd_models.profiles.repertoire import Repertoire
from kibitzd_models.profiles.setups import SETUP_PLIES, setup_keys
from kibitzd_models.profiles.style import Style

_RECOGNISED_AT_PLY = 18


class ProfileMetadata(msgspec.Struct, frozen=True, kw_only=True):
    name: str
    network: str  # the version whose traits the style is made of
    speeds: dict[str, int]  # games at each
    first_date: str | None
    last_date: str | None
    # A game's mean score under the book and the style, on the latest games before they were added.
    usual_book: float
    usual_style: float
    restlessness: float
    fine_tuned: bool = False
    awaits_tuning: bool = False  # It was fine-tuned from an earlier network.

    @property
    def games(self) -> int:
        return sum(self.speeds.values())


@dataclass(frozen=True)
class Profile:
    metadata: ProfileMetadata
    repertoire: Repertoire
    style: Style
    plans: Plans
    tempo: ClockModel
    move_counts: Array  # for Chess2vec
    game_marks: Array

    @property
    def key(self) -> str:
        return player_key(self.metadata.name)

    @cached_property
    def mixture(self) -> tuple[Array, Array]:
        return self.repertoire.mixture()

    def has_seen(self, game: Game) -> bool:
        """Whether it was built from this game, which may still be in its opening."""
        return game_hash(game) in self.game_marks

    def personalize(self, turn: Turn, forecast: Forecast, shortlist: Shortlist | None) -> Forecast:
        """`shortlist` is the reference network's. Without it, style and plans are left out."""
        game, plies = turn
        moves, p, think = forecast.moves, forecast.p, forecast.think
        if shortlist:
            black, plans = not game.white_to_move(plies), self._planned(turn, shortlist)
            p = self.style.applied(forecast, shortlist, plies, black, plans)
        if plies < BOOK_PLIES:
            key, (own, rest) = position_keys(game, plies)[-1], self.mixture
            first, end = self.repertoire.keys.searchsorted((key, key + 1))
            if first < end:
                known = moves[:, None] == self.repertoire.moves[first:end]
                p = rest[first] * p + known @ own[first:end]
        if think is not None and game.time_control:
            think = think.with_median(self.tempo.adjust(think.median_s, game.speed, plies))
        order = (-p).argsort(kind="stable")
        return Forecast(moves[order], p[order], think, forecast.outcome)

    def _planned(self, turn: Turn, shortlist: Shortlist) -> Array | int:
        if turn.plies >= SETUP_PLIES:
            return 0
        return self.plans.leanings(setup_keys(*turn)[-1], shortlist.moves)


def game_hash(game: Game) -> int:
    """Not its id, which differs between a file and a live source."""
    metadata = (game.white.key, game.black.key, game.date, game.moves[:_RECOGNISED_AT_PLY])
    return int.from_bytes(hashlib.blake2b(repr(metadata).encode(), digest_size=7).digest())
