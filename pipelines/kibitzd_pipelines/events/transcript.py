"""A game as its events tell it, after corrections, revisions and withdrawals."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import msgspec

from kibitzd_models.game import ONGOING, Game, Player
from kibitzd_models.game.time_control import parse_time_control
from kibitzd_pipelines import events
from kibitzd_pipelines.events.revisions import PlyEvent, apply_revision


@dataclass
class Transcript:
    header: events.GameHeader
    plies: list[PlyEvent] = field(default_factory=list)
    ending: events.GameEnded | None = None

    @classmethod
    def of(cls, told: Iterable[events.Event]) -> "Transcript | None":
        """From one game's events. If it was told twice, the later telling stands."""
        transcript = None
        for event in told:
            if isinstance(event, events.GameStarted):
                transcript = cls(event)
            elif transcript:
                transcript.apply(event)
        return transcript

    @property
    def moves(self) -> list[events.Move]:
        return [event for event in self.plies if isinstance(event, events.Move)]

    def record(self) -> Game:
        """Events do not say which pool a game is from, nor at what time it began."""
        header, moves = self.header, self.moves
        same = ("variant", "start_fen", "event", "site", "round", "date", "opening", "eco")
        control = parse_time_control(header.time_control or "", online=True)
        if control and header.black_time_control:
            black = parse_time_control(header.black_time_control, online=True)
            control = replace(control, black=black)
        return Game(
            id=header.game,
            white=_player(header.white),
            black=_player(header.black),
            time_control=control,
            board_label=header.board,
            moves=tuple(move.uci for move in moves),
            left_s=tuple(move.clock_s for move in moves),
            result=self.ending.result if self.ending else ONGOING,
            **{name: getattr(header, name) for name in same},
        )

    def apply(self, event: events.Event) -> None:
        if isinstance(event, events.GameUpdated):
            self.header = event
        elif isinstance(event, events.Correction):
            self.plies = [kept for kept in self.plies if kept.ply <= event.keep_plies]
            self.ending = None
        elif isinstance(event, events.ClockCorrected):
            for index, old in enumerate(self.plies):
                if isinstance(old, events.Move) and old.ply == event.ply:
                    self.plies[index] = msgspec.structs.replace(old, clock_s=event.clock_s)
        elif isinstance(event, events.GameEnded):
            self.ending = event
        elif isinstance(event, PlyEvent | events.FlagWithdrawn):
            apply_revision(self.plies, event)


def _player(side: events.Side) -> Player:
    return Player(side.name, side.rating, side.title, team=side.team, fide_id=side.fide_id)
