"""Ids for the games of a PGN file, which has none of its own.

A game's id is made from the game as it was first seen, perhaps with no moves and a misspelt name.
It cannot be worked out again, so a game that comes back is looked for among the finished ones.
"""

from collections import Counter, defaultdict, deque
from collections.abc import Container, Iterable, Mapping
from dataclasses import replace
from typing import Protocol

from kibitzd.sources.pgn.game_matching import match_returned
from kibitzd_models.game import Game
from kibitzd_models.io.pgn_reader import pairing_id

_DEPARTED_KEPT = 1000  # Older ones have reached the archive.


class EarlierGames(Protocol):
    """What `Recovery` knows of other runs and other files."""

    def running_in_file(self, source: str) -> list[Game]: ...

    def finished_in_files(self, source: str, players: Iterable[str]) -> list[tuple[str, Game]]: ...

    def claim_id(self, game: Game, source: str) -> bool: ...


class GameIds:
    """`present` holds the ids that the file has now. Games are keyed by their place in it."""

    def __init__(self, source: str, present: Container[str], earlier: EarlierGames | None) -> None:
        self._source, self._present, self._earlier = source, present, earlier
        self._departed: deque[Game] = deque(maxlen=_DEPARTED_KEPT)
        self._finished: dict[str, tuple[str, Game]] = {}
        self._given: set[str] = set()
        self._repeats: Counter[str] = Counter()

    def depart(self, game: Game) -> None:
        """Takes a game that has left the file, and so is over."""
        self._departed.append(game)
        self._given.add(game.id)

    def look_up(self, games: Iterable[Game]) -> None:
        """Loads the finished games that these could be, for the three methods below."""
        players = {player.key for game in games for player in (game.white, game.black)}
        found = (
            self._earlier.finished_in_files(self._source, players)
            if self._earlier and players
            else []
        )
        found += [(self._source, game) for game in self._departed if players]
        self._finished = {game.id: (source, game) for source, game in found}

    def identical(self, games: Mapping[int, Game]) -> dict[int, str]:
        """Finished games that this or another file has had, tag for tag and move for move."""
        ids = defaultdict[str, deque[str]](deque)
        for _, old in self._finished.values():
            if old.id not in self._present:
                ids[pairing_id(old)].append(old.id)
        twins = (
            (place, ids[pairing_id(game)]) for place, game in games.items() if ids and game.over
        )
        return {place: found.popleft() for place, found in twins if found}

    def returned(self, games: Mapping[int, Game], taken: Container[str]) -> dict[int, str]:
        """Games that this file has had, and that have changed since."""
        departed = (
            old
            for source, old in self._finished.values()
            if source == self._source and old.id not in self._present and old.id not in taken
        )
        return match_returned(departed, games)

    def fresh(self, game: Game) -> str:
        game_id = first_choice = pairing_id(game)
        while not self._is_free(game_id, game):
            self._repeats[first_choice] += 1
            game_id = f"{first_choice}-{1 + self._repeats[first_choice]}"
        self._given.add(game_id)
        return game_id

    def _is_free(self, game_id: str, game: Game) -> bool:
        if game_id in self._given or game_id in self._present or game_id in self._finished:
            return False
        if game.over or not self._earlier:
            return True  # A finished game's id covers its moves, so in two files it is one game.
        return self._earlier.claim_id(replace(game, id=game_id), self._source)
