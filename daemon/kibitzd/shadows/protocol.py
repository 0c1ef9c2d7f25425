"""What the daemon and a shadow's process say to each other: MessagePack, after its length."""

from math import nan

import msgspec
import numpy as np

from kibitzd_models.game.stored_game import StoredGame
from kibitzd_models.predictors.protocol import Forecast
from kibitzd_models.predictors.think_time import ThinkTime

LENGTH_BYTES = 4
_NOTHING = np.empty(0)
# Each game is cut off at the position to predict, so that a shadow cannot see what came next.
Request = list[StoredGame]


class Ready(msgspec.Struct, tag=True):
    model: str
    cut_off: str | None


class Failure(msgspec.Struct, tag=True):
    cause: str


class PackedForecast(msgspec.Struct, array_like=True):
    moves: bytes
    p: bytes
    think_s: tuple[float, float, float] | None  # the 10th, 50th and 90th percentiles
    outcome: list[float] | None

    @classmethod
    def of(cls, forecast: Forecast) -> "PackedForecast":
        moves, p = forecast.moves.astype(np.uint16), forecast.p.astype(np.float32)
        outcome = None if forecast.outcome is None else forecast.outcome.tolist()
        return cls(moves.tobytes(), p.tobytes(), forecast.think and forecast.think[:3], outcome)

    def forecast(self) -> Forecast:
        """Its think time has the percentiles alone, which are all that a summary keeps."""
        return Forecast(
            np.frombuffer(self.moves, np.uint16),
            np.frombuffer(self.p, np.float32),
            think=self.think_s and ThinkTime(*self.think_s, nan, _NOTHING, _NOTHING),
            outcome=None if self.outcome is None else np.array(self.outcome),
        )


class Answers(msgspec.Struct, tag=True):
    forecasts: list[PackedForecast]


Reply = Ready | Answers | Failure
decode_request = msgspec.msgpack.Decoder(Request).decode
decode_reply = msgspec.msgpack.Decoder(Reply).decode


def encode(message: Request | Reply) -> bytes:
    body = msgspec.msgpack.encode(message)
    return len(body).to_bytes(LENGTH_BYTES) + body
