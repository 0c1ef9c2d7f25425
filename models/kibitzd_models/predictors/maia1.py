"""Maia-1 (McIlroy-Young et al., 2020), read from its Leela Chess Zero weight files."""

import gzip
import re
import struct
import zlib
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import chess
import numpy as np
import torch
from torch import Tensor, nn

from kibitzd_models.arrays import Array
from kibitzd_models.errors import ModelError
from kibitzd_models.game import Turn
from kibitzd_models.predictors.board_planes import (
    ASSUMED_RATING,
    BoardPlanes,
    as_planes,
    encode_boards,
)
from kibitzd_models.predictors.device import runner_for
from kibitzd_models.predictors.protocol import Forecast, softmax
from kibitzd_models.predictors.turn_arrays import TurnArrays

_WHERE = "they are in maia_weights/ at https://github.com/CSSLab/maia-chess"
_Message = dict[int, list[bytes]]


class Maia1:
    """Uses the network for the mover's rating rounded down, or the nearest in the folder."""

    def __init__(self, folder: Path, device: torch.device) -> None:
        self.files = sorted(
            file
            for file in folder.glob("*.pb.gz")
            if re.fullmatch(r"maia-\d{4}\.pb\.gz", file.name)
        )
        if not self.files:
            raise ModelError(f"{folder} has no files named like maia-1500.pb.gz; {_WHERE}")
        self._runners = {int(f.name[5:9]): runner_for(read_network(f), device) for f in self.files}

    def predict(self, turns: Sequence[Turn]) -> list[Forecast]:
        board_planes = encode_boards(TurnArrays.of(turns))
        planes, levels = input_planes(board_planes), np.array([self._level(turn) for turn in turns])
        forecasts: dict[int, Forecast] = {}
        for level in set(levels.tolist()):
            rows = np.flatnonzero(levels == level)
            for row, policy, value in zip(rows, *self._runners[level](planes[rows]), strict=True):
                moves = board_planes.uci_moves(row)
                logits = policy[_policy_index()[board_planes.legal[row, : len(moves)]]]
                forecasts[row] = Forecast.from_logits(moves, logits, outcome=softmax(value))
        return [forecasts[row] for row in range(len(turns))]

    def _level(self, turn: Turn) -> int:
        rating = turn.game.players_at(turn.plies)[0].rating or ASSUMED_RATING
        return min(self._runners, key=lambda level: abs(level - rating // 100 * 100))


def input_planes(board_planes: BoardPlanes) -> Array:
    turns = len(board_planes.black)
    planes = np.zeros((turns, 112, 8, 8), np.float32)
    planes[:, :104] = as_planes(board_planes.pieces.reshape(turns, 104))
    uniform = np.column_stack(
        [board_planes.castling.reshape(turns, 4), board_planes.black, board_planes.halfmoves]
    )
    planes[:, 104:110] = uniform[..., None, None]
    planes[:, 111] = 1
    return planes


@cache
def _policy_index() -> Array:
    """Where each packed move is in the policy head's output."""
    compass = ((0, 1), (1, 1), (1, 0), (1, -1), (0, -1), (-1, -1), (-1, 0), (-1, 1))
    jumps = ((1, 2), (2, 1), (2, -1), (1, -2), (-1, -2), (-2, -1), (-2, 1), (-1, 2))
    steps = [(files * n, ranks * n, 0) for files, ranks in compass for n in range(1, 8)]
    steps += [(files, ranks, 0) for files, ranks in jumps]
    steps += [
        (f, 1, piece) for f in (-1, 0, 1) for piece in (chess.ROOK, chess.BISHOP, chess.QUEEN)
    ]
    index = np.zeros(1 << 15, np.int64)
    for plane, (files, ranks, promotion) in enumerate(steps):
        for origin in chess.SQUARES:
            if 0 <= origin % 8 + files < 8 and 0 <= origin // 8 + ranks < 8:
                move = origin | (origin + files + 8 * ranks) << 6
                for piece in [promotion] if promotion else [0, chess.KNIGHT]:
                    index[move | piece << 12] = 64 * plane + origin
    return index


class _Residual(nn.Module):
    def __init__(self, message: _Message) -> None:
        super().__init__()
        self.first, self.second = (_convolution(_part(message, n), 3) for n in (1, 2))
        squeeze = _part(message, 3)
        self.squeeze = nn.Sequential(_linear(squeeze, 1), nn.ReLU(), _linear(squeeze, 3))

    def forward(self, x: Tensor) -> Tensor:
        y = self.second(self.first(x).relu_())
        gate, shift = self.squeeze(y.mean((2, 3)))[..., None, None].chunk(2, 1)
        return torch.addcmul(x + shift, gate.sigmoid(), y).relu_()


class _Network(nn.Module):
    def __init__(self, weights: _Message) -> None:
        super().__init__()
        blocks = [_Residual(_decode(block)) for block in weights[2]]
        self.tower = nn.Sequential(_convolution(_part(weights, 1), 3), nn.ReLU(), *blocks)
        first, second = (_convolution(_part(weights, n), 3) for n in (11, 3))
        self.policy = nn.Sequential(first, nn.ReLU(), second, nn.Flatten())
        self.value = nn.Sequential(
            *(_convolution(_part(weights, 6), 1), nn.ReLU(), nn.Flatten()),
            *(_linear(weights, 7), nn.ReLU(), _linear(weights, 9)),
        )

    def forward(self, planes: Tensor) -> tuple[Tensor, Tensor]:
        board = self.tower(planes.contiguous(memory_format=torch.channels_last))
        return self.policy(board), self.value(board)


def read_network(path: Path) -> nn.Module:
    try:
        with gzip.open(path) as file:
            network = _Network(_part(_decode(file.read(1 << 26)), 10))
        policy, value = network(torch.zeros(1, 112, 8, 8))
        if policy.shape[1] < 73 * 64 or value.shape[1] != 3:
            raise ValueError("its outputs have another shape")
    except (
        OSError,
        EOFError,
        zlib.error,
        LookupError,
        ValueError,
        RuntimeError,
        struct.error,
    ) as error:
        raise ModelError(f"{path} is not a Maia-1 network ({error!r}); {_WHERE}") from error
    return network


def _decode(data: bytes) -> _Message:
    """The fields of a protocol buffer, each as bytes. Integers are not needed, and are skipped."""
    fields: _Message = defaultdict(list)
    at = 0

    def varint() -> int:
        nonlocal at
        value = shift = 0
        while True:
            value |= (data[at] & 0x7F) << shift
            at, shift = at + 1, shift + 7
            if data[at - 1] < 0x80:
                return value

    while at < len(data):
        number, wire_type = divmod(varint(), 8)
        if wire_type == 0:
            varint()
        else:
            size = varint() if wire_type == 2 else {1: 8, 5: 4}[wire_type]
            fields[number].append(data[at : at + size])
            at += size
    return fields


def _part(message: _Message, number: int) -> _Message:
    return _decode(message[number][0])


def _values(message: _Message, number: int) -> Tensor:
    layer = _part(message, number) if message[number] else _decode(b"")
    low, high = (struct.unpack("<f", layer[n][0])[0] if layer[n] else 0.0 for n in (1, 2))
    levels = np.frombuffer(b"".join(layer[3]), "<u2").astype(np.float32)
    return torch.from_numpy(low + (high - low) / 65535 * levels)


def _linear(message: _Message, number: int) -> nn.Linear:
    weight, bias = _values(message, number), _values(message, number + 1)
    layer = nn.Linear(len(weight) // len(bias), len(bias))
    layer.load_state_dict({"weight": weight.view(len(bias), -1), "bias": bias})
    return layer


def _convolution(block: _Message, size: int) -> nn.Conv2d:
    """With its batch normalisation folded in."""
    weight, bias, mean, variance, gamma, beta = (_values(block, n) for n in range(1, 7))
    channels = max(len(bias), len(mean))
    weight = weight.view(channels, -1, size, size)
    bias = bias if len(bias) else torch.zeros(channels)
    if len(mean):
        scale = gamma / (variance + 1e-5).sqrt()
        weight, bias = weight * scale[:, None, None, None], (bias - mean) * scale + beta
    layer = nn.Conv2d(weight.shape[1], channels, size, padding="same")
    layer.load_state_dict({"weight": weight, "bias": bias})
    return layer
