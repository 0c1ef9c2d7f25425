"""What analysis adds to the stream of changes."""

from dataclasses import dataclass

from kibitzd.tracking.messages import REPLAY, Change
from kibitzd_models.brilliance.detector import Brilliancy
from kibitzd_models.brilliance.trap import Trap
from kibitzd_models.engine.judgement import Judgement
from kibitzd_models.engine.stockfish import EngineLine
from kibitzd_models.predictors.protocol import Forecast
from kibitzd_pipelines.events import Stage


@dataclass(frozen=True, slots=True)
class Predicted(Change):
    forecast: Forecast
    model: str
    current: bool  # the move was not yet known
    refined: bool = False
    reference: Forecast | None = None  # without the player's profile, if the forecast has it
    best: EngineLine | None = None  # Stockfish's, once it is refined

    @property
    def stage(self) -> Stage:
        return "refined" if self.refined else "intuition"

    @property
    def timely(self) -> bool:
        return self.current and self.feed.source != REPLAY


@dataclass(frozen=True, slots=True)
class Judged(Change):
    """Of ply number `plies`."""

    judgement: Judgement


@dataclass(frozen=True, slots=True)
class BrilliancyFlagged(Change):
    """Ply number `plies` is brilliant, or was played instead of a move that is."""

    brilliancy: Brilliancy


@dataclass(frozen=True, slots=True)
class ProspectFound(Change):
    """What awaits the player to move after `plies`."""

    prospect: Brilliancy | Trap
