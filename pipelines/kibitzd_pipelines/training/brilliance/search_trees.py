"""Search trees of growing size, from a strong evaluator and from a human-like one."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from math import sqrt

from kibitzd_models.engine.stockfish import Search
from kibitzd_models.game import Game, Turn
from kibitzd_models.predictors.protocol import Predictor
from kibitzd_models.rules.notation import has_legal_move, unpack

# Both trees are measured at each of these shares of their full effort.
GROWTH = (1 / 16, 1 / 6, 2 / 5, 1)
HUMAN_NODES = 128
_LEAVES_AT_ONCE = 8
_EXPLORATION = 2.0
_UNTRIED_PENALTY = 0.2


@dataclass(slots=True)
class Node:
    prior: float = 1
    visits: int = 0
    total: float = 0  # of values from -1 to 1, for the player who moved here
    children: dict[str, "Node"] = field(default_factory=dict)

    @property
    def value(self) -> float:
        return self.total / self.visits


def strong_trees(probes: Sequence[Search]) -> Iterator[Node]:
    """Stockfish shows no tree, so this merges every variation that it reported on its way.

    The probes are of different moves in one position. A node's value is the latest for it.
    """
    for share in GROWTH:
        root = Node()
        for probe in filter(None, probes):
            budget = share * probe[-1][0].nodes
            for lines in (probe[0], *(lines for lines in probe[1:] if lines[0].nodes <= budget)):
                for line in reversed(lines):
                    _graft(root, line.moves, 2 * line.chance - 1)
        root.visits = sum(child.visits for child in root.children.values())
        root.total = -root.visits * max(child.value for child in root.children.values())
        _share_out(root)
        yield root


def _graft(node: Node, moves: list[str], value: float) -> None:
    for uci in moves:
        node = node.children.setdefault(uci, Node())
        node.visits += 1
        node.total, value = node.visits * value, -value


def _share_out(node: Node) -> None:
    """Stockfish has no priors, so a move's share of the visits stands in."""
    for child in node.children.values():
        child.prior = child.visits / node.visits
        _share_out(child)


@dataclass(slots=True)
class _HumanNode(Node):
    untried: list[tuple[str, float]] | None = None  # likeliest last; None until it is evaluated
    final: float | None = None  # its value, if the game ends here


def human_trees(predictor: Predictor, game: Game) -> Iterator[Node]:
    """PUCT from a game's last position. It yields one tree, again each time that it has grown."""
    root = _HumanNode()
    for share in GROWTH:
        while root.visits < share * HUMAN_NODES:
            # While the tree is small, a large batch would choose its leaves nearly blind.
            count = min(_LEAVES_AT_ONCE, 1 + root.visits // 2)
            _evaluate(predictor, game, [_descend(root) for _ in range(count)])
        yield root


def _descend(root: _HumanNode) -> tuple[list[_HumanNode], list[str]]:
    path, moves = [root], []
    while (node := path[-1]).untried is not None:
        reach = _EXPLORATION * sqrt(node.visits)
        scores = {
            uci: child.value + reach * child.prior / (1 + child.visits)
            for uci, child in node.children.items()
        }
        if node.untried:
            fresh, prior = node.untried[-1]
            scores[fresh] = -node.value - _UNTRIED_PENALTY + reach * prior
        uci = max(scores, key=scores.__getitem__)
        if uci not in node.children:
            node.children[uci] = _HumanNode(node.untried.pop()[1])
        child = node.children[uci]
        assert isinstance(child, _HumanNode)
        path.append(child)
        moves.append(uci)
    for node in path:  # A loss for now, so that the batch's other leaves go elsewhere.
        node.visits, node.total = node.visits + 1, node.total - 1
    return path, moves


def _evaluate(
    predictor: Predictor, game: Game, descents: list[tuple[list[_HumanNode], list[str]]]
) -> None:
    turns = []
    for path, moves in descents:
        line = game.continued([*game.moves, *moves], ())
        if has_legal_move(line.start_fen, line.chess960, line.moves):
            turns.append(Turn(line, len(line.moves)))
        elif path[-1].final is None:
            path[-1].final = float(line.board().is_checkmate())
    forecasts = iter(predictor.predict(turns) if turns else ())
    for path, _ in descents:
        leaf = path[-1]
        if (value := leaf.final) is None:
            value = -(forecast := next(forecasts)).lead
            leaf.untried = list(
                zip(
                    map(unpack, forecast.moves[::-1].tolist()),
                    forecast.p[::-1].tolist(),
                    strict=True,
                )
            )
        for node in reversed(path):
            node.total, value = node.total + 1 + value, -value
