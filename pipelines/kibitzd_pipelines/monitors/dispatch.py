"""The monitors: idempotent folds from events to alerts, a scoreboard and an archive."""

from dataclasses import dataclass

from kibitzd_pipelines.events import Alert, Event, Evidence, GameSummary
from kibitzd_pipelines.fair_play.monitor import FairPlayMonitor
from kibitzd_pipelines.monitors.scoreboard import score_game
from kibitzd_pipelines.storage.archive import archive_game
from kibitzd_pipelines.storage.database import Table

MONITORED_TYPES = ("evidence", "alert", "game_summary")


@dataclass(frozen=True)
class Monitors:
    fair_play: FairPlayMonitor
    archive: Table
    scores: Table

    def fold(self, event: Event) -> list[Alert]:
        """Returns the alerts that the event opens or withdraws."""
        match event:
            case Evidence():
                return self.fair_play.fold(event)
            case Alert() if event.revision:
                return self.fair_play.fold(event)
            case GameSummary():
                archive_game(self.archive, event)
                score_game(self.scores, event)
        return []
