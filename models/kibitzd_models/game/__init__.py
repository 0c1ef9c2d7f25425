"""The record of a game, finished or not."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum
from functools import lru_cache
from math import isnan
from typing import NamedTuple

import chess

from kibitzd_models.game.clock import Clock, clock_after_move, initial_clock
from kibitzd_models.game.time_control import TimeControl

ONGOING = "*"
RESULTS = ("1-0", "1/2-1/2", "0-1")
STANDARD, CHESS960 = "standard", "chess960"
_SLOW_BUDGET_S = 2700
_NOBODY = ("", "?", "anonymous", "nn", "n.n.", "white", "black", "bye")


class Pool(IntEnum):
    """Where a game is played, which says what scale its ratings are on."""

    OTHER = 0
    LICHESS = 1
    CHESS_COM = 2

    @property
    def online(self) -> bool:
        """Whether a server keeps the clocks and writes the record."""
        return self in (Pool.LICHESS, Pool.CHESS_COM)


@dataclass(frozen=True, slots=True)
class Player:
    name: str = "?"
    rating: int | None = None
    title: str | None = None
    berserk: bool = False
    # Event ids are made from the repr, and must not differ from one release to the next.
    team: str | None = field(default=None, repr=False)
    fide_id: int | None = field(default=None, repr=False)

    @property
    def key(self) -> str:
        return player_key(self.name)

    @property
    def bot(self) -> bool:
        return self.title == "BOT"

    @property
    def named(self) -> bool:
        """Whether the name stands for one person."""
        return self.key not in _NOBODY


@lru_cache(maxsize=1 << 14)
def player_key(name: str) -> str:
    """The same for a name in any letter case or spacing."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().replace(",", ", ").split())


@dataclass(frozen=True, slots=True)
class Game:
    """A game as far as it is known. The moves are legal, and in UCI."""

    id: str = ""
    white: Player = Player()
    black: Player = Player()
    time_control: TimeControl | None = None
    pool: Pool = Pool.OTHER
    variant: str = STANDARD
    start_fen: str = chess.STARTING_FEN
    moves: tuple[str, ...] = ()
    # Per move, where the source gives them: the mover's time after it, and the time it took.
    left_s: tuple[float | None, ...] = ()
    elapsed_s: tuple[float | None, ...] = ()
    result: str = ONGOING
    reason: str | None = None
    event: str | None = None
    site: str | None = None
    round: str | None = None
    date: str | None = None  # YYYY-MM-DD
    time: str | None = None  # HH:MM:SS, when it began
    rated: bool | None = None
    board_label: str | None = None  # which board of its round, such as "2"
    opening: str | None = None
    eco: str | None = None
    _clocks: list[Clock] = field(default_factory=list, init=False, repr=False, compare=False)

    @property
    def chess960(self) -> bool:
        return self.variant == CHESS960

    @property
    def playable(self) -> bool:
        """Whether the game follows rules that kibitzd knows."""
        return self.variant in (STANDARD, CHESS960)

    @property
    def over(self) -> bool:
        return self.result != ONGOING or self.reason is not None

    @property
    def began(self) -> str:
        """In ISO 8601, as far as it is known. Empty if not even the date is."""
        return f"{self.date}T{self.time}" if self.date and self.time else self.date or ""

    @property
    def speed(self) -> str:
        """Lichess's name for it. Without a time control, the clocks or the venue decide."""
        if self.time_control:
            return self.time_control.speed
        clock = self.clocks[-1]
        if isnan(clock.base_s):
            return "classical" if self.pool is Pool.OTHER else "unknown"
        return TimeControl.of(clock.base_s, clock.increment_s).speed

    @property
    def clocks(self) -> list[Clock]:
        """After `n` plies, the player to move has `clocks[n]` and the other `clocks[n + 1]`."""
        if not self._clocks:
            self._clocks[:] = self._run_clocks([])
        return self._clocks

    def white_to_move(self, plies: int) -> bool:
        return (" w " in self.start_fen) == (plies % 2 == 0)

    def players_at(self, plies: int) -> tuple[Player, Player]:
        """The player to move after that many plies, and the opponent."""
        return (self.white, self.black) if self.white_to_move(plies) else (self.black, self.white)

    def turns_of(self, white: bool) -> "list[Turn]":
        """Those at which that side has moved."""
        first = int(white != self.white_to_move(0))
        return [Turn(self, plies) for plies in range(first, len(self.moves), 2)]

    def board(self, plies: int | None = None) -> chess.Board:
        board = chess.Board(self.start_fen, chess960=self.chess960)
        for uci in self.moves[:plies]:
            board.push(chess.Move.from_uci(uci))
        return board

    def cut(self, plies: int) -> "Game":
        """The game as it stood, still running, after that many plies."""
        return self.continued(self.moves[:plies], ())

    def with_move(self, uci: str, left_s: float | None = None) -> "Game":
        """The game one legal move later."""
        return self.continued([*self.moves, uci], [*[None] * len(self.moves), left_s])

    def continued(self, moves: Sequence[str], left_s: Sequence[float | None]) -> "Game":
        """The game, still running, with this line instead. Shared moves keep their clocks."""
        shared = shared_plies(self.moves, moves)
        kept = (*self.left_s, *[None] * shared)[:shared]
        game = replace(
            self,
            moves=tuple(moves),
            left_s=(*kept, *left_s[shared:]),
            elapsed_s=self.elapsed_s[:shared],
            result=ONGOING,
            reason=None,
        )
        game._clocks[:] = game._run_clocks(self.clocks[: shared + 2])
        return game

    def _run_clocks(self, known: list[Clock]) -> list[Clock]:
        control, lichess, online = self.time_control, self.pool is Pool.LICHESS, self.pool.online
        controls = [control and control.of_side(white=self.white_to_move(ply)) for ply in (0, 1)]
        clocks = known[:] or [
            initial_clock(own, berserk=player.berserk)
            for own, player in zip(controls, self.players_at(0), strict=True)
        ]
        first_move = 1 if self.start_fen == chess.STARTING_FEN else self.board(0).fullmove_number
        if first_move > 1 and not known and self.variant == STANDARD:
            # Joined in the middle, perhaps: the clocks may have run for a while.
            clocks = [Clock(clock.base_s, clock.increment_s) for clock in clocks]
        for ply in range(len(clocks) - 2, len(self.moves)):
            clocks.append(
                clock_after_move(
                    clocks[ply],
                    self.left_s[ply] if ply < len(self.left_s) else None,
                    self.elapsed_s[ply] if ply < len(self.elapsed_s) else None,
                    move_number=first_move + ply // 2,
                    control=controls[ply % 2],
                    lichess=lichess,
                    online=online,
                )
            )
        return clocks


def shared_plies(line: Sequence[str], other: Sequence[str]) -> int:
    """How many moves two lines have in common from their start."""
    shorter = min(len(line), len(other))
    if tuple(line[:shorter]) == tuple(other[:shorter]):
        return shorter
    return next(ply for ply in range(shorter) if line[ply] != other[ply])


class Turn(NamedTuple):
    """A player's turn to move, after `plies` plies of a game. No model reads the later ones."""

    game: Game
    plies: int

    @property
    def mover(self) -> Player:
        return self.game.players_at(self.plies)[0]

    @property
    def budget_s(self) -> float:
        """The mover's time for forty moves, as far as is known by now; otherwise NaN."""
        clock = self.game.clocks[self.plies]
        return clock.base_s + 40 * clock.increment_s

    @property
    def slow(self) -> bool:
        """A game with no clocks is taken to be slow unless it is from a server."""
        if isnan(self.budget_s):
            return self.game.pool is Pool.OTHER
        return self.budget_s >= _SLOW_BUDGET_S

    @property
    def classical(self) -> bool:
        """Slow, and over the board."""
        return self.game.pool is Pool.OTHER and self.slow

    # What came of the turn, for training and scoring.

    @property
    def played(self) -> str:
        return self.game.moves[self.plies]

    @property
    def think_s(self) -> float:
        return self.game.clocks[self.plies + 2].think_s

    @property
    def outcome(self) -> int | None:
        """0, 1 or 2 for the mover's win, draw or loss."""
        if self.game.result not in RESULTS:
            return None
        whites = RESULTS.index(self.game.result)
        return whites if self.game.white_to_move(self.plies) else 2 - whites
