"""A local stand-in for Lichess, with its documented limits, delay and quirks."""

import asyncio
import json
import time
from collections import Counter, defaultdict
from contextlib import contextmanager
from math import inf

import chess
from aiohttp import web

from kibitzd_models.game.time_control import TimeControl

DELAY = 3
EMPTY_CHAPTER = '[Event "Open"]\n[Result "*"]\n[GameURL "{}/chapter1"]\n\n *\n\n\n'
POOLS = {"game": 8, "download": 2, "broadcast": 2}


class Live:
    """A script as far as it has been played."""

    def __init__(self, script, played, created):
        self.script, self.played, self.created = script, played, created
        self.over = False
        self.sans = script.sans()
        self.berserk = False

    def players(self, *, flag_berserk=False):
        seats = {}
        for colour in ("white", "black"):
            name = getattr(self.script, colour)
            seats[colour] = {
                "user": {"name": name, "id": name.lower()},
                "rating": self.script.rating,
            }
        if flag_berserk and self.berserk:
            seats["white"]["berserk"] = True
        return seats

    def common(self):
        script = self.script
        game = {"id": script.id, "rated": script.rated, "createdAt": self.created}
        game["speed"] = TimeControl.of(script.base, script.increment).speed
        game |= {"initialFen": script.fen} if script.fen != chess.STARTING_FEN else {}
        return game | ({"winner": script.winner} if self.over and script.winner else {})

    def export(self, *, delayed=True, moves=True, clocks=False, arena=False):
        script, shown = self.script, self.played
        if delayed and not self.over:
            shown = min(shown, max(5, shown - DELAY))
        game = self.common() | {
            "variant": script.variant,
            "status": script.status if self.over else "started",
            "players": self.players(flag_berserk=arena),
            "clock": {"initial": script.base, "increment": script.increment},
        }
        if moves:
            game["moves"] = " ".join(self.sans[:shown])
        if clocks:
            extra = [1234] if self.over and script.status != "mate" else []
            game["clocks"] = [round(100 * clock) for clock in script.clocks[:shown]] + extra
        return game

    def header(self):
        return self.common() | {"variant": {"key": self.script.variant}, "players": self.players()}

    def position(self, plies, *, live):
        script = self.script
        clocks = [script.base, script.base, *script.clocks[:plies]][-2:]
        board = script.board(max(0, plies - 1))
        line = {}
        if plies:
            move = script.moves[plies - 1]
            # Live castling is king to rook, and no promotion has its letter.
            line["lm"] = board.uci(move, chess960=live or None)[:4]
            board.push(move)
        white, black = clocks if board.turn else clocks[::-1]
        return line | {"fen": board.fen(), "wc": round(white), "bc": round(black)}


class FakeLichess:
    def __init__(self):
        self.games, self.users, self.teams, self.tournaments = {}, set(), {}, {}
        self.tv, self.tv_lists_featured = {}, True
        self.rounds, self.finished_rounds, self.events = defaultdict(dict), set(), {}
        self.groups = {}  # each one's events
        self.round_dates = {}  # what to say of a round in place of the usual
        self.typed_in = defaultdict(dict)  # games of a round whose last change was not streamed
        self.descriptions_left = 1_000_000  # to a client without a token
        self.games_per_s = None  # of downloads
        self.tv_idle_s = None  # after which a quiet feed is dropped
        self.canned = {}  # a path's status and body, served before anything else
        self.requests, self.faults = [], []
        self.open, self.most_open = Counter(), Counter()
        self.refuse_next, self.pause_s, self.refused_at = 0, 0.0, []
        self.token, self.scopes, self.silent = None, {"study:read"}, False
        self.private_teams, self.most_members = set(), 5000
        self._changed = asyncio.Event()
        self._connections = set()

    # What happens on the boards.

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

    def broadcast(self, round_id, script, plies=None, **options):
        url = f"https://lichess.org/broadcast/open/round/{round_id}/{script.id}"
        self.rounds[round_id][script.id] = script.pgn(plies, GameURL=url, **options)
        self.notify()

    def type_result(self, round_id, script):
        url = f"https://lichess.org/broadcast/open/round/{round_id}/{script.id}"
        self.typed_in[round_id][script.id] = script.pgn(GameURL=url)

    def drop_connections(self):
        for transport in self._connections:
            transport.abort()

    def notify(self):
        self._changed.set()
        self._changed = asyncio.Event()

    def count(self, prefix):
        return sum(path.startswith(prefix) for _, path in self.requests)

    # The server.

    async def open_server(self):
        app = web.Application(middlewares=[self._gate])
        app.add_routes(
            [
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
                web.get("/api/stream/broadcast/{kind}/{id}.pgn", self._stream_broadcast),
                web.get("/api/broadcast/round/{id}.pgn", self._round_pgn),
                web.get("/api/broadcast/{id}.pgn", self._event_pgn),
                web.get("/api/broadcast", self._official),
                web.get("/api/broadcast/top", self._top),
                web.get("/api/broadcast/-/-/{id}", self._round),
                web.get("/api/broadcast/{id}", self._event),
            ]
        )
        self._runner = web.AppRunner(app, handler_cancellation=True, shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"

    async def close(self):
        await self._runner.cleanup()

    @web.middleware
    async def _gate(self, request, handler):
        path, now = request.path, time.monotonic()
        self.requests.append((now, path))
        if not request.headers.get("User-Agent", "").startswith("kibitzd/"):
            self.faults.append(f"{path} without our User-Agent")
        if "lastFen" in request.query:
            self.faults.append("asked for the withheld position")
        if "/stream/" not in path and not path.endswith("/feed"):
            if self.refused_at and now - self.refused_at[-1] < self.pause_s:
                self.faults.append(f"{path} during the pause")
            if self.refuse_next:
                self.refuse_next -= 1
                self.refused_at.append(now)
                return web.Response(status=429, text="<html>Too many requests</html>")
        authorised = request.headers.get("Authorization") == f"Bearer {self.token}"
        if self.token and "broadcast" in path and not authorised:
            return web.json_response({"error": "Missing scope"}, status=401)
        if path in self.canned:
            return web.Response(status=self.canned[path][0], body=self.canned[path][1])
        try:
            return await handler(request)
        except KeyError:
            return web.Response(status=404, text="<html>Not found</html>")
        except ConnectionError:
            return web.Response()

    @contextmanager
    def _slot(self, pool, request):
        limit = 8 if pool == "broadcast" and self.token else POOLS.get(pool, 1000)
        if self.open[pool] >= limit:
            self.faults.append(f"more than {limit} at once in the {pool} pool")
            raise web.HTTPTooManyRequests(text=f'{{"error":"Please only run {limit} request(s)"}}')
        self.open[pool] += 1
        self.most_open[pool] = max(self.most_open[pool], self.open[pool])
        self._connections.add(transport := request.transport)
        try:
            yield
        finally:
            self.open[pool] -= 1
            self._connections.discard(transport)

    async def _push(self, request, pool, messages, keep_alive):
        """`messages` yields bytes to send, or None to wait for the next change."""
        with self._slot(pool, request):
            response = web.StreamResponse()
            await response.prepare(request)
            changed = self._changed
            for message in messages:
                if message is None:
                    try:
                        await asyncio.wait_for(
                            changed.wait(), self.tv_idle_s if pool == "tv" else None
                        )
                    except TimeoutError:
                        request.transport.abort()
                        break
                    changed = self._changed
                elif not self.silent:
                    # In two pieces, so that messages and characters straddle reads.
                    await response.write(keep_alive + message[: len(message) // 2])
                    await response.write(message[len(message) // 2 :])
                    if pool == "download" and self.games_per_s:
                        await asyncio.sleep(1 / self.games_per_s)
            return response

    async def _download(self, request, games):
        if request.headers["Accept"] != "application/x-ndjson":
            self.faults.append(f"{request.path} would have answered in PGN")
        return await self._push(request, "download", [_line(game) for game in games], b"")

    async def _stream_game(self, request):
        live = self.games[request.match_info["id"]]

        def messages():
            yield _line(live.header())
            sent, replayed = 0, live.played
            while True:
                while sent <= (live.played if live.over else live.played - DELAY):
                    yield _line(live.position(sent, live=sent > replayed))
                    sent += 1
                if live.over:
                    yield _line(live.header() | {"status": {"id": 31, "name": live.script.status}})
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
                    yield _line({"t": "fen", "d": live.position(sent, live=True)})
                if (featured := self.games[self.tv[channel]]) is not live:
                    live, sent = featured, featured.played
                    seats = [{"color": c, "seconds": 30, **s} for c, s in live.players().items()]
                    fen = live.position(sent, live=True)["fen"]
                    yield _line(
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

    def _rounds_of(self, kind, name):
        if kind == "round":
            return [self._round_json(name)["id"]]
        events = self.groups[name] if kind == "group" else [name]
        return [round_id for event in events for round_id in self.events[event]]

    def _pgns(self, round_id):
        """A round with no games has one empty chapter."""
        empty = EMPTY_CHAPTER.format(f"https://lichess.org/broadcast/open/round/{round_id}")
        return list((self.rounds[round_id] | self.typed_in[round_id]).values()) or [empty]

    async def _stream_broadcast(self, request):
        kind, an_hour_ago = request.match_info["kind"], 1000 * (time.time() - 3600)
        # An event's rounds are fixed on connecting, without those that ended a while ago.
        rounds = [
            round_id
            for round_id in self._rounds_of(kind, request.match_info["id"])
            if kind == "round" or self._round_json(round_id).get("finishedAt", inf) > an_hour_ago
        ]

        def messages():
            sent = {pgn for r in rounds for pgn in self.rounds[r].values()}
            yield from [pgn.encode() for r in rounds for pgn in self._pgns(r)]
            while True:
                for pgn in [pgn for r in rounds for pgn in self.rounds[r].values()]:
                    if pgn not in sent:
                        sent.add(pgn)
                        yield pgn.encode()
                yield None

        return await self._push(request, "broadcast", messages(), b" ")

    async def _round_pgn(self, request, kind="round"):
        rounds = self._rounds_of(kind, request.match_info["id"])
        pgns = [pgn.encode() for round_id in rounds for pgn in self._pgns(round_id)]
        return await self._push(request, "download", pgns, b"")

    async def _event_pgn(self, request):
        return await self._round_pgn(request, "tour")

    def _round_json(self, round_id):
        if round_id not in self.rounds:
            raise KeyError(round_id)
        state = {"finishedAt": 1} if round_id in self.finished_rounds else {"ongoing": True}
        return {"id": round_id, **self.round_dates.get(round_id, state)}

    def _event_json(self, event, *, in_full=False):
        """Lists give only the name of an event's group."""
        described = {"tour": {"id": event}}
        for group, events in self.groups.items():
            if event in events:
                whole = {"id": group, "name": "Festival", "tours": [{"id": e} for e in events]}
                described["group"] = whole if in_full else f"Festival {group}"
        return described

    def _every_event(self):
        """With one for each round that a test has not put in any."""
        placed = {round_id for rounds in self.events.values() for round_id in rounds}
        return self.events | {f"e{r[1:]}": [r] for r in self.rounds if r not in placed}

    def _description(self, request, content):
        if "Authorization" not in request.headers:
            if not self.descriptions_left:
                advice = "Use an oauth token to get more requests."
                return web.json_response({"error": advice}, status=429)
            self.descriptions_left -= 1
        return web.json_response(content)

    async def _round(self, request):
        described = {"round": self._round_json(round_id := request.match_info["id"])}
        (event,) = (event for event, rounds in self._every_event().items() if round_id in rounds)
        return self._description(request, described | self._event_json(event, in_full=True))

    async def _event(self, request):
        rounds = list(map(self._round_json, self.events[event := request.match_info["id"]]))
        return self._description(
            request, {"rounds": rounds} | self._event_json(event, in_full=True)
        )

    async def _top(self, request):
        """One round of each event, and of each group."""
        hidden = {event for events in self.groups.values() for event in events[1:]}
        active = [
            self._event_json(event) | {"round": self._round_json(rounds[-1])}
            for event, rounds in self._every_event().items()
            if event not in hidden
        ]
        return web.json_response({"active": active})

    async def _official(self, request):
        events = [
            self._event_json(event) | {"rounds": list(map(self._round_json, rounds))}
            for event, rounds in self._every_event().items()
        ]
        live = [event for event in events if any("ongoing" in one for one in event["rounds"])]
        return await self._download(request, live if "live" in request.query else events)


def _line(message):
    return json.dumps(message).encode() + b"\n"
