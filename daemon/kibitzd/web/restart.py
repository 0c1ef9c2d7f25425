"""Which of the journal's events the pages are rebuilt from after a restart."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from contextlib import closing
from datetime import datetime
from functools import lru_cache
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import msgspec

from kibitzd_pipelines import events
from kibitzd_pipelines.storage.journal import JournalCursor, JournalRow
from kibitzd_pipelines.storage.running_games import RunningGames

RECENT_S = 12 * 3600
_MAX_RECENT_EVENTS, _MAX_MILESTONES, _MAX_UNFINISHED = 150_000, 20_000, 2000


class EventsToReplay(NamedTuple):
    results: Sequence[events.GameEvent]  # how older games began and ended, for the standings
    rows: list[JournalRow]  # every event of each game that is recent or unfinished
    trimmed: list[JournalRow]  # the first of those rows, which the journal no longer has


def read_history(folder: Path, journal: JournalCursor, last_seq: int, now: float) -> EventsToReplay:
    """Leaves the cursor at the journal's end."""
    seqs = range(max(journal.first_seq(), last_seq - _MAX_RECENT_EVENTS), last_seq + 1)
    first_recent = seqs.start + bisect_left(
        seqs, now - RECENT_S, key=lambda seq: _time_from(journal, seq)
    )
    journal.after = min(first_recent - 1, last_seq)
    recent = list(_remaining_rows(journal))
    journal.after = max(journal.after, last_seq)

    decoded = (events.decode(row.body) for row in journal.milestones(count=_MAX_MILESTONES))
    older = [e for e in decoded if isinstance(e, events.GameEvent) and e.seq < first_recent]
    starts = {event.game: event for event in older if isinstance(event, events.GameStarted)}
    last_word = {event.game: event for event in older}
    unfinished = [
        game
        for game, start in starts.items()
        if not (start.replayed or isinstance(last_word[game], events.GameEnded))
    ]
    shown = starts.keys() & {*unfinished[-_MAX_UNFINISHED:], *(row.game for row in recent)}
    trimmed = sorted(_trimmed_rows(folder, journal.first_seq()))
    since = 0 if trimmed else min((starts[game].seq for game in shown), default=first_recent)
    shown |= {row.game for row in trimmed if row.game}
    earlier = journal.of_games(shown, range(since, first_recent), list(events.TYPES))
    results = [event for event in older if event.game not in shown]
    return EventsToReplay(results, trimmed + earlier + recent, trimmed)


@lru_cache(maxsize=16)
def unix_time(at: str) -> float:
    return datetime.fromisoformat(at).timestamp()


def _time_from(journal: JournalCursor, seq: int) -> float:
    """Of that event, or of the next one if it has been erased."""
    journal.after = seq - 1
    rows = journal.rows(1)
    return unix_time(events.decode(rows[0].body).at) if rows else float("inf")


def _trimmed_rows(folder: Path, first_seq: int) -> Iterator[JournalRow]:
    with closing(RunningGames(folder)) as running:
        for event in chain.from_iterable(running.by_game()):
            if isinstance(event, events.GameEvent) and event.seq < first_seq:
                body = msgspec.json.encode(event).decode()
                yield JournalRow(event.seq, event.type, event.game, None, body)


def _remaining_rows(journal: JournalCursor) -> Iterator[JournalRow]:
    while rows := journal.rows():
        yield from rows
