"""The stand-in's broadcasts: rounds, events and groups."""

import time
from collections import defaultdict
from math import inf

from aiohttp import web

from support.fake_lichess.server import Server

EMPTY_CHAPTER = '[Event "Open"]\n[Result "*"]\n[GameURL "{}/chapter1"]\n\n *\n\n\n'


class BroadcastEndpoints(Server):
    def __init__(self):
        super().__init__()
        self.rounds, self.finished_rounds, self.events = defaultdict(dict), set(), {}
        self.groups = {}  # each one's events
        self.round_dates = {}  # what to say of a round in place of the usual
        self.typed_in = defaultdict(dict)  # games of a round whose last change was not streamed
        self.descriptions_left = 1_000_000  # to a client without a token

    def broadcast(self, round_id, script, plies=None, **options):
        url = f"https://lichess.org/broadcast/open/round/{round_id}/{script.id}"
        self.rounds[round_id][script.id] = script.pgn(plies, GameURL=url, **options)
        self.notify()

    def type_result(self, round_id, script):
        url = f"https://lichess.org/broadcast/open/round/{round_id}/{script.id}"
        self.typed_in[round_id][script.id] = script.pgn(GameURL=url)

    def _routes(self):
        return [
            *super()._routes(),
            web.get("/api/stream/broadcast/{kind}/{id}.pgn", self._stream_broadcast),
            web.get("/api/broadcast/round/{id}.pgn", self._round_pgn),
            web.get("/api/broadcast/{id}.pgn", self._event_pgn),
            web.get("/api/broadcast", self._official),
            web.get("/api/broadcast/top", self._top),
            web.get("/api/broadcast/-/-/{id}", self._round),
            web.get("/api/broadcast/{id}", self._event),
        ]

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
