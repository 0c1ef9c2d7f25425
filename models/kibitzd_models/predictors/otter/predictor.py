"""Otter as a `Predictor`: its inputs, as its own package makes them, and its weights."""

from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

import chess
import numpy as np
import torch

from kibitzd_models.arrays import Array
from kibitzd_models.errors import ModelError
from kibitzd_models.game import Turn
from kibitzd_models.io.weights_file import load_into, section
from kibitzd_models.predictors.board_planes import (
    ASSUMED_RATING,
    BoardPlanes,
    as_planes,
    encode_boards,
)
from kibitzd_models.predictors.device import runner_for
from kibitzd_models.predictors.otter.network import OtterNetwork, from_published_names
from kibitzd_models.predictors.protocol import Forecast
from kibitzd_models.predictors.turn_arrays import (
    BASE,
    CLOCK,
    INCREMENT,
    LEFT,
    OPPONENT_RATING,
    RATING,
    TurnArrays,
)
from kibitzd_models.rules.notation import pack

REPOSITORY, CHECKPOINT = "peargentlabs/otter-chess", "model.safetensors"
_ASSUMED_CLOCK_FRACTION = 0.5
_TIME_CONTROL_LIMITS_S = (60, 180, 600, 1800)


class Otter:
    def __init__(self, network: OtterNetwork, device: torch.device) -> None:
        self._run = runner_for(network, device)

    def predict(self, turns: Sequence[Turn]) -> list[Forecast]:
        turn_arrays = TurnArrays.of(turns)
        board_planes = encode_boards(turn_arrays)
        policies = self._run(*network_inputs(turn_arrays, board_planes))[0]
        forecasts = []
        for row, policy in enumerate(policies):
            moves = board_planes.uci_moves(row)
            logits = policy[move_numbers()[board_planes.written[row, : len(moves)]]]
            forecasts.append(Forecast.from_logits(moves, logits))
        return forecasts


def network_inputs(turn_arrays: TurnArrays, board_planes: BoardPlanes) -> tuple[Array, ...]:
    turns, conditions = len(board_planes.black), turn_arrays.conditions
    planes = np.empty((turns, 18, 8, 8), np.float32)
    planes[:, :12] = as_planes(board_planes.pieces[:, 0, :12])[..., ::-1, :]
    planes[:, 12:16] = board_planes.castling[..., ::-1].reshape(turns, 4, 1, 1)
    planes[:, 16] = as_planes(board_planes.en_passant)[:, ::-1]
    planes[:, 17] = 1 - board_planes.black[:, None, None]

    ratings = np.nan_to_num(conditions[:, [RATING, OPPONENT_RATING]], nan=ASSUMED_RATING)
    base_s, increment_s, left_s = (conditions[:, CLOCK + n] for n in (BASE, INCREMENT, LEFT))
    # An unknown budget is NaN, which sorts last: the bucket that the package gives it too.
    control = np.searchsorted(_TIME_CONTROL_LIMITS_S, base_s + 40 * increment_s, "right")
    buckets = np.column_stack([(ratings // 100 - 10).clip(0, 10), control]).astype(np.int64)
    # The paper's second fraction is the increment's, but the package always passes zero.
    clock = np.zeros((turns, 2), np.float32)
    fraction = np.nan_to_num(left_s / np.maximum(base_s, 1), nan=_ASSUMED_CLOCK_FRACTION)
    clock[:, 0] = fraction.clip(0, 1)
    return planes, move_numbers()[board_planes.history] + 1, buckets, clock


@cache
def move_numbers() -> Array:
    """Each packed move's place in the policy, or -1."""
    squares = chess.SQUARE_NAMES
    moves = [a + b for a in squares for b in squares if a != b]
    promoting = [
        move
        for move in moves
        if move[1] + move[3] in ("78", "21") and abs(ord(move[0]) - ord(move[2])) <= 1
    ]
    moves += [move + piece for move in promoting for piece in "qrbn"]
    numbers = np.full(1 << 15, -1)
    numbers[[pack(move) for move in sorted(moves)]] = range(len(moves))
    return numbers


def read_network(arrays: Mapping[str, Array], path: Path) -> OtterNetwork:
    """From the published checkpoint, or from one that `kibitzd train` wrote."""
    network = OtterNetwork()
    load_into(
        network, section(arrays, "network") or from_published_names(arrays), f"{path} is not Otter"
    )
    return network


def download() -> Path:
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(REPOSITORY, CHECKPOINT))
    except Exception as error:  # The hub's errors share no base class.
        raise ModelError(
            f"could not download Otter ({type(error).__name__}). Save {CHECKPOINT} from "
            f"https://huggingface.co/{REPOSITORY} and pass --model otter:PATH"
        ) from error
