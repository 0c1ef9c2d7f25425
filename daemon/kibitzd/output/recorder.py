"""Everything that the daemon writes: the journal first, then what the monitors make of it."""

import sqlite3
import zlib
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, suppress
from functools import partial

import msgspec
import structlog

from kibitzd.analysis.alert_budget import false_alarm_rate
from kibitzd.analysis.evidence_collector import EvidenceCollector
from kibitzd.config import Settings
from kibitzd.output.event_builder import EventBuilder
from kibitzd.output.game_summaries import SummaryBuilder
from kibitzd.runtime.stage_timer import StageTimer
from kibitzd.shadows.shadow import ShadowPredicted
from kibitzd.tracking.messages import Change
from kibitzd_models.predictors.bundle import ModelBundle
from kibitzd_models.profiles.personalizer import Personalizer
from kibitzd_pipelines.events import Alert, Event, Evidence
from kibitzd_pipelines.fair_play.evidence import PlayerGame
from kibitzd_pipelines.fair_play.monitor import FairPlayMonitor
from kibitzd_pipelines.fair_play.player_history import decode_player_history
from kibitzd_pipelines.fair_play.published_alerts import is_known, record_alert
from kibitzd_pipelines.fair_play.thresholds import Thresholds
from kibitzd_pipelines.monitors.dispatch import MONITORED_TYPES, Monitors
from kibitzd_pipelines.storage.analysis_queue import AnalysisQueue, QueuedGame
from kibitzd_pipelines.storage.archive import Archive
from kibitzd_pipelines.storage.database import StorageError, storage_errors
from kibitzd_pipelines.storage.journal import PRUNED_AT_ONCE, Journal, JournalCursor
from kibitzd_pipelines.storage.monitor_store import MonitorStore
from kibitzd_pipelines.storage.running_games import RunningGamesWriter

log = structlog.get_logger()
_MONITORS, _THRESHOLDS = "monitors", "thresholds"
LOST = "lost"  # in `counts`, beside the types of events


class Recorder:
    """For one thread at a time. `announce` is called whenever the journal has grown."""

    def __init__(
        self,
        settings: Settings,
        journal: Journal,
        personalizer: Personalizer,
        thresholds: Thresholds,
        announce: Callable[[], None],
        timer: StageTimer,
        bundles: Mapping[str, ModelBundle],
        *,
        examining: bool,
        prompt: bool,
    ) -> None:
        self._journal, self._announce, self._folder = journal, announce, settings.folder
        self._embedded, self._limit_bytes = not settings.kafka, settings.journal_mb * 1_000_000
        self._timer, self.counts, self._next_trimmed = timer, Counter[str](), 0
        with ExitStack() as stack:
            self._monitor_store = monitor_store = stack.enter_context(
                closing(MonitorStore(self._folder))
            )
            self._archive = stack.enter_context(closing(Archive(self._folder)))
            self.analysis_queue = (
                stack.enter_context(closing(AnalysisQueue(self._folder))) if examining else None
            )
            rate = false_alarm_rate(settings)
            fair_play = FairPlayMonitor(
                monitor_store.player_histories, monitor_store.evidence, thresholds, rate
            )
            self._monitors = Monitors(fair_play, self._archive, monitor_store.scores)
            self._running_games = stack.enter_context(closing(RunningGamesWriter(journal)))
            self._resources = stack.pop_all()
        self._event_builder, self._summaries = (
            EventBuilder(settings.top_moves),
            SummaryBuilder(bundles),
        )
        self._evidence_collector = (
            EvidenceCollector(personalizer, self.analysis_queue, prompt=prompt)
            if settings.fair_play
            else None
        )

    def close(self) -> None:
        # The next start would copy these anyway, so a full disk need not be reported again.
        with self._resources, suppress(StorageError):
            self._running_games.copy()

    def catch_up(self) -> None:
        """Gives the other stores whatever only the journal had when the last run ended."""
        self._running_games.copy()
        offset = int(self._monitor_store.offsets.get(_MONITORS) or 0)
        with closing(JournalCursor(self._folder, offset, MONITORED_TYPES)) as cursor:
            while events := cursor.events():
                self._monitor(events)
        self._apply_thresholds()

    def record(self, changes: Sequence[Change]) -> None:
        events: list[Event] = []
        with self._timer("wording"), storage_errors("write to", self._folder):
            for change in changes:
                try:
                    events += self._events_for(change)
                except (OSError, sqlite3.Error):
                    raise
                except Exception:
                    where = {"game": change.game.id, "plies": change.plies}
                    log.exception("an event is lost; the others go on", **where)
            # Before the journal, or a kill in between would leave a game unexamined for good.
            if self.analysis_queue is not None:
                self.analysis_queue.commit()
        self.publish(events)

    def record_late(self, answers: Sequence[Change], quiet_s: float) -> None:
        """Takes shadows' answers, and sends again the summaries that late results have changed."""
        for answer in answers:
            self._summaries.apply(answer)
        self.publish(self._summaries.updated_summaries(quiet_s))

    def complete(self, case: QueuedGame, evidence: list[Evidence] | None) -> None:
        """With no evidence, the search failed, and the game stays in the queue."""
        assert self.analysis_queue is not None
        with storage_errors("write to", self._folder):
            if evidence is None:
                if self.analysis_queue.postpone(case):
                    self.publish(self._unexamined(case))
            elif self.analysis_queue.complete(case):
                self.publish(evidence)
            self.analysis_queue.commit()

    def take_alert(self, alert: Alert) -> None:
        """From a worker, which may say the same thing twice."""
        if not is_known(self._monitor_store.alerts, alert):
            self.publish([alert])

    def prepare_trim(self) -> None:
        """For any thread. It does the copying for the next `trim`, which holds moves up."""
        self._running_games.copy_ahead(self._next_trimmed)

    def trim(self, offsets: Mapping[str, int]) -> bool:
        """Takes a step toward the journal's limit, and says whether another is due.

        Events that a consumer in `offsets` still awaits go only at twice the limit.
        """
        journal, awaited = self._journal, min(offsets.values(), default=self._journal.last_seq)
        if (used := journal.used_bytes) <= self._limit_bytes:
            return False
        self._running_games.copy(journal.first_seq + PRUNED_AT_ONCE - 1)
        if (first := journal.first_seq) <= awaited:
            self._next_trimmed = journal.prune(awaited) + PRUNED_AT_ONCE
            return True
        if used <= 2 * self._limit_bytes or first > journal.last_seq:
            return False
        lost = journal.prune(journal.last_seq) - first + 1
        self.counts[LOST] += lost
        late = ", ".join(name for name, offset in offsets.items() if offset < first + lost - 1)
        log.error(
            "the journal is full, so undelivered events are lost", first=first, count=lost, to=late
        )
        return True

    def publish(self, events: Sequence[Event]) -> None:
        with self._timer("storing"):
            self._append(events)
            if watched := [event for event in events if event.type in MONITORED_TYPES]:
                self._monitor(watched)

    def _unexamined(self, case: QueuedGame) -> list[Evidence]:
        """So that the review page counts the game, if nothing has been said of it yet."""
        history = partial(self._monitors.fair_play.player_history, kind="assistance")
        return [
            side.evidence("assistance")
            for side in PlayerGame.both(case.game, case.seen)
            if all(known.game != case.game.id for known in history(side.player.name).games())
        ]

    def _apply_thresholds(self) -> None:
        """Opens and withdraws alerts if the budget or the thresholds differ from the last run's."""
        monitor, store = self._monitors.fair_play, self._monitor_store
        current = b"%d" % zlib.crc32(msgspec.json.encode([monitor.rate, monitor.thresholds.kinds]))
        if store.offsets.get(_THRESHOLDS) == current:
            return
        with storage_errors("write to", self._folder):
            for key in store.player_histories.keys():  # noqa: SIM118
                history = decode_player_history(store.player_histories.get(key) or b"")
                if (alerts := monitor.update(history)) and self._embedded:
                    self.publish(alerts)
            store.offsets[_THRESHOLDS] = current
        store.commit()

    def _append(self, events: Sequence[Event]) -> None:
        if events:
            self._journal.append(events)
            self.counts.update(event.type for event in events)
            self._announce()

    def _events_for(self, change: Change) -> Iterator[Event]:
        if isinstance(change, ShadowPredicted):
            self._summaries.apply(change)
            return
        if event := self._event_builder.build(change):
            self._summaries.add_finding(event)
            yield event
        seen = self._summaries.seen(change.game.id)
        if summary := self._summaries.apply(change):
            yield summary
        if self._evidence_collector:
            yield from self._evidence_collector.observe(change, seen)

    def _monitor(self, events: Sequence[Event]) -> None:
        with storage_errors("write to", self._folder):
            alerts = [alert for event in events for alert in self._monitors.fold(event)]
            if not self._embedded:
                alerts.clear()  # The workers have every daemon's evidence, and the last word.
            self._append(alerts)
            for event in (*events, *alerts):
                if isinstance(event, Alert):
                    record_alert(self._monitor_store.alerts, event)
            self._monitor_store.offsets[_MONITORS] = str(events[-1].seq).encode()
        self._archive.commit()
        self._monitor_store.commit()
