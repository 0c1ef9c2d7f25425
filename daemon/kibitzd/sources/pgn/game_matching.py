"""Recognises the games of a PGN file from one version of it to the next.

Games move about in the file, names get corrected, and the next round overwrites the last, so
neither a game's place nor its tags alone say which it is. Rules are tried from the surest to the
weakest. Under each, the pairs with the most moves in common are taken first. The cost is linear in
the number of moves.
"""

import re
import unicodedata
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from typing import NamedTuple

from kibitzd_models.game import Game, Player, shared_plies

OVERWRITTEN = "overwritten"  # the reason with which a game ends if it leaves its file unfinished
_DISTINCTIVE_PLIES = 16  # Shorter lines are shared by many games of a round.
_OPENING_PLIES, _REWRITTEN_PLIES = 6, 4
_Keys = Callable[[Game, int], Iterable[Hashable]]


class _Rule(NamedTuple):
    """An old and a new game are one if they have a key in common, given their shared plies."""

    old_keys: _Keys
    new_keys: _Keys


class _Group(NamedTuple):
    olds: list[Game]
    news: list[tuple[int, Game]]  # with their places in the file


def match_by_tags(olds: Iterable[Game], news: Mapping[int, Game]) -> dict[int, str]:
    """The id of each new game whose tags are unchanged. `news` is by place in the file."""
    present = set(map(tags_of, news.values()))
    olds = (old for old in olds if tags_of(old) in present)
    return _match(olds, news, [_Rule(_same_tags_of_old, _same_tags_of_new)])


def match_corrected(olds: Iterable[Game], news: Mapping[int, Game]) -> dict[int, str]:
    """The same, for games whose tags have been corrected."""
    rules = [_Rule(_correctable, _likenesses), _Rule(_renamable, lambda new, _: [_table(new)])]
    return _match(olds, news, rules)


def match_returned(departed: Iterable[Game], news: Mapping[int, Game]) -> dict[int, str]:
    """The same, for games that left the file. To rewrite one of those takes better evidence."""
    return _match(departed, news, [_Rule(_returnable, _return_keys)])


def tags_of(game: Game) -> Hashable:
    """Those that name a game. The board is not among them, as release 0.1.0 stored none."""
    return game.event, game.date, game.round, game.white.name, game.black.name


def _table(game: Game) -> Hashable:
    return game.event, game.round, game.board_label


def _same_tags_of_old(old: Game, shared: int) -> Iterator[Hashable]:
    """A game unlike a finished one is a rematch, unless it is that round's corrected score."""
    rematch = old.over and shared < min(_DISTINCTIVE_PLIES, len(old.moves) / 2)
    if not rematch:
        yield tags_of(old), old.board_label, False
    if not rematch or old.round:
        yield tags_of(old), old.board_label, True


def _same_tags_of_new(new: Game, _: int) -> Iterator[Hashable]:
    return ((tags_of(new), board, new.over) for board in (new.board_label, None))


def _correctable(old: Game, shared: int) -> Iterator[Hashable]:
    if old.over and not old.moves:  # A forfeit says too little to be known by less.
        yield from _either_name(old)
    elif shared >= len(old.moves) - (0 if old.over else _REWRITTEN_PLIES):
        yield from _likenesses(old, shared)


def _likenesses(game: Game, shared: int) -> Iterator[Hashable]:
    if shared:
        yield "players", game.white.name, game.black.name
    yield from _either_name(game)
    if game.white.named and game.black.named:
        yield "surnames", game.round, _surnames(game)
    if "." in (game.round or ""):
        yield "round", game.round
    elif game.board_label:
        yield "table", _table(game)
    if shared >= _DISTINCTIVE_PLIES:
        yield "moves"


def _either_name(game: Game) -> Iterator[Hashable]:
    for colour, player in enumerate((game.white, game.black)):
        if player.named:
            yield colour, game.round, player.name


def _renamable(old: Game, shared: int) -> Iterator[Hashable]:
    """A running game that gives way to one with all its moves has had both names corrected."""
    unnamed = not (old.white.named or old.black.named)
    convincing = old.round or unnamed or shared >= _OPENING_PLIES
    if convincing and not old.over and shared == len(old.moves):
        yield _table(old)


def _returnable(old: Game, shared: int) -> Iterator[Hashable]:
    lost, distinctive = len(old.moves) - shared, shared >= _DISTINCTIVE_PLIES
    if old.reason == OVERWRITTEN:
        alike = lost == 0 or (shared > 0 and lost <= _REWRITTEN_PLIES)
        # Both round and date name one game, whatever has become of its moves.
        if alike or (old.round and old.date):
            yield from ((key, over) for key in _pairings(old, shared) for over in (True, False))
    elif lost == 0 or (distinctive and lost <= _REWRITTEN_PLIES):
        yield from ((key, True) for key in _pairings(old, shared))
        if distinctive:
            yield tags_of(old), False
    if old.round and old.date:
        yield "shortened", tags_of(old)


def _return_keys(new: Game, shared: int) -> Iterator[Hashable]:
    yield from ((key, new.over) for key in _pairings(new, shared))
    if new.over and shared == len(new.moves):
        yield "shortened", tags_of(new)


def _pairings(game: Game, shared: int) -> Iterator[Hashable]:
    yield tags_of(game)
    if shared:
        yield game.round, game.date, _surnames(game)
    if shared >= _DISTINCTIVE_PLIES:
        yield game.event, game.round, game.date


def _surnames(game: Game) -> frozenset[str]:
    """In either order, as the colours may have been swapped."""
    return frozenset(map(_surname, (game.white, game.black)))


def _surname(player: Player) -> str:
    unaccented = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", player.key))
    return re.split(r"[\s,.]", unaccented, maxsplit=1)[0]


def _match(olds: Iterable[Game], news: Mapping[int, Game], rules: list[_Rule]) -> dict[int, str]:
    ids: dict[int, str] = {}
    unmatched = {old.id: old for old in olds}
    branches = list(_branches(_Group(list(unmatched.values()), list(news.items()))))
    for rule in rules:
        for shared, group in reversed(branches) if len(ids) < len(news) else ():
            _pair_off(group, shared, rule, unmatched, ids)
    return ids


def _pair_off(
    group: _Group, shared: int, rule: _Rule, unmatched: dict[str, Game], ids: dict[int, str]
) -> None:
    """Moves each pair that it finds from `unmatched` to `ids`."""
    waiting = defaultdict[Hashable, deque[str]](deque)
    for old in group.olds:
        for key in rule.old_keys(old, shared) if old.id in unmatched else ():
            waiting[key].append(old.id)
    for place, new in group.news if waiting else ():
        for key in () if place in ids else rule.new_keys(new, shared):
            queue = waiting[key]
            while queue and queue[0] not in unmatched:
                queue.popleft()
            if queue:
                ids[place] = unmatched.pop(queue.popleft()).id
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
