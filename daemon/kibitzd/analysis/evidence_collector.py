"""Gives evidence on the players of each game: now and then, after a correction, and at the end."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from kibitzd.analysis.messages import Predicted
from kibitzd.tracking.messages import Abandoned, Change, Corrected, Ended, HeadersChanged, Moved
from kibitzd_models.game import Game, player_key
from kibitzd_models.predictors.protocol import Forecast
from kibitzd_models.profiles.identity_scorer import IdentityScorer
from kibitzd_models.profiles.index import ProfileIndex
from kibitzd_models.profiles.observed_moves import ObservedMoves
from kibitzd_models.profiles.personalizer import Personalizer
from kibitzd_pipelines.events import Evidence, EvidenceKind
from kibitzd_pipelines.fair_play.evidence import EVERY_PLIES, PlayerGame, identity_evidence
from kibitzd_pipelines.storage.analysis_queue import AnalysisQueue


@dataclass(slots=True)
class _GameState:
    on_analysis_queue: bool = False
    identity_scorers: dict[bool, IdentityScorer] = field(default_factory=dict)
    # The reference model's, by plies, for moves that no identity scorer has heard yet.
    forecasts: dict[int, Forecast] = field(default_factory=dict)


class EvidenceCollector:
    """Weighs identity at once. Assistance takes the engine, and so goes on the `analysis_queue`.

    With `prompt`, the engine is known to keep up, and no word is given of games that await it.
    """

    def __init__(
        self, personalizer: Personalizer, analysis_queue: AnalysisQueue | None, *, prompt: bool
    ) -> None:
        self._personalizer, self._analysis_queue, self._prompt = (
            personalizer,
            analysis_queue,
            prompt,
        )
        self._states: dict[str, _GameState] = {}

    def observe(self, change: Change, seen: str) -> Iterator[Evidence]:
        game, plies = change.game, change.plies
        match change:
            case Predicted(refined=False, reference=Forecast() as forecast):
                self._state(game).forecasts[plies] = forecast
            case Moved() if plies % EVERY_PLIES == 0 and not game.over:
                yield from self._collect(game.cut(plies), seen)
            case Corrected():
                yield from self._start_again(game, game.cut(plies), seen)
            case HeadersChanged(was=Game() as was) if (was.white, was.black) != (
                game.white,
                game.black,
            ):
                # Ratings and names bear on every move.
                yield from self._start_again(was, game if was.over else game.cut(plies), seen)
            case Ended() | Abandoned():
                yield from self._collect(game, seen) if plies else ()
                self._states.pop(game.id, None)

    def _state(self, game: Game) -> _GameState:
        return self._states.setdefault(game.id, _GameState())

    def _start_again(self, old: Game, new: Game, seen: str) -> Iterable[Evidence]:
        """Whatever was said of the old game is replaced, or else withdrawn."""
        self._states.pop(old.id, None)
        if self._analysis_queue is not None:
            self._analysis_queue.remove(old.id)
        said = [
            player_game.evidence(kind)
            for player_game in PlayerGame.both(old.cut(0), seen)
            for kind in self._kinds(player_game, self._personalizer.profile_index)
            if old.over or len(old.moves) >= EVERY_PLIES
        ]
        if new.over or len(new.moves) >= EVERY_PLIES:
            said += self._collect(new, seen)
        if new.over:
            self._states.pop(new.id, None)
        return {(player_key(one.player), one.kind): one for one in said}.values()

    def _kinds(
        self, player_game: PlayerGame, profile_index: ProfileIndex
    ) -> Iterator[EvidenceKind]:
        if player_game.player.key in profile_index.places:
            yield "identity"
        if self._analysis_queue is not None:
            yield "assistance"

    def _collect(self, game: Game, seen: str) -> Iterator[Evidence]:
        profile_index, player_games = self._personalizer.profile_index, PlayerGame.both(game, seen)
        for player_game in player_games:
            if player_game.player.key in profile_index.places:
                yield self._identity(player_game, profile_index)
        if self._analysis_queue is not None and player_games:
            self._analysis_queue.add(game, seen)
            if not (self._prompt or self._state(game).on_analysis_queue):
                yield from (
                    player_game.evidence("assistance") for player_game in player_games
                )  # for their coverage
            self._state(game).on_analysis_queue = True

    def _identity(self, player_game: PlayerGame, profile_index: ProfileIndex) -> Evidence:
        state = self._state(player_game.game)
        identity_scorer = state.identity_scorers.get(player_game.white)
        if identity_scorer is None or identity_scorer.profile_index is not profile_index:
            identity_scorer = state.identity_scorers[player_game.white] = IdentityScorer(
                profile_index
            )
        if turns := player_game.turns[identity_scorer.moves :]:
            missing = [turn for turn in turns if turn.plies not in state.forecasts]
            again = self._personalizer.reference.predict(missing)
            state.forecasts.update(zip((turn.plies for turn in missing), again, strict=True))
            identity_scorer.add_moves(
                ObservedMoves.of(turns, [state.forecasts.pop(turn.plies) for turn in turns])
            )
        return identity_evidence(
            player_game, identity_scorer, profile_index.places[player_game.player.key]
        )
