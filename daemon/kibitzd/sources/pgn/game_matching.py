"""Recognises the games of a PGN file from one version of it to the next.

Games move about in the file, names get corrected, and the next round overwrites the last, so
neither a game's place nor its tags alone say which it is. Of the pairs that could be one game,
those with the most moves in common are taken first. The cost is linear in the number of moves.
"""

from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from typing import NamedTuple

from kibitzd_models.game import Game, shared_plies

_DISTINCTIVE_PLIES = 16  # Shorter lines are shared by many games of a round.
_REWRITTEN_PLIES = 4
# An old and a new game with that many plies in common can be one if they have a mark in common.
_Marks = Callable[[Game, int], Iterable[Hashable]]


class _Group(NamedTuple):
    olds: list[Game]
    news: list[tuple[int, Game]]  # with their places in the file


def match_games(known: Mapping[str, Game], games: list[Game]) -> dict[int, str]:
    """The id of each game that is known, by its place among `games`."""
    places: dict[str, int] = {}
    by_facts = defaultdict[Hashable, _Group](lambda: _Group([], []))
    for old in known.values():
        by_facts[_identifying_tags(old)].olds.append(old)
    present = set(map(_identifying_tags, games))
    changed = _Group([old for old in known.values() if _identifying_tags(old) not in present], [])
    for place, game in enumerate(games):
        if not game.id:
            by_facts.get(_identifying_tags(game), changed).news.append((place, game))
        elif game.id in known:
            places.setdefault(game.id, place)
    for twins in by_facts.values():
        _pair_off(twins, _endings_allowed, lambda new, _: [new.over], places)
    _pair_off(changed, _correctable, _match_keys, places)
    return {place: game_id for game_id, place in places.items()}


def _identifying_tags(game: Game) -> Hashable:
    return game.event, game.date, game.round, game.white.name, game.black.name


def _endings_allowed(old: Game, shared: int) -> list[bool]:
    """A running game that is unlike a finished one is a rematch, in a file with no round tags."""
    started_again = shared < min(_DISTINCTIVE_PLIES, len(old.moves) / 2)
    return [True] if old.over and started_again else [True, False]


def _correctable(old: Game, shared: int) -> Iterator[Hashable]:
    if shared >= len(old.moves) - (0 if old.over else _REWRITTEN_PLIES):
        yield from _match_keys(old, shared)


def _match_keys(game: Game, shared: int) -> Iterator[Hashable]:
    if shared:
        yield "players", game.white.name, game.black.name
    yield "white", game.round, game.white.name
    yield "black", game.round, game.black.name
    if "." in (game.round or ""):
        yield "board", game.round
    if shared >= _DISTINCTIVE_PLIES:
        yield "moves"


def _pair_off(group: _Group, old_marks: _Marks, new_marks: _Marks, places: dict[str, int]) -> None:
    placed: set[int] = set()
    for shared, (olds, news) in reversed(list(_branches(group))):
        waiting = defaultdict[Hashable, deque[str]](deque)
        for old in olds:
            for mark in () if old.id in places else old_marks(old, shared):
                waiting[mark].append(old.id)
        for place, new in news if waiting else ():
            for mark in () if place in placed else new_marks(new, shared):
                queue = waiting[mark]
                while queue and queue[0] in places:
                    queue.popleft()
                if queue:
                    places[queue.popleft()] = place
                    placed.add(place)
                    break


def _branches(group: _Group) -> Iterator[tuple[int, _Group]]:
    """The games that share each line, with its length. A line comes before its continuations."""
    pending = deque([(0, group)])
    while pending:
        plies, group = pending.popleft()
        if len(group.olds) == len(group.news) == 1:
            yield shared_plies(group.olds[0].moves, group.news[0][1].moves), group
        elif group.olds and group.news:
            yield plies, group
            by_move = defaultdict[str, _Group](lambda: _Group([], []))
            for old in group.olds:
                if plies < len(old.moves):
                    by_move[old.moves[plies]].olds.append(old)
            for place, new in group.news:
                if plies < len(new.moves):
                    by_move[new.moves[plies]].news.append((place, new))
            pending.extend((plies + 1, branch) for branch in by_move.values())
