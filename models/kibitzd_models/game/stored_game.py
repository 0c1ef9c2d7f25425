"""A game record in the form that is stored: in profiles, the archive and queues."""

import msgspec

from kibitzd_models.game import Game, Player, Pool
from kibitzd_models.game.time_control import Period, TimeControl


class StoredGame(msgspec.Struct, kw_only=True):
    id: str
    white: Player
    black: Player
    periods: tuple[Period, ...]
    pool: Pool
    variant: str
    start_fen: str
    moves: str  # UCI, with spaces between
    left_s: tuple[float | None, ...]
    elapsed_s: tuple[float | None, ...]
    result: str
    reason: str | None
    event: str | None
    site: str | None
    round: str | None
    date: str | None
    time: str | None
    rated: bool | None
    # 0.1.0 stored none of these.
    board_label: str | None = None
    opening: str | None = None
    eco: str | None = None
    black_periods: tuple[Period, ...] = ()  # with time odds, when `periods` is White's
    delay: bool = False

    @classmethod
    def of(cls, game: Game) -> "StoredGame":
        control = game.time_control or TimeControl(())
        return cls(
            periods=control.periods,
            black_periods=control.black.periods if control.black else (),
            delay=control.delay,
            moves=" ".join(game.moves),
            **{name: getattr(game, name) for name in _SAME},
        )

    def game(self) -> Game:
        black = TimeControl(self.black_periods, self.delay) if self.black_periods else None
        control = TimeControl(self.periods, self.delay, black) if self.periods else None
        same = {name: getattr(self, name) for name in _SAME}
        return Game(time_control=control, moves=tuple(self.moves.split()), **same)


_CONVERTED = ("periods", "black_periods", "delay", "moves")
_SAME = [name for name in StoredGame.__struct_fields__ if name not in _CONVERTED]
