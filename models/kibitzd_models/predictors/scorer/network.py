"""The move scorer. It glances at every legal move, then weighs a shortlist against each other."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor, nn

from kibitzd_models.predictors.scorer.conditions import CONDITIONS, KNOTS, knot_weights
from kibitzd_models.predictors.scorer.embedding_bag import EmbeddingBag
from kibitzd_models.predictors.scorer.features import POSITION_VOCABULARY
from kibitzd_models.predictors.scorer.move_features import (
    GLANCE_SIZE,
    MOVE_VOCABULARY,
    SQUARES_SIZE,
)
from kibitzd_models.predictors.scorer.outcome_network import OutcomeNetwork
from kibitzd_models.predictors.think_time import BINS

ILLEGAL = -1e4  # a logit that half precision can hold
_THINK_WIDTH = 128


@dataclass(frozen=True)
class Shape:
    """Widths are multiples of 16, and `position` is a multiple of `move`."""

    position: int = 288
    glance: int = 32
    move: int = 96
    rounds: int = 4
    shortlist: int = 10
    hidden: int = 128  # within a round
    blocks: int = 2  # that read the position
    version1: bool = False  # trained by 0.1.0; see `version1.py`


class Scores(NamedTuple):
    logits: Tensor  # (turns, slots), in the order of each turn's legal moves
    glance: Tensor  # the same before the shortlist was weighed
    think: Tensor  # (turns, shortlist + 1, BINS): logits for each listed move, then for any other
    outcome: Tensor  # (turns, 3): logits of the mover's win, draw and loss
    shortlist: Tensor  # (turns, shortlist): slots
    traits: Tensor  # (turns, shortlist, move): how each differs from the move to be expected


def _normalise(units: Tensor) -> Tensor:
    return nn.functional.layer_norm(units, units.shape[-1:])


def _activate(units: Tensor, shape: Shape) -> Tensor:
    return units.relu() if shape.version1 else units.relu().square()


class _Block(nn.Module):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.shape = shape
        self.up = nn.Linear(shape.position, shape.position)
        self.down = nn.Linear(shape.position, shape.position)
        nn.init.zeros_(self.down.weight)

    def forward(self, position: Tensor) -> Tensor:
        revision: Tensor = self.down(_activate(self.up(_normalise(position)), self.shape))
        return position + revision


class _Round(nn.Module):
    """Revises each shortlisted move in the light of the position and of its rivals."""

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.shape = shape
        self.brief = nn.Linear(shape.position + shape.move, 2 * shape.hidden)
        self.up = nn.Linear(shape.move, shape.hidden, bias=False)
        self.down = nn.Linear(shape.hidden, shape.move, bias=False)
        nn.init.zeros_(self.down.weight)

    def forward(self, moves: Tensor, weights: Tensor, position: Tensor) -> Tensor:
        normal = _normalise(moves)
        rivals = torch.bmm(weights[:, None], normal)[:, 0]
        scale, shift = self.brief(torch.cat([position, rivals], 1))[:, None].chunk(2, -1)
        hidden = _activate(torch.addcmul(shift, self.up(normal), 1 + scale), self.shape)
        revision: Tensor = self.down(hidden)
        return moves + revision


class MoveScorer(nn.Module):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.shape = shape
        self.board = EmbeddingBag(POSITION_VOCABULARY.size, shape.position)
        self.conditions = nn.Linear(2 * CONDITIONS * KNOTS, shape.position)
        self.blocks = nn.Sequential(*(_Block(shape) for _ in range(shape.blocks)))
        self.glance = EmbeddingBag(GLANCE_SIZE, shape.glance)
        self.glance_brief = nn.Linear(shape.position, 2 * shape.glance)
        self.moves = EmbeddingBag(MOVE_VOCABULARY.size, shape.move)
        self.first_impression = nn.Linear(2, shape.move)
        # A move's piece and squares choose which patterns of the whole board count for it.
        self.patterns = EmbeddingBag(SQUARES_SIZE, shape.position)
        self.rounds = nn.ModuleList(_Round(shape) for _ in range(shape.rounds))
        self.verdicts = nn.ModuleList(nn.Linear(shape.move, 1) for _ in range(shape.rounds))
        self.think_position = nn.Linear(shape.position + shape.move + 2, _THINK_WIDTH)
        self.think_move = nn.Linear(shape.move + 2, _THINK_WIDTH, bias=False)
        self.think = nn.Linear(_THINK_WIDTH, BINS)
        self.outcome = OutcomeNetwork()
        nn.init.zeros_(self.conditions.weight)  # A knot that no game reaches then adds no noise.

    def forward(
        self,
        positions: Tensor,
        sides: Tensor,
        conditions: Tensor,
        moves: Tensor,
        owners: Tensor,
        slots: Tensor,
    ) -> Scores:
        position = self.board(positions) + self.conditions(knot_weights(conditions).flatten(1))
        position = _normalise(self.blocks(position))

        shift, reading = self.glance_brief(position).index_select(0, owners).chunk(2, 1)
        glances = ((self.glance(moves) + shift).relu_() * reading).sum(1)
        legal, slots = slots >= 0, slots.clamp(min=0)
        glance = (
            glances.index_select(0, slots.flatten()).view_as(slots).masked_fill(~legal, ILLEGAL)
        )

        first, shortlist = glance.detach().log_softmax(1).topk(self.shape.shortlist)
        rows = moves.index_select(0, slots.gather(1, shortlist).flatten())
        candidates = self._candidates(rows, first, position)
        revision = torch.zeros_like(first)
        for weigh, verdict in zip(self.rounds, self.verdicts, strict=True):
            candidates = weigh(candidates, (first + revision.detach()).softmax(1), position)
            revision = revision + verdict(candidates)[..., 0]

        log_p = (first + revision.detach()).log_softmax(1)
        traits = _normalise(candidates.detach())
        return Scores(
            glance.scatter_add(1, shortlist, revision),
            glance,
            self._think(position, candidates, log_p),
            self.outcome(sides, conditions),
            shortlist,
            traits - torch.bmm(log_p.exp()[:, None], traits),
        )

    def _candidates(self, rows: Tensor, log_p: Tensor, position: Tensor) -> Tensor:
        patterns = self.patterns(rows[:, :2].contiguous()).view(*log_p.shape, -1)
        patterns = (patterns * position[:, None]).unflatten(2, (-1, self.shape.move)).sum(2)
        impression = torch.stack([log_p.exp(), log_p.clamp(min=-10) / 5], -1)
        own = self.moves(rows).view_as(patterns) + self.first_impression(impression)
        return torch.add(own, patterns)

    def _think(self, position: Tensor, candidates: Tensor, log_p: Tensor) -> Tensor:
        p = log_p.exp()
        doubt = torch.stack([-(p * log_p).sum(1), p.amax(1)], 1)
        expected = _normalise(torch.bmm(p[:, None], candidates)[:, 0])
        shared = self.think_position(torch.cat([position, expected, doubt], 1))
        likelihood = torch.stack([p, log_p.clamp(min=-10) / 5 + 2], -1)
        own = self.think_move(torch.cat([_normalise(candidates), likelihood], -1))
        think: Tensor = self.think((shared[:, None] + nn.functional.pad(own, (0, 0, 0, 1))).relu())
        return think
