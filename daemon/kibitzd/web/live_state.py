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
from kibitzd.sources.manager import Watch
from kibitzd.sources.targets import Kind, Target, parse_target
from kibitzd.tracking.messages import Dropped
from kibitzd.web.access_rules import Role
from kibitzd.web.board_state import Board
from kibitzd.web.board_store import Hall
from kibitzd.web.viewer_delay import Delays, Embargo, Post
from kibitzd.web.websocket_hub import Audience
from kibitzd_models.errors import InputError
from kibitzd_pipelines import events
from kibitzd_pipelines.storage.checkpoints import Bookmarks
from kibitzd_pipelines.storage.journal import Cursor, Row

_REDRAW_S, _STATUS_S, _LINGER_S = 0.05, 2, 20
_PAGE = 200
# After a restart, the pages are rebuilt from this much of the journal.
_RECALLED_EVENTS, _RECALLED_S = 150_000, 12 * 3600
_DESK, _MOST_DROPPED, _MOST_PASTED = "desk", 500, 100


class Desk(msgspec.Struct):
    featured: str | None = None
    hidden: bool = False
    pasted: list[str] = []
    dropped: list[str] = []


class Studio:
    def __init__(self, service: Service, watch: Watch | None, delays: Delays) -> None:
        self._service, self._watch, folder = service, watch, service.settings.folder
        self._bookmarks, self._embargo = Bookmarks(folder), Embargo(delays)
        self.journal = Cursor(folder, max(0, service.journal.last_seq - _RECALLED_EVENTS))
        self.halls = {
            Role.OPERATOR: Hall(self.journal),
            Role.VIEWER: Hall(self.journal, self._embargo.forget),
        }
        self.counts: Counter[str] = Counter()
        self.audiences = {role: Audience(self.counts) for role in self.halls}
        self.desk = msgspec.convert(self._bookmarks.get(_DESK) or {}, Desk)
        self.news = asyncio.Event()
        self._on_air: dict[Role, str | None] = dict.fromkeys(self.halls)
        self._drawn_at, self._desk_changed = 0.0, False
        while rows := self.journal.rows():
            self._take(rows, time.time() - _RECALLED_S)
        with suppress(InputError):  # What was pasted was for another --lichess-url.
            self._apply(self.desk)

    async def run(self) -> None:
        while True:
            self.news.clear()
            with self._service.busy("showing"):
                self._take(rows := self.journal.rows(_PAGE))
                wake_at = min(self._redraw(), self._embargo.next_due or inf)
            if len(rows) == _PAGE:
                await asyncio.sleep(0)
            else:
                with suppress(TimeoutError):
                    async with asyncio.timeout(wake_at - time.time()):
                        await self.news.wait()

    def state(self, board: Board) -> dict[str, Any]:
        delay = self._embargo.delay_of(board.header.game)
        return board.state() | {"viewer_delay_s": delay.seconds, "viewer_delay_plies": delay.plies}

    def picture(self, role: Role, games: set[str] | None = None) -> dict[str, Any]:
        """The desk, and the state of those games or of all."""
        hall, operator = self.halls[role], role is Role.OPERATOR
        ids = hall.boards if games is None else games
        dead = [
            p.source for p in self._service.intake.pulses.values() if p.state in ("dead", "failed")
        ]
        return {
            "now": time.time(),
            "whole": games is None,
            "role": role.name.lower(),
            "featured": self.featured(role),
            "pinned": self.desk.featured,
            "hidden": self.desk.hidden,
            "round": hall.current_round(),
            "disconnected": dead,
            "pasted": self.desk.pasted if operator and self._watch else None,
            "games": [self.state(hall.boards[game]) for game in ids if game in hall.boards],
            "gone": [game for game in ids if game not in hall.boards],
        }

    def featured(self, role: Role) -> str | None:
        """The operator's choice. Failing that, one game is kept to until it ends."""
        boards = self.halls[role].boards
        if self.desk.featured in boards:
            return self.desk.featured
        kept = boards.get(self._on_air[role] or "")
        if kept is None or (kept.ending and time.time() - kept.moved_at > _LINGER_S):
            running = (game for game in self.halls[role].current_round() if not boards[game].ending)
            self._on_air[role] = next(
                running, kept.header.game if kept else next(reversed(boards), None)
            )
        return self._on_air[role]

    def steer(self, **changes: Any) -> None:
        """Raises `InputError`, with nothing changed, if a pasted address is not Lichess's."""
        desk = msgspec.structs.replace(self.desk, **changes)
        desk.dropped = desk.dropped[-_MOST_DROPPED:]
        if len(desk.pasted) > _MOST_PASTED:
            raise InputError(f"at most {_MOST_PASTED} addresses can be pasted; remove some")
        self._apply(desk)
        self.desk, self._desk_changed = desk, True
        self._bookmarks.put(_DESK, desk)
        self.news.set()

    def parse(self, text: str) -> Target:
        if not self._watch:
            raise InputError("only `kibitzd watch` can follow an address; this is a replay")
        with suppress(InputError):
            target = parse_target(text, self._service.settings.lichess_url, files=False)
            if target.kind is not Kind.URL:
                return target
        raise InputError(
            "paste the Lichess address of a game, player, team, tournament or broadcast"
        )

    def _apply(self, desk: Desk) -> None:
        intake = self._service.intake
        targets = list(map(self.parse, desk.pasted)) if self._watch else []
        intake.tracker.featured = desk.featured
        for game in desk.dropped:
            intake.tell(Dropped(game, for_good=True))
            for hall in (hall for hall in self.halls.values() if game in hall.boards):
                hall.remove(game)
        if self._watch:
            self._watch.paste(targets)

    def _take(self, rows: list[Row], since: float = 0) -> None:
        dropped, told = set(self.desk.dropped), {role: list[Post]() for role in self.halls}
        for row in rows:
            event = events.decode(row.body)
            post = Post(event, row.body, _seconds(event.at))
            if post.at >= since and row.game not in dropped:
                told[Role.OPERATOR].append(post)
                self._embargo.hold(post)
                told[Role.VIEWER] += self._embargo.release(post.at)
        if not rows:
            told[Role.VIEWER] += self._embargo.release(time.time())
        for role, posts in told.items():
            self.audiences[role].tell(posts)
            for post in posts:
                self.halls[role].note(post)

    def _redraw(self) -> float:
        """Returns when it should next be asked."""
        changed = self._desk_changed or any(hall.changed for hall in self.halls.values())
        if time.time() < (due := self._drawn_at + (_REDRAW_S if changed else _STATUS_S)):
            return due
        for role, hall in self.halls.items():
            if self.audiences[role].wants_boards:
                self.audiences[role].show(
                    msgspec.json.encode(self.picture(role, hall.changed)).decode()
                )
            hall.changed.clear()
        self._drawn_at, self._desk_changed = time.time(), False
        return self._drawn_at + _STATUS_S


@lru_cache(maxsize=16)
def _seconds(at: str) -> float:
    return datetime.fromisoformat(at).timestamp()
