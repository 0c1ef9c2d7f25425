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

    @classmethod
    def of(cls, game: Game) -> "StoredGame":
        periods = game.time_control.periods if game.time_control else ()
        same = {name: getattr(game, name) for name in _SAME}
        return cls(periods=periods, moves=" ".join(game.moves), **same)

    def game(self) -> Game:
        control = TimeControl(self.periods) if self.periods else None
        same = {name: getattr(self, name) for name in _SAME}
        return Game(time_control=control, moves=tuple(self.moves.split()), **same)


_SAME = [name for name in StoredGame.__struct_fields__ if name not in ("periods", "moves")]
