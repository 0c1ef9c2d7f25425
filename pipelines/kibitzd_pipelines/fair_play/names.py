"""Tells when two spellings are one person, and finds players by name."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence, Set
from dataclasses import replace
from difflib import get_close_matches
from functools import lru_cache
from itertools import combinations
from typing import NamedTuple

import structlog

from kibitzd_models.game import Game, Player, player_key

log = structlog.get_logger()
# Letters that Unicode does not split into a base letter and an accent.
_PLAIN_LETTERS = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe"})  # noqa: RUF001
_APOSTROPHES = re.compile("['`\u00b4\u02bc\u2018\u2019]")
_SUGGESTIONS = 5


@lru_cache(maxsize=1 << 14)
def name_words(name: str) -> tuple[str, ...]:
    """The same whatever the order of the words, the accents, the case and the punctuation."""
    bare = _APOSTROPHES.sub("", name.casefold())
    letters = unicodedata.normalize("NFKD", bare).translate(_PLAIN_LETTERS)
    plain = "".join(letter for letter in letters if not unicodedata.combining(letter))
    return tuple(sorted(re.findall(r"[^\s,.]+", plain.replace("-", " ")))) or (name,)


def matches_search(query: str, name: str) -> bool:
    """Whether each word of the query is part of the name."""
    words = " ".join(name_words(name))
    return all(word in words for word in name_words(query))


def near_names(query: str, names: Iterable[str]) -> list[str]:
    """Those that the query may be a misspelling of, the nearest first."""
    by_text = defaultdict(list)
    for name in names:
        for text in {" ".join(words := name_words(name)), *words}:
            by_text[text].append(name)
    close = get_close_matches(" ".join(name_words(query)), by_text, _SUGGESTIONS, cutoff=0.7)
    return list(dict.fromkeys(name for text in close for name in by_text[text]))[:_SUGGESTIONS]


def may_be_same(one: str, other: str) -> bool:
    """Whether the names agree, or differ only by initials or by a missing middle name."""
    if not all(re.search(r"[\s,]", name) for name in (one, other)):
        return False  # Accounts such as `ann-lee` and `ann-lee-2` are two.
    shorter, longer = sorted((name_words(one), name_words(other)), key=lambda w: len("".join(w)))
    if len(shorter) < 2 or not any(len(word) > 1 and word in longer for word in shorter):
        return False
    rest = [word for word in longer if word not in shorter]
    unmatched = [word for word in shorter if word not in longer]
    return all(len(word) <= 2 and any(r.startswith(word) for r in rest) for word in unmatched)


def similar_pairs(names: Iterable[str]) -> list[tuple[str, str]]:
    """Those that may be one person."""
    by_word = defaultdict(list)
    for name in sorted(set(names)):
        for word in {word for word in name_words(name) if len(word) > 1}:
            by_word[word].append(name)
    pairs = {pair for sharing in by_word.values() for pair in combinations(sharing, 2)}
    return sorted(pair for pair in pairs if may_be_same(*pair))


def warn_of_other_spellings(games: Iterable[Game], names: Iterable[str]) -> Iterator[Game]:
    """Passes the games on, and warns once of each other way in which they write those names."""
    known = {player_key(name): name for name in names}
    by_words = {name_words(name): name for name in known.values()}
    for game in games:
        for player in () if game.pool.online else (game.white, game.black):
            if player.key not in known and (name := by_words.get(name_words(player.name))):
                known[player.key] = player.name
                log.warning(
                    "games under another spelling are not counted for this player",
                    player=name,
                    spelling=player.name,
                    fix="if they are one person, write the name in one way",
                )
        yield game


class People(NamedTuple):
    games: list[Game]  # in which each person has one name
    notes: list[str]  # what was merged, and what may need to be
    renamed: Callable[[Player], Player]  # gives any player the name that those games have


def merge_spellings(
    games: Sequence[Game], listed: Sequence[Player] = (), preferred: Set[str] = frozenset()
) -> People:
    """Gives each person one name: a `preferred` key's, or the entry list's, or the commonest.

    A FIDE id decides. Without one, names are alike if their words are, unless two such players met
    or the words fit several ids. Accounts on a server are left as they are.
    """
    over_the_board = [game for game in games if not game.pool.online]
    players = [p for game in over_the_board for p in (game.white, game.black) if p.named]
    ids = defaultdict(set)
    for player in (*players, *listed):
        if player.fide_id:
            ids[name_words(player.name)].add(player.fide_id)
    met = {
        name_words(game.white.name)
        for game in over_the_board
        if name_words(game.white.name) == name_words(game.black.name)
    }

    def identity(player: Player) -> object:
        words = name_words(player.name)
        if player.fide_id:
            return player.fide_id
        if words in met or len(ids[words]) > 1:
            return player.key
        return next(iter(ids[words]), words)

    spellings: dict[object, Counter[str]] = defaultdict(Counter)
    for player in players:
        spellings[identity(player)][player.name] += 1
    on_list = {identity(player): player.name for player in listed}

    def best_name(who: object) -> str:
        used = {player_key(name): name for name, _ in reversed(spellings[who].most_common())}
        if enrolled := sorted(key for key in used if key in preferred):
            return used[enrolled[0]]
        name = on_list.get(who, spellings[who].most_common(1)[0][0])
        return used.get(player_key(name), name)

    names = {who: best_name(who) for who in spellings}
    namesakes = Counter(map(player_key, names.values()))
    for who, name in names.items():
        if namesakes[player_key(name)] > 1 and isinstance(who, int):
            names[who] = f"{name} (FIDE {who})"

    def renamed(player: Player) -> Player:
        if not player.named:
            return player
        return replace(player, name=names.get(identity(player), player.name))

    merged = [
        replace(game, white=renamed(game.white), black=renamed(game.black))
        if not game.pool.online
        else game
        for game in games
    ]
    notes = [
        f"{_quoted(used)} are counted as one player, {names[who]}."
        for who, used in spellings.items()
        if len(set(map(player_key, used))) > 1
    ]
    return People(merged, [*notes, *_doubts(names)], renamed)


def _doubts(names: dict[object, str]) -> list[str]:
    with_id = {name for who, name in names.items() if isinstance(who, int)}
    return [
        f"{_quoted(pair)} are counted as two players. If they are one, give them the same name "
        "or FIDE id in the games."
        for pair in similar_pairs(names.values())
        if not with_id.issuperset(pair)
    ]


def _quoted(names: Iterable[str]) -> str:
    return " and ".join(f"“{name}”" for name in names)
