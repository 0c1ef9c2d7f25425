"""The stand-in's own games: streams, exports, TV, players, teams and tournaments."""

import time

from aiohttp import web

from support.fake_lichess.live_game import DELAY, Live
from support.fake_lichess.server import Server, json_line


class GameEndpoints(Server):
    def __init__(self):
        super().__init__()
        self.games, self.users, self.teams, self.tournaments = {}, set(), {}, {}
        self.tv, self.tv_lists_featured = {}, True
        self.private_teams, self.most_members = set(), 5000

    def start(self, script, played=0):
        self.users |= {script.white.lower(), script.black.lower()}
        live = self.games[script.id] = Live(script, played, round(1000 * time.time()))
        self.notify()
        return live

    def play(self, game_id, plies=1):
        """Ends the game if that is more than the script has."""
        live = self.games[game_id]
        live.over = live.played + plies > len(live.script.moves)
        live.played = min(live.played + plies, len(live.script.moves))
        self.notify()

    def finish(self, game_id):
        self.play(game_id, 10_000)

    def feature(self, channel, game_id):
        self.tv[channel] = game_id
        self.notify()

    def _routes(self):
        return [
            *super()._routes(),
            web.get("/api/stream/game/{id}", self._stream_game),
            web.post("/api/games/export/_ids", self._export_ids),
            web.get("/api/games/user/{name}", self._export_user),
            web.get("/api/tv/feed", self._tv_feed),
            web.get("/api/tv/{channel}/feed", self._tv_feed),
            web.get("/api/tv/{channel}", self._tv_list),
            web.get("/api/users/status", self._status),
            web.get("/api/team/{id}/users", self._team),
            web.get("/api/tournament", self._arenas),
            web.get("/api/{kind:tournament|swiss}/{id}", self._tournament),
            web.get("/api/{kind:tournament|swiss}/{id}/games", self._tournament_games),
        ]

    async def _stream_game(self, request):
        live = self.games[request.match_info["id"]]

        def messages():
            yield json_line(live.header())
            sent, replayed = 0, live.played
            while True:
                while sent <= (live.played if live.over else live.played - DELAY):
                    yield json_line(live.position(sent, live=sent > replayed))
                    sent += 1
                if live.over:
                    yield json_line(
                        live.header() | {"status": {"id": 31, "name": live.script.status}}
                    )
                    return
                yield None

        return await self._push(request, "game", messages(), b"\n")

    async def _export_ids(self, request):
        ids = (await request.text()).split(",")[:300]
        games = sorted((self.games[i] for i in ids if i in self.games), key=lambda g: -g.created)
        clocks = request.query.get("clocks") == "true"
        return await self._download(request, [game.export(clocks=clocks) for game in games])

    def _games_of(self, name):
        return [
            g
            for g in self.games.values()
            if name in (g.script.white.lower(), g.script.black.lower())
        ]

    async def _export_user(self, request):
        if (name := request.match_info["name"].lower()) not in self.users:
            raise KeyError(name)
        if request.query.keys() & {"perfType", "rated", "color", "analysed"}:
            self.faults.append("a filter makes `since`, `until` and the order go by the last move")
        since, until = (int(request.query.get(k, v)) for k, v in (("since", 0), ("until", 1 << 60)))
        games = [g for g in self._games_of(name) if g.over and since <= g.created <= until]
        newest = sorted(games, key=lambda g: -g.created)[: int(request.query.get("max", 10_000))]
        clocks = request.query.get("clocks") == "true"
        return await self._download(request, [game.export(clocks=clocks) for game in newest])

    async def _tv_feed(self, request):
        channel = request.match_info.get("channel", "best")

        def messages():
            live, sent = None, 0
            while True:
                while live and sent < live.played:
                    sent += 1
                    yield json_line({"t": "fen", "d": live.position(sent, live=True)})
                if (featured := self.games[self.tv[channel]]) is not live:
                    live, sent = featured, featured.played
                    seats = [{"color": c, "seconds": 30, **s} for c, s in live.players().items()]
                    fen = live.position(sent, live=True)["fen"]
                    yield json_line(
                        {"t": "featured", "d": {"id": live.script.id, "players": seats, "fen": fen}}
                    )
                yield None

        return await self._push(request, "tv", messages(), b"")

    async def _tv_list(self, request):
        listed = [self.games[self.tv[request.match_info["channel"]]]] * self.tv_lists_featured
        clocks = request.query.get("clocks") == "true"
        return await self._download(
            request, [g.export(delayed=False, clocks=clocks) for g in listed]
        )

    async def _status(self, request):
        names = request.query["ids"].split(",")
        if len(names) > 100:
            self.faults.append("more than 100 users in one request")
        statuses = []
        for name in filter(self.users.__contains__, names[:100]):
            playing = [game.script.id for game in self._games_of(name) if not game.over]
            statuses.append({"id": name} | ({"playingId": playing[0]} if playing else {}))
        return web.json_response(statuses)

    async def _team(self, request):
        team, signed = request.match_info["id"], "Authorization" in request.headers
        if signed and "team:read" not in self.scopes:
            return web.json_response({"error": "Missing scope"}, status=403)
        if team in self.private_teams and not signed:
            return web.Response(status=401)
        newest = self.teams[team][::-1][: self.most_members]
        return await self._download(request, [{"id": name} for name in newest])

    async def _arenas(self, request):
        clock, variant = {"limit": 180, "increment": 2}, {"key": "standard"}
        started = [{"id": i, "clock": clock, "variant": variant} for i in self.tournaments]
        return web.json_response({"created": [], "started": started, "finished": []})

    async def _tournament(self, request):
        event = self.tournaments[request.match_info["id"]]
        if request.match_info["kind"] == "tournament":
            state = {"isFinished": True} if event.get("finished") else {"secondsToFinish": 60}
            return web.json_response(state | {"fullName": "Spring Arena"})
        ongoing = sum(not self.games[i].over for i in event["games"])
        status = "finished" if event.get("finished") else "started"
        return web.json_response(
            {
                "name": "Spring Swiss",
                "status": status,
                "round": event["round"],
                "nbOngoing": ongoing,
            }
        )

    async def _tournament_games(self, request):
        arena = request.match_info["kind"] == "tournament"
        ids = self.tournaments[request.match_info["id"]]["games"][:: -1 if arena else 1]
        moves, clocks = request.query.get("moves") != "false", request.query.get("clocks") == "true"
        return await self._download(
            request, [self.games[i].export(moves=moves, clocks=clocks, arena=arena) for i in ids]
        )
