"""The move scorer. It glances at every legal move, then weighs a shortlist against each other."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from kibitzd_models.arrays import Array
from kibitzd_models.predictors.scorer.embedding_bag import EmbeddingBag
from kibitzd_models.predictors.scorer.features import POSITION_VOCABULARY, Features
from kibitzd_models.predictors.scorer.move_features import GLANCE_SIZE, MOVE_VOCABULARY
from kibitzd_models.predictors.turn_arrays import CLOCK, OPPONENT_CLOCK, OPPONENT_RATING, RATING

ILLEGAL = -1e4  # a logit that half precision can hold
KNOTS = 14
# The most that each field of a `Clock` is told apart up to, in seconds.
_CLOCK_RANGES_S = (1800, 30, 1800, 120, 60)
_LOG_RANGES = np.log1p(_CLOCK_RANGES_S * 2)


@dataclass(frozen=True)
class Shape:
    position: int = 160
    glance: int = 32
    move: int = 80
    rounds: int = 4
    shortlist: int = 12


class Scores(NamedTuple):
    logits: Tensor  # (turns, slots), in the order of each turn's legal moves
    glance: Tensor  # the same before the shortlist was weighed
    think: Tensor  # (turns, 2): mean and log deviation of log(1 + seconds)
    outcome: Tensor  # (turns, 3): logits of the mover's win, draw and loss
    shortlist: Tensor  # (turns, shortlist): slots
    traits: Tensor  # (turns, shortlist, move): how each differs from the move to be expected


def network_inputs(features: Features, slot_step: int) -> tuple[Array, ...]:
    """The arguments of `MoveScorer.forward`. `slots` lists each turn's rows of `moves`, then -1."""
    counts = np.diff(features.bounds)
    columns = np.arange(-(-counts.max() // slot_step) * slot_step)
    slots = np.where(columns < counts[:, None], features.bounds[:-1, None] + columns, -1)
    owners = np.repeat(np.arange(len(counts)), counts)
    return features.positions, _scaled(features.conditions), features.moves, owners, slots


def _scaled(conditions: Array) -> Array:
    """Each condition on a scale of 0 to 1, or -1 if it is unknown."""
    mine, theirs = conditions[:, RATING], conditions[:, OPPONENT_RATING]
    times = np.log1p(conditions[:, CLOCK:])
    left, their_left = times[:, 2], times[:, OPPONENT_CLOCK - CLOCK + 2]
    scaled = np.column_stack(
        [
            (mine - 500) / 2600,
            (theirs - 500) / 2600,
            0.5 + (mine - theirs) / 1400,
            times / _LOG_RANGES,
            np.exp(left - times[:, 0]) / 1.1,
            0.5 + (left - their_left) / 4,
        ]
    )
    return np.fmax(np.minimum(np.maximum(scaled, 0), 1), -1).astype(np.float32)  # NaN gives -1


_SCALED_CONDITIONS = 15


class _Round(nn.Module):
    """Revises each shortlisted move in the light of the position and of its rivals."""

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.brief = nn.Linear(shape.position + shape.move, 2 * shape.move)
        self.up = nn.Linear(shape.move, shape.move, bias=False)
        self.down = nn.Linear(shape.move, shape.move, bias=False)
        nn.init.zeros_(self.down.weight)

    def forward(self, moves: Tensor, weights: Tensor, position: Tensor) -> Tensor:
        normal = nn.functional.layer_norm(moves, moves.shape[-1:])
        rivals = torch.bmm(weights[:, None], normal)[:, 0]
        scale, shift = self.brief(torch.cat([position, rivals], 1))[:, None].chunk(2, -1)
        revision: Tensor = self.down(torch.addcmul(shift, self.up(normal), 1 + scale).relu_())
        return moves + revision


class MoveScorer(nn.Module):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.shape = shape
        self.board = EmbeddingBag(POSITION_VOCABULARY.size, shape.position)
        self.conditions = nn.Linear(_SCALED_CONDITIONS * KNOTS, shape.position)
        self.digest = nn.Sequential(
            nn.LayerNorm(shape.position),
            nn.Linear(shape.position, shape.position),
            nn.ReLU(),
            nn.Linear(shape.position, shape.position),
        )
        self.glance = EmbeddingBag(GLANCE_SIZE, shape.glance)
        self.glance_brief = nn.Linear(shape.position, 2 * shape.glance)
        self.moves = EmbeddingBag(MOVE_VOCABULARY.size, shape.move)
        self.first_impression = nn.Linear(2, shape.move)
        self.rounds = nn.ModuleList(_Round(shape) for _ in range(shape.rounds))
        self.verdicts = nn.ModuleList(nn.Linear(shape.move, 1) for _ in range(shape.rounds))
        self.heads = nn.Sequential(
            nn.Linear(shape.position + shape.move + 2, 128), nn.ReLU(), nn.Linear(128, 5)
        )

    def forward(
        self, positions: Tensor, conditions: Tensor, moves: Tensor, owners: Tensor, slots: Tensor
    ) -> Scores:
        position = self._position(positions, conditions)

        shift, reading = self.glance_brief(position).index_select(0, owners).chunk(2, 1)
        glances = ((self.glance(moves) + shift).relu_() * reading).sum(1)
        legal, slots = slots >= 0, slots.clamp(min=0)
        glance = (
            glances.index_select(0, slots.flatten()).view_as(slots).masked_fill(~legal, ILLEGAL)
        )

        logits, shortlist = glance.log_softmax(1).topk(self.shape.shortlist)
        rows = moves.index_select(0, slots.gather(1, shortlist).flatten())
        first = logits.detach()
        candidates = self.moves(rows).view(*shortlist.shape, -1) + self.first_impression(
            torch.stack([first.exp(), first.clamp(min=-10) / 5], -1).to(position.dtype)
        )
        revision = torch.zeros_like(logits)
        for weigh, verdict in zip(self.rounds, self.verdicts, strict=True):
            candidates = weigh(candidates, (first + revision).softmax(1), position)
            revision = revision + verdict(candidates)[..., 0]

        final = (first + revision).detach().log_softmax(1)
        p = final.exp()
        doubt = torch.stack([-(p * final).sum(1), p.amax(1)], 1)
        expected = torch.bmm(p[:, None], candidates)[:, 0]
        expected = nn.functional.layer_norm(expected, expected.shape[-1:])
        traits = nn.functional.layer_norm(candidates.detach(), expected.shape[-1:])
        traits = traits - torch.bmm(p[:, None], traits)
        heads = self.heads(torch.cat([position, expected, doubt], 1))
        logits = glance.scatter_add(1, shortlist, revision)
        return Scores(logits, glance, heads[:, :2], heads[:, 2:], shortlist, traits)

    def _position(self, positions: Tensor, conditions: Tensor) -> Tensor:
        # Each condition lights the two knots it lies between; an unknown one lights none.
        knots = torch.arange(KNOTS, device=conditions.device)
        lit = (1 - (conditions[..., None] * (KNOTS - 1) - knots).abs()).clamp(min=0)
        board = self.board(positions)
        position = board + self.conditions(lit.flatten(1).to(board.dtype))
        position = position + self.digest(position)
        return nn.functional.layer_norm(position, position.shape[-1:])
