"""What one game says about one of its players, as `evidence` events."""

from collections import defaultdict
from collections.abc import Iterable, Sequence, Set
from dataclasses import replace
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from kibitzd_models.game import Game, Player, Turn
from kibitzd_models.io.pgn_reader import pairing_id
from kibitzd_models.predictors.bundle import ModelBundle
from kibitzd_models.predictors.protocol import Forecast
from kibitzd_models.profiles.identity_scorer import IdentityScorer
from kibitzd_models.profiles.profile import Profile
from kibitzd_pipelines.events import Evidence, EvidenceKind, Resemblance, event_id

# Evidence on a running game is given this often.
EVERY_PLIES = 20
_MIN_LIKE_GAMES = 10
_RIVALS = 12


class PlayerGame(NamedTuple):
    """One side of a game, as far as it has gone."""

    game: Game
    white: bool
    seen: str  # when the game was first seen; it orders games that began at the same time
    on_disk: bool = False  # If so, `seen` is only its place in the files, and stands for no date.

    @classmethod
    def both(cls, game: Game, seen: str, *, on_disk: bool = False) -> "list[PlayerGame]":
        """The sides that a person of known name plays."""
        sides = (cls(game, white, seen, on_disk) for white in (True, False))
        return [side for side in sides if side.player.named and not side.player.bot]

    @property
    def player(self) -> Player:
        return self.game.white if self.white else self.game.black

    @property
    def opponent(self) -> Player:
        return self.game.black if self.white else self.game.white

    @property
    def turns(self) -> list[Turn]:
        return self.game.turns_of(self.white)

    def rerated(self, rating: int | None) -> "PlayerGame":
        player = replace(self.player, rating=rating)
        game = replace(self.game, white=player) if self.white else replace(self.game, black=player)
        return self._replace(game=game)

    def stages(self) -> "list[PlayerGame]":
        """As it stood each time that the daemon would have given evidence. The last is itself."""
        cuts = range(EVERY_PLIES, len(self.game.moves), EVERY_PLIES)
        return [*(self._replace(game=self.game.cut(plies)) for plies in cuts), self]

    def evidence(self, kind: EvidenceKind, moves: int = 0, **findings: Any) -> Evidence:
        """With no findings, it withdraws whatever was said of this player in this game."""
        game = self.game
        return Evidence(
            id=event_id(Evidence, game.id, game.moves, self.player.key, kind, game.over, moves),
            player=self.player.name,
            kind=kind,
            game=game.id,
            colour="white" if self.white else "black",
            opponent=self.opponent.name,
            speed=game.speed,
            began=game.began or ("" if self.on_disk else self.seen),
            seen=self.seen,
            plies=len(game.moves),
            final=game.over,
            moves=moves,
            **findings,
        )


def predict_games(
    player_games: Sequence[PlayerGame], reference: ModelBundle
) -> list[list[Forecast]]:
    """What was to be expected at each side's turns."""
    turns = [player_game.turns for player_game in player_games]
    forecasts = iter(reference.predict([turn for some in turns for turn in some]))
    return [list(islice(forecasts, len(some))) for some in turns]


def comparable(profile: Profile, game: Game) -> bool:
    """People open differently at other speeds, and a profile proves nothing on its own games."""
    alike = profile.metadata.speeds.get(game.speed, 0) >= _MIN_LIKE_GAMES
    return alike and not profile.has_seen(game)


def identity_evidence(
    player_game: PlayerGame, identity_scorer: IdentityScorer, place: int
) -> Evidence:
    """Against the profile at that place in the identity scorer's profile index."""
    profiles, speed = identity_scorer.profile_index.profiles, player_game.game.speed
    if not comparable(profiles[place], player_game.game):
        return player_game.evidence("identity")
    clock = identity_scorer.clock(speed)
    overall = identity_scorer.overall(clock)
    rivals = [rival for rival in np.argsort(-overall)[:_RIVALS].tolist() if rival != place]
    metadata = profiles[place].metadata
    scores = _rounded(identity_scorer.book[place], identity_scorer.style[place], clock[place])
    usual = _rounded(metadata.usual_book, metadata.usual_style, metadata.restlessness)
    named = {
        profiles[r].metadata.name: round(float(overall[r]), 1) for r in rivals if overall[r] > 0
    }
    found = Resemblance(named, *scores, *usual)
    return player_game.evidence("identity", identity_scorer.moves, identity=found)


def _rounded(*numbers: float) -> list[float]:
    return [round(float(number), 3) for number in numbers]


def games_by_player(
    games: Iterable[Game], keys: Set[str] | None = None
) -> dict[str, list[PlayerGame]]:
    """Each player's games, once each, in the order they began or else in the order given.

    A game in which the player made no move is left out.
    """
    player_games: dict[str, dict[str, PlayerGame]] = defaultdict(dict)
    for number, game in enumerate(games):
        if keys is None or game.white.key in keys or game.black.key in keys:
            game = replace(game, id=game.id or pairing_id(replace(game, reason="stored")))
            for player_game in PlayerGame.both(game, f"{number:012}", on_disk=True):
                if (keys is None or player_game.player.key in keys) and player_game.turns:
                    player_games[player_game.player.key].setdefault(game.id, player_game)
    return {
        key: sorted(
            some.values(), key=lambda player_game: (player_game.game.began, player_game.seen)
        )
        for key, some in player_games.items()
    }
