"""Sorts the games of broadcasts and PGN files into events, rounds and numbered boards."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from math import inf

import msgspec

from kibitzd.tracking.messages import OFFLINE
from kibitzd.web.board_state import BoardState
from kibitzd_models.game import ONGOING, Player
from kibitzd_pipelines import events

_MAX_GAMES, _MIN_DISTINCT_SHARE = 5000, 0.75
# Pairings keep an event current for this long before their first move.
_PAIRINGS_FRESH_S = 12 * 3600
# What Lichess puts in the Event tag if the organiser has not: "Round 8: Ann - Bo".
_GAME_TITLE = re.compile(r"(?:Round|Game) (\d{1,6}): .+ - .+", re.ASCII)


class RoundGame(msgspec.Struct, gc=False):
    """What is remembered of a game after its board is gone."""

    header: events.GameHeader
    seen_at: float
    started_at: float = inf
    ended_at: float = inf
    result: str = ONGOING
    seen_running: bool = False  # a move came while it was being played

    @property
    def id(self) -> str:
        return self.header.game

    @property
    def players(self) -> frozenset[str]:
        players = (Player(side.name) for side in (self.header.white, self.header.black))
        return frozenset(player.key for player in players if player.named)

    @property
    def round_label(self) -> str:
        """`5` for the Round tag `5.12`, and empty if the tag says nothing."""
        label = (self.header.round or "").partition(".")[0].strip("?- ")
        titled = _GAME_TITLE.fullmatch(self.header.event or "")
        return label or (titled[1] if titled else "")

    @property
    def event_name(self) -> str | None:
        return None if _GAME_TITLE.fullmatch(self.header.event or "") else self.header.event

    @property
    def round_parts(self) -> list[int]:
        """The numbers after the round's own: a board, or a match and a board."""
        return [int(part) for part in re.findall(r"\.(\d{1,6})", self.header.round or "")]

    @property
    def board_tag(self) -> int | None:
        tag = self.header.board or ""
        return int(tag) if re.fullmatch(r"\d{1,6}", tag, re.ASCII) else None


@dataclass
class Round:
    label: str
    is_rematch: bool  # the same players had another round with this label
    games: list[RoundGame] = field(default_factory=list)
    players: set[str] = field(default_factory=set)

    @property
    def number(self) -> int:
        return int(self.label) if re.fullmatch(r"\d{1,6}", self.label, re.ASCII) else 0

    @cached_property
    def started_at(self) -> float:
        return min(game.started_at for game in self.games)

    @cached_property
    def is_archive(self) -> bool:
        """Whether all of it was over before we saw it."""
        return all(game.ended_at < inf and not game.seen_running for game in self.games)

    @cached_property
    def boards(self) -> dict[int, RoundGame]:
        """In order. A missing game leaves a gap, and never moves another up."""
        # In a match of two, `1.2` is the second game and not the second board.
        if self.is_rematch and len(self.games) == 1:
            return {1: self.games[0]}
        return number_boards(self.games)

    def has_room_for(self, game: RoundGame) -> bool:
        players = game.players
        if not self.label or not players & self.players:
            return not players & self.players
        return not any(old.players == players and old.result != ONGOING for old in self.games)

    def follows(self, earlier: "Round") -> bool:
        """If not, the two are side by side, as an open and a women's section are."""
        if self.number != earlier.number:
            return self.number > earlier.number
        return bool(self.players & earlier.players) and self.is_archive <= earlier.is_archive


@dataclass
class Tournament:
    name: str
    rounds: list[Round]  # by number, and then as they were first seen

    @cached_property
    def games(self) -> list[RoundGame]:
        return [game for round_ in self.rounds for game in round_.games]

    @cached_property
    def seen_at(self) -> float:
        return min(game.seen_at for game in self.games)

    def current_round(self, at: float) -> Round:
        """The last that had begun by then. A game left over from an earlier one does not count."""
        begun = [round_ for round_ in self.rounds if round_.started_at <= at]
        current, *later = begun or self.rounds[:1]
        for round_ in later:
            current = round_ if round_.follows(current) else current
        return current


class Tournaments:
    def __init__(self, boards: Mapping[str, BoardState]) -> None:
        self._boards = boards
        self._games: dict[str, RoundGame] = {}
        self._grouped: list[Tournament] | None = None

    def apply(self, event: events.GameEvent, at: float) -> None:
        game = self._games.get(event.game)
        match event:
            case events.GameStarted() if event.source.startswith(OFFLINE):
                self._games[event.game] = RoundGame(event, game.seen_at if game else at)
                if len(self._games) > _MAX_GAMES:
                    del self._games[next(iter(self._games))]
            case events.GameUpdated() if game:
                game.header = event
            case events.Move() if game and not game.seen_running:
                game.started_at, game.seen_running = min(game.started_at, at), not event.backfilled
            case events.GameEnded() if game:
                game.ended_at, game.result = at, event.result
                if event.result != ONGOING and event.reason != "forfeit":
                    game.started_at = min(game.started_at, at)
            case events.Correction() if game:
                game.ended_at, game.result = inf, ONGOING
            case _:
                return
        self._grouped = None

    def all(self) -> list[Tournament]:
        """In the order in which they were first seen."""
        if self._grouped is None:
            self._grouped = _group(sorted(self._games.values(), key=lambda game: game.seen_at))
        return self._grouped

    def find(self, name: str | None, at: float) -> Tournament | None:
        """By its Event tag, its file or broadcast, or a part of its Event tag, in that order."""
        if not name:
            return self._default(at)
        wanted, tournaments = name.casefold(), self.all()
        if named := [one for one in tournaments if one.name.casefold() == wanted]:
            return named[0]
        for tournament in reversed(tournaments):
            if rounds := [one for one in tournament.rounds if _comes_from(one.games[0], wanted)]:
                return Tournament(tournament.name, rounds)
        containing = [one for one in tournaments if wanted in one.name.casefold()]
        # "Candidates" means that event, and not the "Women's Candidates" beside it.
        return min(containing, key=lambda one: len(one.name), default=None)

    def locate(self, game_id: str | None) -> tuple[Tournament, Round] | None:
        if game_id not in self._games:
            return None
        rounds = ((one, round_) for one in reversed(self.all()) for round_ in one.rounds[::-1])
        return next(found for found in rounds if any(g.id == game_id for g in found[1].games))

    def _default(self, at: float) -> Tournament | None:
        """The first that was followed, unless it was over before the latest with play appeared."""
        known = [tournament for tournament in self.all() if tournament.seen_at <= at]
        begun = (one for one in reversed(known) if any(r.started_at <= at for r in one.rounds))
        latest = next(begun, known[0] if known else None)
        for tournament in known:
            if latest is None or tournament is latest:
                break
            if any(self._active_until(one, at) >= latest.seen_at for one in tournament.games[::-1]):
                return tournament
        return latest

    def _active_until(self, game: RoundGame, at: float) -> float:
        if game.ended_at < inf:
            return game.ended_at
        if (board := self._boards.get(game.id)) is None:
            return game.seen_at
        if board.status == "waiting":
            return game.seen_at + _PAIRINGS_FRESH_S
        return inf if board.is_live(at) else board.moved_at


def number_boards(games: list[RoundGame]) -> dict[int, RoundGame]:
    """By the Board tag or the end of the Round tag, whichever tells them apart; else by order."""
    schemes: tuple[Callable[[RoundGame], int | None], ...] = (
        lambda game: game.board_tag,
        lambda game: game.round_parts[-1] if game.round_parts else None,
    )
    for number_of in schemes:
        numbered = [(number, game) for game in games if (number := number_of(game))]
        # A game that was entered again replaces the first, and does not spoil the scheme.
        if numbered and len(boards := dict(numbered)) >= _MIN_DISTINCT_SHARE * len(numbered):
            return dict(sorted(boards.items()))
    return dict(enumerate(sorted(games, key=lambda g: (g.round_parts, g.board_tag or 0)), 1))


def _comes_from(game: RoundGame, name: str) -> bool:
    source = game.header.source.casefold()
    return name in (source, source.partition(":")[2], _broadcast_round(game).casefold())


def _broadcast_round(game: RoundGame) -> str:
    round_id, slash, _ = game.id.partition("/")
    return round_id if slash else ""


def _event_names(games: list[RoundGame]) -> Iterator[str]:
    """A game whose tag names no event is in that of its round, its players or its source."""
    known: dict[str, str] = {}
    for game in games:
        if name := game.event_name:
            known |= dict.fromkeys(_links(game), name)
    for game in games:
        source = game.header.source
        linked = (known[link] for link in _links(game) if link in known)
        name = game.event_name or next(linked, source.partition(":")[2] or source)
        known |= {link: name for link in _links(game) if link not in known}
        yield name


def _links(game: RoundGame) -> list[str]:
    """What a game may share with others of its event, the surest first."""
    return list(filter(None, (_broadcast_round(game), *sorted(game.players), game.header.source)))


def _group(games: list[RoundGame]) -> list[Tournament]:
    rounds_by_key: dict[tuple[str | None, ...], list[Round]] = {}
    rounds_by_name: dict[str, list[Round]] = {}
    for game, name in zip(games, _event_names(games), strict=True):
        header, label, round_id = game.header, game.round_label, _broadcast_round(game)
        key = (round_id,) if round_id else (header.source, name, label or header.date)
        rounds = rounds_by_key.setdefault(key, [])
        open_rounds = rounds if label else rounds[-1:]
        round_ = next((one for one in open_rounds if round_id or one.has_room_for(game)), None)
        if round_ is None:
            rounds.append(round_ := Round(label, is_rematch=bool(rounds)))
            rounds_by_name.setdefault(name, []).append(round_)
        round_.games.append(game)
        round_.players |= game.players
    return [
        Tournament(name, sorted(rounds, key=lambda round_: round_.number))
        for name, rounds in rounds_by_name.items()
    ]
