"""The Otter network (Tarun Kumar S, 2026): a board CNN that attends to the last twenty moves."""

import re
from collections.abc import Mapping
from typing import NamedTuple

import torch
from torch import Tensor, nn

from kibitzd_models.arrays import Array
from kibitzd_models.predictors.board_planes import HISTORY_PLIES

MOVES, PROPERTIES = 4208, 141
_WIDTH, _HEADS, _CONDITION = 256, 8, 640
_DROPOUT = 0.1

# The published checkpoint's names for our layers.
_RENAMES = (
    (r"board_encoder\.stem\.(\d+)", lambda m: f"tower.{int(m[1]) // 4}.{int(m[1]) % 4}"),
    (
        r"board_encoder\.blocks\.(\d)\.(conv|bn)(\d)",
        lambda m: (
            f"tower.{3 + int(m[1])}.{'first' if m[3] == '1' else 'second'}.{int(m[2] == 'bn')}"
        ),
    ),
    (r"history_encoder\.embedding", "history.moves"),
    (r"history_encoder\.position_embedding", "history.order"),
    (r"history_encoder\.transformer", "history"),
    (r"history_encoder\.token_proj", "history.to_tokens"),
    (r"history_encoder\.pool_proj", "history.to_summary"),
    (r"active_elo_embedding", "rating"),
    (r"opponent_elo_embedding", "opponent_rating"),
    (r"time_control_embedding", "time_control"),
    (r"clock_mlp", "clock"),
    (r"(rank|file)_embedding", r"\1s"),
    (r"(policy|value)_proj", r"\1"),
    (r"aux_proj", "properties"),
    (r"self_blocks\.(\d)", lambda m: f"blocks.{int(m[1]) + 1}"),
    (r"cross_block", "blocks.0"),
    (r"attn\.(x|context)_norm", r"\1_norm"),
    (r"attn\.to_out\.0", "out"),
    (r"attn\.to_([qkv])", r"\1"),
    (r"attn\.cond_to_q", "steer"),
    (r"ff\.net", "feed_forward"),
)


def from_published_names(arrays: Mapping[str, Array]) -> dict[str, Array]:
    renamed = {}
    for name, array in arrays.items():
        for theirs, ours in _RENAMES:
            name = re.sub(theirs, ours, name)
        renamed[name] = array
    return renamed


class OtterOutputs(NamedTuple):
    policy: Tensor
    properties: Tensor  # the move's piece (6), victim (6), check (1), origin (64) and target (64)
    value: Tensor  # the mover's expected result, from -1 to 1


def _layer(channels_in: int, channels_out: int, *after: nn.Module) -> nn.Sequential:
    convolution = nn.Conv2d(channels_in, channels_out, 3, padding=1, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(channels_out), *after)


def _head(hidden: int, outputs: int) -> nn.Sequential:
    hidden_layer = (nn.LayerNorm(_WIDTH), nn.Linear(_WIDTH, hidden), nn.ReLU())
    return nn.Sequential(*hidden_layer, nn.Dropout(_DROPOUT), nn.Linear(hidden, outputs))


class Residual(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.first = _layer(_WIDTH, _WIDTH, nn.ReLU(), nn.Dropout2d(_DROPOUT))
        self.second = _layer(_WIDTH, _WIDTH)

    def forward(self, board: Tensor) -> Tensor:
        return torch.relu(board + self.second(self.first(board)))


class _History(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.moves = nn.Embedding(MOVES + 1, 128, padding_idx=0)
        self.order = nn.Parameter(0.02 * torch.randn(1, HISTORY_PLIES, 128))
        self.layers = nn.ModuleList(
            nn.TransformerEncoderLayer(128, 4, 256, _DROPOUT, batch_first=True) for _ in range(2)
        )
        self.to_tokens, self.to_summary = nn.Linear(128, _WIDTH), nn.Linear(128, _WIDTH)

    def forward(self, moves: Tensor) -> tuple[Tensor, Tensor]:
        played = moves != 0
        # Attention needs one key, so the last place is never masked, even before move 1.
        masked = nn.functional.pad(~played[:, :-1], (0, 1))
        tokens = self.moves(moves) + self.order
        for layer in self.layers:
            tokens = layer(tokens, src_key_padding_mask=masked)
        mean = (tokens * played[..., None]).sum(1) / played.sum(1, keepdim=True).clamp(min=1)
        return self.to_tokens(tokens), self.to_summary(mean)


class _Block(nn.Module):
    """Attention whose queries are shifted by ratings, clock and history, then a feed-forward."""

    def __init__(self, hidden: int) -> None:
        super().__init__()
        self.x_norm, self.context_norm = nn.LayerNorm(_WIDTH), nn.LayerNorm(_WIDTH)
        self.q, self.k, self.v = (nn.Linear(_WIDTH, _WIDTH, bias=False) for _ in range(3))
        self.steer = nn.Linear(_CONDITION, _WIDTH, bias=False)
        self.out = nn.Linear(_WIDTH, _WIDTH)
        self.feed_forward = nn.Sequential(
            *(nn.LayerNorm(_WIDTH), nn.Linear(_WIDTH, hidden), nn.GELU()),
            *(nn.Dropout(_DROPOUT), nn.Linear(hidden, _WIDTH), nn.Dropout(_DROPOUT)),
        )

    def forward(
        self, x: Tensor, context: Tensor, condition: Tensor, visible: Tensor | None = None
    ) -> Tensor:
        context = self.context_norm(context)
        queries = self.q(self.x_norm(x)) + self.steer(condition)[:, None]
        mask = None
        if visible is not None:
            # Where nothing is visible, the published network attends to all the padding alike.
            blind = ~visible.any(1, keepdim=True)
            queries, mask = queries * ~blind[..., None], (visible | blind)[:, None, None]
        q, k, v = (
            tokens.unflatten(-1, (_HEADS, -1)).transpose(1, 2)
            for tokens in (queries, self.k(context), self.v(context))
        )
        attended = nn.functional.scaled_dot_product_attention(q, k, v, mask)
        update = self.out(attended.transpose(1, 2).flatten(2))
        x = x + nn.functional.dropout(update, _DROPOUT, self.training)
        return torch.add(x, self.feed_forward(x))


class OtterNetwork(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.tower = nn.Sequential(
            _layer(18, 64, nn.ReLU(), nn.Dropout2d(_DROPOUT)),
            _layer(64, 128, nn.ReLU(), nn.Dropout2d(_DROPOUT)),
            _layer(128, _WIDTH, nn.ReLU()),
            *(Residual() for _ in range(4)),
        )
        self.ranks, self.files = nn.Embedding(8, _WIDTH), nn.Embedding(8, _WIDTH)
        self.history = _History()
        self.rating, self.opponent_rating = nn.Embedding(11, 128), nn.Embedding(11, 128)
        self.time_control = nn.Embedding(5, 64)
        self.clock = nn.Sequential(nn.Linear(2, 64), nn.ReLU(), nn.Linear(64, 64), nn.ReLU())
        self.blocks = nn.ModuleList(_Block(hidden) for hidden in (512, 1024, 1024, 1024, 1024))
        self.policy, self.properties = _head(1024, MOVES), _head(512, PROPERTIES)
        self.value = nn.Sequential(
            nn.LayerNorm(_WIDTH), nn.Linear(_WIDTH, 64), nn.ReLU(), nn.Linear(64, 1)
        )

    def forward(
        self, planes: Tensor, history: Tensor, buckets: Tensor, clock: Tensor
    ) -> OtterOutputs:
        """`buckets` has columns for the mover's rating, the opponent's and the time control."""
        squares = (self.ranks.weight[:, None] + self.files.weight).flatten(0, 1)
        x = self.tower(planes).flatten(2).transpose(1, 2) + squares
        moves, summary = self.history(history)
        mine, theirs, control = buckets.unbind(1)
        known = (self.rating(mine), self.opponent_rating(theirs), self.time_control(control))
        condition = torch.cat([*known, self.clock(clock), summary], 1)

        cross, *blocks = self.blocks
        x = cross(x, moves, condition, history != 0)
        for block in blocks:
            x = block(x, x, condition)
        pooled = x.mean(1)
        return OtterOutputs(
            self.policy(pooled), self.properties(pooled), self.value(pooled)[:, 0].tanh()
        )
