"""Real games, played live into a daemon. Each that ends gives its board to the next."""

import asyncio
import itertools
import random
import time

import chess
import msgspec
from daemon_process import FeedLine

_NUMBERS = itertools.count()


class LiveGame:
    def __init__(self, game, plies, featured):
        self.game, self.plies, self.featured = game, plies, featured
        self.id, self.board = f"{next(_NUMBERS):08}", game.board(plies)

    def export(self):
        game, control = self.game, self.game.time_control
        over = self.plies == len(game.moves)
        export = {
            "id": self.id,
            "status": "resign" if over else "started",
            "players": {
                colour: {"user": {"name": colour + self.id}, "rating": player.rating}
                for colour, player in (("white", game.white), ("black", game.black))
            },
            "clock": {"initial": control.base_s, "increment": control.increment_s},
            "moves": " ".join(game.moves[: self.plies]),
            "clocks": [100 * left_s for left_s in game.left_s[: self.plies]],
        }
        return FeedLine(self.id, self.featured, export=msgspec.Raw(msgspec.json.encode(export)))

    def position(self):
        clocks = [self.game.time_control.base_s] * 2 + list(self.game.left_s[: self.plies])
        white, black = clocks[-2:] if self.board.turn else clocks[:-3:-1]
        last = self.game.moves[self.plies - 1] if self.plies else None
        return FeedLine(self.id, self.featured, self.board.fen(), last, white, black, _NO_EXPORT)

    def move(self):
        self.board.push(chess.Move.from_uci(self.game.moves[self.plies]))
        self.board.clear_stack()
        self.plies += 1


_NO_EXPORT = msgspec.Raw(b"null")


class LiveGames:
    def __init__(self, daemon, games, *, featured=False):
        self._daemon, self._games, self._featured = daemon, itertools.cycle(games), featured
        self._rng, self._boards, self.moves = random.Random(0), [], 0

    async def start(self, boards):
        """Each game is joined at a random move, as it would be after hours of play."""
        for game in itertools.islice(self._games, boards):
            self._boards.append(self._begin(game, self._rng.randrange(len(game.moves))))
            await asyncio.sleep(0)

    async def play(self, moves_per_s, seconds, *stages, evenly=False):
        """Moves come when they are due, whether or not the daemon keeps up."""
        daemon, end = self._daemon, (due := time.monotonic()) + seconds
        for turn in itertools.count():
            due += 1 / moves_per_s if evenly else self._rng.expovariate(moves_per_s)
            if due > end:
                return
            await asyncio.sleep(due - time.monotonic())
            board = turn % len(self._boards)
            (live_game := self._boards[board]).move()
            line, over = live_game.position(), live_game.plies == len(live_game.game.moves)
            for stage in () if over else stages or ["intuition"]:
                daemon.awaited[live_game.id, live_game.plies + 1, stage] = time.monotonic()
            daemon.send(line)
            self.moves += 1
            if over:
                daemon.send(live_game.export())
                self._boards[board] = self._begin(next(self._games), 0)

    def _begin(self, game, plies):
        live_game = LiveGame(game, plies, self._featured)
        self._daemon.send(live_game.export())
        self._daemon.send(live_game.position())
        self.moves += plies
        return live_game
