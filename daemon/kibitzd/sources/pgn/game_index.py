"""The games of a PGN file under their ids, and what is new in each version of it."""

from collections import defaultdict, deque
from collections.abc import Iterable
from dataclasses import replace

from kibitzd.sources.pgn.game_ids import EarlierGames, GameIds
from kibitzd.sources.pgn.game_matching import OVERWRITTEN, match_by_tags, match_corrected, tags_of
from kibitzd_models.game import Game


class PgnGameIndex:
    def __init__(self, source: str = "", earlier: EarlierGames | None = None) -> None:
        self.games = {game.id: game for game in earlier.running_in_file(source)} if earlier else {}
        self.missing = set(self.games)  # from the latest version
        self._as_read: dict[str, Game] = {}  # without our ids
        self._ids = GameIds(source, self.games, earlier)

    def update(
        self, games: list[Game], growing: Game | None = None, *, cautious: bool = False
    ) -> list[Game]:
        """Returns the games that have changed, with their ids.

        `growing` is a last game whose text breaks off: it can add moves, but take none away.
        With `cautious`, the text may be cut short, so a game that looks corrected or new could be
        another one, or take the place of one beyond the cut. It is left for a later version.
        """
        news = dict(enumerate([*games, growing] if growing else games))
        # A server's game may be there twice.
        latest = {game.id: place for place, game in news.items()}
        news = {
            place: game for place, game in news.items() if not game.id or latest[game.id] == place
        }
        seen = self._take_unchanged(news)
        ids = self._identify(news, seen, cautious)
        if cautious:
            sure = {place: id_ for place, id_ in ids.items() if self._continues(id_, news[place])}
            if self.games.keys() - seen - set(sure.values()):
                news, ids = {place: news[place] for place in sure}, sure
        ids |= {place: self._ids.fresh(game) for place, game in _without(news, ids).items()}
        self.missing = self.games.keys() - seen - set(ids.values())
        changed = []
        for place, game in news.items():
            old = self.games.get(ids[place])
            if game is growing and old and len(old.moves) >= len(game.moves):
                continue
            before, self._as_read[ids[place]] = self._as_read.get(ids[place]), game
            if game != before:
                self.games[ids[place]] = named = replace(game, id=ids[place])
                changed.append(named)
        return changed

    def remove(self, ids: Iterable[str]) -> list[Game]:
        """Gives up on missing games. Returns those that were running, now ended."""
        ended = []
        for game_id in sorted(ids):
            game = self.games.pop(game_id)
            self._as_read.pop(game_id, None)
            self.missing.discard(game_id)
            if not game.over:
                ended.append(game := replace(game, reason=OVERWRITTEN))
            self._ids.depart(game)
        return ended

    def _take_unchanged(self, news: dict[int, Game]) -> set[str]:
        """Removes from `news` those that the reader did not parse again, and returns their ids."""
        known = defaultdict[int, deque[str]](deque)
        for game_id, game in self._as_read.items():
            known[id(game)].append(game_id)
        seen = set()
        for place, game in list(news.items()):
            if ids := known.get(id(game)):
                seen.add(ids.popleft())
                del news[place]
        return seen

    def _identify(self, news: dict[int, Game], seen: set[str], cautious: bool) -> dict[int, str]:
        def unmatched() -> list[Game]:
            taken = seen | set(ids.values())
            return [game for game in self.games.values() if game.id not in taken]

        ids = {place: game.id for place, game in news.items() if game.id}
        # Copies of old games are set aside, or one could pass for a running game that began alike.
        self._ids.look_up(game for game in _without(news, ids).values() if game.over)
        copies = self._ids.identical(_without(news, ids))
        ids |= match_by_tags(unmatched(), _without(news, ids | copies))
        running = [game for game in unmatched() if not game.over]
        for place, game_id in match_by_tags(running, {p: news[p] for p in copies}).items():
            if self._continues(game_id, news[place]):
                del copies[place]
                ids |= {} if cautious else {place: game_id}
        ids |= copies
        if not all(game.over for game in _without(news, ids).values()):
            self._ids.look_up(_without(news, ids).values())
        ids |= self._ids.returned(_without(news, ids), set(ids.values()))
        return ids | match_corrected(unmatched(), _without(news, ids))

    def _continues(self, game_id: str, new: Game) -> bool:
        old = self.games.get(game_id, new)
        return tags_of(old) == tags_of(new) and new.moves[: len(old.moves)] == old.moves


def _without(games: dict[int, Game], places: dict[int, str]) -> dict[int, Game]:
    return {place: game for place, game in games.items() if place not in places}
