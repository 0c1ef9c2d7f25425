"""A search tree as numbers: the features of "Predicting User Perception of Move Brilliance"."""

from math import log1p

import numpy as np

from kibitzd_models.arrays import Array
from kibitzd_pipelines.training.brilliance.search_trees import Node

_LAYERS = 7
PER_SUBTREE = 15 + _LAYERS
# Whether the move is in the tree and is its best, then the subtrees before and after the move.
KEY = 2 + 2 * PER_SUBTREE
VALUE_BEFORE, VALUE_AFTER = 2 + 4, 2 + PER_SUBTREE + 4
_ABSENT = (0.0,) * 4 + (-1.0,) * 2 + (0.0,) * (PER_SUBTREE - 6)


def tree_features(root: Node, uci: str) -> Array:
    """The `KEY` features, then four statistics of the subtrees of four kinds of other move."""
    move = root.children.get(uci)
    best = max(child.value for child in root.children.values())
    key = [move is not None, move is not None and move.value >= best]
    parts = [key, _subtree(root, -1), _subtree(move, 1) if move else _ABSENT]
    others = [child for child in root.children.values() if child is not move]
    shapes = np.array([_subtree(child, 1) for child in others])
    for chosen in _kinds(root, others):
        some = shapes[chosen] if any(chosen) else np.array([_ABSENT])
        parts += [some.mean(0), some.std(0), some.min(0), some.max(0)]
    return np.concatenate(parts, dtype=np.float32)


def _kinds(node: Node, children: list[Node]) -> list[list[bool]]:
    """Which moves raise the value, keep an advantage, lower the value, and concede one."""
    rising = [child.value > -node.value for child in children]
    ahead = [child.value > 0 for child in children]
    return [rising, ahead, [not one for one in rising], [not one for one in ahead]]


def _subtree(node: Node, side: int) -> tuple[float, ...]:
    """`side` turns the node's value into that of the player whose move is in question."""
    children = list(node.children.values())
    widths, parents, layer = [], 0, [node]
    while below := [child for parent in layer for child in parent.children.values()]:
        parents += sum(bool(parent.children) for parent in layer)
        widths.append(len(layer := below))
    spread = np.array(widths or [0])
    return (
        *(log1p(sum(kind)) for kind in _kinds(node, children)),
        side * node.value,
        -side * max((child.value for child in children), default=-node.value),
        node.prior,
        log1p(node.visits),
        max((child.prior for child in children), default=0),
        log1p(max((child.visits for child in children), default=0)),
        sum(widths) / max(parents, 1),
        *map(log1p, (widths + [0] * _LAYERS)[:_LAYERS]),
        *map(log1p, (spread.mean(), spread.std(), spread.max(), len(widths))),
    )
