"""The chances of the result, from a small network that cannot tell who is to move."""

import torch
from torch import Tensor, nn

from kibitzd_models.predictors.scorer.conditions import KNOTS, OUTCOME_CONDITIONS, knot_weights
from kibitzd_models.predictors.scorer.embedding_bag import EmbeddingBag
from kibitzd_models.predictors.scorer.outcome_features import OUTCOME_VOCABULARY

_WIDTH = 64


class OutcomeNetwork(nn.Module):
    """The same layers give each side its logit of winning, and its half of the draw's."""

    def __init__(self) -> None:
        super().__init__()
        self.side = EmbeddingBag(OUTCOME_VOCABULARY.size, _WIDTH)
        self.conditions = nn.Linear(2 * OUTCOME_CONDITIONS * KNOTS, _WIDTH)
        self.hidden = nn.Linear(_WIDTH, _WIDTH)
        self.out = nn.Linear(_WIDTH, 2)
        nn.init.zeros_(self.conditions.weight)

    def forward(self, sides: Tensor, conditions: Tensor) -> Tensor:
        """Logits of the mover's win, draw and loss."""
        own = knot_weights(conditions[..., :OUTCOME_CONDITIONS])
        seen = self.side(sides.flatten(0, 1)).unflatten(0, (-1, 2))
        seen = seen + self.conditions(torch.cat([own, own.flip(1)], 2))
        win, draw = self.out(self.hidden(seen.relu()).relu()).unbind(2)
        return torch.stack([win[:, 0], draw.sum(1), win[:, 1]], 1)
