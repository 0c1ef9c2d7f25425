"""Reads the JSON in which Lichess describes a game, in each of its shapes."""

from dataclasses import replace
from datetime import UTC, datetime
from typing import Annotated

import msgspec

from kibitzd_models.game import ONGOING, Game, Player, Pool
from kibitzd_models.game.start_position import parse_setup
from kibitzd_models.game.time_control import TimeControl
from kibitzd_models.io.limits import MAX_TAG_CHARS
from kibitzd_models.io.pgn_reader import ParsedGame, with_line

_RUNNING = (None, "created", "started")
_NO_RESULT = ("aborted", "noStart", "unknownFinish")
_FIRST_MILLISECOND = 10**11  # 1973 in milliseconds, and the year 5138 in seconds
_Text = Annotated[str, msgspec.Meta(max_length=MAX_TAG_CHARS)]
_Amount = Annotated[float, msgspec.Meta(ge=-1e6, le=1e10)]


class _Shape(msgspec.Struct, rename="camel"):
    """Lichess may add fields at any time, and leave out nearly any."""


class _Named(_Shape):
    name: _Text | None = None
    key: _Text | None = None
    title: _Text | None = None


class PlayerJson(_Shape):
    user: _Named | None = None
    user_id: _Text | None = None
    color: str | None = None
    rating: Annotated[int, msgspec.Meta(ge=0, le=9999)] | None = None
    ai_level: int | None = None
    ai: int | None = None
    berserk: bool = False
    team: _Text | None = None  # in a team battle

    def player(self) -> Player:
        if level := self.ai_level or self.ai:
            return Player(f"Lichess AI level {level}", title="BOT")
        user = self.user or _Named()
        name = user.name or self.user_id or "Anonymous"
        return Player(name, self.rating, user.title, self.berserk, self.team)


class _Players(_Shape):
    white: PlayerJson = msgspec.field(default_factory=PlayerJson)
    black: PlayerJson = msgspec.field(default_factory=PlayerJson)


class _Opening(_Shape):
    eco: _Text | None = None
    name: _Text | None = None


class _Clock(_Shape):
    initial: _Amount = 0
    increment: _Amount = 0


class GameJson(_Shape):
    """An export, or a game stream's header."""

    id: _Text
    rated: bool | None = None
    variant: str | _Named | None = None
    speed: str | None = None
    status: str | int | _Named | None = None
    status_name: str | None = None
    winner: str | None = None
    players: _Players = msgspec.field(default_factory=_Players)
    initial_fen: str | None = None
    moves: str = ""
    clocks: list[_Amount] = []
    clock: _Clock | None = None
    days_per_turn: Annotated[int, msgspec.Meta(ge=0, le=9999)] | None = None
    created_at: int = 0
    arena_tour: _Named | None = None
    opening: _Opening = msgspec.field(default_factory=_Opening)

    def __post_init__(self) -> None:
        if self.created_at < _FIRST_MILLISECOND:  # Some replies, and other tools, give seconds.
            self.created_at *= 1000

    @property
    def ending(self) -> tuple[str, str | None]:
        """The result and the reason for it."""
        status = self.status.name if isinstance(self.status, _Named) else self.status
        status = self.status_name if isinstance(status, int) else status
        if status in _RUNNING:
            return ONGOING, None
        no_winner = ONGOING if status in _NO_RESULT else "1/2-1/2"
        return {"white": "1-0", "black": "0-1"}.get(self.winner or "", no_winner), status

    def read(self) -> ParsedGame:
        variant = self.variant.key if isinstance(self.variant, _Named) else self.variant
        try:
            variant, fen = parse_setup(
                variant, None if self.initial_fen == "startpos" else self.initial_fen
            )
            began = datetime.fromtimestamp(self.created_at // 1000, UTC)
        except (ValueError, OverflowError, OSError) as error:
            return ParsedGame(None, f"game {self.id}: {error}")
        result, reason = self.ending
        game = Game(
            id=self.id,
            white=self.players.white.player(),
            black=self.players.black.player(),
            time_control=self._time_control(),
            pool=Pool.LICHESS,
            variant=variant,
            start_fen=fen,
            result=result,
            reason=reason,
            event=self.arena_tour.name if self.arena_tour else None,
            site=f"https://lichess.org/{self.id}",
            date=began.date().isoformat() if self.created_at else None,
            time=began.time().isoformat() if self.created_at else None,
            rated=self.rated,
            opening=self.opening.name,
            eco=self.opening.eco,
        )
        if not game.playable:
            return ParsedGame(game)
        game, stopped = with_line(game, self.moves.split())
        # A game that ends between moves has one clock too many.
        game = replace(
            game, left_s=tuple(max(cs, 0) / 100 for cs in self.clocks[: len(game.moves)])
        )
        return ParsedGame(game, stopped and f"game {self.id}: {stopped}")

    def _time_control(self) -> TimeControl | None:
        if self.clock and min(self.clock.initial, self.clock.increment) >= 0:
            return TimeControl.of(self.clock.initial, self.clock.increment)
        return TimeControl.of(86400 * self.days_per_turn) if self.days_per_turn else None


decode_game = msgspec.json.Decoder(GameJson, strict=False).decode
