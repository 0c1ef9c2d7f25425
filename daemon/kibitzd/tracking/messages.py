"""What a source can say about a game, and what the tracker makes of it."""

from dataclasses import dataclass
from typing import NamedTuple

from kibitzd_models.game import Game, Turn
from kibitzd_pipelines.events import Calls
from kibitzd_pipelines.events.findings import Findings

GAME, REPLAY = "game", "replay"
# Name prefixes of the sources whose games are not being played on Lichess.
OFFLINE = ("broadcast:", "pgn:", REPLAY)


class Feed(NamedTuple):
    """One way of seeing games."""

    source: str  # the target, as events name it
    lag_plies: int = 0
    # Whether this feed always has the whole game, so that a shorter one means moves were undone.
    whole: bool = False
    pushed: bool = False

    @property
    def featured(self) -> bool:
        """Whether the user asked for this game or player, as opposed to a whole event or list."""
        return self.source.startswith(("tv:", "@", GAME))


class Snapshot(NamedTuple):
    """The game from its first move."""

    feed: Feed
    game: Game


class Pairing(NamedTuple):
    """Who is playing, from a source that does not give the moves."""

    feed: Feed
    game: Game


class PositionUpdate(NamedTuple):
    """A position. Lichess's `last_move` can be wrong, so it is only a hint."""

    feed: Feed
    game_id: str
    fen: str
    last_move: str | None = None
    white_s: float | None = None
    black_s: float | None = None
    reconnected: bool = False  # it does not follow on from this feed's last position update


class Ending(NamedTuple):
    game_id: str
    result: str
    reason: str | None


class NoHistory(NamedTuple):
    """The moves before the first position update cannot be had."""

    game_id: str


class Dropped(NamedTuple):
    """No more updates will come for this game. If it comes up again, it is a new one."""

    game_id: str
    for_good: bool = False  # unless this is set, in which case it is ignored


SourceUpdate = Snapshot | Pairing | PositionUpdate | Ending | NoHistory | Dropped


@dataclass(frozen=True, slots=True)
class Change:
    """Something new about a game. `game` is how it stood after the update that brought it."""

    game: Game
    feed: Feed
    plies: int

    @property
    def turn(self) -> Turn:
        return Turn(self.game, self.plies)


@dataclass(frozen=True, slots=True)
class HeadersChanged(Change):
    was: Game | None  # None if the game is new
    partial: bool


class ToMove(Change):
    """A player is to move after `plies`. One of these comes before every `Moved`."""

    __slots__ = ()


@dataclass(frozen=True, slots=True)
class Moved(Change):
    """Ply number `plies` was played."""

    backfilled: bool = False  # well before kibitzd saw it


@dataclass(frozen=True, slots=True)
class Resumed(Change):
    """An earlier run announced the game as far as this."""

    seen: str
    partial: bool
    calls: list[Calls]
    shadows: list[Calls]
    findings: Findings


class Corrected(Change):
    """Everything after `plies` is withdrawn, and so is any result. `game` is the old game."""

    __slots__ = ()


@dataclass(frozen=True, slots=True)
class ClockChanged(Change):
    """The source has changed the clock of ply number `plies`."""

    clock_s: float


class Ended(Change):
    __slots__ = ()


class Abandoned(Change):
    """The game is no longer followed, though it has not ended."""

    __slots__ = ()
