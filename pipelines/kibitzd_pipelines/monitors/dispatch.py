"""The monitors: idempotent folds from events to alerts, a scoreboard and an archive."""

from dataclasses import dataclass

from kibitzd_pipelines.events import Alert, Event, Evidence, GameSummary
from kibitzd_pipelines.fair_play.monitor import FairPlay
from kibitzd_pipelines.monitors.scoreboard import score_game
from kibitzd_pipelines.storage.archive import file_game
from kibitzd_pipelines.storage.database import Table

WATCHED = ("evidence", "alert", "game_summary")


@dataclass(frozen=True)
class Monitors:
    fair_play: FairPlay
    archive: Table
    scores: Table

    def fold(self, event: Event) -> list[Alert]:
        """Returns the alerts that the event opens or withdraws."""
        match event:
            case Evidence() | Alert(state="dismissed"):
                return self.fair_play.fold(event)
            case GameSummary():
                file_game(self.archive, event)
                score_game(self.scores, event)
        return []
