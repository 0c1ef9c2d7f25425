"""Replies recorded from Lichess, served by the stand-in."""

import json

import chess
import pytest

from kibitzd.config import Settings
from kibitzd.sources.http import open_session
from kibitzd.sources.lichess.broadcast_directory import BroadcastDirectory
from kibitzd.sources.lichess.client import LichessClient
from kibitzd_models.io.game_files import read_games
from support.daemon import standing_moves
from support.games import DATA, needs_data, reference_games

pytestmark = needs_data
CAPTURES = DATA / "captures"


def serve(lichess, path, capture):
    lichess.canned[path] = 200, (CAPTURES / capture).read_bytes()
    return lichess.canned[path][1]


async def test_a_game_stream_that_starts_at_move_29_is_partial(watch, lichess):
    body = serve(lichess, "/api/stream/game/1bkVTDgw", "chess-tv/stream-game.ndjson")
    first, *positions = [json.loads(line) for line in body.splitlines()[1:-1]]
    async with watch("1bkVTDgw") as daemon:
        moves = standing_moves(await daemon.exits())["1bkVTDgw"]
    (started,), (ended,) = daemon.events("game_started"), daemon.events("game_ended")
    assert started["partial"] and started["start_fen"] == first["fen"]
    assert [move["fen"] for move in moves] == [position["fen"] for position in positions]
    assert [m["clock_s"] for m in moves] == [
        p["wc" if " b " in p["fen"] else "bc"] for p in positions
    ]
    assert (ended["result"], ended["reason"]) == ("0-1", "mate")
    assert not daemon.service.ingest.failed


@pytest.mark.parametrize(("channel", "game"), [("blitz", "n4EEhZrA"), ("bullet", "3YXarCxO")])
async def test_a_tv_feed_with_no_history_to_be_had(watch, lichess, channel, game):
    body = serve(lichess, f"/api/tv/{channel}/feed", f"chess-tv/tv-feed-{channel}.ndjson")
    fens = [line["d"]["fen"] for line in map(json.loads, body.splitlines()) if line["t"] == "fen"]
    async with watch(f"tv:{channel}", once=False, backoff_s=3600) as daemon:
        await daemon.sees("move", len(fens), game)
    assert [move["fen"] for move in standing_moves(daemon.events())[game]] == fens
    (started,) = daemon.events("game_started", game)
    assert (
        started["partial"] == (started["start_fen"] != chess.STARTING_FEN) == (channel == "blitz")
    )


async def test_a_broadcast_stream_ends_with_each_game_as_last_sent(watch, lichess):
    capture = "broadcast-round-stream/stream.txt"
    serve(lichess, "/api/stream/broadcast/round/round001.pgn", capture)
    lichess.rounds["round001"] = {}
    last = {
        g.headers["White"]: list(g.mainline_moves()) for g in reference_games(CAPTURES / capture)
    }
    async with watch("lichess.org/broadcast/-/-/round001", backoff_s=3600) as daemon:
        await daemon.sees("move", sum(map(len, last.values())))
    games = standing_moves(daemon.events())
    followed = {e["white"]["name"]: games[e["game"]] for e in daemon.events("game_started")}
    assert {
        n: [chess.Move.from_uci(m["uci"]) for m in moves] for n, moves in followed.items()
    } == last


async def test_the_list_of_broadcasts_is_understood(lichess):
    top = json.loads(serve(lichess, "/api/broadcast/top", "lichesssharp/top_broadcasts.ndjson"))
    settings = Settings(lichess_url=lichess.url)
    async with open_session(settings) as session:
        found = await BroadcastDirectory(LichessClient(session, settings, None)).current()
    assert [target.name for target in found] == [
        entry["round"]["id"] for entry in top["active"] if entry["round"].get("ongoing")
    ]


@pytest.mark.parametrize(
    ("capture", "plies"),
    [("lichess-api-rs/game_json.json", 125), ("lichesssharp/user_games.ndjson", 16)],
)
def test_exports_are_read(capture, plies, logs):
    assert len(next(read_games([CAPTURES / capture])).moves) == plies
    assert not logs
