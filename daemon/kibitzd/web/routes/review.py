"""The review pages. They are the report's, drawn from the daemon's monitor store."""

import asyncio
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from itertools import islice
from typing import Any, get_args

import jinja2
from aiohttp import web
from yarl import URL

from kibitzd import __version__
from kibitzd.analysis.alert_budget import false_alarm_rate
from kibitzd.service import Service
from kibitzd.web.access_rules import Role
from kibitzd.web.auth import require_role
from kibitzd.web.live_state import LiveState
from kibitzd_models.errors import InputError
from kibitzd_models.game import Player, player_key
from kibitzd_pipelines.events import CaseStatus
from kibitzd_pipelines.fair_play import report
from kibitzd_pipelines.fair_play.monitor import FairPlayMonitor
from kibitzd_pipelines.fair_play.names import matches_search, may_be_same, near_names, similar_pairs
from kibitzd_pipelines.fair_play.player_history import decode_player_history
from kibitzd_pipelines.fair_play.player_report import PlayerReport, outline, player_report, ranked
from kibitzd_pipelines.fair_play.published_alerts import alerts_on, case_history, decide
from kibitzd_pipelines.storage.monitor_store import MonitorStore

_LISTED, _MAX_NOTE_CHARS = 300, 2000
_SOURCE = "Games followed by this daemon"
assert report.TEMPLATES.loader
_TEMPLATES = report.TEMPLATES.overlay(
    loader=jinja2.ChoiceLoader([jinja2.PackageLoader("kibitzd.web"), report.TEMPLATES.loader])
)


class ReviewRoutes:
    def __init__(self, service: Service, live_state: LiveState) -> None:
        self._service, self._live_state, self._folder = service, live_state, service.settings.folder
        self._thresholds = service.fitted.thresholds
        self._rate = false_alarm_rate(service.settings)
        self._deciding = asyncio.Lock()

    def routes(self) -> list[web.RouteDef]:
        operator = require_role(Role.OPERATOR)
        return [
            web.get("/review", operator(self._page)),
            web.get("/review/report", operator(self._report)),
            web.get("/review/players.csv", operator(self._csv)),
            web.post("/review/case", operator(self._decide)),
            web.post("/review/dismiss", operator(self._decide)),
            web.get("/static/report.css", _asset),
            web.get("/static/report.js", _asset),
        ]

    async def _page(self, request: web.Request) -> web.Response:
        if player := request.query.get("player"):
            return await self._player_page(player)
        query, playing = request.query.get("q", "").strip(), self._playing()
        reports = await asyncio.to_thread(self._field, query, playing, _LISTED)
        near = [] if reports else await asyncio.to_thread(self._near_names, query, playing)
        alike = await asyncio.to_thread(similar_pairs, [one.player for one in reports])
        return await self._render(
            query=query, reports=reports, near=near, alike=alike, limit=_LISTED
        )

    async def _player_page(self, player: str, problem: str = "", note: str = "") -> web.Response:
        found = await asyncio.to_thread(self._player, player)
        namesakes = await asyncio.to_thread(self._namesakes, player)
        page = await self._render(report=found, namesakes=namesakes, problem=problem, note=note)
        page.set_status(400 if problem else 200)
        return page

    async def _render(self, query: str = "", **context: Any) -> web.Response:
        template = _TEMPLATES.get_template("review.html")
        page = await asyncio.to_thread(template.render, context, query=query, rate=self._rate)
        return web.Response(text=page, content_type="text/html")

    async def _report(self, request: web.Request) -> web.Response:
        found = await asyncio.to_thread(self._player, request.query.get("player", ""))
        page = await asyncio.to_thread(
            report.render_report, [found], found.player, _SOURCE, __version__, self._rate
        )
        return _download(page, re.sub(r"[^A-Za-z0-9]+", "-", found.player)[:60], "html")

    async def _csv(self, request: web.Request) -> web.Response:
        query = request.query.get("q", "").strip()
        reports = await asyncio.to_thread(self._field, query, self._playing(), None)
        return _download(report.render_csv(reports), "players", "csv")

    async def _decide(self, request: web.Request) -> web.Response:
        form = await request.post()
        player, episode, note, last_game = (
            str(form.get(name, "")).strip() for name in ("player", "episode", "note", "last_game")
        )
        status = form.get("status", "dismissed" if request.path == "/review/dismiss" else "")
        try:
            async with self._deciding:
                await self._record_decision(player, episode, status, note, last_game)
        except InputError as error:
            if not player or "text/html" not in request.headers.get("Accept", ""):
                raise
            return await self._player_page(player, str(error), note)
        return web.Response(
            status=303, headers={"Location": str(URL("/review").with_query(player=player))}
        )

    async def _record_decision(
        self, player: str, episode: str, status: Any, note: str, last_game: str
    ) -> None:
        """`last_game` is the alert's last as the reviewer saw it, if that is known."""
        if status not in get_args(CaseStatus):
            raise InputError(f"`status` must be one of: {', '.join(get_args(CaseStatus))}")
        if len(note) > _MAX_NOTE_CHARS or not (note or status == "under review"):
            raise InputError(f"say why, in a note of up to {_MAX_NOTE_CHARS} characters")
        found = await asyncio.to_thread(self._player, player)
        alert = next((a for a in (*found.alerts, *found.closed) if a.episode == episode), None)
        if alert is None:
            raise InputError("there is no such alert; reload the page")
        if [(last.status, last.note) for last in case_history(alert)[-1:]] == [(status, note)]:
            return  # It was a double click.
        if status == "dismissed" and last_game and last_game != alert.games[-1]:
            raise InputError("the alert's games have changed; look at them before you dismiss it")
        decision = decide(alert, status, note, f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}")
        await self._service.in_worker(self._service.recorder.publish, [decision])

    @contextmanager
    def _open_monitor(self) -> Iterator[tuple[MonitorStore, FairPlayMonitor]]:
        with closing(MonitorStore(self._folder)) as store:
            tables = store.player_histories, store.evidence
            yield store, FairPlayMonitor(*tables, self._thresholds, self._rate)

    def _playing(self) -> list[str]:
        boards = self._live_state.board_stores[Role.OPERATOR].boards.values()
        sides = (side for board in boards for side in (board.header.white, board.header.black))
        players = (Player(side.name, title=side.title) for side in sides)
        return [player.name for player in players if player.named and not player.bot]

    def _player(self, player: str) -> PlayerReport:
        with self._open_monitor() as (store, monitor):
            profiles = self._service.personalizer.profile_index
            published = alerts_on(store, player) if player else []
            return player_report(monitor, _stored_name(store, player), profiles, published)

    def _field(self, query: str, playing: list[str], limit: int | None) -> list[PlayerReport]:
        with self._open_monitor() as (store, monitor):
            alerts = defaultdict(list)
            for alert in alerts_on(store):
                alerts[player_key(alert.player)].append(alert)
            alerted = [a.player for some in alerts.values() for a in some if a.state == "open"]
            names = self._names(store, [*alerted, *playing])
            wanted = (name for name in names if not query or matches_search(query, name))
            profiles = self._service.personalizer.profile_index
            reports = [
                outline(monitor, _stored_name(store, name), profiles, alerts[player_key(name)])
                for name in islice(wanted, limit)
            ]
        # A rank among the results of a search would pass for a rank in the field.
        return reports if query else ranked(reports)

    def _near_names(self, query: str, playing: list[str]) -> list[str]:
        with self._open_monitor() as (store, _):
            near = near_names(query, self._names(store, playing))
            return [_stored_name(store, name) for name in near]

    def _namesakes(self, player: str) -> list[str]:
        with self._open_monitor() as (store, _):
            others = (n for n in self._names(store, []) if player_key(n) != player_key(player))
            return [_stored_name(store, name) for name in others if may_be_same(player, name)]

    def _names(self, store: MonitorStore, first: list[str]) -> list[str]:
        """Everyone who is known, once each. Some are given by their keys."""
        enrolled = (p.metadata.name for p in self._service.personalizer.profile_index.profiles)
        followed = (key.partition("\n")[0] for key in store.player_histories.keys())  # noqa: SIM118
        names: dict[str, str] = {}
        for name in (*first, *enrolled, *followed):
            names.setdefault(player_key(name), name)
        return list(names.values())


def _stored_name(store: MonitorStore, name: str) -> str:
    """As the games spell it."""
    if name != player_key(name):
        return name
    histories = [value for _, value in store.player_histories.items(f"{name}\n")]
    return decode_player_history(histories[0]).player if histories else name


async def _asset(request: web.Request) -> web.Response:
    name = request.path.removeprefix("/static/")
    kind = "text/css" if name.endswith(".css") else "text/javascript"
    return web.Response(text=_TEMPLATES.get_template(name).render(), content_type=kind)


def _download(text: str, subject: str, kind: str) -> web.Response:
    name = f"review-{subject}-{datetime.now(UTC):%Y-%m-%d}.{kind}"
    headers = {"Content-Disposition": f'attachment; filename="{name}"'}
    return web.Response(text=text, content_type=f"text/{kind}", headers=headers)
