"""One game as a page shows it: the latest of each thing that has been said of it."""

from array import array
from typing import Any

from kibitzd_models.engine.stockfish import win_chance
from kibitzd_models.game.time_control import parse_time_control
from kibitzd_pipelines import events

_TROUBLE_SHARE, _TROUBLE_S = 0.1, 300
_MEMORABLE_PLIES = 4


class BoardState:
    def __init__(self, header: events.GameHeader, at: float) -> None:
        self.header, self.moved_at = header, at
        self.seqs = array("q", [header.seq])  # of its events; the journal has the rest
        self.moves: list[events.Move] = []  # the last two
        self.intuition: events.Prediction | None = None
        self.prediction: events.Prediction | None = None
        self.judgement: events.Judgement | None = None
        self.prospects: list[events.Opportunity | events.Trap] = []
        self.brilliancy: events.Brilliance | None = None
        self.brilliancy_at: float | None = None  # None if its move was not seen live
        self.ending: events.GameEnded | None = None
        self.hits = self.predicted = self.backfilled_plies = 0
        self.swing = (0, 0.0)  # the ply of the last large one, and the win chance that it lost

    @property
    def plies(self) -> int:
        return self.moves[-1].ply if self.moves else 0

    def apply(self, event: events.Event, at: float) -> None:
        """A correction needs the earlier events, and so is not noted here."""
        self.seqs.append(event.seq)
        match event:
            case events.GameHeader():
                self.header = event
            case events.Move():
                self.moves, self.moved_at = [*self.moves[-1:], event], at
                self.intuition = self.prediction = None
                self.prospects = []
                self.predicted += event.predicted_rank is not None
                self.hits += event.predicted_rank == 1
                self.backfilled_plies = event.ply if event.backfilled else self.backfilled_plies
            case events.Prediction() if event.ply == self.plies + 1:
                self.prediction = event
                self.intuition = event if event.stage == "intuition" else self.intuition
            case events.Judgement() if not self.judgement or event.ply >= self.judgement.ply:
                self.judgement = event
                if event.verdict in ("mistake", "blunder"):
                    self.swing = event.ply, event.win_chance_lost
            case events.Opportunity() | events.Trap() if event.ply == self.plies + 1:
                self.prospects.append(event)
            case events.Brilliance():
                self.brilliancy = event
                self.brilliancy_at = at if event.ply > self.backfilled_plies else None
            case events.GameEnded():
                self.ending, self.prospects = event, []
                self.intuition = self.prediction = None

    def state(self) -> dict[str, Any]:
        """docs/on-air.md describes it."""
        header, prediction = self.header, self.prediction
        last = self.moves[-1] if self.moves else None
        fen = last.fen if last else header.start_fen
        white_to_move = " w " in fen
        control = parse_time_control(header.time_control or "", online=True)
        base_s = control.base_s if control else None
        waiting, moving, *_ = (*(move.clock_s for move in self.moves[::-1]), base_s, base_s)
        # What others play, as a multiple, so that it carries over to the refined chances.
        told = self.intuition.moves if self.intuition else []
        usual = {m.uci: m.usual_p / m.p for m in told if m.usual_p is not None and m.p}
        judged = self.judgement if self.judgement and self.judgement.ply == self.plies else None
        assumed = [
            *(
                f"{colour}'s rating"
                for colour in ("white", "black")
                if not getattr(header, colour).rating
            ),
            *["the clocks"] * (waiting is None),
        ]
        return {
            **{name: getattr(header, name) for name in _HEADER},
            "id": header.game,
            "fen": fen,
            "plies": self.plies,
            "turn": "white" if white_to_move else "black",
            "last": last
            and {"uci": last.uci, "san": last.san, "verdict": judged and judged.verdict},
            "white_clock_s": moving if white_to_move else waiting,
            "black_clock_s": waiting if white_to_move else moving,
            "moved_at": self.moved_at,
            "result": self.ending and self.ending.result,
            "reason": self.ending and self.ending.reason,
            "prediction": prediction
            and {
                **{name: getattr(prediction, name) for name in _PREDICTION},
                "moves": [
                    {
                        "uci": m.uci,
                        "san": m.san,
                        "p": m.p,
                        "usual_p": min(1, m.p * usual[m.uci]) if m.uci in usual else None,
                    }
                    for m in prediction.moves
                ],
            },
            "engine": self._engine(),
            "prospects": self.prospects,
            "brilliancy": self.brilliancy,
            "brilliancy_at": self.brilliancy_at,
            "hits": self.hits,
            "predicted": self.predicted,
            "assumed": assumed,
            "drama": {} if self.ending else self._drama([moving, waiting], base_s),
            "seq": self.seqs[-1],
        }

    def _engine(self) -> dict[str, Any] | None:
        choice = self.prediction and self.prediction.engine
        if (scored := choice or self.judgement) is None:
            return None
        return {
            "uci": choice and choice.uci,
            "san": choice and choice.san,
            "white_cp": scored.white_cp,
            "white_mate": scored.white_mate,
            "white_chance": white_chance(scored, self.moves[-1].fen if self.moves else ""),
        }

    def _drama(self, clocks: list[float | None], base_s: float | None) -> dict[str, float]:
        """How much of each kind there is, on one scale."""
        drama: dict[str, float] = {prospect.type: 2.5 for prospect in self.prospects}
        if self.brilliancy and self.plies - self.brilliancy.ply < _MEMORABLE_PLIES:
            drama["brilliance"] = 3
        if self.swing[1] and self.plies - self.swing[0] < _MEMORABLE_PLIES:
            drama["swing"] = round(1 + 2 * self.swing[1], 1)
        least_s = min((left_s for left_s in clocks if left_s is not None), default=None)
        if (
            base_s
            and least_s is not None
            and least_s < (limit_s := min(_TROUBLE_S, _TROUBLE_SHARE * base_s))
        ):
            drama["time trouble"] = round(1.5 - least_s / limit_s, 1)
        return drama


_HEADER = (
    "white",
    "black",
    "event",
    "round",
    "time_control",
    "source",
    "lag_plies",
    "partial",
    "replayed",
)
_PREDICTION = ("stage", "personalized", "think_s", "outcome")


def white_chance(scored: events.Judgement | events.EngineChoice, fen: str) -> float:
    """`fen` says who has been mated, if the mate is on the board."""
    if scored.white_cp is not None:
        return round(win_chance(scored.white_cp), 3)
    return float(scored.white_mate > 0 if scored.white_mate else " b " in fen)
