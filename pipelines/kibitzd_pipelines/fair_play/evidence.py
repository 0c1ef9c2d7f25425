"""What one game says about one of its players, as `evidence` events."""

from collections import defaultdict
from collections.abc import Iterable, Sequence, Set
from dataclasses import replace
from itertools import islice
from math import isnan, nan
from typing import Any, NamedTuple

import chess
import numpy as np

from kibitzd_models.assistance import engine_match
from kibitzd_models.assistance.engine_match import MoveMatch
from kibitzd_models.engine.stockfish import Query, Searcher
from kibitzd_models.game import Game, Player, Turn
from kibitzd_models.io.pgn_reader import pairing_id
from kibitzd_models.predictors.bundle import ModelBundle
from kibitzd_models.predictors.protocol import Forecast
from kibitzd_models.profiles.identity_scorer import IdentityScorer
from kibitzd_models.profiles.profile import Profile
from kibitzd_pipelines.events import (
    EngineMatch,
    Evidence,
    EvidenceKind,
    Resemblance,
    TellingMove,
    event_id,
)

# Evidence on a running game is given this often.
EVERY_PLIES = 20
_MIN_LIKE_GAMES = 10
_RIVALS, _KEY_MOVES = 12, 3


class PlayerGame(NamedTuple):
    """One side of a game, as far as it has gone."""

    game: Game
    white: bool
    seen: str  # when the game was first seen; it orders games that began at the same time
    on_disk: bool = False  # If so, `seen` is only its place in the files, and stands for no date.

    @classmethod
    def both(cls, game: Game, seen: str, *, on_disk: bool = False) -> "list[PlayerGame]":
        """Those at which a person of known name sits."""
        player_games = (cls(game, white, seen, on_disk) for white in (True, False))
        return [
            player_game
            for player_game in player_games
            if player_game.player.named and not player_game.player.bot
        ]

    @property
    def player(self) -> Player:
        return self.game.white if self.white else self.game.black

    @property
    def turns(self) -> list[Turn]:
        return self.game.turns_of(self.white)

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
            opponent=(game.black if self.white else game.white).name,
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
    """What was to be expected at each seat's turns."""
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


class AssistanceAnalyser:
    """Of one side's moves by Stockfish. As the game goes on, only new moves are searched."""

    def __init__(self, reference: ModelBundle, searcher: Searcher) -> None:
        self._reference, self._searcher = reference, searcher
        self._marks: dict[
            int, MoveMatch | None
        ] = {}  # by the hash of the game up to and with the move

    def evidence(self, player_game: PlayerGame) -> Evidence:
        """It blocks, and raises `EngineError` if the engine fails."""
        turns = player_game.turns
        forecasts = self._reference.predict(turns)
        marks = list(self.marks(turns, forecasts).values())
        return assistance_evidence(
            player_game, marks, clock_oddity(turns, forecasts) if player_game.game.over else 0
        )

    def marks(self, turns: Sequence[Turn], forecasts: Sequence[Forecast]) -> dict[int, MoveMatch]:
        """Of the moves that count, by their places in `turns`."""
        marks = {}
        for index in engine_match.choose_turns(turns, forecasts, self._reference.book):
            turn = turns[index]
            line = hash((turn.game.start_fen, turn.mover, turn.game.moves[: turn.plies + 1]))
            if line not in self._marks:
                self._marks[line] = self.mark(turn, forecasts[index], turn.played)
            if mark := self._marks[line]:
                marks[index] = mark
        return marks

    def mark(self, turn: Turn, intuition: Forecast, uci: str) -> MoveMatch | None:
        """Of any move at that turn. None if the game is decided."""
        search = self._searcher(Query.of(turn))
        refined = self._reference.refine(turn, intuition, search) or intuition
        return engine_match.match_move(turn, refined, search, uci)


def clock_oddity(turns: Sequence[Turn], forecasts: Sequence[Forecast]) -> float:
    expected = [nan if forecast.think_s is None else forecast.think_s for forecast in forecasts]
    return engine_match.clock_oddity(np.array([t.think_s for t in turns]), np.array(expected))


def assistance_evidence(
    player_game: PlayerGame, marks: Sequence[MoveMatch], oddity: float
) -> Evidence:
    weighty = sorted((mark for mark in marks if mark.weight > 0), key=lambda mark: -mark.weight)
    weight, clock, expected_matches, lost, expected_lost = _rounded(
        sum(mark.weight for mark in marks),
        oddity,
        sum(mark.match_p for mark in marks),
        sum(mark.lost for mark in marks),
        sum(mark.expected_lost for mark in marks),
    )
    found = EngineMatch(
        weight=weight,
        clock=clock,
        matches=sum(mark.matched for mark in marks),
        expected_matches=expected_matches,
        win_chance_lost=lost,
        expected_win_chance_lost=expected_lost,
        telling=[_key_move(player_game.game, mark) for mark in weighty[:_KEY_MOVES]],
    )
    return player_game.evidence("assistance", len(marks), assistance=found)


def _key_move(game: Game, mark: MoveMatch) -> TellingMove:
    board, think_s = game.board(mark.ply - 1), Turn(game, mark.ply - 1).think_s
    p, weight = _rounded(mark.p, mark.weight)
    san = board.san(chess.Move.from_uci(mark.uci))
    taken_s = None if isnan(think_s) else round(think_s, 1)
    return TellingMove(mark.ply, san, board.fen(), p, taken_s, weight)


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
