"""What analysis adds to the stream of changes."""

from dataclasses import dataclass

from kibitzd.tracking.messages import REPLAY, Change, Feed
from kibitzd_models.brilliance.detector import Brilliancy
from kibitzd_models.brilliance.trap import FoundTrap
from kibitzd_models.engine.judgement import MoveJudgement
from kibitzd_models.engine.ladder import Step
from kibitzd_models.engine.stockfish import EngineLine
from kibitzd_models.game import Game
from kibitzd_models.predictors.heads import Outlook
from kibitzd_models.predictors.protocol import Forecast
from kibitzd_pipelines.events import FlagType, Stage


@dataclass(frozen=True, slots=True)
class Predicted(Change):
    forecast: Forecast
    model: str
    current: bool  # the move was not yet known
    refined: bool = False
    reference: Forecast | None = None  # without the player's profile, if the forecast has it
    # Once it is refined: Stockfish's choice, and what follows from the odds.
    best: EngineLine | None = None
    outlook: Outlook | None = None

    @property
    def stage(self) -> Stage:
        return "refined" if self.refined else "intuition"

    @property
    def timely(self) -> bool:
        return self.current and self.feed.source != REPLAY


@dataclass(frozen=True, slots=True)
class Analysed(Change):
    """A step of the ladder, for the position after `plies`."""

    model: str
    engine_name: str
    step: Step
    forecast: Forecast
    outlook: Outlook


@dataclass(frozen=True, slots=True)
class Judged(Change):
    """Of ply number `plies`."""

    judgement: MoveJudgement
    revised: bool = False


@dataclass(frozen=True, slots=True)
class BrilliancyFlagged(Change):
    """Ply number `plies` is brilliant, or was played instead of a move that is."""

    brilliancy: Brilliancy


@dataclass(frozen=True, slots=True)
class ProspectFound(Change):
    """What awaits the player to move after `plies`."""

    prospect: Brilliancy | FoundTrap


@dataclass(frozen=True, slots=True)
class FlagOverruled(Change):
    ply: int
    flag: FlagType


def place(change: Change) -> tuple[Game, Feed, int]:
    """The first arguments of another change about the same point in the game."""
    return change.game, change.feed, change.plies
