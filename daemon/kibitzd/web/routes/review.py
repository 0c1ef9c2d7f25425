"""The reviewer's desk. Its pages are the report's, drawn from the daemon's monitor store."""

import asyncio
import re
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from itertools import islice
from typing import Any

import jinja2
from aiohttp import web
from yarl import URL

from kibitzd.analysis.alert_budget import false_alarm_rate
from kibitzd.service import Service
from kibitzd.web.access_rules import Role
from kibitzd.web.auth import require_role
from kibitzd.web.live_state import LiveState
from kibitzd_models.errors import InputError
from kibitzd_models.game import Player, player_key
from kibitzd_models.profiles.piece_tracking import move_counts
from kibitzd_pipelines.events import Alert
from kibitzd_pipelines.fair_play import report
from kibitzd_pipelines.fair_play.monitor import FairPlayMonitor, decode_player_history, with_state
from kibitzd_pipelines.fair_play.published_alerts import alerts_on
from kibitzd_pipelines.fair_play.thresholds import load_thresholds
from kibitzd_pipelines.storage.archive import Archive
from kibitzd_pipelines.storage.monitor_store import MonitorStore

_LISTED, _PICTURED_GAMES, _MAX_NOTE_CHARS = 300, 300, 2000
assert report.TEMPLATES.loader
_TEMPLATES = report.TEMPLATES.overlay(
    loader=jinja2.ChoiceLoader([jinja2.PackageLoader("kibitzd.web"), report.TEMPLATES.loader])
)


class ReviewRoutes:
    def __init__(self, service: Service, live_state: LiveState) -> None:
        self._service, self._live_state, self._folder = service, live_state, service.settings.folder
        self._thresholds = load_thresholds(service.settings.heads_folder)
        self._rate = false_alarm_rate(service.settings)

    def routes(self) -> list[web.RouteDef]:
        operator = require_role(Role.OPERATOR)
        return [
            web.get("/review", operator(self._page)),
            web.get("/review/report", operator(self._report)),
            web.post("/review/dismiss", operator(self._dismiss)),
            web.get("/static/report.css", self._style),
        ]

    async def _style(self, _request: web.Request) -> web.Response:
        return web.Response(
            text=_TEMPLATES.get_template("report.css").render(), content_type="text/css"
        )

    async def _page(self, request: web.Request) -> web.Response:
        context: dict[str, Any] = {"rate": self._rate, "query": request.query.get("q", "")}
        if player := request.query.get("player"):
            context["case"] = await asyncio.to_thread(self._case, player)
        else:
            headers = [
                board.header
                for board in self._live_state.board_stores[Role.OPERATOR].boards.values()
            ]
            sides = (Player(s.name, title=s.title) for h in headers for s in (h.white, h.black))
            playing = [side.name for side in sides if side.named and not side.bot]
            context["cases"] = await asyncio.to_thread(
                self._roster, player_key(context["query"]), playing
            )
        page = await asyncio.to_thread(
            _TEMPLATES.get_template("review.html").render, context, most=_LISTED
        )
        return web.Response(text=page, content_type="text/html")

    async def _report(self, request: web.Request) -> web.Response:
        case = await asyncio.to_thread(self._case, request.query.get("player", ""))
        readable = re.sub(r"[^A-Za-z0-9]+", "-", case.player)[:60]
        name = f"review-{readable}-{datetime.now(UTC):%Y-%m-%d}.html"
        return web.Response(
            text=report.render_report([case], "Games followed by this daemon", self._rate),
            content_type="text/html",
            headers={"Content-Disposition": f'attachment; filename="{name}"'},
        )

    async def _dismiss(self, request: web.Request) -> web.Response:
        form = await request.post()
        player, episode, note = (
            str(form.get(name, "")).strip() for name in ("player", "episode", "note")
        )
        if not note or len(note) > _MAX_NOTE_CHARS:
            raise InputError(f"say why, in a note of up to {_MAX_NOTE_CHARS} characters")
        standing = (await asyncio.to_thread(self._case, player)).findings
        alert = next((a for one in standing for a in one.alerts if a.episode == episode), None)
        if alert is None:
            raise InputError("that alert is not open; reload the page")
        later = [
            s.game
            for f in standing
            if f.kind == alert.kind
            for s in f.steps
            if s.began >= alert.since
        ]
        games = list(dict.fromkeys([*alert.games, *later]))
        dismissal = with_state(alert, "dismissed", note=note, games=games)
        await self._service.in_worker(self._service.recorder.publish, [dismissal])
        return web.Response(
            status=303, headers={"Location": str(URL("/review").with_query(player=player))}
        )

    @contextmanager
    def _open_monitor(self) -> Iterator[tuple[MonitorStore, FairPlayMonitor]]:
        with closing(MonitorStore(self._folder)) as monitor_store:
            yield (
                monitor_store,
                FairPlayMonitor(
                    monitor_store.player_histories,
                    monitor_store.evidence,
                    self._thresholds,
                    self._rate,
                ),
            )

    def _case(self, player: str) -> report.PlayerReport:
        with (
            self._open_monitor() as (monitor_store, fair_play),
            closing(Archive(self._folder)) as archive,
        ):
            games = islice(archive.games(player), _PICTURED_GAMES) if player else ()
            counts = move_counts((game, game.white.key == player_key(player)) for game in games)
            profile_index = self._service.personalizer.profile_index
            return report.player_report(
                fair_play,
                player,
                profile_index,
                counts,
                alerts_on(monitor_store, player) if player else [],
            )

    def _roster(self, query: str, playing: list[str]) -> list[report.PlayerReport]:
        """Those with open alerts first."""
        with self._open_monitor() as (monitor_store, fair_play):
            standing = [alert for alert in alerts_on(monitor_store) if alert.state == "open"]
            known = (
                decode_player_history(value).player
                for value in monitor_store.player_histories.search(query, 2 * _LISTED)
            )
            profile_index = self._service.personalizer.profile_index
            enrolled = (profile.metadata.name for profile in profile_index.profiles)
            names: dict[str, str] = {}
            for name in (*(alert.player for alert in standing), *playing, *known, *enrolled):
                if query in player_key(name):
                    names.setdefault(player_key(name), name)
            cases = [
                report.outline(fair_play, name, profile_index, _against(name, standing))
                for name in islice(names.values(), _LISTED)
            ]
        return sorted(cases, key=lambda case: case.urgency, reverse=True)


def _against(name: str, alerts: list[Alert]) -> list[Alert]:
    return [alert for alert in alerts if player_key(alert.player) == player_key(name)]
