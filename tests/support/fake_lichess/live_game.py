"""A game on the stand-in, in each form in which Lichess describes one."""

import chess

from kibitzd_models.game.time_control import TimeControl

DELAY = 3


class Live:
    """A script as far as it has been played."""

    def __init__(self, script, played, created):
        self.script, self.played, self.created = script, played, created
        self.over = False
        self.sans = script.sans()
        self.berserk = False

    def players(self, *, flag_berserk=False):
        seats = {}
        for colour in ("white", "black"):
            name = getattr(self.script, colour)
            seats[colour] = {
                "user": {"name": name, "id": name.lower()},
                "rating": self.script.rating,
            }
        if flag_berserk and self.berserk:
            seats["white"]["berserk"] = True
        return seats

    def common(self):
        script = self.script
        game = {"id": script.id, "rated": script.rated, "createdAt": self.created}
        game["speed"] = TimeControl.of(script.base, script.increment).speed
        game |= {"initialFen": script.fen} if script.fen != chess.STARTING_FEN else {}
        return game | ({"winner": script.winner} if self.over and script.winner else {})

    def export(self, *, delayed=True, moves=True, clocks=False, arena=False):
        script, shown = self.script, self.played
        if delayed and not self.over:
            shown = min(shown, max(5, shown - DELAY))
        game = self.common() | {
            "variant": script.variant,
            "status": script.status if self.over else "started",
            "players": self.players(flag_berserk=arena),
            "clock": {"initial": script.base, "increment": script.increment},
        }
        if moves:
            game["moves"] = " ".join(self.sans[:shown])
        if clocks:
            extra = [1234] if self.over and script.status != "mate" else []
            game["clocks"] = [round(100 * clock) for clock in script.clocks[:shown]] + extra
        return game

    def header(self):
        return self.common() | {"variant": {"key": self.script.variant}, "players": self.players()}

    def position(self, plies, *, live):
        script = self.script
        clocks = [script.base, script.base, *script.clocks[:plies]][-2:]
        board = script.board(max(0, plies - 1))
        line = {}
        if plies:
            move = script.moves[plies - 1]
            # Live castling is king to rook, and no promotion has its letter.
            line["lm"] = board.uci(move, chess960=live or None)[:4]
            board.push(move)
        white, black = clocks if board.turn else clocks[::-1]
        return line | {"fen": board.fen(), "wc": round(white), "bc": round(black)}
