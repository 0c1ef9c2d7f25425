"""Follows the journal, and keeps the operator's and the viewers' pages up to date."""

import asyncio
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import partial
from math import inf
from typing import Any

import msgspec

from kibitzd.health_report import health_report
from kibitzd.service import Service
from kibitzd.sources.manager import SourceManager
from kibitzd.web import clock
from kibitzd.web.access_rules import Role
from kibitzd.web.board_state import BoardState
from kibitzd.web.board_store import BoardStore
from kibitzd.web.journal_view import JournalView
from kibitzd.web.operator_state import Command, OperatorControls
from kibitzd.web.overlays.options import SceneOptions
from kibitzd.web.overlays.scene import Scenes
from kibitzd.web.restart import RECENT_S, read_history, unix_time
from kibitzd.web.viewer_delay import DelayRules, TimedEvent, ViewerDelay
from kibitzd.web.websocket_hub import WebSocketHub
from kibitzd_pipelines import events
from kibitzd_pipelines.storage.journal import JournalRow

# The least time between messages to the boards and to the overlays, and the most to either.
_BOARDS_S, _SCENES_S, _HEARTBEAT_S = 0.05, 0.1, 2
_ROWS_AT_ONCE, _MAX_EVENTS_LISTED, _WARNING_SHOWN_S = 200, 20, 120


class LiveState:
    def __init__(self, service: Service, sources: SourceManager | None, delays: DelayRules) -> None:
        self._service, self._delays, self._viewer_delay = service, delays, ViewerDelay(delays)
        self.journal = JournalView(service.settings.folder)
        self.board_stores = {
            Role.OPERATOR: BoardStore(partial(self._read, Role.OPERATOR)),
            Role.VIEWER: BoardStore(partial(self._read, Role.VIEWER), self._viewer_delay.forget),
        }
        self.counts: Counter[str] = Counter()
        self.hubs = {role: WebSocketHub(self.counts) for role in self.board_stores}
        self.controls = OperatorControls(service, sources)
        self.scenes = {
            role: Scenes(
                store,
                self.controls.state,
                partial(self._delay_plies, role),
                has_engine=service.has_engine,
            )
            for role, store in self.board_stores.items()
        }
        self.wake = asyncio.Event()
        # Unfinished games that nothing follows now. They are hidden until something does.
        self._dormant: set[str] = set()
        self._trimmed: dict[int, JournalRow] = {}
        self._boards_sent_at = self._scenes_sent_at = self._heartbeat_at = -inf
        self._recall()

    async def run(self) -> None:
        while True:
            self.wake.clear()
            with self._service.timer("showing"):
                rows, now = self.journal.rows(_ROWS_AT_ONCE), clock.now()
                self._receive(rows, now)
                wake_at = min(self._publish(now), self._viewer_delay.next_due or inf)
            if len(rows) == _ROWS_AT_ONCE:
                await asyncio.sleep(0)
            else:
                with suppress(TimeoutError):
                    async with asyncio.timeout(wake_at - clock.now()):
                        await self.wake.wait()

    def execute(self, command: Command) -> None:
        """Every page hears of it at once."""
        self._dormant.update(self.controls.execute(command))
        self._update_hidden()
        self._heartbeat_at = -inf
        self.wake.set()

    def game_json(self, role: Role, board: BoardState) -> dict[str, Any]:
        delay = self._viewer_delay.delay_of(board.header.game)
        state = board.to_json(self._delay_plies(role, board.header.game))
        return state | {"viewer_delay_s": delay.seconds, "viewer_delay_plies": delay.plies}

    def boards_message(self, role: Role, games: Iterable[str] | None = None) -> str:
        """The state of those games or of all, and of the daemon."""
        boards, now = self.board_stores[role].boards, clock.now()
        ids, healths = boards if games is None else games, self._service.ingest.source_healths
        is_operator = role is Role.OPERATOR
        return _encode(
            {
                "now": now,
                "whole": games is None,
                "role": role.name.lower(),
                "featured": self.scenes[role].game_for(SceneOptions(), now),
                "pinned": self.controls.state.featured,
                "hidden": self.controls.state.hidden,
                "events": self._current_rounds(role, now),
                "disconnected": [one.source for one in healths.values() if one.state == "dead"],
                "problems": self._problems() if is_operator else [],
                "failure_counts": self._failure_counts() if is_operator else {},
                "pasted": self.controls.pasted if is_operator else None,
                "dropped": self._dropped_games() if is_operator else [],
                "games": [self.game_json(role, boards[game]) for game in ids if game in boards],
                "gone": [game for game in ids if game not in boards],
            }
        )

    def scene_message(self, role: Role, options: SceneOptions) -> str:
        return _encode(self.scenes[role].scene(options, clock.now()))

    def rows_for(self, role: Role, seqs: Sequence[int]) -> list[JournalRow]:
        """Events that the role has already been sent, in the form in which it was sent them."""
        rows = [self._trimmed[seq] for seq in seqs if seq in self._trimmed]
        rows += self.journal.pick(seqs)
        for index, row in enumerate(rows if role is Role.VIEWER else ()):
            if row.type in ("game_started", "game_updated"):
                header = self._viewer_delay.redacted(events.decode(row.body))
                rows[index] = row._replace(body=_encode(header))
        return rows

    def _recall(self) -> None:
        now = clock.now()
        folder, last_seq = self._service.settings.folder, self._service.journal.last_seq
        history, delays_s = read_history(folder, self.journal, last_seq, now), {}
        self._trimmed = {row.seq: row for row in history.trimmed}
        for event in history.results:
            at = unix_time(event.at)
            if isinstance(event, events.GameStarted):
                delays_s[event.game] = self._delays.of(event).seconds
            self.board_stores[Role.OPERATOR].tournaments.apply(event, at)
            self.board_stores[Role.VIEWER].tournaments.apply(
                event, at + delays_s.get(event.game, 0)
            )
        self._receive(history.rows, now, recalled=True)
        self._dormant = {
            game
            for game, board in self.board_stores[Role.OPERATOR].boards.items()
            if not board.ending
            and (board.status == "abandoned" or board.times[-1] < now - RECENT_S)
        }
        self._update_hidden()

    def _receive(self, rows: Sequence[JournalRow], now: float, *, recalled: bool = False) -> None:
        released: dict[Role, list[TimedEvent]] = {role: [] for role in self.board_stores}
        at = -inf
        for row in rows:
            event = events.decode(row.body)
            at = max(at, min(now, unix_time(event.at))) if recalled else now
            released[Role.OPERATOR].append(timed := TimedEvent(event, row.body, at))
            self._viewer_delay.hold(timed)
            released[Role.VIEWER] += self._viewer_delay.release(at)
        released[Role.VIEWER] += self._viewer_delay.release(now)
        for role, timed_events in released.items():
            self.hubs[role].publish_events(timed_events)
            for timed in timed_events:
                self.board_stores[role].apply(timed)

    def _publish(self, now: float) -> float:
        """Sends what is due, and returns when more will be."""
        if heartbeat := now >= self._heartbeat_at + _HEARTBEAT_S:
            self._heartbeat_at = now
        due = [self._heartbeat_at + _HEARTBEAT_S]
        changed = any(store.changed for store in self.board_stores.values())
        if heartbeat or (changed and now >= self._boards_sent_at + _BOARDS_S):
            self._boards_sent_at = now
            self._wake_followed_games()
            for role, store in self.board_stores.items():
                if self.hubs[role].wants_boards:
                    self.hubs[role].publish_boards(self.boards_message(role, store.changed))
                store.changed.clear()
        elif changed:
            due.append(self._boards_sent_at + _BOARDS_S)
        # Scenes change with time alone: clocks run, and delayed moves fall due.
        if any(hub.scene_options for hub in self.hubs.values()):
            if heartbeat or now >= self._scenes_sent_at + _SCENES_S:
                self._scenes_sent_at = now
                for role, hub in self.hubs.items():
                    hub.publish_scenes(partial(self.scene_message, role), unchanged_too=heartbeat)
            due.append(self._scenes_sent_at + _SCENES_S)
        return min(due)

    def _wake_followed_games(self) -> None:
        tracker = self._service.ingest.tracker
        if followed := {g for g in self._dormant if tracker.is_running(g) or tracker.is_over(g)}:
            self._dormant -= followed
            self._update_hidden()

    def _update_hidden(self) -> None:
        for store in self.board_stores.values():
            store.hide({*self.controls.state.dropped, *self._dormant})

    def _current_rounds(self, role: Role, now: float) -> list[dict[str, Any]]:
        listed = []
        for tournament in self.board_stores[role].tournaments.all()[-_MAX_EVENTS_LISTED:]:
            boards = tournament.current_round(now).boards
            listed.append({"name": tournament.name, "boards": {n: g.id for n, g in boards.items()}})
        return listed

    def _problems(self) -> list[str]:
        report = health_report(self._service, in_full=True)
        reported = {one.source for one in report.sources if one.state == "failed"}
        given_up = [
            f"Cannot follow {target}: {cause}"
            for target, cause in self.controls.failures.items()
            if target.source not in reported
        ]
        return [
            *report.problems,
            *given_up,
            *self._service.ingest.recent_warnings(_WARNING_SHOWN_S),
        ]

    def _failure_counts(self) -> dict[str, int]:
        report = health_report(self._service, in_full=False)
        return {
            "Failed predictions": report.predictions.failed,
            "Failed searches": report.searches.failed,
            "Engine restarts": report.engine_restarts,
        }

    def _dropped_games(self) -> list[dict[str, str]]:
        hidden = self.board_stores[Role.OPERATOR].hidden
        headers = (hidden[game].header for game in self.controls.state.dropped if game in hidden)
        return [{"id": h.game, "name": f"{h.white.name} \u2013 {h.black.name}"} for h in headers]

    def _delay_plies(self, role: Role, game: str) -> int:
        return self._viewer_delay.delay_of(game).plies if role is Role.VIEWER else 0

    def _read(self, role: Role, seqs: Sequence[int]) -> list[events.Event]:
        return [events.decode(row.body) for row in self.rows_for(role, seqs)]


def _encode(message: object) -> str:
    return msgspec.json.encode(message).decode()
