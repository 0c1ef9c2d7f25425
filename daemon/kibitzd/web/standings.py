"""Standings from the results seen, and the score and live odds of team matches."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import msgspec
import numpy as np

from kibitzd.web.board_store import BoardStore
from kibitzd.web.tournaments import Round, RoundGame, Tournament, number_boards
from kibitzd_models.game import Player
from kibitzd_pipelines import events

_POINTS = {"1": 1.0, "1/2": 0.5, "0": 0.0}
_WIN_MATCH_POINTS, _DRAW_MATCH_POINTS = 2, 1
_COLOURS = ("white", "black")


class Standing(msgspec.Struct):
    name: str
    title: str | None = None
    played: int = 0
    points: float = 0
    match_points: int | None = None  # only a team has them
    rank: int = 0


class MatchBoard(msgspec.Struct):
    """Pairs are in the order of the match's teams."""

    game: str
    players: Sequence[str]
    colours: Sequence[str]
    results: Sequence[float] | None
    expected: float | None  # the first team's expected score, while the game runs


class MatchView(msgspec.Struct):
    teams: Sequence[str]
    points: Sequence[float]
    odds: Sequence[float] | None  # the first team wins, draws, loses; None once it is over
    boards: list[MatchBoard]


class TeamMatch:
    """The first team has White on the top board."""

    def __init__(self, games: list[RoundGame]) -> None:
        self.boards = number_boards(games)
        if len(games) < min(self.boards):  # They are numbered through the whole round.
            self.boards = dict(enumerate(self.boards.values(), 1))
        top = next(iter(self.boards.values())).header
        self.teams = (top.white.team or "", top.black.team or "")

    def results(self, at: float) -> list[Sequence[float] | None]:
        scores = ((game, points_of(game, at)) for game in self.boards.values())
        return [points and points[:: self._direction(game)] for game, points in scores]

    def view(self, store: BoardStore, at: float) -> MatchView:
        boards, chances, results = [], [], self.results(at)
        for game, result in zip(self.boards.values(), results, strict=True):
            step, expected = self._direction(game), None
            if result:
                chances.append(np.eye(3)[round(1 + result[1] - result[0]) if sum(result) else 1])
            elif outcome := _outcome(store, game, at):
                chances.append(np.array([outcome.white, outcome.draw, outcome.black][::step]))
                expected = round(float(chances[-1] @ (1, 0.5, 0)), 2)
            names = (game.header.white.name, game.header.black.name)
            boards.append(MatchBoard(game.id, names[::step], _COLOURS[::step], result, expected))
        running = not all(results) and len(chances) == len(boards)
        return MatchView(self.teams, _total(results), _odds(chances) if running else None, boards)

    def _direction(self, game: RoundGame) -> int:
        """The step that puts White and Black in the order of the teams."""
        return 1 if game.header.white.team == self.teams[0] else -1


def points_of(game: RoundGame, at: float) -> Sequence[float] | None:
    """White's and Black's, if the game had a result by then."""
    white, _, black = game.result.partition("-")
    known = game.ended_at <= at and white in _POINTS and black in _POINTS
    return (_POINTS[white], _POINTS[black]) if known else None


def team_matches(round_: Round) -> list[TeamMatch]:
    """None in an individual event, even if its players' clubs are given."""
    by_teams: dict[frozenset[str | None], list[RoundGame]] = defaultdict(list)
    for game in round_.boards.values():
        teams = frozenset((game.header.white.team, game.header.black.team))
        if len(teams) == 2 and all(teams):
            by_teams[teams].append(game)
    is_team_event = 2 * sum(len(games) > 1 for games in by_teams.values()) > len(by_teams)
    return list(map(TeamMatch, by_teams.values())) if is_team_event else []


def player_standings(tournament: Tournament, at: float) -> list[Standing]:
    rows: dict[object, Standing] = {}  # by FIDE id, and by the words of the name
    fide_ids: dict[object, int] = {}
    for game in tournament.games:
        points = points_of(game, at)
        for index, side in enumerate((game.header.white, game.header.black)):
            if game.seen_at <= at and (player := Player(side.name)).named:
                # Rounds differ in how they spell a name, and in whether they give the FIDE id.
                words = frozenset(player.key.replace(",", " ").split())
                is_namesake = (
                    side.fide_id and fide_ids.setdefault(words, side.fide_id) != side.fide_id
                )
                row = rows.get(side.fide_id) or (None if is_namesake else rows.get(words))
                row = row or Standing(side.name, side.title)
                rows.setdefault(words, row)
                if side.fide_id:
                    rows[side.fide_id] = row
                if points:
                    row.played, row.points = row.played + 1, row.points + points[index]
    return _ranked({id(row): row for row in rows.values()}.values())


def team_standings(tournament: Tournament, at: float) -> list[Standing]:
    """A match counts once all of its games have a result."""
    rows: dict[str, Standing] = {}
    for match in (match for round_ in tournament.rounds for match in team_matches(round_)):
        results = match.results(at)
        points = _total(results)
        for team, own, other in zip(match.teams, points, points[::-1], strict=True):
            row = rows.setdefault(team, Standing(team, match_points=0))
            if all(results):
                won = _WIN_MATCH_POINTS if own > other else _DRAW_MATCH_POINTS * (own == other)
                row.played, row.points = row.played + 1, row.points + own
                row.match_points = (row.match_points or 0) + won
    return _ranked(rows.values())


def tournament_json(tournament: Tournament, store: BoardStore, at: float) -> dict[str, Any]:
    round_ = tournament.current_round(at)
    return {
        "name": tournament.name,
        "round": round_.label,
        "results": sum(bool(points_of(game, at)) for game in tournament.games),
        "matches": [match.view(store, at) for match in team_matches(round_)],
        "teams": team_standings(tournament, at),
        "players": player_standings(tournament, at),
    }


def _outcome(store: BoardStore, game: RoundGame, at: float) -> events.Outcome | None:
    if (board := store.board_at(game.id, at)) is None:
        return None
    if board.status == "checkmate":
        return events.Outcome(board.turn == "black", 0, board.turn == "white")
    return events.Outcome(0, 1, 0) if board.status == "stalemate" else board.outcome


def _odds(boards: Sequence[np.ndarray[Any, Any]]) -> list[float]:
    """From each board's chances of a win, draw and loss, taking the boards as independent."""
    margins = np.ones(1)  # from winning every game to losing every game
    for chances in boards:
        margins = np.convolve(margins, chances / chances.sum())
    level = len(boards)
    odds = margins[:level].sum(), margins[level], margins[level + 1 :].sum()
    return [round(float(p), 4) for p in odds]


def _total(results: Sequence[Sequence[float] | None]) -> list[float]:
    return [sum(result[team] for result in results if result) for team in (0, 1)]


def _ranked(rows: Iterable[Standing]) -> list[Standing]:
    """Those level on points share a rank."""
    ranked = sorted(rows, key=lambda row: (-(row.match_points or 0), -row.points, row.name))
    first_places: dict[tuple[int | None, float], int] = {}
    for place, row in enumerate(ranked, 1):
        row.rank = first_places.setdefault((row.match_points, row.points), place)
    return ranked
