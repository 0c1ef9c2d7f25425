"""Gives evidence on the players of each game: now and then, after a correction, and at the end."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from kibitzd.analysis.messages import Predicted
from kibitzd.tracking.messages import Change, Corrected, Described, Ended, Forgotten, Moved
from kibitzd_models.game import Game, player_key
from kibitzd_models.predictors.protocol import Forecast
from kibitzd_models.predictors.registry import reference_model
from kibitzd_models.profiles.identity_scorer import Witness
from kibitzd_models.profiles.index import Lineup
from kibitzd_models.profiles.observed_moves import Choices
from kibitzd_models.profiles.personalizer import Stylist
from kibitzd_pipelines.events import Evidence, Kind
from kibitzd_pipelines.fair_play.evidence import EVERY_PLIES, Seat, identity_evidence
from kibitzd_pipelines.storage.analysis_queue import Docket


@dataclass(slots=True)
class _Sitting:
    on_docket: bool = False
    witnesses: dict[bool, Witness] = field(default_factory=dict)
    # The reference model's, by plies, for moves that no witness has heard yet.
    forecasts: dict[int, Forecast] = field(default_factory=dict)


class Observer:
    """Weighs identity at once. Assistance takes the engine, and so goes on the `docket`.

    With `prompt`, the engine is known to keep up, and no word is given of games that await it.
    """

    def __init__(self, stylist: Stylist, docket: Docket | None, *, prompt: bool) -> None:
        self._stylist, self._docket, self._prompt = stylist, docket, prompt
        self._sittings: dict[str, _Sitting] = {}

    def observe(self, change: Change, seen: str) -> Iterator[Evidence]:
        game, plies = change.game, change.plies
        match change:
            case Predicted(refined=False, reference=Forecast() as forecast):
                self._sitting(game).forecasts[plies] = forecast
            case Moved() if plies % EVERY_PLIES == 0 and not game.over:
                yield from self._testify(game.cut(plies), seen)
            case Corrected():
                yield from self._start_again(game, game.cut(plies), seen)
            case Described(was=Game() as was) if (was.white, was.black) != (game.white, game.black):
                # Ratings and names bear on every move.
                yield from self._start_again(was, game if was.over else game.cut(plies), seen)
            case Ended() | Forgotten():
                yield from self._testify(game, seen) if plies else ()
                self._sittings.pop(game.id, None)

    def _sitting(self, game: Game) -> _Sitting:
        return self._sittings.setdefault(game.id, _Sitting())

    def _start_again(self, old: Game, new: Game, seen: str) -> Iterable[Evidence]:
        """Whatever was said of the old game is replaced, or else withdrawn."""
        self._sittings.pop(old.id, None)
        if self._docket is not None:
            self._docket.strike(old.id)
        said = [
            seat.evidence(kind)
            for seat in Seat.both(old.cut(0), seen)
            for kind in self._kinds(seat, self._stylist.lineup)
            if old.over or len(old.moves) >= EVERY_PLIES
        ]
        if new.over or len(new.moves) >= EVERY_PLIES:
            said += self._testify(new, seen)
        if new.over:
            self._sittings.pop(new.id, None)
        return {(player_key(one.player), one.kind): one for one in said}.values()

    def _kinds(self, seat: Seat, lineup: Lineup) -> Iterator[Kind]:
        if seat.player.key in lineup.places:
            yield "identity"
        if self._docket is not None:
            yield "assistance"

    def _testify(self, game: Game, seen: str) -> Iterator[Evidence]:
        lineup, seats = self._stylist.lineup, Seat.both(game, seen)
        for seat in seats:
            if seat.player.key in lineup.places:
                yield self._identity(seat, lineup)
        if self._docket is not None and seats:
            self._docket.enter(game, seen)
            if not (self._prompt or self._sitting(game).on_docket):
                yield from (seat.evidence("assistance") for seat in seats)  # for their coverage
            self._sitting(game).on_docket = True

    def _identity(self, seat: Seat, lineup: Lineup) -> Evidence:
        sitting = self._sitting(seat.game)
        witness = sitting.witnesses.get(seat.white)
        if witness is None or witness.lineup is not lineup:
            witness = sitting.witnesses[seat.white] = Witness(lineup)
        if turns := seat.turns[witness.moves :]:
            missing = [turn for turn in turns if turn.plies not in sitting.forecasts]
            again = reference_model().predict(missing)
            sitting.forecasts.update(zip((turn.plies for turn in missing), again, strict=True))
            witness.hear(Choices.of(turns, [sitting.forecasts.pop(turn.plies) for turn in turns]))
        return identity_evidence(seat, witness, lineup.places[seat.player.key])
