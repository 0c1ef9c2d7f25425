"""The games of a PGN file, and what is new in each version of it."""

from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterable
from dataclasses import replace

from kibitzd.sources.pgn.game_matching import match_games
from kibitzd_models.game import Game
from kibitzd_models.io.pgn_reader import pairing_id


class PgnGameIndex:
    """`archived` gives the finished games from files in which that player had White."""

    def __init__(
        self,
        remembered: Iterable[Game] = (),
        archived: Callable[[str], Iterable[Game]] = lambda _: (),
    ) -> None:
        self.games = {game.id: game for game in remembered}
        self._untold, self._ids = set(self.games), PairingIds(self.games, archived)

    def update(
        self, games: list[Game], growing: Game | None = None, *, settled: bool = False
    ) -> list[Game]:
        """Returns the games that have changed, with their ids. Those overwritten are ended.

        `growing` is a last game whose text breaks off: it can add moves, but take none away.
        """
        games = [*games, growing] if growing else games
        for game in games:  # First, or an old game could be taken for one that is running.
            if not game.id and (game_id := self._ids.reclaim(game)):
                self.games[game_id] = replace(game, id=game_id)
                self._untold.add(game_id)
        ids = match_games(self.games, games)
        # A game that is merely missing may be back: the file may have been caught half-written.
        gone = self.games.keys() - ids.values() if games and (settled or not ids) else ()
        overwritten = [self.games.pop(game_id) for game_id in sorted(gone)]
        changed = [replace(game, reason="overwritten") for game in overwritten if not game.over]
        for index, game in enumerate(games):
            named = replace(game, id=ids.get(index) or game.id or self._ids.fresh(game))
            old = self.games.get(named.id)
            news = old != named or named.id in self._untold
            if news and not (game is growing and old and len(old.moves) >= len(game.moves)):
                self.games[named.id] = named
                self._untold.discard(named.id)
                changed.append(named)
        return changed


class PairingIds:
    """Gives no id twice, and gives a game that is in the archive the id that it has there.

    That id cannot be worked out again: it came from the game as first seen, perhaps with no moves
    and a misspelt name.
    """

    def __init__(self, given: Iterable[str], archived: Callable[[str], Iterable[Game]]) -> None:
        self._given, self._archived = set(given), archived
        self._looked_up: set[str] = set()  # players
        self._reserved: set[str] = set()
        self._earlier: defaultdict[str, deque[str]] = defaultdict(deque)  # by `pairing_id`
        self._meetings: Counter[str] = Counter()

    def reclaim(self, game: Game) -> str | None:
        """A finished game's id in the archive, unless that has been given already."""
        self._look_up(game.white.key)
        ids = self._earlier.get(pairing_id(game)) if game.over and self._earlier else None
        while ids:
            if (game_id := ids.popleft()) not in self._given:
                self._given.add(game_id)
                return game_id
        return None

    def fresh(self, game: Game) -> str:
        self._look_up(game.white.key)
        game_id = first_choice = pairing_id(game)
        while game_id in self._given or game_id in self._reserved:
            self._meetings[first_choice] += 1
            game_id = f"{first_choice}-{1 + self._meetings[first_choice]}"
        self._given.add(game_id)
        return game_id

    def _look_up(self, player: str) -> None:
        if player not in self._looked_up:
            self._looked_up.add(player)
            for old in self._archived(player):
                self._reserved.add(old.id)
                self._earlier[pairing_id(old)].append(old.id)
