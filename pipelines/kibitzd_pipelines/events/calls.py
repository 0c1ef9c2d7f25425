"""What one model said before each move of one game, gathered for the game's summary."""

from dataclasses import dataclass, field, replace
from itertools import zip_longest
from typing import NamedTuple

from kibitzd_pipelines.events import Calls, Stage


class Call(NamedTuple):
    """One entry of each list of `Calls`."""

    ply: int
    uci: str
    p: float
    played_p: float | None
    played_rank: int | None
    timely: bool
    top_uci: str | None = None
    top_p: tuple[float, ...] | None = None
    think_s: float | None = None
    think_range_s: tuple[float, float] | None = None
    outcome: tuple[float, ...] | None = None


@dataclass(slots=True)
class CallLog:
    model: str
    stage: Stage
    cut_off: str | None
    by_ply: dict[int, Call] = field(default_factory=dict)

    @classmethod
    def restore(cls, calls: Calls) -> "CallLog":
        rows = map(Call._make, zip_longest(*(getattr(calls, name) for name in Call._fields)))
        return cls(calls.model, calls.stage, calls.cut_off, {row.ply: row for row in rows})

    def through(self, plies: int) -> "CallLog":
        """Without the calls for later plies."""
        return replace(self, by_ply={ply: c for ply, c in self.by_ply.items() if ply <= plies})

    def as_columns(self, *, detailed: bool = True) -> Calls:
        """It must not be empty. Unless `detailed`, the lists that are optional are left out."""
        rows = [self.by_ply[ply] for ply in sorted(self.by_ply)]
        columns = {
            name: list(column)
            for name, column in zip(Call._fields, zip(*rows, strict=True), strict=True)
            if detailed or name not in Call._field_defaults
        }
        return Calls(self.model, self.stage, **columns, cut_off=self.cut_off)
