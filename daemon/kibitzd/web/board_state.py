"""One game as it stands now, in little memory. The journal has its history."""

from array import array
from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple

import chess
from msgspec.structs import replace

from kibitzd.web.formatting import numbered
from kibitzd.web.openings import opening_name
from kibitzd.web.position_view import (
    EngineView,
    PredictionView,
    engine_view,
    latest,
    latest_odds,
    prediction_view,
)
from kibitzd_models.game.time_control import parse_time_control
from kibitzd_pipelines import events
from kibitzd_pipelines.events.revisions import PlyEvent, apply_revision
from kibitzd_pipelines.events.transcript import Transcript

Status = Literal["waiting", "playing", "checkmate", "stalemate", "abandoned", "finished"]
EventReader = Callable[[Sequence[int]], list[events.Event]]

_PLIES_KEPT, _DRAMA_PLIES = 6, 4
_TIME_TROUBLE_SHARE, _TIME_TROUBLE_S = 0.1, 300
_CRITICAL_P_MISTAKE = 0.3
# A game has stalled this long after a flag should have fallen, or after an hour without a move.
_FLAG_GRACE_S, _MAX_THINK_S = 120, 3600
# A brilliancy that is confirmed later than this after its move is no longer news.
_MAX_BANNER_LAG_S = 45
# A move that follows a correction this closely is a part of it.
_CORRECTION_S = 2
_UNPREDICTED, _MISS, _HIT = range(3)
_HEADER_FIELDS = (
    *("white", "black", "event", "site", "round", "board", "time_control"),
    *("source", "lag_plies", "partial", "replayed"),
)


class Banner(NamedTuple):
    brilliancy: events.Brilliance
    at: float


class _Withdrawal(NamedTuple):
    """The moves that the latest correction took back."""

    at: float
    first: str
    moves: dict[int, tuple[float, float | None]]  # by ply: when it arrived, and its clock


class BoardState:
    def __init__(self, header: events.GameHeader, at: float, read: EventReader) -> None:
        self.header, self._read = header, read
        # Every event of the game, and when this audience received it.
        self.seqs, self.times = array("q", [header.seq]), array("d", [at])
        self.ending: events.GameEnded | None = None
        self.ended_at = 0.0
        self.banner: Banner | None = None
        self.outcome: events.Outcome | None = None  # the latest odds of the result
        self._ply_times = array("d", [at])  # when each position arose
        self._scores = bytearray()  # for each move, whether it was the likeliest one shown
        self._moves: list[events.Move] = []  # the last few
        self._findings: list[PlyEvent] = []  # about those moves and this position
        self._opening: str | None = None
        self._withdrawal: _Withdrawal | None = None
        self._abandoned = False

    def apply(self, event: events.GameEvent, at: float) -> None:
        self.seqs.append(event.seq)
        self.times.append(at)
        match event:
            case events.GameHeader():
                self.header = event
            case events.Move():
                self._add_move(event, at)
            case events.Correction():
                self._take_back(event.keep_plies, at)
            case events.ClockCorrected():
                self._moves = [
                    replace(move, clock_s=event.clock_s) if move.ply == event.ply else move
                    for move in self._moves
                ]
            case events.GameEnded():
                self.ending, self.ended_at = event, at
            case events.GameAbandoned():
                self._abandoned = True
            case _ if isinstance(event, PlyEvent | events.FlagWithdrawn):
                self._add_finding(event, at)

    def transcript(self, count: int | None = None) -> Transcript:
        """From the first `count` events, or all. It lacks any that the journal has trimmed."""
        transcript = Transcript(self.header)
        for event in self._read(self.seqs[1:count]):
            transcript.apply(event)
        return transcript

    def replayed(self, count: int) -> "BoardState | None":
        """As it stood after that many events, if the journal still has them."""
        if len(found := self._read(self.seqs[:count])) < count:
            return None
        header, *later = found
        assert isinstance(header, events.GameHeader)
        board = BoardState(header, self.times[0], self._read)
        for event, at in zip(later, self.times[1:count], strict=True):
            assert isinstance(event, events.GameEvent)
            board.apply(event, at)
        return board

    @property
    def plies(self) -> int:
        return len(self._scores)

    @property
    def last_move(self) -> events.Move | None:
        return self._moves[-1] if self._moves else None

    @property
    def fen(self) -> str:
        return self._moves[-1].fen if self._moves else self.header.start_fen

    @property
    def turn(self) -> Literal["white", "black"]:
        return "white" if " w " in self.fen else "black"

    @property
    def moved_at(self) -> float:
        return self._ply_times[-1]

    @property
    def opening(self) -> str | None:
        return self.header.opening or self._opening

    @property
    def status(self) -> Status:
        if self.ending:
            return "finished"
        if not self._position_events():  # A position that has a prediction has legal moves.
            board = chess.Board(self.fen, chess960=True)
            if not any(board.legal_moves):
                return "checkmate" if board.is_check() else "stalemate"
        return "abandoned" if self._abandoned else "playing" if self.plies else "waiting"

    @property
    def stalls_at(self) -> float:
        """When the player to move cannot still be thinking, so that the feed must have stopped."""
        moving_s, waiting_s = self._clocks()
        # Behind a lagging feed, it may be the other player who is thinking.
        left_s = max(moving_s or 0, waiting_s or 0) if self.header.lag_plies else moving_s
        left_s = left_s or self._base_s() or _MAX_THINK_S
        return self.moved_at + min(left_s + _FLAG_GRACE_S, _MAX_THINK_S)

    def is_live(self, now: float) -> bool:
        return self.status == "playing" and now <= self.stalls_at

    @property
    def clock_running(self) -> bool:
        return self.plies > 1 and self.status == "playing"

    def time_left(self, colour: str, now: float | None = None) -> float | None:
        """At that time, or as of the last move."""
        left_s = self._clocks()[colour != self.turn]
        if now is None or left_s is None or colour != self.turn or not self.clock_running:
            return left_s
        return max(0, left_s - max(0, now - self.moved_at))

    def thinking_since(self, delay_plies: int) -> float | None:
        """None behind a delay in plies, where the time since the last move is a later think's."""
        known = self.status == "playing" and not (self.header.lag_plies or delay_plies)
        return self.moved_at if known else None

    def prediction(self) -> PredictionView | None:
        return prediction_view(self._position_events())

    def engine(self) -> EngineView | None:
        judgements = (event for event in self._findings if isinstance(event, events.Judgement))
        newest = max(judgements, key=lambda judgement: judgement.ply, default=None)
        return engine_view(self._position_events(), self.fen, newest)

    def drama(self) -> dict[str, float]:
        """How much of each kind there is, on one scale."""
        if self.status != "playing":
            return {}
        drama: dict[str, float] = {prospect.type: 2.5 for prospect in self._prospects()}
        for event in (e for e in self._findings if self.plies - e.ply < _DRAMA_PLIES):
            if isinstance(event, events.Brilliance):
                drama["brilliance"] = 3
            elif isinstance(event, events.Judgement) and event.mark in ("mistake", "blunder"):
                drama["swing"] = round(1 + 2 * event.win_chance_lost, 1)
        odds = latest_odds(self._position_events())
        if odds and odds.p_mistake and odds.p_mistake >= _CRITICAL_P_MISTAKE:
            drama["danger"] = round(1 + odds.p_mistake, 1)
        limit_s = min(_TIME_TROUBLE_S, _TIME_TROUBLE_SHARE * (self._base_s() or 0))
        least_s = min((left_s for left_s in self._clocks() if left_s is not None), default=limit_s)
        if least_s < limit_s:
            drama["time trouble"] = round(1.5 - least_s / limit_s, 1)
        return drama

    def to_json(self, delay_plies: int) -> dict[str, Any]:
        """An item of /api/games, which docs/on-air.md describes."""
        header, last = self.header, self.last_move
        unrated = [colour for colour in ("white", "black") if not getattr(header, colour).rating]
        brilliancies = (event for event in self._findings if isinstance(event, events.Brilliance))
        brilliancy = max(brilliancies, key=lambda event: event.ply, default=None)
        announced = self.banner if self.banner and self.banner.brilliancy == brilliancy else None
        return {
            **{name: getattr(header, name) for name in _HEADER_FIELDS},
            "id": header.game,
            "opening": self.opening,
            "status": self.status,
            "fen": self.fen,
            "plies": self.plies,
            "turn": self.turn,
            "last": last and {"uci": last.uci, "san": last.san, "verdict": self._last_verdict()},
            "white_clock_s": self.time_left("white"),
            "black_clock_s": self.time_left("black"),
            "clock_running": self.clock_running,
            "moved_at": self.moved_at,
            "thinking_since": self.thinking_since(delay_plies),
            "joined_during_think": bool(last and last.backfilled),
            "stalls_at": self.stalls_at,
            "withdrawn": self._withdrawal_json(),
            "result": self.ending and self.ending.result,
            "reason": self.ending and self.ending.reason,
            "prediction": self.prediction(),
            "engine": self.engine(),
            "prospects": self._prospects(),
            "brilliancy": brilliancy,
            "brilliancy_at": announced and announced.at,
            "hits": self._scores.count(_HIT),
            "predicted": self.plies - self._scores.count(_UNPREDICTED),
            "assumed": [f"{colour}'s rating" for colour in unrated]
            + ["the clocks"] * (self._clocks()[1] is None),
            "drama": self.drama(),
            "seq": self.seqs[-1],
        }

    def _add_move(self, move: events.Move, at: float) -> None:
        shown = latest_odds(self._position_events())
        self._scores.append(
            _UNPREDICTED if shown is None else _HIT if shown.moves[0].uci == move.uci else _MISS
        )
        self._ply_times.append(self._first_arrival(move, at))
        self._moves = [*self._moves[1 - _PLIES_KEPT :], move]
        self._findings = list(filter(self._is_worth_keeping, self._findings))
        self._opening, self._abandoned = opening_name(move.fen) or self._opening, False

    def _first_arrival(self, move: events.Move, at: float) -> float:
        """A move that was only corrected, or withdrawn by mistake, does not restart the clock."""
        if (withdrawal := self._withdrawal) and move.ply in withdrawal.moves:
            first_at, clock_s = withdrawal.moves[move.ply]
            same_clock = clock_s is not None and clock_s == move.clock_s
            if same_clock or at - withdrawal.at < _CORRECTION_S:
                return max(first_at, self.moved_at)
        return at

    def _add_finding(self, event: PlyEvent | events.FlagWithdrawn, at: float) -> None:
        apply_revision(self._findings, event)
        if isinstance(event, events.Prediction | events.Analysis):
            self.outcome = event.outcome
        elif isinstance(event, events.Brilliance) and self._is_news(event, at):
            self.banner = Banner(event, at)
        elif isinstance(event, events.FlagWithdrawn | events.Judgement):
            self._findings = list(filter(self._is_worth_keeping, self._findings))
            self._drop_withdrawn_banner()

    def _is_news(self, brilliancy: events.Brilliance, at: float) -> bool:
        seen_live = any(move.ply == brilliancy.ply and not move.backfilled for move in self._moves)
        newer = self.banner is None or brilliancy.ply > self.banner.brilliancy.ply
        return seen_live and newer and at - self._ply_times[brilliancy.ply] < _MAX_BANNER_LAG_S

    def _drop_withdrawn_banner(self) -> None:
        standing = (event.ply for event in self._findings if isinstance(event, events.Brilliance))
        if self.banner and self.banner.brilliancy.ply not in standing:
            self.banner = None

    def _take_back(self, keep_plies: int, at: float) -> None:
        transcript = self.transcript(len(self.seqs) - 1)
        if undone := [move for move in transcript.moves if move.ply > keep_plies]:
            earlier = self._withdrawal.moves if self._withdrawal else {}
            self._withdrawal = _Withdrawal(
                at,
                numbered(undone[0].san, undone[0].fen),
                {ply: arrival for ply, arrival in earlier.items() if ply > self.plies}
                | {move.ply: (self._ply_times[move.ply], move.clock_s) for move in undone},
            )
        del self._scores[keep_plies:], self._ply_times[keep_plies + 1 :]
        moves = [move for move in transcript.moves if move.ply <= keep_plies]
        kept = (event for event in transcript.plies if event.ply <= keep_plies)
        self._moves, self.ending = moves[-_PLIES_KEPT:], None
        self._findings = list(filter(self._is_worth_keeping, kept))
        self._opening = next(filter(None, (opening_name(m.fen) for m in reversed(moves))), None)
        self._drop_withdrawn_banner()

    def _is_worth_keeping(self, event: PlyEvent) -> bool:
        if isinstance(event, events.Judgement):
            return self.plies - event.ply < _PLIES_KEPT
        return isinstance(event, events.Brilliance) or event.ply > self.plies

    def _position_events(self) -> list[PlyEvent]:
        return [] if self.ending else [e for e in self._findings if e.ply == self.plies + 1]

    def _prospects(self) -> list[PlyEvent]:
        kinds = events.Opportunity | events.Trap
        return [event for event in self._position_events() if isinstance(event, kinds)]

    def _last_verdict(self) -> str | None:
        judgement = latest(events.Judgement, [e for e in self._findings if e.ply == self.plies])
        if judgement is None:
            return None
        return judgement.verdict if judgement.verdict in ("best", "good") else judgement.mark

    def _withdrawal_json(self) -> dict[str, Any] | None:
        if (withdrawal := self._withdrawal) is None or self.ending:
            return None
        return {
            "at": withdrawal.at,
            "first": withdrawal.first,
            "plies": len(withdrawal.moves),
            # Nothing has been played since, so the board may be stuck behind the real one.
            "pending": self.plies < min(withdrawal.moves),
        }

    def _base_s(self, colour: str = "white") -> float | None:
        odds = self.header.black_time_control if colour == "black" else None
        control = parse_time_control(odds or self.header.time_control or "", online=True)
        return control.base_s if control else None

    def _clocks(self) -> tuple[float | None, float | None]:
        """Of the player to move and of the other, as of the last move."""
        readings = [move.clock_s for move in self._moves[-2:]]
        if len(readings) < 2:
            movers = (self.turn, "black" if self.turn == "white" else "white")
            readings = [*map(self._base_s, movers[: 2 - len(readings)]), *readings]
        return readings[-2], readings[-1]
