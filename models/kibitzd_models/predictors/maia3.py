"""Maia-3, through its makers' package, which is optional and under the AGPL."""

import pickle
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace

import chess
import numpy as np
import torch

from kibitzd_models.arrays import Array
from kibitzd_models.errors import ModelError
from kibitzd_models.game import Turn
from kibitzd_models.io.weights_file import load_into
from kibitzd_models.predictors.board_planes import ASSUMED_RATING, encode_boards
from kibitzd_models.predictors.protocol import Forecast, softmax
from kibitzd_models.predictors.turn_arrays import OPPONENT_RATING, RATING, TurnArrays
from kibitzd_models.rules.notation import unpack

SIZES = ("5m", "23m", "79m")


class Maia3:
    """`which` is a size, or a checkpoint whose file name has its size, as `maia3-23m.pt` does."""

    def __init__(self, which: str, device: torch.device) -> None:
        try:
            registry, models, self._dataset, utils = (
                import_module(f"maia3.{name}")
                for name in ("model_registry", "models", "dataset", "utils")
            )
        except ImportError as error:
            raise ModelError(
                "Maia-3 needs its makers' package: pip install git+https://github.com/CSSLab/maia3"
            ) from error
        size = next((size for size in SIZES if size in Path(which).name.lower()), None)
        if size is None:
            raise ModelError(f"{which!r} names no size of Maia-3; use one of {', '.join(SIZES)}")
        spec = registry.resolve_model_spec(f"maia3-{size}")
        try:
            self.file = Path(
                registry.resolve_checkpoint_path(spec) if which.lower() == size else which
            )
        except Exception as error:  # The hub's errors share no base class.
            raise ModelError(
                f"could not download Maia-3 ({type(error).__name__}). Save "
                f"{spec.checkpoint_filename} from {spec.url} and pass --model maia3:PATH"
            ) from error
        self._config = SimpleNamespace(**spec.config)
        network = models.MAIA3Model(self._config)
        load_into(network, _read_checkpoint(self.file), f"{self.file} is not Maia-3 {size}")
        self._network, self._device = network.to(device).eval(), device
        self._numbers = {uci: number for number, uci in enumerate(utils.get_all_possible_moves())}

    def predict(self, turns: Sequence[Turn]) -> list[Forecast]:
        turn_arrays = TurnArrays.of(turns)
        board_planes = encode_boards(turn_arrays)
        ratings = np.nan_to_num(
            turn_arrays.conditions[:, [RATING, OPPONENT_RATING]], nan=ASSUMED_RATING
        )
        tokens = torch.stack([self._tokens(turn) for turn in turns]).to(self._device)
        half = torch.autocast("cuda", enabled=self._device.type == "cuda")
        with torch.inference_mode(), half:
            outputs = self._network(tokens, *torch.from_numpy(ratings).long().to(self._device).T)
        policies, values = (output.float().cpu().numpy() for output in outputs[:2])
        forecasts = []
        for row in range(len(turns)):
            moves = board_planes.uci_moves(row)
            numbers = [
                self._numbers[unpack(m)] for m in board_planes.written[row, : len(moves)].tolist()
            ]
            outcome = softmax(values[row])[::-1]  # Maia-3 puts the loss first.
            forecasts.append(Forecast.from_logits(moves, policies[row, numbers], outcome=outcome))
        return forecasts

    def _tokens(self, turn: Turn) -> torch.Tensor:
        earliest = max(0, turn.plies + 1 - self._config.history)
        board = turn.game.board(earliest)
        boards = [self._dataset.tokenize_board(board)]
        for uci in turn.game.moves[earliest : turn.plies]:
            board.push(chess.Move.from_uci(uci))
            boards.append(self._dataset.tokenize_board(board))
        tokens: torch.Tensor = self._dataset.get_historical_tokens(boards, self._config, 0, 0, 0, 0)
        return tokens


def _read_checkpoint(path: Path) -> dict[str, Array]:
    """The package's own loader goes on with random weights where some are missing."""
    try:
        saved = torch.load(path, map_location="cpu", weights_only=True)
        tensors = saved.get("model_state_dict", saved)
        return {name.replace("smolgen", "gab"): t.float().numpy() for name, t in tensors.items()}
    except (
        OSError,
        EOFError,
        RuntimeError,
        AttributeError,
        KeyError,
        pickle.UnpicklingError,
    ) as error:
        raise ModelError(
            f"cannot load {path} as plain tensors ({type(error).__name__}); is it Maia-3's?"
        ) from error
