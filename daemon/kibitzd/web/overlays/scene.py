"""All that an overlay draws. Its `text` is also the row of /api/caption, so the two agree."""

from collections.abc import Callable
from typing import Any

from cachetools import LRUCache

from kibitzd.output.terminal import clock_text
from kibitzd.web import formatting
from kibitzd.web.board_state import BoardState
from kibitzd.web.board_store import BoardStore
from kibitzd.web.formatting import halves, percent
from kibitzd.web.operator_state import OperatorState
from kibitzd.web.overlays.game_choice import BANNER_S, AutomaticChoice
from kibitzd.web.overlays.options import SceneOptions
from kibitzd.web.standings import (
    MatchView,
    TeamMatch,
    player_standings,
    team_matches,
    team_standings,
)
from kibitzd.web.tournaments import Tournament

Scene = dict[str, Any]
_CAPTION_MOVES, _OVERLAY_MOVES, _REASONS, _STANDINGS_ROWS = 3, 5, 3, 20
# How long a new position may wait for its first search before its numbers count as final.
_SEARCH_WAIT_S = 0.9
_MAX_CHOICES = 200
_COLOURS = ("white", "black")
_PLAYER_FIELDS = ("", "_title", "_rating", "_team", "_clock", "_points")
CAPTION_FIELDS = (
    *("game", "event", "round", "opening", "fen", "last_move", "result"),
    *("think", "mistake_chance", "engine_move", "engine_score"),
    *(colour + field for colour in _COLOURS for field in _PLAYER_FIELDS),
    *(f"{name}_chance" for name in ("white", "draw", "black")),
    *(f"move_{n}{field}" for n in range(1, _CAPTION_MOVES + 1) for field in ("", "_chance")),
    *("brilliancy", "brilliancy_player", "brilliancy_reasons"),
    *(f"team_{n}{field}" for n in (1, 2) for field in ("", "_points", "_chance")),
    "match_draw_chance",
)


class Scenes:
    """For one role. `delay_plies` gives how far that role is held behind a game."""

    def __init__(
        self,
        store: BoardStore,
        operator_state: OperatorState,
        delay_plies: Callable[[str], int],
        *,
        has_engine: bool,
    ) -> None:
        self._store, self._operator_state = store, operator_state
        self._delay_plies, self._has_engine = delay_plies, has_engine
        self._choices = LRUCache[tuple[str | None, float | None], AutomaticChoice](_MAX_CHOICES)

    def scene(self, options: SceneOptions, now: float) -> Scene:
        """Hiding and featuring act at once; all else is as it was `options.delay_s` ago."""
        text, hidden = dict.fromkeys(CAPTION_FIELDS, ""), self._operator_state.hidden
        scene: Scene = {"text": text, "hidden": hidden, "moves": []}
        at = now - options.delay_s
        if hidden:
            return scene
        game = self.game_for(options, now)
        if board := self._store.board_at(game, at):
            _add_players(scene, board, at)
            _add_banner(scene, board, at, with_engine=options.engine)
            self._add_odds(scene, board, at, with_engine=options.engine)
        if match := self._match_of(game):
            _add_match(scene, match.view(self._store, at))
        if options.standings and (tournament := self._tournament_for(options, game, at)):
            rows = team_standings(tournament, at) or player_standings(tournament, at)
            scene["standings"] = {"name": tournament.name, "rows": rows[:_STANDINGS_ROWS]}
        return scene

    def game_for(self, options: SceneOptions, now: float) -> str | None:
        at = now - options.delay_s
        if options.game is not None:
            return options.game
        if options.board or options.team:
            return self._game_on_board(options, at)
        featured = self._operator_state.featured
        if featured in self._store.boards and self._is_in_event(featured, options.event, at):
            return featured
        if (key := (options.event, options.hold_s)) not in self._choices:
            self._choices[key] = AutomaticChoice(self._store, *key)
        return self._choices[key].game_at(at, now)

    def _game_on_board(self, options: SceneOptions, at: float) -> str | None:
        if (tournament := self._store.tournaments.find(options.event, at)) is None:
            # Games on Lichess have no board numbers, so they count in the order they began.
            games = [] if options.event or options.team else list(self._store.boards)
            return next(iter(games[options.board - 1 :]), None)
        round_ = tournament.current_round(at)
        boards = round_.boards
        if team := (options.team or "").casefold():
            matches = (m for m in team_matches(round_) if team in map(str.casefold, m.teams))
            boards = next((match.boards for match in matches), {})
        game = boards.get(options.board or min(boards, default=0))
        return game.id if game else None

    def _is_in_event(self, game: str | None, event: str | None, at: float) -> bool:
        if not event:
            return True
        tournament = self._store.tournaments.find(event, at)
        return tournament is not None and any(one.id == game for one in tournament.games)

    def _match_of(self, game: str | None) -> TeamMatch | None:
        if (found := self._store.tournaments.locate(game)) is None:
            return None
        matches = team_matches(found[1])
        return next((m for m in matches if any(g.id == game for g in m.boards.values())), None)

    def _tournament_for(
        self, options: SceneOptions, game: str | None, at: float
    ) -> Tournament | None:
        found = self._store.tournaments.locate(game) if options.game else None
        return found[0] if found else self._store.tournaments.find(options.event, at)

    def _add_odds(self, scene: Scene, board: BoardState, at: float, *, with_engine: bool) -> None:
        text, prediction = scene["text"], board.prediction()
        if with_engine and (engine := board.engine()):
            scene["engine"] = {"uci": engine.uci, "white_chance": engine.white_chance}
            text["engine_move"] = engine.san or ""
            text["engine_score"] = formatting.score(engine.white_cp, engine.white_mate)
        if board.status not in ("waiting", "playing") or (board.plies and at > board.stalls_at):
            return
        awaited = prediction is None or (self._has_engine and prediction.stage == "intuition")
        scene["provisional"] = awaited and at - board.moved_at < _SEARCH_WAIT_S
        if prediction is None:
            return
        since = board.thinking_since(self._delay_plies(board.header.game))
        moves = prediction.moves_after(None if since is None else at - since)[:_OVERLAY_MOVES]
        scene["moves"] = [
            {"uci": move.uci, "san": move.san, "p": move.p, "chance": percent(move.p)}
            for move in moves
        ]
        scene["outcome"] = prediction.outcome
        for number, move in enumerate(moves[:_CAPTION_MOVES], 1):
            text |= {f"move_{number}": move.san, f"move_{number}_chance": percent(move.p)}
        for name in ("white", "draw", "black"):
            text[f"{name}_chance"] = percent(getattr(prediction.outcome, name))
        if prediction.think_s is not None:
            text["think"] = formatting.duration(prediction.think_s)
        if with_engine and prediction.p_mistake is not None:
            text["mistake_chance"] = percent(prediction.p_mistake)


def _add_players(scene: Scene, board: BoardState, at: float) -> None:
    header, last, result = (
        board.header,
        board.last_move,
        board.ending.result if board.ending else "",
    )
    scene |= {"turn": board.turn, "last": last and last.uci, "playing": board.status == "playing"}
    fields: dict[str, object] = {
        "game": header.game,
        "event": header.event,
        "round": header.round,
        "opening": board.opening,
        "fen": board.fen,
        "last_move": last and last.san,
        "result": result,
    }
    points = result.replace("1/2", "½").split("-", 1) if "-" in result else ["", ""]
    for colour, side, own_points in zip(
        _COLOURS, (header.white, header.black), points, strict=True
    ):
        left_s = board.time_left(colour, at)
        clock = None if left_s is None else clock_text(left_s)
        values = side.name, side.title, side.rating, side.team, clock, own_points
        fields |= {colour + name: value for name, value in zip(_PLAYER_FIELDS, values, strict=True)}
    scene["text"] |= {name: str(value) for name, value in fields.items() if value}


def _add_banner(scene: Scene, board: BoardState, at: float, *, with_engine: bool) -> None:
    if not board.banner or at - board.banner.at >= BANNER_S:
        return
    flag = board.banner.brilliancy
    by_white = (" w " in board.header.start_fen) == (flag.ply % 2 == 1)
    reasons = [reason for reason in flag.reasons if with_engine or "Stockfish" not in reason]
    scene["text"] |= {
        "brilliancy": f"{flag.san}!!",
        "brilliancy_player": (board.header.white if by_white else board.header.black).name,
        "brilliancy_reasons": " ".join(reasons[:_REASONS]),
    }


def _add_match(scene: Scene, match: MatchView) -> None:
    scene["match"], text = match, scene["text"]
    for number, (team, points) in enumerate(zip(match.teams, match.points, strict=True), 1):
        text |= {f"team_{number}": team, f"team_{number}_points": halves(points)}
    if match.odds:
        names = ("team_1_chance", "match_draw_chance", "team_2_chance")
        text |= zip(names, map(percent, match.odds), strict=True)
