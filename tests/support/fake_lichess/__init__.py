"""A local stand-in for Lichess, with its documented limits, delay and quirks."""

from support.fake_lichess.broadcasts import BroadcastEndpoints
from support.fake_lichess.games import GameEndpoints
from support.fake_lichess.live_game import Live

__all__ = ["FakeLichess", "Live"]


class FakeLichess(GameEndpoints, BroadcastEndpoints):
    """Every endpoint, on one server."""
