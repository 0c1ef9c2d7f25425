"""Everything that the daemon writes: the journal first, then what the monitors make of it."""

import sqlite3
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing

import structlog

from kibitzd.analysis.alert_budget import false_alarm_rate
from kibitzd.analysis.evidence_collector import Observer
from kibitzd.config import Settings
from kibitzd.output.event_builder import Narrator
from kibitzd.output.game_summaries import Summaries
from kibitzd.runtime.stage_timer import Timesheet
from kibitzd.tracking.messages import Change
from kibitzd_models.profiles.personalizer import Stylist
from kibitzd_pipelines.events import Alert, Event, Evidence
from kibitzd_pipelines.fair_play.monitor import FairPlay
from kibitzd_pipelines.fair_play.published_alerts import is_known, note_alert
from kibitzd_pipelines.fair_play.thresholds import load_norms
from kibitzd_pipelines.monitors.dispatch import WATCHED, Monitors
from kibitzd_pipelines.storage.analysis_queue import Case, Docket
from kibitzd_pipelines.storage.archive import Archive
from kibitzd_pipelines.storage.database import storage_faults
from kibitzd_pipelines.storage.journal import Cursor, Journal
from kibitzd_pipelines.storage.monitor_store import Casebook

log = structlog.get_logger()
_MONITORS = "monitors"
LOST = "lost"  # in `counts`, beside the types of events


class Recorder:
    """For one thread at a time. `announce` is called whenever the journal has grown."""

    def __init__(
        self,
        settings: Settings,
        journal: Journal,
        stylist: Stylist,
        announce: Callable[[], None],
        busy: Timesheet,
        *,
        examining: bool,
        prompt: bool,
    ) -> None:
        self._journal, self._announce, self._folder = journal, announce, settings.folder
        self._embedded, self._limit_bytes = not settings.kafka, settings.journal_mb * 1_000_000
        self._busy, self.counts = busy, Counter[str]()
        with ExitStack() as stack:
            self._casebook = casebook = stack.enter_context(closing(Casebook(self._folder)))
            self._archive = stack.enter_context(closing(Archive(self._folder)))
            self.docket = stack.enter_context(closing(Docket(self._folder))) if examining else None
            norms, rate = load_norms(settings.fittings), false_alarm_rate(settings)
            fair_play = FairPlay(casebook.dossiers, casebook.evidence, norms, rate)
            self._monitors = Monitors(fair_play, self._archive, casebook.scores)
            self.close = stack.pop_all().close
        self._narrator, self._summaries = Narrator(settings.top_moves), Summaries()
        self._observer = (
            Observer(stylist, self.docket, prompt=prompt) if settings.fair_play else None
        )

    def catch_up(self) -> None:
        """Gives the monitors whatever was journalled but not yet folded when the last run ended."""
        place = int(self._casebook.places.get(_MONITORS) or 0)
        with closing(Cursor(self._folder, place, WATCHED)) as cursor:
            while events := cursor.events():
                self._monitor(events)

    def record(self, changes: Sequence[Change]) -> None:
        events: list[Event] = []
        with self._busy("wording"), storage_faults("write to", self._folder):
            for change in changes:
                try:
                    events += self._word(change)
                except (OSError, sqlite3.Error):
                    raise
                except Exception:
                    where = {"game": change.game.id, "plies": change.plies}
                    log.exception("an event is lost; the others go on", **where)
            # Before the journal, or a kill in between would leave a game unexamined for good.
            if self.docket is not None:
                self.docket.commit()
        self.publish(events)

    def settle(self, case: Case, evidence: list[Evidence]) -> None:
        assert self.docket is not None
        with storage_faults("write to", self._folder):
            if self.docket.settle(case):
                self.publish(evidence)
            self.docket.commit()

    def take_alert(self, alert: Alert) -> None:
        """From a worker, which may say the same thing twice."""
        if not is_known(self._casebook.alerts, alert):
            self.publish([alert])

    def trim(self, places: Mapping[str, int]) -> bool:
        """Takes a step toward the journal's limit, and says whether another is due.

        Events that a consumer in `places` still awaits go only at twice the limit.
        """
        journal, awaited = self._journal, min(places.values(), default=self._journal.last_seq)
        if (used := journal.used_bytes) <= self._limit_bytes:
            return False
        if (first := journal.first_seq) <= awaited:
            journal.prune(awaited)
            return True
        if used <= 2 * self._limit_bytes or first > journal.last_seq:
            return False
        lost = journal.prune(journal.last_seq) - first + 1
        self.counts[LOST] += lost
        late = ", ".join(name for name, place in places.items() if place < first + lost - 1)
        log.error(
            "the journal is full, so undelivered events are lost", first=first, count=lost, to=late
        )
        return True

    def publish(self, events: Sequence[Event]) -> None:
        with self._busy("storing"):
            self._append(events)
            if watched := [event for event in events if event.type in WATCHED]:
                self._monitor(watched)

    def _append(self, events: Sequence[Event]) -> None:
        if events:
            self._journal.append(events)
            self.counts.update(event.type for event in events)
            self._announce()

    def _word(self, change: Change) -> Iterator[Event]:
        if event := self._narrator.narrate(change):
            yield event
        seen = self._summaries.seen(change.game.id)
        if summary := self._summaries.note(change):
            yield summary
        if self._observer:
            yield from self._observer.observe(change, seen)

    def _monitor(self, events: Sequence[Event]) -> None:
        with storage_faults("write to", self._folder):
            alerts = [alert for event in events for alert in self._monitors.fold(event)]
            if not self._embedded:
                alerts.clear()  # The workers have every daemon's evidence, and the last word.
            self._append(alerts)
            for event in (*events, *alerts):
                if isinstance(event, Alert):
                    note_alert(self._casebook.alerts, event)
            self._casebook.places[_MONITORS] = str(events[-1].seq).encode()
        self._archive.commit()
        self._casebook.commit()
