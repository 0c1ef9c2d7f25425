"""Has Stockfish examine one side of a game, and turns the findings into evidence."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from math import isnan

import chess

from kibitzd_models.assistance.detector import AssistanceDetector
from kibitzd_models.assistance.examination import (
    ExaminedPosition,
    candidate_turns,
    search_effort,
)
from kibitzd_models.assistance.examined_move import ExaminedMove
from kibitzd_models.assistance.features import Conditions, counted_loss
from kibitzd_models.assistance.think_times import clock_oddity
from kibitzd_models.engine.stockfish import Searcher
from kibitzd_models.game import Game, Turn
from kibitzd_models.predictors.bundle import ModelBundle
from kibitzd_pipelines.events import EngineMatch, Evidence, Examination, TellingMove
from kibitzd_pipelines.fair_play.evidence import PlayerGame
from kibitzd_pipelines.fair_play.ratings import Rating, with_ratings

RARE_P = 0.1
_MIN_RARE_RISK = 0.01  # Where every move is as good as another, a rare one means nothing.
_RARE_MOVES = 3

# The examined moves of a running game, by a hash of the players and the moves up to each.
MoveCache = dict[int, ExaminedMove | None]


@dataclass(frozen=True)
class Examiner:
    """For any number of threads."""

    model: ModelBundle
    detector: AssistanceDetector
    searcher: Searcher
    engine: str
    version: str  # of kibitzd
    fallback_ratings: Mapping[str, Rating] = field(default_factory=dict)

    def evidence(self, side: PlayerGame, cache: MoveCache | None = None) -> Evidence:
        """It blocks, and raises `EngineError` if the engine fails."""
        side, rating = with_ratings(side, self.fallback_ratings)
        moves = list(self._examine(side, {} if cache is None else cache))
        turns = side.turns if side.game.over else []
        oddity = clock_oddity(turns, self.model.predict(turns))
        return self.score(side, rating, moves, oddity)

    def score(
        self, side: PlayerGame, rating: Rating, moves: Sequence[ExaminedMove], oddity: float = 0
    ) -> Evidence:
        """The evidence from moves that have been examined already."""
        game, conditions = side.game, Conditions.of(side.game, rating.value)
        scored = self.detector.score(moves, conditions, self.engine)
        reason = self._why_uncalibrated(conditions, rating)
        dispersion = self.detector.expectations.loss_dispersion
        examination = Examination(
            version=self.version,
            engine=self.engine,
            nodes=search_effort(game.speed).nodes,
            network=self.model.network_version,
            detector=self.detector.version,
            category=conditions.category,
            calibration_players=0 if reason else scored.calibration_players,
            uncalibrated_because=reason,
            rating=rating.value,
            rating_source=rating.source,
            excess=_rounded(scored.excess.sum()),
            player_spread=_rounded(scored.player_spread),
            match_variance=_rounded(scored.match_p @ (1 - scored.match_p)),
            lost_variance=_rounded(dispersion * scored.expected_lost.sum()),
            event=game.event,
            round=game.round,
            result=game.result,
            opponent_rating=side.opponent.rating,
            start_fen=game.start_fen,
            chess960=game.chess960,
            line=" ".join(game.moves),
            examined=list(moves),
            move_excess=list(map(_rounded, scored.excess)),
            match_p=list(map(_rounded, scored.match_p)),
            expected_lost=list(map(_rounded, scored.expected_lost)),
        )
        by_weight = sorted(zip(scored.log_odds, moves, strict=True), key=lambda pair: -pair[0])
        rare = [(move, weight) for weight, move in by_weight if is_rare(move) and weight > 0]
        found = EngineMatch(
            weight=_rounded(scored.log_odds.sum()),
            clock=_rounded(oddity),
            matches=sum(move.matched for move in moves),
            expected_matches=_rounded(scored.match_p.sum()),
            win_chance_lost=_rounded(sum(map(counted_loss, moves))),
            expected_win_chance_lost=_rounded(scored.expected_lost.sum()),
            telling=[_telling_move(game, *one) for one in rare[:_RARE_MOVES]],
            examination=examination,
        )
        return side.evidence("assistance", len(moves), assistance=found)

    def _examine(self, side: PlayerGame, cache: MoveCache) -> Iterator[ExaminedMove]:
        game = side.game
        turns = {
            hash((game.start_fen, game.white, game.black, game.moves[: turn.plies + 1])): turn
            for turn in candidate_turns(side.turns)
        }
        new = {key: turn for key, turn in turns.items() if key not in cache}
        forecasts = self.model.predict(list(new.values()))
        for (key, turn), forecast in zip(new.items(), forecasts, strict=True):
            position = ExaminedPosition.of(turn, forecast, self.model.book, self.searcher)
            cache[key] = position.examine(turn.played, self.searcher) if position else None
        return (move for key in turns if (move := cache[key]))

    def _why_uncalibrated(self, conditions: Conditions, rating: Rating) -> str | None:
        if self.detector.network != self.model.network_version:
            return "the detector was fitted to another network"
        if not self.detector.is_calibrated(conditions.category, self.engine):
            return f"{conditions.category} games were not calibrated with {self.engine}"
        return "the player has no rating" if rating.source == "assumed" else None


def is_rare(move: ExaminedMove) -> bool:
    """Whether it is the engine's choice, few people find it, and the usual moves are worse."""
    return move.matched and move.p < RARE_P and move.risk >= _MIN_RARE_RISK


def _telling_move(game: Game, move: ExaminedMove, weight: float) -> TellingMove:
    board, think_s = game.board(move.ply - 1), Turn(game, move.ply - 1).think_s
    san = board.san(chess.Move.from_uci(move.uci))
    taken_s = None if isnan(think_s) else round(think_s, 1)
    return TellingMove(move.ply, san, board.fen(), move.p, taken_s, _rounded(weight))


def _rounded(number: float) -> float:
    return round(float(number), 4)
