"""Words each change as an event."""

from dataclasses import dataclass

from kibitzd.analysis.messages import (
    Analysed,
    BrilliancyFlagged,
    FlagOverruled,
    Judged,
    Predicted,
    ProspectFound,
)
from kibitzd.output.event_fields import (
    engine_choice,
    if_thinking,
    outcome,
    round_probability,
    round_seconds,
)
from kibitzd.tracking.messages import (
    REPLAY,
    Abandoned,
    Change,
    ClockChanged,
    Corrected,
    Ended,
    HeadersChanged,
    Moved,
)
from kibitzd_models.brilliance.detector import Brilliancy
from kibitzd_models.brilliance.trap import FoundTrap
from kibitzd_models.game import Game, Pool
from kibitzd_models.predictors.protocol import Forecast
from kibitzd_models.rules.fast_board import FastBoard
from kibitzd_models.rules.notation import unpack
from kibitzd_pipelines import events
from kibitzd_pipelines.events import Event, event_id

_LINE_PLIES = 10


@dataclass(slots=True)
class _CachedBoard:
    """A game's position as of its last event, kept so that it is not replayed for each one."""

    fast_board: FastBoard
    plies: int
    forecast: Forecast | None = None


class EventBuilder:
    def __init__(self, top_moves: int) -> None:
        self._top_moves = top_moves
        self._boards: dict[str, _CachedBoard] = {}

    def build(self, change: Change) -> Event | None:
        match change:
            case Moved():
                return self._move(change)
            case Predicted():
                return self._prediction(change)
            case Analysed():
                return self._analysis(change)
            case FlagOverruled(game=game, ply=ply, flag=flag):
                fact = event_id(events.FlagWithdrawn, game.id, game.moves[: change.plies], flag)
                return events.FlagWithdrawn(id=fact, game=game.id, ply=ply, flag=flag)
            case Judged():
                return _judgement(change)
            case BrilliancyFlagged(game=game, plies=ply, brilliancy=brilliancy):
                found = brilliancy.uci == game.moves[ply - 1]
                kind = events.Brilliance if found else events.MissedBrilliance
                return _brilliance_event(kind, change, ply, brilliancy)
            case ProspectFound(prospect=Brilliancy() as brilliancy):
                return _brilliance_event(events.Opportunity, change, change.plies + 1, brilliancy)
            case ProspectFound(prospect=FoundTrap() as trap):
                return _trap(change, trap)
            case HeadersChanged():
                return _header(change)
            case ClockChanged():
                return _clock_correction(change)
        game = change.game
        self._boards.pop(game.id, None)
        if isinstance(change, Corrected):
            fact = event_id(events.Correction, game.id, game.moves, change.plies, game.result)
            return events.Correction(id=fact, game=game.id, keep_plies=change.plies)
        if isinstance(change, Abandoned):
            fact = event_id(events.GameAbandoned, game.id, game.moves)
            return events.GameAbandoned(id=fact, game=game.id)
        if isinstance(change, Ended):
            fact = event_id(events.GameEnded, game.id, game.moves, game.result)
            return events.GameEnded(id=fact, game=game.id, result=game.result, reason=game.reason)
        return None

    def _at(self, change: Change, plies: int) -> _CachedBoard:
        kept = self._boards.get(change.game.id)
        if kept is None or kept.plies != plies:
            kept = self._boards[change.game.id] = _CachedBoard(
                _fast_board(change.game, plies), plies
            )
        return kept

    def _move(self, change: Moved) -> Event:
        game, ply = change.game, change.plies
        at, uci = self._at(change, ply - 1), game.moves[ply - 1]
        p, rank = at.forecast.of(uci) if at.forecast else (None, None)
        (san,) = at.fast_board.line([uci])
        at.plies, at.forecast = ply, None
        clock = game.clocks[ply + 1]
        think_s = clock.think_s
        if san.endswith("#") and game.pool is Pool.LICHESS and think_s > 0:
            think_s = max(0, think_s - clock.increment_s)  # A mating move earns no increment.
        return events.Move(
            id=event_id(events.Move, game.id, game.moves[:ply]),
            game=game.id,
            ply=ply,
            uci=uci,
            san=san,
            fen=at.fast_board.fen,
            clock_s=round_seconds(clock.left_s),
            think_s=round_seconds(think_s),
            predicted_p=None if p is None else round_probability(p),
            predicted_rank=rank,
            backfilled=change.backfilled,
        )

    def _prediction(self, change: Predicted) -> Event:
        game, forecast, at = change.game, change.forecast, self._at(change, change.plies)
        if not change.refined:
            at.forecast = forecast
        top = slice(self._top_moves)
        ucis, sans = (
            map(unpack, forecast.moves[top].tolist()),
            at.fast_board.sans(forecast.moves[top]),
        )
        p = map(round_probability, forecast.p[top].tolist())
        usual_p: list[float | None] = [None] * len(sans)
        if not change.refined and (usual := change.reference):
            places = (forecast.moves[top, None] == usual.moves).argmax(1)
            usual_p = list(map(round_probability, usual.p[places].tolist()))
        outlook, think_range_s = change.outlook, forecast.think_range_s
        return events.Prediction(
            id=event_id(
                events.Prediction, game.id, game.moves[: change.plies], change.refined, change.model
            ),
            game=game.id,
            ply=change.plies + 1,
            fen=at.fast_board.fen,
            stage=change.stage,
            model=change.model,
            personalized=change.reference is not None,
            moves=[
                events.Preference(*fields) for fields in zip(ucis, sans, p, usual_p, strict=True)
            ],
            think_s=round_seconds(forecast.think_s),
            think_range_s=think_range_s
            and (round(think_range_s[0], 2), round(think_range_s[1], 2)),
            outcome=outcome(at.fast_board, forecast),
            engine=change.best and engine_choice(at.fast_board, change.best),
            p_mistake=round_probability(outlook.p_mistake) if outlook else None,
            if_thinking=if_thinking(at.fast_board, forecast, outlook, top.stop) if outlook else [],
            timely=change.timely,
            source=change.feed.source,
            lag_plies=change.feed.lag_plies,
        )

    def _analysis(self, change: Analysed) -> Event:
        game, forecast, step = change.game, change.forecast, change.step
        board, lines = self._at(change, change.plies).fast_board, {x.uci: x for x in step.lines}
        odds = zip(map(unpack, forecast.moves.tolist()), forecast.p.tolist(), strict=True)
        moves = []
        for uci, p in [pair for pair in odds if pair[0] in lines][: self._top_moves]:
            line = _fast_board(game, change.plies).line(lines[uci].moves[:_LINE_PLIES])
            score = lines[uci].for_white(board.white_to_move)
            moves.append(events.AnalysedMove(uci, line[0], round_probability(p), *score, line))
        played = game.moves[: change.plies]
        return events.Analysis(
            id=event_id(events.Analysis, game.id, played, step.nodes, change.model),
            game=game.id,
            ply=change.plies + 1,
            fen=board.fen,
            model=change.model,
            nodes=step.nodes,
            depth=len(step.search),
            engine_name=change.engine_name,
            engine=engine_choice(board, step.lines[0]),
            moves=moves,
            outcome=outcome(board, forecast),
            p_mistake=round_probability(change.outlook.p_mistake),
            if_thinking=if_thinking(board, forecast, change.outlook, self._top_moves),
        )


def _fast_board(game: Game, plies: int) -> FastBoard:
    return FastBoard(game.start_fen, game.chess960, game.moves[:plies])


def _clock_correction(change: ClockChanged) -> Event:
    game, ply, clock_s = change.game, change.plies, round(change.clock_s, 2)
    fact = event_id(events.ClockCorrected, game.id, game.moves[:ply], clock_s)
    return events.ClockCorrected(id=fact, game=game.id, ply=ply, clock_s=clock_s)


def _header(change: HeadersChanged) -> Event:
    game = change.game
    kind = events.GameUpdated if change.was else events.GameStarted
    white, black = (
        events.Side(p.name, p.rating, p.title, p.team, p.fide_id) for p in (game.white, game.black)
    )
    control = str(game.time_control) if game.time_control else None
    odds = str(game.time_control.black) if game.time_control and game.time_control.black else None
    updated = [white, black, control, game.start_fen, game.event, game.round, change.feed.lag_plies]
    updated += filter(None, (game.board_label, game.opening, game.eco, odds))
    return kind(
        id=event_id(kind, game.id, game.moves[: change.plies], *(updated if change.was else ())),
        game=game.id,
        white=white,
        black=black,
        time_control=control,
        start_fen=game.start_fen,
        variant=game.variant,
        event=game.event,
        site=game.site,
        date=game.date,
        round=game.round,
        source=change.feed.source,
        lag_plies=change.feed.lag_plies,
        partial=change.partial,
        replayed=change.feed.source == REPLAY,
        board=game.board_label,
        opening=game.opening,
        eco=game.eco,
        black_time_control=odds,
    )


def _judgement(change: Judged) -> Event:
    game, ply, judgement = change.game, change.plies, change.judgement
    fast_board, uci = _fast_board(game, ply - 1), game.moves[ply - 1]
    kind = events.JudgementRevised if change.revised else events.Judgement
    details = (judgement.nodes, judgement.verdict) if change.revised else ()
    return kind(
        id=event_id(kind, game.id, game.moves[:ply], *details),
        game=game.id,
        ply=ply,
        uci=uci,
        san=fast_board.san(uci),
        white_cp=judgement.white_cp,
        white_mate=judgement.white_mate,
        best_uci=judgement.best_uci,
        best_san=fast_board.san(judgement.best_uci),
        win_chance_lost=round(judgement.win_chance_lost, 4),
        verdict=judgement.verdict,
        nodes=judgement.nodes,
        confirmed=judgement.confirmed,
    )


def _brilliance_event(
    kind: type[events.BrillianceEvent], change: Change, ply: int, brilliancy: Brilliancy
) -> Event:
    game = change.game
    line = _fast_board(game, ply - 1).line(brilliancy.line)
    return kind(
        id=event_id(kind, game.id, game.moves[: change.plies]),
        game=game.id,
        ply=ply,
        uci=brilliancy.uci,
        san=line[0],
        score=round(brilliancy.score, 3),
        p=round_probability(brilliancy.p),
        reasons=list(brilliancy.reasons),
        line=line,
        motifs=[motif.value for motif in brilliancy.motifs],
    )


def _trap(change: Change, trap: FoundTrap) -> Event:
    game, fast_board = change.game, _fast_board(change.game, change.plies)
    return events.Trap(
        id=event_id(events.Trap, game.id, game.moves[: change.plies]),
        game=game.id,
        ply=change.plies + 1,
        p=round_probability(trap.p),
        moves=[
            events.Snare(uci, fast_board.san(uci), round_probability(p), round(lost, 4))
            for uci, p, lost in trap.losing_moves
        ],
        best_uci=trap.best_uci,
        best_san=fast_board.san(trap.best_uci),
        reasons=list(trap.reasons),
        line=fast_board.line(trap.line),
    )
