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
from kibitzd_models.assistance.engine_match import Mark
from kibitzd_models.engine.stockfish import Query, Searcher
from kibitzd_models.game import Game, Player, Turn
from kibitzd_models.io.pgn_reader import pairing_id
from kibitzd_models.predictors.bundle import Bundle
from kibitzd_models.predictors.protocol import Forecast
from kibitzd_models.profiles.identity_scorer import Witness
from kibitzd_models.profiles.profile import Profile
from kibitzd_pipelines.events import EngineMatch, Evidence, Kind, Resemblance, TellingMove, fact_id

# Evidence on a running game is given this often.
EVERY_PLIES = 20
_LEAST_LIKE_GAMES = 10
_RIVALS, _TELLING = 12, 3


class Seat(NamedTuple):
    """One side of a game, as far as it has gone."""

    game: Game
    white: bool
    seen: str  # when the game was first seen; it orders games that began at the same time
    on_disk: bool = False  # If so, `seen` is only its place in the files, and stands for no date.

    @classmethod
    def both(cls, game: Game, seen: str, *, on_disk: bool = False) -> "list[Seat]":
        """Those at which a person of known name sits."""
        seats = (cls(game, white, seen, on_disk) for white in (True, False))
        return [seat for seat in seats if seat.player.named and not seat.player.bot]

    @property
    def player(self) -> Player:
        return self.game.white if self.white else self.game.black

    @property
    def turns(self) -> list[Turn]:
        return self.game.turns_of(self.white)

    def stages(self) -> "list[Seat]":
        """As it stood each time that the daemon would have given evidence. The last is itself."""
        cuts = range(EVERY_PLIES, len(self.game.moves), EVERY_PLIES)
        return [*(self._replace(game=self.game.cut(plies)) for plies in cuts), self]

    def evidence(self, kind: Kind, moves: int = 0, **findings: Any) -> Evidence:
        """With no findings, it withdraws whatever was said of this player in this game."""
        game = self.game
        return Evidence(
            id=fact_id(Evidence, game.id, game.moves, self.player.key, kind, game.over, moves),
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


def foresee(seats: Sequence[Seat], reference: Bundle) -> list[list[Forecast]]:
    """What was to be expected at each seat's turns."""
    turns = [seat.turns for seat in seats]
    forecasts = iter(reference.predict([turn for some in turns for turn in some]))
    return [list(islice(forecasts, len(some))) for some in turns]


def comparable(profile: Profile, game: Game) -> bool:
    """People open differently at other speeds, and a profile proves nothing on its own games."""
    alike = profile.facts.speeds.get(game.speed, 0) >= _LEAST_LIKE_GAMES
    return alike and not profile.has_seen(game)


def identity_evidence(seat: Seat, witness: Witness, place: int) -> Evidence:
    """Against the profile at that place in the witness's lineup."""
    profiles, speed = witness.lineup.profiles, seat.game.speed
    if not comparable(profiles[place], seat.game):
        return seat.evidence("identity")
    clock = witness.clock(speed)
    overall = witness.overall(clock)
    rivals = [rival for rival in np.argsort(-overall)[:_RIVALS].tolist() if rival != place]
    facts = profiles[place].facts
    scores = _rounded(witness.book[place], witness.style[place], clock[place])
    usual = _rounded(facts.usual_book, facts.usual_style, facts.restlessness)
    named = {profiles[r].facts.name: round(float(overall[r]), 1) for r in rivals if overall[r] > 0}
    found = Resemblance(named, *scores, *usual)
    return seat.evidence("identity", witness.moves, identity=found)


class Examination:
    """Of one side's moves by Stockfish. As the game goes on, only new moves are searched."""

    def __init__(self, reference: Bundle, searcher: Searcher) -> None:
        self._reference, self._searcher = reference, searcher
        self._marks: dict[int, Mark | None] = {}  # by the hash of the game up to and with the move

    def evidence(self, seat: Seat) -> Evidence:
        """It blocks, and raises `EngineError` if the engine fails."""
        turns = seat.turns
        forecasts = self._reference.predict(turns)
        marks = list(self.marks(turns, forecasts).values())
        return assistance_evidence(
            seat, marks, clock_oddity(turns, forecasts) if seat.game.over else 0
        )

    def marks(self, turns: Sequence[Turn], forecasts: Sequence[Forecast]) -> dict[int, Mark]:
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

    def mark(self, turn: Turn, intuition: Forecast, uci: str) -> Mark | None:
        """Of any move at that turn. None if the game is decided."""
        search = self._searcher(Query.of(turn))
        refined = self._reference.refine(turn, intuition, search) or intuition
        return engine_match.mark(turn, refined, search, uci)


def clock_oddity(turns: Sequence[Turn], forecasts: Sequence[Forecast]) -> float:
    expected = [nan if forecast.think_s is None else forecast.think_s for forecast in forecasts]
    return engine_match.clock_oddity(np.array([t.think_s for t in turns]), np.array(expected))


def assistance_evidence(seat: Seat, marks: Sequence[Mark], oddity: float) -> Evidence:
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
        telling=[_telling(seat.game, mark) for mark in weighty[:_TELLING]],
    )
    return seat.evidence("assistance", len(marks), assistance=found)


def _telling(game: Game, mark: Mark) -> TellingMove:
    board, think_s = game.board(mark.ply - 1), Turn(game, mark.ply - 1).think_s
    p, weight = _rounded(mark.p, mark.weight)
    san = board.san(chess.Move.from_uci(mark.uci))
    taken_s = None if isnan(think_s) else round(think_s, 1)
    return TellingMove(mark.ply, san, board.fen(), p, taken_s, weight)


def _rounded(*numbers: float) -> list[float]:
    return [round(float(number), 3) for number in numbers]


def seats_by_player(games: Iterable[Game], keys: Set[str] | None = None) -> dict[str, list[Seat]]:
    """Each player's games, once each, in the order they began or else in the order given.

    A game in which the player made no move is left out.
    """
    seats: dict[str, dict[str, Seat]] = defaultdict(dict)
    for number, game in enumerate(games):
        if keys is None or game.white.key in keys or game.black.key in keys:
            game = replace(game, id=game.id or pairing_id(replace(game, reason="stored")))
            for seat in Seat.both(game, f"{number:012}", on_disk=True):
                if (keys is None or seat.player.key in keys) and seat.turns:
                    seats[seat.player.key].setdefault(game.id, seat)
    return {
        key: sorted(some.values(), key=lambda seat: (seat.game.began, seat.seen))
        for key, some in seats.items()
    }
