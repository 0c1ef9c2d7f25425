"""Events as lines for a person: each move, how well it was foreseen, and what is expected next."""

from dataclasses import dataclass, field

from cachetools import LRUCache

from kibitzd.runtime.logs import printable
from kibitzd_models.engine.judgement import GLYPHS
from kibitzd_pipelines import events
from kibitzd_pipelines.fair_play.published_alerts import alert_status

_NAME_WIDTH = 11
_MOVE_WIDTH = 38
_BOLD, _DIM, _GREEN, _YELLOW, _RED, _CYAN = "1", "2", "32", "33", "31", "1;36"
_FLAG_NAMES = {
    "opportunity": "brilliancy on the board",
    "trap": "trap",
    "brilliance": "brilliancy",
    "missed_brilliance": "missed brilliancy",
}
_LONG_SEARCH_NODES, _DANGER = 10_000_000, 0.3
_GAMES_KEPT = 5000


@dataclass(slots=True)
class _Game:
    label: str
    first_ply: int = 0  # plies played before the starting position
    favourite: str = ""  # the move last shown as likeliest
    foreseen: int = 0
    moves: int = 0
    announced: tuple[int, str] | None = None  # the ply and move of the latest brilliancy
    flags: dict[int, str] = field(default_factory=dict)  # by ply
    # By ply: the verdict that was shown, and the better move.
    marks: dict[int, tuple[str, str]] = field(default_factory=dict)

    def numbered(self, ply: int, san: str) -> str:
        number, black = divmod(self.first_ply + ply - 1, 2)
        return f"{number + 1}{'...' if black else '.'} {san}"


class TerminalView:
    def __init__(self, *, colour: bool, brief: bool = False) -> None:
        """With `brief`, it shows only brilliancies, their withdrawals and alerts."""
        self._colour, self._brief = colour, brief
        self._games = LRUCache[str, _Game](_GAMES_KEPT)

    def render(self, bodies: list[str]) -> list[str]:
        lines: list[str] = []
        awaiting: dict[str, int] = {}  # lines that end in a move, by game
        batch = list(map(events.decode, bodies))
        flagged = {(e.game, e.ply, e.uci) for e in batch if isinstance(e, events.Brilliance)}
        for event in batch:
            if isinstance(event, events.Alert):
                lines.append(self._alert(event))
            if not isinstance(event, events.GameEvent):
                continue
            if isinstance(event, events.GameHeader):
                self._register(event)
            if (game := self._games.get(event.game)) is None:  # It began before a restart.
                game = self._games[event.game] = _Game(printable(event.game))
            if self._brief and not _changes_brilliancies(event, game):
                continue
            if isinstance(event, events.Move) and (event.game, event.ply, event.uci) in flagged:
                game.announced = event.ply, event.uci
            if isinstance(event, events.Prediction) and event.stage == "intuition":
                if event.game not in awaiting:
                    awaiting[event.game] = len(lines)
                    lines.append(f"{game.label}  {'':{_MOVE_WIDTH}}")
                lines[awaiting.pop(event.game)] += "  " + self._expected("next", event, game)
            elif text := self._describe(event, game):
                if isinstance(event, events.Move):
                    awaiting[event.game] = len(lines)
                elif not isinstance(event, events.Judgement | events.BrillianceEvent):
                    awaiting.pop(event.game, None)
                lines.append(f"{game.label}  {text}")
        return [line.rstrip() for line in lines]

    def _register(self, header: events.GameHeader) -> None:
        white, black = _short_name(header.white), _short_name(header.black)
        label = f"{f'{white}-{black}':{2 * _NAME_WIDTH + 1}}"
        if isinstance(header, events.GameStarted) or header.game not in self._games:
            self._games[header.game] = _Game(label)
        _, turn, *_, number = header.start_fen.split()
        game = self._games[header.game]
        game.label, game.first_ply = label, 2 * (int(number) - 1) + (turn == "b")

    def _describe(self, event: events.Event, game: _Game) -> str | None:
        match event:
            case events.GameHeader():
                return self._paint(_BOLD, _headline(event))
            case events.Move():
                return self._move(event, game)
            case events.Prediction() if event.moves[0].uci != game.favourite:
                return f"{'':{_MOVE_WIDTH}}  {self._expected('refined', event, game)}"
            case events.Analysis():
                return self._analysis(event, game)
            case events.Judgement():
                return self._judgement(event, game)
            case events.FlagWithdrawn():
                if event.flag == "brilliance":
                    game.flags.pop(event.ply, None)
                what = f"the {_FLAG_NAMES[event.flag]} at {game.numbered(event.ply, '')}".rstrip()
                return self._paint(_YELLOW, f"withdrawn after a deeper search: {what}")
            case events.BrillianceEvent():
                return self._remark(event, game)
            case events.Trap():
                return self._paint(_YELLOW, f"trap: {' '.join(event.reasons)}")
            case events.Correction():
                game.marks = {p: mark for p, mark in game.marks.items() if p <= event.keep_plies}
                undone = [game.flags.pop(ply) for ply in list(game.flags) if ply > event.keep_plies]
                text = f"corrected: back to {game.numbered(event.keep_plies + 1, '')}".rstrip()
                return self._paint(
                    _YELLOW, "".join([text, *(f"; {m} is withdrawn" for m in undone)])
                )
            case events.GameEnded():
                reason = f" ({printable(event.reason)})" if event.reason else ""
                hits = f", foresaw {game.foreseen} of {game.moves} moves" if game.moves else ""
                return self._paint(_BOLD, f"ended {event.result}{reason}{hits}")
        return None

    def _move(self, move: events.Move, game: _Game) -> str:
        game.moves += 1
        game.foreseen += move.predicted_rank == 1
        odds = "" if move.predicted_p is None else f"{move.predicted_p:4.0%} #{move.predicted_rank}"
        if game.announced == (move.ply, move.uci):
            odds = ""  # Its flag says how many players find it, and a second figure would confuse.
        clock = "" if move.clock_s is None else clock_text(move.clock_s)
        think = "" if move.think_s is None else duration_text(move.think_s)
        style = _GREEN if move.predicted_rank == 1 else _DIM
        odds = self._paint(style, f"{odds:9}")
        return f"{game.numbered(move.ply, move.san):14}{odds}{clock:>8}{think:>7}"

    def _analysis(self, analysis: events.Analysis, game: _Game) -> str | None:
        """Only a long search or a new favourite is worth a line."""
        if analysis.nodes < _LONG_SEARCH_NODES and analysis.moves[0].uci == game.favourite:
            return None
        game.favourite = analysis.moves[0].uci
        moves = "  ".join(f"{m.san} {m.p:.0%} ({_score(m)})" for m in analysis.moves[:3])
        danger = f"  {analysis.p_mistake:.0%} to err" if analysis.p_mistake >= _DANGER else ""
        depth = self._paint(_DIM, f"depth {analysis.depth}:")
        return f"{'':{_MOVE_WIDTH}}  {depth} {moves}{danger and self._paint(_YELLOW, danger)}"

    def _judgement(self, judgement: events.Judgement, game: _Game) -> str | None:
        shown, mark = game.marks.pop(judgement.ply, None), judgement.mark
        if mark is None:
            move = game.numbered(judgement.ply, judgement.san)
            return shown and self._paint(_YELLOW, f"revised: {move} is no {shown[0]}")
        game.marks[judgement.ply] = mark, judgement.best_san
        if game.marks[judgement.ply] == shown:
            return None
        move = game.numbered(judgement.ply, judgement.san + GLYPHS[mark])
        text = f"{move} {mark}, -{judgement.win_chance_lost:.0%}; better was {judgement.best_san}"
        return self._paint(
            _RED if mark == "blunder" else _YELLOW, f"revised: {text}" if shown else text
        )

    def _remark(self, remark: events.BrillianceEvent, game: _Game) -> str:
        move = game.numbered(remark.ply, remark.san + "!!")
        if isinstance(remark, events.Opportunity):
            game.announced = remark.ply, remark.uci
            share = "under 1%" if remark.p < 0.01 else f"{remark.p:.0%}"
            return self._paint(_CYAN, f"on the board: {move}") + f" {share} to be found"
        if found := isinstance(remark, events.Brilliance):
            game.flags[remark.ply] = move
        return " ".join([self._paint(_CYAN, move if found else f"missed: {move}"), *remark.reasons])

    def _alert(self, alert: events.Alert) -> str:
        status = alert_status(alert)
        heading = self._paint(_RED, printable(f"{alert.kind} alert on {alert.player}, {status}"))
        return f"{heading}: {printable(' '.join(alert.grounds))}" if status == "open" else heading

    def _expected(self, word: str, prediction: events.Prediction, game: _Game) -> str:
        game.favourite = prediction.moves[0].uci
        moves = "  ".join(f"{move.san} {move.p:.0%}" for move in prediction.moves[:3])
        think = "" if prediction.think_s is None else f"  in ~{duration_text(prediction.think_s)}"
        return f"{self._paint(_DIM, word + ':')} {moves}{self._paint(_DIM, think)}"

    def _paint(self, style: str, text: str) -> str:
        return f"\x1b[{style}m{text}\x1b[0m" if self._colour else text


def _changes_brilliancies(event: events.GameEvent, game: _Game) -> bool:
    if isinstance(event, events.FlagWithdrawn):
        return event.flag == "brilliance"
    if isinstance(event, events.Correction):
        return any(ply > event.keep_plies for ply in game.flags)
    return isinstance(event, events.Brilliance)


def _short_name(side: events.Side) -> str:
    surname = printable(side.name.split(",")[0])
    return surname if len(surname) <= _NAME_WIDTH else f"{surname[: _NAME_WIDTH - 1].rstrip()}…"


def _score(move: events.AnalysedMove) -> str:
    return f"#{move.white_mate}" if move.white_cp is None else f"{move.white_cp / 100:+.1f}"


def _headline(header: events.GameHeader) -> str:
    white, black = (
        " ".join(filter(None, [side.title, side.name, side.rating and f"({side.rating})"]))  # type: ignore[list-item]
        for side in (header.white, header.black)
    )
    notes = [f"{white} - {black}", header.event, header.time_control, header.source]
    if header.lag_plies:
        notes.append(f"{header.lag_plies} plies behind")
    if header.partial:
        notes.append("joined midway")
    word = "started" if isinstance(header, events.GameStarted) else "updated"
    return printable(f"{word}: {' | '.join(filter(None, notes))}")


def clock_text(time_s: float) -> str:
    minutes, seconds = divmod(int(time_s), 60)
    return (
        f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"
        if minutes >= 60
        else f"{minutes}:{seconds:02}"
    )


def duration_text(time_s: float) -> str:
    return f"{time_s / 60:.0f}m" if time_s >= 100 else f"{time_s:.{int(time_s < 10)}f}s"
