"""Plug-in models for tests, as `support.plugins:NAME`."""

import os
import time
from pathlib import Path

import chess


class Uniform:
    name = "uniform"

    def predict(self, positions):
        return [self.answer(position.board) for position in positions]

    def answer(self, board):
        return dict.fromkeys(board.legal_moves, 1 / board.legal_moves.count())


class Alphabetical(Uniform):
    """Gives half of its chance to the first move in UCI's order. It prints, as users' code does."""

    name, cut_off = "first", "2020-02-02"

    def answer(self, board):
        print(end=" ", flush=True)
        first, *rest = sorted(board.legal_moves, key=chess.Move.uci)
        return {first: 0.5 if rest else 1} | {move: 0.5 / len(rest) for move in rest}


class Faulty(Uniform):
    """Once the game is ten plies old, it fails as the variable FAULT says."""

    name = "faulty"

    def answer(self, board):
        if os.environ["FAULT"] == "exit":  # Only a shadow has this fault. It must not block here.
            assert not os.read(0, 1)
        if board.ply() >= 10:
            match os.environ["FAULT"]:
                case "raise":
                    raise ZeroDivisionError("out of luck")
                case "exit":
                    os._exit(3)
                case "hang":
                    Path(os.environ["HANGING"]).touch()
                    time.sleep(3600)
        return super().answer(board)
