"""What is said of a position while its player thinks: refined odds, deeper steps and flags."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace

from kibitzd.analysis.messages import Analysed, FlagOverruled, ProspectFound, place
from kibitzd.analysis.positions import FIRST, OVERRULING_NODES, PositionState
from kibitzd.tracking.messages import Change
from kibitzd_models.brilliance.detector import (
    MAX_SHARE_FINDING,
    BrillianceDetector,
    Brilliancy,
    PositionPreview,
)
from kibitzd_models.brilliance.prefilter import AnalysedPosition
from kibitzd_models.brilliance.trap import FoundTrap
from kibitzd_models.engine.judgement import INACCURACY, MISTAKE
from kibitzd_models.engine.ladder import SearchLimit, Step, search_step
from kibitzd_models.engine.stockfish import Searcher
from kibitzd_models.predictors.bundle import ModelBundle
from kibitzd_models.predictors.refiner.steps import likeliest
from kibitzd_pipelines.events import FlagType


@dataclass(frozen=True)
class PositionAnalyser:
    """Methods that take a searcher block, and may be stopped and run again.

    The others take their results, update the position and return what is to be said.
    """

    bundles: Mapping[str, ModelBundle]  # by name; an earlier model still refines its own forecasts
    detector: BrillianceDetector
    limit: SearchLimit
    engine_name: str
    top_moves: int

    def add_odds(self, position: PositionState) -> None:
        """Does nothing until the position has its intuition and its first search."""
        intuition, search = position.intuition, position.searches.get(FIRST)
        if intuition and search and not position.latest:
            turn, forecast = intuition.turn, intuition.forecast
            refined = self.bundles[intuition.model].refine(turn, forecast, search)
            position.latest = AnalysedPosition(turn, forecast, refined, search)

    def refine(self, position: PositionState) -> list[Change]:
        """The refined prediction, if the model has a refiner."""
        self.add_odds(position)
        intuition, latest = position.intuition, position.latest
        if not (intuition and latest and latest.refined):
            return []
        turn, search = latest.turn, latest.search
        heads = self.bundles[intuition.model].heads
        outlook = heads.outlook(turn, latest.refined, Step.first(turn, search))
        best = search[-1][0]
        return [
            replace(intuition, forecast=latest.refined, refined=True, best=best, outlook=outlook)
        ]

    def search_step(self, position: PositionState, nodes: int, searcher: Searcher) -> Analysed:
        intuition = position.intuition
        assert intuition
        heads, turn = self.bundles[intuition.model].heads, intuition.turn
        first = position.search(FIRST, searcher)
        likely = heads.refine(turn, intuition.forecast, first)
        step = search_step(turn, nodes, likeliest(likely, self.top_moves), searcher)
        forecast = heads.refine_further(turn, intuition.forecast, first, step)
        return Analysed(
            *place(intuition),
            intuition.model,
            self.engine_name,
            step,
            forecast,
            heads.outlook(turn, forecast, step),
        )

    def record_step(self, position: PositionState, analysed: Analysed) -> Iterator[Change]:
        assert position.latest
        step = analysed.step
        position.searches[step.nodes] = step.search[-1:]
        position.latest = position.latest._replace(refined=analysed.forecast, search=step.search)
        yield analysed
        for kind, flag in position.flags.items():
            if flag and not _holds(flag, analysed):
                position.withdraw(kind)
                yield FlagOverruled(*place(analysed), analysed.plies + 1, kind)

    def preview(self, position: PositionState) -> Callable[[Searcher], PositionPreview] | None:
        """The search that confirms a brilliancy or a trap, if the position may hold one."""
        if self.limit.confirms and position.latest:
            return self.detector.preview(position.latest)
        return None

    def record_preview(self, position: PositionState, preview: PositionPreview) -> Iterator[Change]:
        found: dict[FlagType, Brilliancy | FoundTrap | None]
        found = {"opportunity": preview.brilliancy, "trap": preview.trap}
        for kind, flag in found.items():
            if flag and kind not in position.flags:
                position.flags[kind] = flag
                if kind == "opportunity":
                    position.at_opportunity = position.latest
                yield ProspectFound(*place(position.change), flag)


def _holds(flag: Brilliancy | FoundTrap, analysed: Analysed) -> bool:
    if isinstance(flag, Brilliancy) and analysed.forecast.of(flag.uci)[0] > MAX_SHARE_FINDING:
        return False
    if (step := analysed.step).nodes < OVERRULING_NODES:
        return True
    searched = {line.uci for line in step.lines}
    if isinstance(flag, Brilliancy):
        return flag.uci in searched and step.loss(flag.uci) < INACCURACY
    tempting = flag.losing_moves[0].uci
    return tempting not in searched or step.loss(tempting) >= MISTAKE
