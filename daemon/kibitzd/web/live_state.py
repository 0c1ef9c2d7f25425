"""Follows the journal for both audiences, and keeps what the operator has chosen."""

import asyncio
import time
from collections import Counter
from contextlib import suppress
from datetime import datetime
from functools import lru_cache
from math import inf
from typing import Any

import msgspec

from kibitzd.service import Service
from kibitzd.sources.manager import SourceManager
from kibitzd.sources.targets import Target, TargetKind, parse_target
from kibitzd.tracking.messages import Dropped
from kibitzd.web.access_rules import Role
from kibitzd.web.board_state import BoardState
from kibitzd.web.board_store import BoardStore
from kibitzd.web.viewer_delay import DelayRules, TimedEvent, ViewerDelay
from kibitzd.web.websocket_hub import WebSocketHub
from kibitzd_models.errors import InputError
from kibitzd_pipelines import events
from kibitzd_pipelines.storage.checkpoints import Checkpoints
from kibitzd_pipelines.storage.journal import JournalCursor, JournalRow

_REDRAW_S, _STATUS_S, _LINGER_S = 0.05, 2, 20
_PAGE = 200
# After a restart, the pages are rebuilt from this much of the journal.
_RECALLED_EVENTS, _RECALLED_S = 150_000, 12 * 3600
_OPERATOR_STATE, _MAX_DROPPED, _MAX_PASTED = "desk", 500, 100


class OperatorState(msgspec.Struct):
    featured: str | None = None
    hidden: bool = False
    pasted: list[str] = []
    dropped: list[str] = []


class LiveState:
    def __init__(
        self, service: Service, source_manager: SourceManager | None, delays: DelayRules
    ) -> None:
        self._service, self._source_manager, folder = (
            service,
            source_manager,
            service.settings.folder,
        )
        self._checkpoints, self._viewer_delay = Checkpoints(folder), ViewerDelay(delays)
        self.journal = JournalCursor(folder, max(0, service.journal.last_seq - _RECALLED_EVENTS))
        self.board_stores = {
            Role.OPERATOR: BoardStore(self.journal),
            Role.VIEWER: BoardStore(self.journal, self._viewer_delay.forget),
        }
        self.counts: Counter[str] = Counter()
        self.hubs = {role: WebSocketHub(self.counts) for role in self.board_stores}
        self.operator_state = msgspec.convert(
            self._checkpoints.get(_OPERATOR_STATE) or {}, OperatorState
        )
        self.wake = asyncio.Event()
        self._on_air: dict[Role, str | None] = dict.fromkeys(self.board_stores)
        self._drawn_at, self._desk_changed = 0.0, False
        while rows := self.journal.rows():
            self._take(rows, time.time() - _RECALLED_S)
        with suppress(InputError):  # What was pasted was for another --lichess-url.
            self._apply(self.operator_state)

    async def run(self) -> None:
        while True:
            self.wake.clear()
            with self._service.timer("showing"):
                self._take(rows := self.journal.rows(_PAGE))
                wake_at = min(self._redraw(), self._viewer_delay.next_due or inf)
            if len(rows) == _PAGE:
                await asyncio.sleep(0)
            else:
                with suppress(TimeoutError):
                    async with asyncio.timeout(wake_at - time.time()):
                        await self.wake.wait()

    def state(self, board: BoardState) -> dict[str, Any]:
        delay = self._viewer_delay.delay_of(board.header.game)
        return board.state() | {"viewer_delay_s": delay.seconds, "viewer_delay_plies": delay.plies}

    def snapshot(self, role: Role, games: set[str] | None = None) -> dict[str, Any]:
        """The desk, and the state of those games or of all."""
        board_store, operator = self.board_stores[role], role is Role.OPERATOR
        ids = board_store.boards if games is None else games
        dead = [
            p.source
            for p in self._service.ingest.source_healths.values()
            if p.state in ("dead", "failed")
        ]
        return {
            "now": time.time(),
            "whole": games is None,
            "role": role.name.lower(),
            "featured": self.featured(role),
            "pinned": self.operator_state.featured,
            "hidden": self.operator_state.hidden,
            "round": board_store.current_round(),
            "disconnected": dead,
            "pasted": self.operator_state.pasted if operator and self._source_manager else None,
            "games": [
                self.state(board_store.boards[game]) for game in ids if game in board_store.boards
            ],
            "gone": [game for game in ids if game not in board_store.boards],
        }

    def featured(self, role: Role) -> str | None:
        """The operator's choice. Failing that, one game is kept to until it ends."""
        boards = self.board_stores[role].boards
        if self.operator_state.featured in boards:
            return self.operator_state.featured
        kept = boards.get(self._on_air[role] or "")
        if kept is None or (kept.ending and time.time() - kept.moved_at > _LINGER_S):
            running = (
                game for game in self.board_stores[role].current_round() if not boards[game].ending
            )
            self._on_air[role] = next(
                running, kept.header.game if kept else next(reversed(boards), None)
            )
        return self._on_air[role]

    def update_operator_state(self, **changes: Any) -> None:
        """Raises `InputError`, with nothing changed, if a pasted address is not Lichess's."""
        operator_state = msgspec.structs.replace(self.operator_state, **changes)
        operator_state.dropped = operator_state.dropped[-_MAX_DROPPED:]
        if len(operator_state.pasted) > _MAX_PASTED:
            raise InputError(f"at most {_MAX_PASTED} addresses can be pasted; remove some")
        self._apply(operator_state)
        self.operator_state, self._desk_changed = operator_state, True
        self._checkpoints.put(_OPERATOR_STATE, operator_state)
        self.wake.set()

    def parse(self, text: str) -> Target:
        if not self._source_manager:
            raise InputError("only `kibitzd watch` can follow an address; this is a replay")
        with suppress(InputError):
            target = parse_target(text, self._service.settings.lichess_url, files=False)
            if target.kind is not TargetKind.URL:
                return target
        raise InputError(
            "paste the Lichess address of a game, player, team, tournament or broadcast"
        )

    def _apply(self, operator_state: OperatorState) -> None:
        ingest = self._service.ingest
        targets = list(map(self.parse, operator_state.pasted)) if self._source_manager else []
        ingest.tracker.featured = operator_state.featured
        for game in operator_state.dropped:
            ingest.receive(Dropped(game, for_good=True))
            for board_store in (
                board_store
                for board_store in self.board_stores.values()
                if game in board_store.boards
            ):
                board_store.remove(game)
        if self._source_manager:
            self._source_manager.set_pasted(targets)

    def _take(self, rows: list[JournalRow], since: float = 0) -> None:
        dropped, told = (
            set(self.operator_state.dropped),
            {role: list[TimedEvent]() for role in self.board_stores},
        )
        for row in rows:
            event = events.decode(row.body)
            timed = TimedEvent(event, row.body, _seconds(event.at))
            if timed.at >= since and row.game not in dropped:
                told[Role.OPERATOR].append(timed)
                self._viewer_delay.hold(timed)
                told[Role.VIEWER] += self._viewer_delay.release(timed.at)
        if not rows:
            told[Role.VIEWER] += self._viewer_delay.release(time.time())
        for role, timed_events in told.items():
            self.hubs[role].publish(timed_events)
            for timed in timed_events:
                self.board_stores[role].apply(timed)

    def _redraw(self) -> float:
        """Returns when it should next be asked."""
        changed = self._desk_changed or any(
            board_store.changed for board_store in self.board_stores.values()
        )
        if time.time() < (due := self._drawn_at + (_REDRAW_S if changed else _STATUS_S)):
            return due
        for role, board_store in self.board_stores.items():
            if self.hubs[role].wants_boards:
                self.hubs[role].publish_boards(
                    msgspec.json.encode(self.snapshot(role, board_store.changed)).decode()
                )
            board_store.changed.clear()
        self._drawn_at, self._desk_changed = time.time(), False
        return self._drawn_at + _STATUS_S


@lru_cache(maxsize=16)
def _seconds(at: str) -> float:
    return datetime.fromisoformat(at).timestamp()
