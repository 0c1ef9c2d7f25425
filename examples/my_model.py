"""A plug-in model for kibitzd. From this folder: `kibitzd predict --model my_model:load`."""

import chess
import torch

from kibitzd import Position


def features(board: chess.Board, move: chess.Move) -> list[float]:
    recaptures = bool(board.move_stack) and move.to_square == board.peek().to_square
    attacked = board.is_attacked_by(not board.turn, move.to_square)
    return [board.is_capture(move), board.gives_check(move), recaptures, attacked]


class Greedy:
    # All three are optional. Change the version whenever the weights change.
    name, version, cut_off = "greedy", "1", "2026-01-31"

    def __init__(self) -> None:
        self.network = torch.nn.Linear(4, 1, bias=False)
        self.network.load_state_dict({"weight": torch.tensor([[2.5, 1.0, 2.0, -1.5]])})

    @torch.inference_mode()
    def predict(self, positions: list[Position]) -> list[dict[chess.Move, float]]:
        boards = [position.board for position in positions]
        legal = [list(board.legal_moves) for board in boards]
        rows = [features(b, move) for b, moves in zip(boards, legal, strict=True) for move in moves]
        logits = self.network(torch.tensor(rows, dtype=torch.float32))[:, 0]
        return [
            dict(zip(moves, part.softmax(0).tolist(), strict=True))
            for moves, part in zip(legal, logits.split(list(map(len, legal))), strict=True)
        ]


def load() -> Greedy:
    return Greedy()
